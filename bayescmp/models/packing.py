"""A model's state as JSON beside named arrays, and back, with no pickle.

JSON's own values stand for themselves. Anything else is an object whose "type" is either one of
a few containers or the tag of a class (see `tags.py`), which is rebuilt from its fields.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.data.encoding import Positions
from bayescmp.errors import UserError
from bayescmp.families.base import Family
from bayescmp.models.base import NaiveBayes
from bayescmp.models.tags import CLASSES, TAGS

type Variables = dict[str, np.ndarray]

_LEAST = {"b": np.uint8, "u": np.uint8, "i": np.int8, "f": np.float32}  # that netCDF can hold


def pack(value: Any, name: str, arrays: Variables) -> Any:
    """`value` as JSON. Its arrays of numbers go into `arrays`, under names that start with `name`.

    >>> pack({1: (2.5, None)}, "example", {})
    {'type': 'dict', 'items': [[1, {'type': 'tuple', 'items': [2.5, None]}]]}
    """
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.random.RandomState):  # a fit keeps the seed that it took from it
        return None
    if isinstance(value, np.ndarray):
        return _pack_array(value, name, arrays)
    if isinstance(value, pd.Index):
        return {"type": "words", "items": value.tolist()}
    if isinstance(value, Mapping | pd.Series):
        return {"type": "dict", "items": pack(list(map(list, value.items())), name, arrays)}
    if isinstance(value, list) or type(value) is tuple:
        items = [pack(each, f"{name}.{at}", arrays) for at, each in enumerate(value)]
        return items if isinstance(value, list) else {"type": "tuple", "items": items}
    kind = type(value)
    if kind not in TAGS:
        raise UserError(f"A model that holds a {kind.__name__} cannot be saved.")
    fields = {key: pack(each, f"{name}.{key}", arrays) for key, each in _fields(value).items()}
    return {"type": TAGS[kind], "fields": fields}


def unpack(packed: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `pack`."""
    if isinstance(packed, list):
        return [unpack(each, arrays) for each in packed]
    if not isinstance(packed, dict):
        return packed
    match packed["type"]:
        case "array":
            values = arrays[packed["variable"]] if "variable" in packed else packed["items"]
            return np.asarray(values, packed["dtype"]).reshape(packed["shape"])
        case "words":
            return pd.Index(packed["items"], dtype="str")
        case "dict":
            return dict(unpack(packed["items"], arrays))
        case "tuple":
            return tuple(unpack(packed["items"], arrays))
    fields = {key: unpack(each, arrays) for key, each in packed["fields"].items()}
    if packed["type"] not in CLASSES:
        raise TypeError(f"{packed['type']} is not part of a model")
    return CLASSES[packed["type"]](**fields)


def _pack_array(array: np.ndarray, name: str, arrays: Variables) -> dict[str, Any]:
    packed = {"type": "array", "dtype": array.dtype.str, "shape": array.shape}
    # netCDF has no booleans, and takes a dimension of length 0 for an unlimited one.
    if array.dtype.kind in "biuf" and array.size > 1:
        arrays[name] = array.astype(np.result_type(array, _LEAST[array.dtype.kind]), copy=False)
        return packed | {"variable": name}
    plain = array if array.dtype.kind in "biufO" else array.astype(str)
    return packed | {"items": pack(plain.ravel().tolist(), name, arrays)}


def _fields(value: Any) -> Mapping[str, Any]:
    """The arguments that would make `value` again."""
    if isinstance(value, NaiveBayes):
        return value.get_params(deep=False)
    if isinstance(value, Family):
        return {"encoding": value.encoding}
    if isinstance(value, Positions):
        return {"columns": value._columns}
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
