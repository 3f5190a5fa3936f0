"""A model's state as JSON beside named arrays, and back, with no pickle.

JSON's own values stand for themselves. Anything else is an object whose "type" is either one of
a few containers or the tag of a class (see `tags.py`), which is rebuilt from its fields.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.data.encoding import Positions
from bayescmp.errors import UserError
from bayescmp.families.base import Family
from bayescmp.families.prior import Prior
from bayescmp.likelihoods.declaration import SHIPPED, Likelihood, shipped
from bayescmp.models.base import NaiveBayes
from bayescmp.models.tags import builder, tag_of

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
    if isinstance(value, Likelihood):
        return _pack_likelihood(value)
    if not (tag := tag_of(value)):
        raise UserError(f"A model that holds a {type(value).__name__} cannot be saved.")
    fields = {key: pack(each, f"{name}.{key}", arrays) for key, each in _fields(value).items()}
    return {"type": tag, "fields": fields}


def unpack(
    packed: Any, arrays: Mapping[str, np.ndarray], likelihoods: Sequence[Likelihood] = ()
) -> Any:
    """The inverse of `pack`, given any `likelihoods` that are the user's own."""
    inner = partial(unpack, arrays=arrays, likelihoods=likelihoods)
    if isinstance(packed, list):
        return list(map(inner, packed))
    if not isinstance(packed, dict):
        return packed
    match tag := packed["type"]:
        case "array":
            values = arrays[packed["variable"]] if "variable" in packed else packed["items"]
            return np.asarray(values, packed["dtype"]).reshape(packed["shape"])
        case "words":
            return pd.Index(packed["items"], dtype="str")
        case "dict":
            return dict(inner(packed["items"]))
        case "tuple":
            return tuple(inner(packed["items"]))
        case "likelihood":
            return _find_likelihood(packed, likelihoods)
    return builder(tag)(**{key: inner(each) for key, each in packed["fields"].items()})


def _pack_likelihood(likelihood: Likelihood) -> dict[str, Any]:
    """No code is stored: a user's own is known again by its name and some of its values."""
    from bayescmp.likelihoods.graph import graph_of

    packed = {"type": "likelihood", "name": likelihood.name}
    if likelihood.name in SHIPPED and likelihood == shipped(likelihood.name):
        return packed
    return packed | {"signature": graph_of(likelihood).signature}


def _find_likelihood(packed: dict[str, Any], given: Sequence[Likelihood]) -> Likelihood:
    from bayescmp.likelihoods.graph import graph_of

    if "signature" not in packed:
        return shipped(packed["name"])
    named = [each for each in given if getattr(each, "name", None) == packed["name"]]
    for likelihood in named:
        found = graph_of(likelihood).signature
        if len(found) == len(packed["signature"]) and np.allclose(found, packed["signature"]):
            return likelihood
    problem = "is not the one that the model was fitted with" if named else "is not in its file"
    raise UserError(
        f"The model's likelihood {packed['name']} {problem}. Give it to predict as --likelihood "
        f"package.module:{packed['name']}, or to load_model in likelihoods."
    )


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
        keys = "encoding", "likelihood", "shrunk"
        return {key: vars(value)[key] for key in keys if key in vars(value)}
    if isinstance(value, Prior):
        return value.given
    if isinstance(value, Positions):
        return {"columns": value._columns}
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
