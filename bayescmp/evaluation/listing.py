"""A fitted model's parameters as named rows, each of which knows where its numbers lie."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayescmp.families.base import Part
from bayescmp.models.fit import Fit
from bayescmp.models.parameters import Values, tabulate


class Cells(NamedTuple):
    """Some classes and slots of one parameter, such as the Gaussians' means."""

    at: int  # the part's place in the fit
    part: Part
    parameter: str
    classes: np.ndarray
    slots: np.ndarray

    def pick(self, values: Any) -> np.ndarray:
        """From anything that broadcasts to (classes, slots)."""
        shape = self.part.family.support(self.part.stats).shape
        return np.broadcast_to(values, shape)[self.classes, self.slots]

    def marginal(self, conjugate: Any) -> Any:
        """These cells' frozen SciPy distribution under a prior or a posterior."""
        whole = self.part.family.marginals(conjugate)[self.parameter]
        return whole.dist(*map(self.pick, whole.args))

    def drawn(self, sample: Any) -> np.ndarray:
        """(draws, cells) from a `Sample` that holds these slots."""
        places = np.searchsorted(sample.slots[self.at], self.slots)
        return getattr(sample.points[self.at], self.parameter)[:, self.classes, places]


def size(fit: Fit) -> int:
    """Classes times columns, levels and words."""
    return len(fit.schema.classes) * sum(block.encoding.width for block in fit.schema.blocks)


def busiest(fit: Fit, most: int | None) -> list[np.ndarray]:
    """Each part's slots: all, or the most observed where they would make over `most` cells."""
    shapes = [part.family.support(part.stats).shape for part in fit.parts]
    return [
        np.arange(width)
        if most is None or classes * width <= most
        else part.family.busiest(part.stats, max(most // classes, 2))
        for part, (classes, width) in zip(fit.parts, shapes, strict=True)
    ]


def complete(fit: Fit, slots: Sequence[np.ndarray]) -> bool:
    """Whether these are all the slots of every part."""
    return list(map(len, slots)) == list(map(len, busiest(fit, None)))


def list_parameters(fit: Fit, slots: Sequence[np.ndarray]) -> pd.DataFrame:
    """Columns `name, column, family, parameter, level, class, count`, indexed by (part, cell)."""
    places = {part.name: at for at, part in enumerate(fit.parts)}

    def values(part: Part) -> Values:
        at, point = places[part.name], part.family.mode(part.posterior())
        used = ~np.isnan(point[-1]) & np.isin(np.arange(point[-1].shape[1]), slots[at])
        cells = np.where(used, np.arange(used.size).reshape(used.shape), np.nan)
        return {name: {"cell": cells, "part": np.array(at)} for name in point._fields}

    table = tabulate(fit, values).astype({"cell": int, "class": str})
    described = table[["column", "family", "parameter", "level", "class"]].to_numpy().tolist()
    table.insert(0, "name", [_name(*row) for row in described])
    return table.set_index(["part", "cell"])


def extended(
    fit: Fit, table: pd.DataFrame, measure: Callable[[Cells], Mapping[str, np.ndarray]]
) -> pd.DataFrame:
    """Rows of `list_parameters`, with the columns that `measure` gives them."""
    pieces = [rows.assign(**measure(cells)) for cells, rows in grouped(fit, table)]
    return pd.concat(pieces, ignore_index=True)


def grouped(fit: Fit, table: pd.DataFrame) -> list[tuple[Cells, pd.DataFrame]]:
    """Rows of `list_parameters`, by part and parameter."""
    groups = []
    for (at, parameter), rows in table.groupby(["part", "parameter"], sort=False):
        part = fit.parts[at]
        width = part.family.support(part.stats).shape[1]
        cells = np.divmod(rows.index.get_level_values("cell").to_numpy(), width)
        groups.append((Cells(at, part, parameter, *cells), rows))
    return groups


def _name(column: str, family: str, parameter: str, level: str, label: str) -> str:
    if family == "class":
        return f"P({label})"
    if parameter != "probability":
        return f"{parameter}({column} | {label})"
    return f"P({column} = {level} | {label})" if level else f"P({column} | {label})"
