"""What was decided about a source, as plain data, so that another can be read the same way."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from bayescmp.data.kinds import FamilyChoice, kind_name
from bayescmp.data.text import Text


@dataclass(frozen=True)
class Column:
    name: str
    family: FamilyChoice
    levels: tuple[str, ...] = ()  # the spellings that are kept; for Bernoulli, those of 0 and 1
    declared: bool = False  # no other level is possible
    keep_case: bool = False
    decimal: str = "."  # for a file that does not show its own


@dataclass(frozen=True)
class Recipe:
    names: tuple[str, ...]  # of the source's columns, in its order
    named: bool  # False: the source has no header
    separator: str | None
    missing: tuple[str, ...]  # empty: the source has missing cells of its own, and needs no marks
    target: Column  # its levels are the classes
    whole_labels: bool  # the classes are integers
    groups: str | None
    columns: tuple[Column, ...]
    sparse_family: FamilyChoice | None  # where set, one matrix holds every column not accounted for
    ignored: Mapping[str, str]  # column -> why it is set aside
    text: Text
    column_missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # replace `missing`

    @property
    def features(self) -> tuple[str, ...]:
        if not self.sparse_family:
            return tuple(column.name for column in self.columns)
        others = {self.target.name, *self.ignored}
        return tuple(name for name in self.names if name not in others)

    @property
    def classes(self) -> list[int] | list[str]:
        """The labels as a Dataset holds them, sorted."""
        return (
            sorted(map(int, self.target.levels))
            if self.whole_labels
            else sorted(self.target.levels)
        )

    def to_json(self) -> str:
        """A likelihood of the user's own is written as its name."""
        columns = tuple(replace(each, family=kind_name(each.family)) for each in self.columns)
        sparse_family = self.sparse_family and kind_name(self.sparse_family)
        return json.dumps(asdict(replace(self, columns=columns, sparse_family=sparse_family)))

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        rebuilt = {
            "names": tuple(saved["names"]),
            "missing": tuple(saved["missing"]),
            "column_missing": {k: tuple(v) for k, v in saved.get("column_missing", {}).items()},
            "target": _column(saved["target"]),
            "columns": tuple(map(_column, saved["columns"])),
            "text": Text(**saved["text"]),
        }
        return cls(**(saved | rebuilt))


def _column(saved: dict[str, Any]) -> Column:
    return replace(Column(**saved), levels=tuple(saved["levels"]))
