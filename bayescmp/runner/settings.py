"""Every setting of a study, as a type to which msgspec converts what TOML, a flag or Python gives.

The result is one canonical JSON value, so that 1, 1.0 and "1" name the same stored cell.
"""

import math
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from itertools import product
from numbers import Real
from typing import Annotated, Any, Literal

from msgspec import Meta, ValidationError, convert

from bayescmp.data.catalog import KNOBS, Knobs
from bayescmp.data.options import ReadOptions
from bayescmp.data.stop_words import read_stop_words
from bayescmp.errors import UserError, unknown
from bayescmp.families.prior import Prior
from bayescmp.families.prior_keys import TABLES, Key, as_keys, changed, quoted
from bayescmp.methods.table import setting_of

MOST_CELLS = 200_000

type Settings = dict[str, Any]  # by dotted key
type SettingType = Any  # Annotated[a type, ..., the words for it in a message]


def whole(least: int, most: int = 1_000_000) -> SettingType:
    return Annotated[int, Meta(ge=least, le=most), f"a whole number from {least:,} to {most:,}"]


TEXT = Annotated[str, "text"]
_REAL = Annotated[float, Meta(ge=-1e300, le=1e300), "a number"]
_POSITIVE = Annotated[float, Meta(gt=0, le=1e300), "a number above 0"]
_NOT_NEGATIVE = Annotated[float, Meta(ge=0, le=1e300), "a number of 0 or more"]
_SHARE = Annotated[float, Meta(gt=0, lt=1), "a share between 0 and 1"]
_PROBABILITY = Annotated[float, Meta(ge=0, le=1)]
_FLAG = Annotated[bool, "true or false"]
_PSEUDO_COUNTS = Annotated[
    _POSITIVE | dict[str, _POSITIVE | dict[str, _POSITIVE]],
    "a number above 0, or a table of them by name",
]

READING: dict[str, SettingType] = {
    **{field.name: TEXT for field in fields(ReadOptions) if field.name != "knobs"},
    "families": Annotated[str | dict[str, str], "a family, or a table of them by column"],
    "order": Annotated[dict[str, list[str]], "a table of levels by column"],
    "missing": Annotated[list[str] | dict[str, list[str]], "marks, or a table of them by column"],
    **dict.fromkeys(("drop", "keep"), Annotated[list[str], "a list of columns"]),
    **dict.fromkeys(("keep_case", "header", "quotes", "presence", "stream"), _FLAG),
    **dict.fromkeys(("skip", "min_df", "ngrams"), whole(0)),
    "stop_words": Annotated[str | list[str], "'english', a file or a list of words"],
}
SIMULATION: dict[str, SettingType] = {f"knobs.{name}": _REAL for name in KNOBS}
PROTOCOL: dict[str, SettingType] = {
    "folds": Annotated[whole(2, 10**9) | Literal["loo"], "2 or more folds, or 'loo'"],
    "repeats": whole(1, 10_000),
    "holdout": _SHARE,
    "train_size": Annotated[
        whole(1, 10**15) | Annotated[float, Meta(gt=0, le=1)],
        "a share of at most 1, or a whole number of rows",
    ],
    "labelled": whole(1, 10**15),
}
GROUP_COPIES = "group_copies"
SETTINGS: dict[str, SettingType] = {
    GROUP_COPIES: _FLAG,
    **READING,
    **SIMULATION,
    **PROTOCOL,
    **dict.fromkeys(("smoothing", "class_smoothing", "variance_smoothing", "rope"), _NOT_NEGATIVE),
    "ddof": whole(0, 1),
    "structure": Annotated[
        Literal["naive", "tan", "aode", "lda", "qda"], "naive, tan, aode, lda or qda"
    ],
    "unlabelled": Annotated[Literal["drop", "use"], "'drop' or 'use'"],
    "unlabelled_weight": Annotated[_PROBABILITY, "a weight from 0 to 1"],
    "restarts": whole(0, 1_000),
    "class_prior": Annotated[
        Literal["uniform"] | list[_PROBABILITY] | dict[str, _PROBABILITY],
        "'uniform' or a probability for each class",
    ],
    **{f"prior.{name}": _POSITIVE for name in ("kappa", "shape", "rate")},
    **{f"prior.{name}": _PSEUDO_COUNTS for name in TABLES},
    "prior.mean": _REAL,
    "prior.columns": Annotated[None, "a table of priors by column"],
    "prior.allow_new": _FLAG,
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
EARLIER: dict[str, SettingType] = {  # these stand for other keys: see `earlier.py`
    "prior.from": TEXT,
    "prior.discount": Annotated[_PROBABILITY, "a discount from 0 to 1"],
}
DEFAULTS: Settings = {"folds": 10, "repeats": 1, "rope": 0.01}


def read_setting(key: str, given: object, others: Mapping[str, SettingType] = {}) -> Any:
    """`others` are further keys that are allowed in the same place."""
    if key in EARLIER:
        raise UserError(f"{key} cannot be swept or tuned. Give each value a method of its own.")
    if (
        setting_of(key) in ("prior.columns", "prior.alpha", "prior.class_alpha")
        and key.count(".") > 1
    ):
        return _named_in_prior(key.removeprefix("prior."), given)
    if key not in (kinds := {**others, **SETTINGS}):
        if meant := [name for name in SETTINGS if name.endswith(f".{key}")]:
            raise UserError(f"Unknown key {key!r}. Did you mean {meant[0]!r}?")
        raise unknown("key", key, [*kinds, *EARLIER])
    value = converted(given, kinds[key])
    if key == "stop_words":
        return converted(read_stop_words(value) or "none", kinds[key])
    if key in READING:
        ReadOptions(**{key: value})  # raises if the value is not allowed
    elif key in SIMULATION:
        knob = key.removeprefix("knobs.")
        return getattr(Knobs.parse({knob: given}), knob)
    elif key == "class_prior" and value != "uniform":
        total = sum(value.values() if isinstance(value, dict) else value)
        if not math.isclose(total, 1, abs_tol=1e-6):
            raise UserError(f"The probabilities add up to {total:g}, not 1.")
    return 1.0 if key == "train_size" and value == 1 else value  # all the rows, not one


def _named_in_prior(text: str, given: object) -> Any:
    key = Key.parse(text)
    value = converted(given, SETTINGS.get(f"prior.{key.field}", TEXT))
    changed(Prior(), {text: value})  # raises if the field does not belong there
    return value


def converted(given: object, kind: SettingType) -> Any:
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
    holds_names = re.match(r"(grid\.)?prior\.(columns|alpha|class_alpha)\.", prefix)
    for name, value in table.items():
        key = f"{prefix}{quoted(name) if holds_names else name}"
        if isinstance(value, Prior) and key == "prior":
            value = as_keys(value)
        elif (
            key == "prior.columns"
            and isinstance(value, dict)
            and Prior in map(type, value.values())
        ):
            key, value = "prior", as_keys(Prior(columns=value))
        if isinstance(value, Mapping) and not _is_one_value(key, value):
            flat |= flattened(value, f"{key}.")
        elif value is not None:
            flat[_canonical(key)] = value
    return flat


def _is_one_value(key: str, table: Mapping[str, object]) -> bool:
    if not key.startswith("prior."):
        return key in (*SETTINGS, "methods")
    with suppress(UserError):  # lists and ranges are values to tune, for each name
        is_table = Key.parse(key.removeprefix("prior.")).field in TABLES
        return is_table and all(isinstance(each, Real | Mapping) for each in table.values())
    return False


def _canonical(key: str) -> str:
    """One spelling of a prior's key, however its names were quoted."""
    head, found, rest = key.partition("prior.")
    with suppress(UserError):
        if found and head in ("", "grid."):
            return f"{head}prior.{Key.parse(rest)}"
    return key


def typed_settings(texts: Mapping[str, str]) -> Settings:
    """From the command line. A list, a table or a quoted text is read as TOML reads it."""

    def value(text: str) -> object:
        with suppress(tomllib.TOMLDecodeError):
            if text.startswith(("[", "{", '"', "'")):
                return tomllib.loads(f"value = {text}")["value"]
        return text

    return flattened({key: value(text) for key, text in texts.items()})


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
