"""A method's `tune` table, read as the candidates among which it chooses."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING

from bayescmp.errors import UserError, unknown
from bayescmp.methods.base import Method
from bayescmp.methods.table import among
from bayescmp.methods.tuned import Candidate, tuned
from bayescmp.runner.settings import Settings, flattened, grid_values, items, log_range

if TYPE_CHECKING:
    from bayescmp.methods.given import GivenMethod

MOST_CANDIDATES = 1_000


def tuned_named(method: Method, tune: object, own: Settings) -> Method:
    """`own` are the settings that are fixed for this method alone."""
    if not method.settings:
        raise UserError(f"{method.name} has no settings to tune.")
    flat = flattened(_table(tune))
    known = dict.fromkeys([*method.settings, *among(flat, method.settings)])
    grid = _grid(flat, known, own, grid_values)
    candidates = [Candidate(method, point) for point in _points(grid)]
    return tuned(method, candidates, _about([f"{k} = {v}" for k, v in own.items()], grid))


def tuned_given(
    method: "GivenMethod", tune: object, params: Settings, make: Callable[[Settings], Method]
) -> Method:
    """`make` gives the method with some parameters besides its fixed `params`."""
    known = dict.fromkeys(method.arguments) | method.parcel.model.get_params()

    def values(key: str, given: object) -> list[object]:
        if not (isinstance(given, str) and given.startswith("log:")):
            return items(given)
        steps = log_range(given)
        whole = steps[0] % 1 == steps[-1] % 1 == 0 and not isinstance(known[key], float)
        return list(dict.fromkeys(map(round, steps) if whole else steps))

    grid = _grid(_table(tune), known, params, values)
    candidates = [Candidate(make(point), point) for point in _points(grid)]
    return tuned(method, candidates, _about([method.description], grid))


def _table(tune: object) -> Mapping[str, object]:
    if not (isinstance(tune, Mapping) and any(each is not None for each in tune.values())):
        raise UserError(f"Expected a table of settings, each with its values, not {tune!r}.")
    return tune


def _grid(
    tune: Mapping[str, object],
    known: Mapping[str, object],
    fixed: Settings,
    values: Callable[[str, object], list[object]],
) -> dict[str, list[object]]:
    """With its keys sorted, as in scikit-learn, so that ties fall the same way."""
    grid = {}
    for key in sorted(tune, key=str):
        if key not in known:
            longer = (name for name in known if name.endswith((f".{key}", f"__{key}")))
            if meant := next(longer, None):
                raise UserError(f"Unknown setting {key!r}. Did you mean {meant!r}?")
            raise unknown("setting of this method", key, known)
        if key in fixed:
            raise UserError(f"{key} is both fixed and tuned.")
        try:
            grid[key] = values(key, tune[key])
            if not grid[key]:
                raise UserError("Give at least one value.")
        except UserError as error:
            raise UserError(f"{key}: {error}") from error
    if (size := math.prod(map(len, grid.values()))) > MOST_CANDIDATES:
        raise UserError(f"That is {size:,} combinations, and the limit is {MOST_CANDIDATES:,}.")
    return grid


def _points(grid: Mapping[str, list[object]]) -> Iterator[Settings]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def _about(fixed: list[str], grid: Mapping[str, list[object]]) -> str:
    from bayescmp.methods.fitting import shown

    ranges = (f"{key} from {', '.join(map(shown, values))}" for key, values in grid.items())
    return "; ".join([*fixed, *ranges])
