"""Terms that belong to no one block, and the training rows that they are learnt from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.data.encoding import Words
from bayescmp.data.levels import MISSING, Levels
from bayescmp.families.base import Arrays, Family, LeavesOneOut, Rule
from bayescmp.families.proportions import Proportions
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit
from bayescmp.models.heldout import HeldOutRows
from bayescmp.models.stack.relevance import log_bayes_factors
from bayescmp.models.tempering import Pull

type Blocks = Sequence[np.ndarray | Counts]  # some rows, as each block encodes them
type Learner = Callable[[Training], Across | None]  # None where its terms do not apply


class Across(ABC):
    """Terms that read columns of any block."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def names(self) -> list[tuple[str, str]]:
        """Each term's columns, and what it makes of them."""

    @property
    @abstractmethod
    def pulls(self) -> list[Pull]:
        """The prior of the terms' weights."""

    @abstractmethod
    def held_out(self, blocks: Blocks, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(rows, classes, terms) scores of training rows, each with one copy of it left out."""

    @abstractmethod
    def add(self, blocks: Blocks, weights: np.ndarray, out: np.ndarray) -> None:
        """out[row, class] += the sum of the terms, each times its weight."""


class Weighed(NamedTuple):
    """The scorer of some terms."""

    terms: Across
    weights: np.ndarray

    def add(self, x: Blocks, out: np.ndarray) -> None:
        self.terms.add(x, self.weights, out)

    def scaled(self, weights: np.ndarray) -> "Weighed":
        return Weighed(self.terms, self.weights * weights)


class Picked(NamedTuple):
    """Some of a model's columns, in the order of its blocks."""

    names: np.ndarray
    block: np.ndarray
    place: np.ndarray  # within the block
    has_levels: np.ndarray

    def take(self, columns: np.ndarray) -> "Picked":
        return Picked(*(each[columns] for each in self))

    def values(self, blocks: Blocks | Mapping[int, np.ndarray | Counts]) -> np.ndarray:
        """(rows, columns) numbers, or the slots of levels. NaN where a cell is missing."""
        pieces = []
        for block in dict.fromkeys(self.block.tolist()):
            x, places = blocks[block], self.place[self.block == block]
            x = x.dense(places) if isinstance(x, Counts) else x.take(places, axis=1)
            pieces.append(np.where(x == MISSING, np.nan, x) if x.dtype.kind == "i" else x)
        return np.hstack(pieces) if len(pieces) > 1 else pieces[0]


@dataclass(frozen=True, eq=False)
class Training:
    """Rows with a weight above 0, and the blocks' own fit to those rows or to more."""

    fit: Fit
    design: Design
    y: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: HeldOutRows) -> "Training":
        return cls(rows.fit, rows.design, rows.y, rows.weights)

    @property
    def classes(self) -> int:
        return len(self.fit.schema.classes)

    @cached_property
    def columns(self) -> Picked:
        """Each column once, though two blocks may read it. A bag of counts has none."""
        rows: dict[int, tuple[str, int, int, bool]] = {}
        for at, block in enumerate(self.fit.schema.blocks):
            encoding = block.encoding
            is_bag = isinstance(encoding, Words) or (block.tied and not encoding.dense)
            if isinstance(block, LeavesOneOut) and not is_bag:
                levels = isinstance(encoding, Levels)
                for place, column in enumerate(encoding.columns.tolist()):
                    rows.setdefault(column, (encoding.names[place], at, place, levels))
        table = np.array(list(rows.values()), object).reshape(-1, 4).T
        return Picked(table[0], table[1].astype(int), table[2].astype(int), table[3].astype(bool))

    def by_column(self, of_block: Callable[[Family, Arrays, Rule], np.ndarray]) -> np.ndarray:
        """(columns,) from what `of_block` gives for all the columns of each block."""
        fit, (_, block, place, _) = self.fit, self.columns
        values = np.empty(len(block))
        for at in set(block.tolist()):
            own = of_block(fit.schema.blocks[at], fit.statistics.blocks[at], fit.rules[at])
            values[block == at] = own[place[block == at]]
        return values

    @cached_property
    def has_gaps(self) -> np.ndarray:
        held = self.by_column(lambda family, stats, _: column_sums(family, family.support(stats)))
        return held < self.fit.statistics.rows.sum() * (1 - 1e-12)

    @cached_property
    def _evidence(self) -> np.ndarray:
        return self.by_column(log_bayes_factors)

    def most_telling(
        self, room: int, among: np.ndarray | bool = True, sizes: np.ndarray | int = 1
    ) -> Picked:
        """The best of the columns that `among` marks, whose `sizes` add up to `room` at most.

        The best of many useless columns would fit even a row that is left out, as that row helped
        to choose them. So where some must go, those that chance could explain go too.
        """
        sizes = np.broadcast_to(sizes, self.columns.block.shape)
        some = np.flatnonzero(np.broadcast_to(among, sizes.shape))
        if sizes[some].sum() > room:
            evidence = self._evidence[some].round(6)
            best_first = some[np.argsort(-evidence, kind="stable")]
            fitting = np.searchsorted(sizes[best_first].cumsum(), room, side="right")
            some = np.sort(best_first[: min(fitting, (evidence > np.log(len(some))).sum())])
        return self.columns.take(some)

    def values(self, columns: Picked) -> np.ndarray:
        """`columns.values` of every row."""
        design, values = self.design, np.empty((len(self.y), len(columns.names)))
        readers = {at: design.readers[at] for at in set(columns.block.tolist())}
        for rows in design.chunks(len(columns.names)) if readers else ():
            values[rows] = columns.values({at: read(rows) for at, read in readers.items()})
        return values


def column_sums(family: Family, values: np.ndarray) -> np.ndarray:
    """(columns,) totals of (classes, slots) values."""
    totals = values.sum(axis=0)
    if isinstance(family, Proportions):
        return np.bincount(family.simplex, totals, family.terms)
    return totals
