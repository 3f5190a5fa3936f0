"""A `Prior` as flat keys, for settings and for `set_params`.

    FIELD    columns.COLUMN.FIELD    columns.COLUMN.classes.CLASS.FIELD

`alpha` and `class_alpha` may be followed by one more name. A name may be in double quotes.
"""

import json
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, NamedTuple

from bayescmp.data.names import name_of
from bayescmp.errors import UserError, unknown
from bayescmp.families.prior import OTHERS, Prior, column_and_class

FIELDS = tuple(each.name for each in fields(Prior))
TABLES = ("alpha", "class_alpha")  # the fields that may be given by name
_NAME = r'"(?:[^"\\]|\\.)*"|.+?'


class Key(NamedTuple):
    column: str | None
    label: str | None
    field: str
    level: str | None

    @classmethod
    def parse(cls, text: str, separator: str = ".") -> "Key":
        """
        >>> Key.parse("columns.Sepal.Length.classes.setosa.mean")
        Key(column='Sepal.Length', label='setosa', field='mean', level=None)
        """
        dot = re.escape(separator)
        place = f"(?:columns{dot}({_NAME}){dot}(?:classes{dot}({_NAME}){dot})?)?"
        ending = f"(?:({'|'.join(FIELDS)})|({'|'.join(TABLES)}){dot}({_NAME}))"
        found = re.fullmatch(place + ending, text, re.DOTALL)
        if not found and text.startswith(f"columns{separator}") and text.count(separator) == 1:
            raise UserError(f"Name a field of that column's prior, as in {text}{separator}mean.")
        # A class may be called "alpha", which must not pass for a field.
        if not found or (found[1] or "").endswith(f"{separator}classes"):
            raise unknown("field of a prior", text.rpartition(separator)[2], FIELDS)
        column, label, whole, table, level = found.groups()
        return cls(_bare(column), _bare(label), whole or table, _bare(level))

    def __str__(self) -> str:
        steps = ("columns.{}.", self.column), ("classes.{}.", self.label)
        place = "".join(step.format(quoted(name)) for step, name in steps if name is not None)
        return place + self.field + ("" if self.level is None else f".{quoted(self.level)}")


def quoted(name: object) -> str:
    """In quotes if a key could not otherwise hold it."""
    text = name_of(name)
    return text if re.fullmatch(r'[^."]+', text) else json.dumps(text, ensure_ascii=False)


def _bare(name: str | None) -> str | None:
    with suppress(ValueError):
        if name and name.startswith('"'):
            return json.loads(name)
    return name


def as_keys(prior: Prior) -> dict[str, Any]:
    """The fields that were set. Tables stay whole, with their names as text."""

    def plain(value: object) -> object:
        is_table = isinstance(value, Mapping)
        return {name_of(k): plain(v) for k, v in value.items()} if is_table else value  # type: ignore[attr-defined]

    places = {(None, None): prior} | {_names(key): each for key, each in prior.columns.items()}
    return {
        str(Key(column, label, field, None)): plain(value)
        for (column, label), each in places.items()
        for field, value in each.given.items()
        if field != "columns"
    }


def changed(prior: Prior, values: Mapping[str, Any], separator: str = ".") -> Prior:
    """`prior` with these keys set.

    >>> changed(Prior(alpha=2), {"columns.age.mean": 50, "alpha.yes": 3})
    Prior(alpha={'(others)': 2, 'yes': 3}, columns={'age': Prior(mean=50)})
    """
    keys = {Key.parse(text, separator): value for text, value in values.items()}
    outer = Prior(**prior.given | {k.field: v for k, v in keys.items() if k[::3] == (None, None)})
    places = {_names(key): each.given for key, each in outer.columns.items()}
    places[None, None] = outer.given
    for key in sorted(keys, key=lambda key: key.level is not None):  # a table before its entries
        given, value = places.setdefault((key.column, key.label), {}), keys[key]
        if key.level is not None:
            old = given.get(key.field, {})
            value = (old if isinstance(old, dict) else {OTHERS: old}) | {key.level: value}
        given[key.field] = value
    whole = places.pop((None, None))
    columns = {key[0] if key[1] is None else key: Prior(**each) for key, each in places.items()}
    return replace(Prior(**whole), columns=columns)


def _names(key: Hashable) -> tuple[str | None, str | None]:
    column, label = column_and_class(key)
    return name_of(column), None if label is None else name_of(label)
