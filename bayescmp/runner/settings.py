"""Every setting of a study, as a type to which msgspec converts what TOML, a flag or Python gives.

The result is one canonical JSON value, so that 1, 1.0 and "1" name the same stored cell.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from itertools import product
from typing import Annotated, Any, Literal

from msgspec import Meta, ValidationError, convert

from bayescmp.data.catalog import KNOBS, Knobs
from bayescmp.data.options import ReadOptions
from bayescmp.data.stop_words import read_stop_words
from bayescmp.errors import UserError, unknown

MOST_CELLS = 200_000

type Settings = dict[str, Any]  # by dotted key
type Kind = Any  # Annotated[a type, ..., the words for it in a message]


def whole(least: int, most: int = 1_000_000) -> Kind:
    return Annotated[int, Meta(ge=least, le=most), f"a whole number from {least:,} to {most:,}"]


TEXT = Annotated[str, "text"]
_REAL = Annotated[float, Meta(ge=-1e300, le=1e300), "a number"]
_POSITIVE = Annotated[float, Meta(gt=0, le=1e300), "a number above 0"]
_NOT_NEGATIVE = Annotated[float, Meta(ge=0, le=1e300), "a number of 0 or more"]
_SHARE = Annotated[float, Meta(gt=0, lt=1), "a share between 0 and 1"]
_PROBABILITY = Annotated[float, Meta(ge=0, le=1)]
_FLAG = Annotated[bool, "true or false"]

READING: dict[str, Kind] = {
    **{field.name: TEXT for field in fields(ReadOptions) if field.name != "knobs"},
    "families": Annotated[str | dict[str, str], "a family, or a table of them by column"],
    "order": Annotated[dict[str, list[str]], "a table of levels by column"],
    "missing": Annotated[list[str] | dict[str, list[str]], "marks, or a table of them by column"],
    **dict.fromkeys(("drop", "keep"), Annotated[list[str], "a list of columns"]),
    **dict.fromkeys(("keep_case", "header", "quotes", "presence", "stream"), _FLAG),
    **dict.fromkeys(("skip", "min_df", "ngrams"), whole(0)),
    "stop_words": Annotated[str | list[str], "'english', a file or a list of words"],
}
SIMULATION: dict[str, Kind] = {f"knobs.{name}": _REAL for name in KNOBS}
PROTOCOL: dict[str, Kind] = {
    "folds": Annotated[whole(2, 10**9) | Literal["loo"], "2 or more folds, or 'loo'"],
    "repeats": whole(1, 10_000),
    "holdout": _SHARE,
    "train_size": Annotated[
        whole(1, 10**15) | Annotated[float, Meta(gt=0, le=1)],
        "a share of at most 1, or a whole number of rows",
    ],
}
GROUP_COPIES = "group_copies"
SETTINGS: dict[str, Kind] = {
    GROUP_COPIES: _FLAG,
    **READING,
    **SIMULATION,
    **PROTOCOL,
    **dict.fromkeys(("smoothing", "class_smoothing", "variance_smoothing", "rope"), _NOT_NEGATIVE),
    "ddof": whole(0, 1),
    "class_prior": Annotated[
        Literal["uniform"] | list[_PROBABILITY] | dict[str, _PROBABILITY],
        "'uniform' or a probability for each class",
    ],
    **{f"prior.{name}": _POSITIVE for name in ("alpha", "class_alpha", "kappa", "shape", "rate")},
    "prior.mean": _REAL,
    "penalty": _POSITIVE,
    "n_estimators": whole(1, 10_000),
    "min_samples_leaf": whole(1),
    "inner_folds": whole(2, 1_000),
    "draws": whole(10),
    "chains": whole(1, 64),
    "costs": Annotated[
        dict[str, dict[str, _REAL]], "a file, or a table of {true class: {decided class: cost}}"
    ],
    "level": _SHARE,
    "positive": Annotated[str | bool, "the name of a class"],
    "pair": Annotated[list[str], Meta(min_length=2, max_length=2), "the names of two columns"],
    "recovery.sizes": Annotated[list[whole(2, 10**7)], "whole numbers from 2 to 10,000,000"],  # type: ignore[misc]
    **dict.fromkeys(("recovery.repeats", "calibration.repeats"), whole(2)),
}
DEFAULTS: Settings = {"folds": 10, "repeats": 1, "rope": 0.01}


def read_setting(key: str, given: object, others: Mapping[str, Kind] = {}) -> Any:
    """`others` are further keys that are allowed in the same place."""
    if key not in (kinds := {**others, **SETTINGS}):
        if meant := [name for name in SETTINGS if name.endswith(f".{key}")]:
            raise UserError(f"Unknown key {key!r}. Did you mean {meant[0]!r}?")
        raise unknown("key", key, kinds)
    value = converted(given, kinds[key])
    if key == "stop_words":
        return converted(read_stop_words(value) or "none", kinds[key])
    if key in READING:
        ReadOptions(**{key: value})  # raises if the value is not allowed
    elif key in SIMULATION:
        return getattr(Knobs.parse({(knob := key.removeprefix("knobs.")): given}), knob)
    elif key == "class_prior" and value != "uniform":
        total = sum(value.values() if isinstance(value, dict) else value)
        if not math.isclose(total, 1, abs_tol=1e-6):
            raise UserError(f"The probabilities add up to {total:g}, not 1.")
    return 1.0 if key == "train_size" and value == 1 else value  # all the rows, not one


def converted(given: object, kind: Kind) -> Any:
    """The first reading of `given` that is of this kind.

    One value may stand for a list of it, and text for a list or a table: `a,b` or `a=1,b=2`.
    """
    shapes: list[object] = [given, [given]]
    if isinstance(given, Mapping):
        shapes.append({k: [v] if isinstance(v, str) else items(v) for k, v in given.items()})
    elif isinstance(given, str):
        pairs = {k.strip(): v for k, _, v in (part.rpartition("=") for part in items(given))}
        shapes += [items(given), pairs] if "=" in given else [items(given)]
    for shape, leaf in product(shapes, (_as_text, _as_typed)):
        with suppress(ValidationError):
            return convert(_plain(shape, leaf), kind)
    raise UserError(f"Expected {kind.__metadata__[-1]}, not {given!r}.")


def _plain(value: Any, leaf: Callable[[object], object]) -> object:
    """Lists and dicts in place of frames, arrays and the like, with `leaf` of each value."""
    if hasattr(value, "items"):
        pairs = value.iterrows() if hasattr(value, "iterrows") else value.items()
        return {str(key): _plain(each, leaf) for key, each in pairs}
    value = value.tolist() if hasattr(value, "tolist") else value
    several = isinstance(value, list | tuple | range | set)
    return [_plain(each, leaf) for each in value] if several else leaf(value)


def _as_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


def _as_typed(value: object) -> object:
    word = str(value).strip().lower()
    with suppress(ValueError):
        return int(number) if (number := float(word)).is_integer() else number
    return {"true": True, "false": False}.get(word, word) if isinstance(value, str) else value


def items(value: object) -> list[Any]:
    """A list, from a list, from text with commas, or from a single value."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    single = hasattr(value, "keys") or hasattr(value, "fit")  # an ensemble can be iterated
    return list(value) if isinstance(value, Iterable) and not single else [value]


def flattened(table: Mapping[str, Any], prefix: str = "") -> Settings:
    """Nested tables as dotted keys, except where a table is itself a setting's value.

    >>> flattened({"prior": {"alpha": 2}, "families": {"age": "poisson"}})
    {'prior.alpha': 2, 'families': {'age': 'poisson'}}
    """
    flat: Settings = {}
    for key, value in table.items():
        if isinstance(value, Mapping) and f"{prefix}{key}" not in (*SETTINGS, "methods"):
            flat |= flattened(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def grid_values(key: str, given: object) -> list[Any]:
    """A swept key's values, each once, from a list or from "log:FIRST:LAST:STEPS".

    >>> grid_values("smoothing", "log:0.01:1:3"), grid_values("train_size", "log:10:100:3")
    ([0.01, 0.1, 1.0], [10, 32, 100])
    """
    if isinstance(given, str) and given.startswith("log:"):
        values = [_nearest(key, value) for value in log_range(given)]
    elif not (values := [read_setting(key, value) for value in items(given)]):
        raise UserError("Give at least one value.")
    return list({repr(value): value for value in values}.values())


def log_range(given: str) -> list[float]:
    if len(parts := given.split(":")[1:]) != 3:
        raise UserError(f"Write a range as log:FIRST:LAST:STEPS, not {given!r}.")
    first, last, steps = map(converted, parts, (_POSITIVE, _POSITIVE, whole(2, MOST_CELLS)))
    shares = (step / (steps - 1) for step in range(steps))
    # Rounded, so that a wider range meets the same values and reuses their cells.
    return [float(f"{first ** (1 - share) * last**share:.6g}") for share in shares]


def _nearest(key: str, value: float) -> object:
    """A point of a range, rounded if the key takes whole numbers."""
    with suppress(UserError):
        return read_setting(key, value)
    return read_setting(key, round(value))
