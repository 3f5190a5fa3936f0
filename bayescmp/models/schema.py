"""A whole model's columns, classes and blocks, and its statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayescmp.data.columns import Table
from bayescmp.data.levels import Levels
from bayescmp.errors import UserError, listing
from bayescmp.families.auto import Auto
from bayescmp.families.base import Arrays, Family, mapped
from bayescmp.families.categorical import Label

MOST_PARAMETERS = 2**27  # classes x slots: a gigabyte for each statistic


class Statistics(NamedTuple):
    """All that a model knows of its training rows."""

    rows: np.ndarray  # (classes,) the weight of each class's rows
    blocks: tuple[Arrays, ...]

    def of_classes(self, classes: slice) -> "Statistics":
        blocks = (mapped(stats, lambda each: each[classes]) for stats in self.blocks)
        return Statistics(self.rows[classes], tuple(blocks))


@dataclass(frozen=True, eq=False)
class Schema:
    """The training columns, the classes, and the blocks that model the columns."""

    names: Sequence[str] | None
    width: int
    classes: np.ndarray
    blocks: tuple[Family, ...]
    chosen: Mapping[str, str] = field(default_factory=dict)  # by column, what `auto` picked
    sparse: bool = False  # the training rows came as a sparse matrix

    def __post_init__(self) -> None:
        slots = sum(block.encoding.width for block in self.blocks)
        if len(self.classes) * slots > MOST_PARAMETERS:
            raise UserError(
                f"{len(self.classes):,} classes x {slots:,} columns, levels and words is over the "
                f"limit of {MOST_PARAMETERS:,} parameters. Drop columns that are identifiers, or "
                "raise the minimum frequency of words."
            )

    @cached_property
    def label(self) -> Label:
        levels = (tuple(map(str, self.classes.tolist())),)
        return Label(Levels(np.zeros(1, int), ["class"], levels, np.ones(1, bool)))

    @cached_property
    def block_names(self) -> list[str]:
        names = [block.name for block in self.blocks]
        repeats = (names[:at].count(name) for at, name in enumerate(names))
        return [f"{name}{n + 1}" if n else name for name, n in zip(names, repeats, strict=True)]

    @property
    def mergeable(self) -> bool:
        return not self.chosen and all(block.encoding.mergeable for block in self.blocks)

    @property
    def undecided(self) -> bool:
        """Whether some columns' families are still to be chosen from the training rows."""
        return any(isinstance(block, Auto) for block in self.blocks)

    def merge(self, a: Statistics, b: Statistics) -> Statistics:
        pairs = zip(self.blocks, a.blocks, b.blocks, strict=True)
        return Statistics(a.rows + b.rows, tuple([block.merge(p, q) for block, p, q in pairs]))

    def locate(self, table: Table, model: str = "the model") -> np.ndarray:
        """Where each training column stands in `table`: by name if both have names."""
        if self.names is not None and table.names is not None and self.names != table.names:
            places = {name: place for place, name in enumerate(table.names)}
            if not (absent := [name for name in self.names if name not in places]):
                return np.array([places[name] for name in self.names], int)
            if named(self.names) and named(table.names):
                raise UserError(
                    f"These columns of the training data are absent: {listing(absent)}."
                )
        if table.width != self.width:
            raise UserError(
                f"X has {table.width} features, but {model} is expecting {self.width} features "
                "as input."
            )
        return np.arange(self.width)


def named(names: Sequence[str] | None) -> bool:
    """Whether columns have names. A frame made from an array has only its positions."""
    return names is not None and any(name != str(place) for place, name in enumerate(names))
