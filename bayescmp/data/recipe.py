"""What was decided about a source, as plain data, so that another can be read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bayescmp.data.kinds import FamilyChoice
from bayescmp.data.text import Text


@dataclass(frozen=True)
class Column:
    name: str
    family: FamilyChoice
    levels: tuple[str, ...] = ()  # the spellings that are kept; for Bernoulli, those of 0 and 1
    declared: bool = False  # no other level is possible
    keep_case: bool = False
    decimal: str = "."  # for a file that does not show its own
    unit: str = ""  # as `units.of` gives it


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
        levels = self.target.levels
        return sorted(map(int, levels)) if self.whole_labels else sorted(levels)
