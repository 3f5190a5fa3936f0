"""Every setting of a study, and how its value is read from TOML, a flag or Python.

A reader returns one canonical JSON value, so that 1, 1.0 and "1" name the same stored cell.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any

from bayescmp.data.catalog import KNOBS, Knobs
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError, unknown

MOST_CELLS = 200_000

type Settings = dict[str, Any]  # by dotted key
type Reader = Callable[[Any], Any]


def _number(wanted: str, allowed: Callable[[float], bool], value: Any) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(float(value)) and allowed(float(value)):
            return float(value) + 0.0
    raise UserError(f"Expected {wanted}, not {value!r}.")


def whole(least: int, most: int = 1_000_000) -> Reader:
    wanted = f"a whole number from {least:,} to {most:,}"
    return lambda value: int(_number(wanted, lambda x: least <= x <= most and x % 1 == 0, value))


_real = partial(_number, "a number", lambda x: True)
_positive = partial(_number, "a number above 0", lambda x: x > 0)
_not_negative = partial(_number, "a number of 0 or more", lambda x: x >= 0)
_share = partial(_number, "a share between 0 and 1", lambda x: 0 < x < 1)


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise UserError(f"Expected text, not {value!r}.")
    return str(value)


def items(value: Any) -> list[Any]:
    """A list, from a list, from text with commas, or from a single value."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, Iterable) and not hasattr(value, "keys") else [value]


def _folds(value: Any) -> int | str:
    if str(value).strip().lower() == "loo":
        return "loo"
    return int(_number("2 or more folds, or 'loo'", lambda x: x >= 2 and x % 1 == 0, value))


def _train_size(value: Any) -> int | float:
    wanted = "a share of at most 1, or a whole number of rows"
    size = _number(wanted, lambda x: 0 < x <= 1 or (x > 1 and x % 1 == 0), value)
    return size if size <= 1 else int(size)


def _class_prior(value: Any) -> str | list[float] | dict[str, float]:
    if isinstance(value, str) and value.strip().lower() == "uniform":
        return "uniform"
    if isinstance(value, str) and "=" in value:
        value = {part.rpartition("=")[0].strip(): part.rpartition("=")[2] for part in items(value)}
    read = partial(_number, "'uniform' or a probability for each class", lambda x: 0 <= x <= 1)
    named = hasattr(value, "keys")
    shares = [read(each) for each in (dict(value).values() if named else items(value))]
    if not math.isclose(sum(shares), 1, abs_tol=1e-6):
        raise UserError(f"The probabilities add up to {sum(shares):g}, not 1.")
    return dict(zip(map(str, value.keys()), shares, strict=True)) if named else shares


def _costs(value: Any) -> dict[str, dict[str, float]]:
    rows = dict(value.iterrows()) if hasattr(value, "iterrows") else value
    if not isinstance(rows, Mapping) or not all(hasattr(row, "items") for row in rows.values()):
        raise UserError("Expected a file, or a table of {true class: {decided class: cost}}.")
    return {str(true): {str(k): _real(v) for k, v in row.items()} for true, row in rows.items()}


def _pair(value: Any) -> list[str]:
    if len(names := items(value)) != 2:
        raise UserError(f"Expected the names of two columns, not {value!r}.")
    return [text(name) for name in names]


def _flag(value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise UserError(f"Expected true or false, not {value!r}.")
    return str(value).lower() == "true"


def _names(value: Any) -> list[str]:
    return [text(name) for name in (value if isinstance(value, list | tuple) else [value])]


def _families(value: Any) -> str | dict[str, str]:
    return {str(k): text(v) for k, v in value.items()} if hasattr(value, "keys") else text(value)


def _missing(value: Any) -> list[str] | dict[str, list[str]]:
    return (
        {str(k): _names(v) for k, v in value.items()} if hasattr(value, "keys") else _names(value)
    )


def _reading(name: str, read: Reader, value: Any) -> Any:
    ReadOptions(**{name: read(value)})  # raises if the value is not allowed
    return read(value)


def _knob(name: str, value: Any) -> float:
    return getattr(Knobs.parse({name: value}), name)


_READING_FORMS: dict[str, Reader] = {
    "families": _families,
    "missing": _missing,
    **dict.fromkeys(("drop", "keep"), _names),
    **dict.fromkeys(("keep_case", "header", "quotes", "presence", "stream"), _flag),
    **dict.fromkeys(("skip", "min_df", "ngrams"), whole(0)),
}
READING: dict[str, Reader] = {
    field.name: partial(_reading, field.name, _READING_FORMS.get(field.name, text))
    for field in fields(ReadOptions)
    if field.name != "knobs"
}
SIMULATION: dict[str, Reader] = {f"knobs.{name}": partial(_knob, name) for name in KNOBS}
PROTOCOL: dict[str, Reader] = {
    "folds": _folds,
    "repeats": whole(1, 10_000),
    "holdout": _share,
    "train_size": _train_size,
}
SETTINGS: dict[str, Reader] = {
    **READING,
    **SIMULATION,
    **PROTOCOL,
    "smoothing": _not_negative,
    "class_smoothing": _not_negative,
    "ddof": whole(0, 1),
    "class_prior": _class_prior,
    "prior.alpha": _positive,
    "prior.class_alpha": _positive,
    "prior.mean": _real,
    "prior.kappa": _positive,
    "prior.shape": _positive,
    "prior.rate": _positive,
    "draws": whole(10),
    "chains": whole(1, 64),
    "costs": _costs,
    "level": _share,
    "rope": _not_negative,
    "pair": _pair,
    "recovery.sizes": lambda value: [whole(2, 10_000_000)(size) for size in items(value)],
    "recovery.repeats": whole(2),
    "calibration.repeats": whole(2),
}
DEFAULTS: Settings = {"folds": 10, "repeats": 1, "rope": 0.01}


def read_setting(key: str, value: Any, also: Iterable[str] = ()) -> Any:
    """`also` are other keys that are allowed in the same place, to suggest for a misspelt one."""
    if key in SETTINGS:
        return SETTINGS[key](value)
    if meant := [name for name in SETTINGS if name.endswith(f".{key}")]:
        raise UserError(f"Unknown key {key!r}. Did you mean {meant[0]!r}?")
    raise unknown("key", key, [*also, *SETTINGS])


def flattened(table: Mapping[str, Any], prefix: str = "") -> Settings:
    """Nested tables as dotted keys, except where a table is itself a setting's value.

    >>> flattened({"prior": {"alpha": 2}, "families": {"age": "poisson"}})
    {'prior.alpha': 2, 'families': {'age': 'poisson'}}
    """
    flat: Settings = {}
    for key, value in table.items():
        if isinstance(value, Mapping) and prefix + key not in SETTINGS:
            flat |= flattened(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat


def grid_values(key: str, given: Any) -> list[Any]:
    """A swept key's values, each once, from a list or from "log:FIRST:LAST:STEPS".

    >>> grid_values("smoothing", "log:0.01:1:3")
    [0.01, 0.1, 1.0]
    >>> grid_values("train_size", "log:10:100:3")
    [10, 32, 100]
    """
    if isinstance(given, str) and given.startswith("log:"):
        values = [_nearest(key, value) for value in _log_range(given)]
    else:
        values = [read_setting(key, value) for value in items(given)]
    if not values:
        raise UserError("Give at least one value.")
    return list({repr(value): value for value in values}.values())


def _log_range(given: str) -> list[float]:
    if len(parts := given.split(":")) != 4:
        raise UserError(f"Write a range as log:FIRST:LAST:STEPS, not {given!r}.")
    first, last = (math.log(_positive(end)) for end in parts[1:3])
    steps = whole(2, MOST_CELLS)(parts[3])
    logs = (first + (last - first) * step / (steps - 1) for step in range(steps))
    # Rounded, so that a wider range meets the same values and reuses their cells.
    return [float(f"{math.exp(log):.6g}") for log in logs]


def _nearest(key: str, value: float) -> Any:
    """A point of a range, rounded if the key takes whole numbers."""
    with suppress(UserError):
        return read_setting(key, value)
    return read_setting(key, round(value))
