"""Where each column's parameters lie among its block's slots."""

from collections.abc import Container, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bayescmp.data.discrete import Discrete
from bayescmp.data.encoding import OUTCOMES, Words
from bayescmp.data.levels import Levels
from bayescmp.data.names import name_of
from bayescmp.families.base import Family
from bayescmp.families.bernoulli import Bernoulli
from bayescmp.families.multinomial import Multinomial


class ColumnSlots(NamedTuple):
    """Where one column's parameters lie."""

    block: int
    family: Family
    at: int  # among the block's columns
    slots: slice

    @property
    def kind(self) -> str:
        """What the names in its `alpha` stand for."""
        if isinstance(self.family.encoding, Words):
            return "word"
        return "outcome" if isinstance(self.family, Bernoulli) else "level"

    @property
    def has_outcomes(self) -> bool:
        """Whether each of its words has two slots, absent and present."""
        return self.kind == "word" and isinstance(self.family, Bernoulli)

    def positions(self) -> Mapping[str, int]:
        """Of its levels, words or outcomes. Empty if it has none with names."""
        encoding = self.family.encoding
        if isinstance(encoding, Words):
            return {word: at for at, word in enumerate(encoding.vocabulary.tolist())}
        if isinstance(encoding, Levels | Discrete):
            slots = encoding.slot_by_name[self.at]
            return {name: slot - self.slots.start for name, slot in slots.items()}
        if isinstance(self.family, Multinomial):
            return {encoding.names[self.at]: 0}
        return OUTCOMES if isinstance(self.family, Bernoulli) else {}

    @property
    def grows(self) -> bool:
        """Whether other rows could show other levels or words."""
        return isinstance(self.family.encoding, Words | Levels)


def columns_of(blocks: Sequence[Family]) -> dict[str, ColumnSlots]:
    columns = {}
    for block, family in enumerate(blocks):
        encoding = family.encoding
        each = encoding.width // len(encoding.columns) * (2 if isinstance(family, Bernoulli) else 1)
        sizes = getattr(encoding, "sizes", np.full(len(encoding.columns), each))
        for at, ends in enumerate(pairwise([0, *sizes.cumsum().tolist()])):
            columns[encoding.names[at]] = ColumnSlots(block, family, at, slice(*ends))
    return columns


def column_name(key: object, known: Container[str]) -> str:
    """Columns that have no names are x0, x1, ..., and may go by their positions."""
    name = name_of(key)
    return f"x{name}" if name not in known and name.isdigit() and f"x{name}" in known else name
