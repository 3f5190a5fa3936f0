"""Tables of a column's levels given the class and a parent's level, counted from pairs.

    x | parent's level, class ~ Categorical(θ)      estimate ∝ counts + λ

A table counts the rows that hold both its columns. Slots run by column, then by the level that is
given (first none), then by the column's own level.
"""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayescmp.data.columns import Reader, Rows
from bayescmp.data.discrete import MOST_COLUMNS, MOST_LEVELS, Discrete, renumbering
from bayescmp.data.encoding import Numbers
from bayescmp.errors import listing
from bayescmp.families.base import Rule, Scorer
from bayescmp.families.categorical import Categorical, LevelCounts
from bayescmp.families.dependent import Dependent, count_levels, most_telling
from bayescmp.families.pair_counts import count_pairs
from bayescmp.families.prior import BlockPrior
from bayescmp.families.proportions import Proportions, Shares


class PairCounts(NamedTuple):
    counts: np.ndarray  # (classes, levels)
    pairs: np.ndarray  # (classes, paired levels, paired levels)


class Conditional(Proportions[np.ndarray, PairCounts], Dependent):
    """A subclass says which `tables` there are, and how they score a row."""

    encoding: Discrete
    # Once it is bound to the statistics of a fit:
    column: np.ndarray  # (simplexes,) whose levels each is over
    given: np.ndarray  # (simplexes,) the parent's level, or -1
    stats: PairCounts

    def __init__(self, encoding: Discrete, shrunk: bool = False) -> None:
        self.encoding, self.shrunk = encoding, shrunk
        self.naive = Categorical(encoding)  # the same columns, as slots, with no parents
        self.starts = encoding.sizes.cumsum() - encoding.sizes
        self.column_of = self.naive.simplex  # (levels,)
        is_paired = np.isin(self.column_of, encoding.paired)
        self.paired_levels = np.flatnonzero(is_paired)
        self.place = renumbering(is_paired)  # of each level, in the pair counts

    @abstractmethod
    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The `column` and the `given` level of every simplex, in any order."""

    @abstractmethod
    def draw_rows(self, point: Shares, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(rows, columns) slots for classes `y`."""

    def having(self, encoding: Numbers) -> Self:
        assert isinstance(encoding, Discrete)
        return type(self)(encoding, self.shrunk)

    def for_learning(self) -> Self:
        return type(self)(self.encoding, shrunk=True)

    def within_limits(
        self, read: Reader, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> list[Self]:
        if (encoding := self.encoding).fits or encoding.kept_columns is not None:
            return [self]

        def slots(rows: Rows) -> np.ndarray:
            return encoding.slots_of(read(rows))

        counts = count_levels(self.naive, slots, y, weights, classes)
        active = self.naive.active(LevelCounts(counts))  # so that test rows' levels decide nothing
        sizes = np.bincount(self.column_of[active], minlength=self.terms)
        kept, room = list[int](), encoding.most_paired
        for column in most_telling(counts, encoding.sizes).tolist():
            if len(kept) < MOST_COLUMNS and sizes[column] <= min(MOST_LEVELS, room):
                kept.append(column)
                room -= sizes[column]
        columns = np.array(sorted(kept), int)
        levels = active | ~np.isin(self.column_of, columns)
        return [self.having(replace(encoding, kept_columns=columns, kept_levels=levels))]

    @property
    def note(self) -> str | None:
        names, kept = np.array(list(self.encoding.names), object), self.encoding.paired
        if len(kept) == len(names):
            return None
        return (
            f"structure={self.name} pairs the {len(kept):,} most telling of {len(names):,} columns "
            f"that its limits allow: {MOST_COLUMNS} columns, {MOST_LEVELS} levels in each and, "
            f"with these classes, {self.encoding.most_paired:,} levels in all. These stay naive: "
            f"{listing(np.delete(names, kept))}."
        )

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> PairCounts:
        slots, width = self.encoding.slots_of(x), len(self.paired_levels)
        if width == self.encoding.width:
            pairs = count_pairs(slots, y, weights, classes, width)
            return PairCounts(pairs.diagonal(axis1=1, axis2=2).copy(), pairs)
        pairs = count_pairs(self.place[slots[:, self.encoding.paired]], y, weights, classes, width)
        return PairCounts(self.naive.statistics(slots, y, weights, classes).counts, pairs)

    def bound(self, stats: PairCounts) -> Self:
        if stats is getattr(self, "stats", None):
            return self
        family = self.having(self.encoding)
        family.stats = stats
        column, given = family.tables()
        order = np.lexsort([given, column])
        family.column, family.given = column[order], given[order]
        return family

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.encoding.sizes[self.column]

    @cached_property
    def first(self) -> np.ndarray:
        """(simplexes,) the first slot of each."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def level(self) -> np.ndarray:
        """(slots,) each one's own, among the encoding's."""
        return np.arange(len(self.simplex)) + (self.starts[self.column] - self.first)[self.simplex]

    @cached_property
    def parent_level(self) -> np.ndarray:
        """(slots,) the same for its parent, or -1."""
        return self.given[self.simplex]

    def support(self, stats: PairCounts) -> np.ndarray:
        return self._counts if stats is self.stats else self._gathered(stats)

    @cached_property
    def _counts(self) -> np.ndarray:
        return self._gathered(self.stats)

    def _gathered(self, stats: PairCounts) -> np.ndarray:
        counts, some = stats.counts.take(self.level, axis=1), self.parent_level >= 0
        rows, columns = self.place[self.parent_level[some]], self.place[self.level[some]]
        counts[:, some] = stats.pairs[:, rows, columns]
        return counts

    def _of_both(self, values: np.ndarray) -> np.ndarray:
        """(slots,) from (levels,): the lesser of its own level's and its parent's."""
        parents = np.where(self.parent_level < 0, self.level, self.parent_level)
        return np.minimum(values[self.level], values[parents])

    def seen(self, stats: PairCounts) -> np.ndarray:
        """Two levels that were seen count as a pair, even if they never met."""
        return self._of_both(stats.counts.sum(axis=0))

    def active(self, stats: PairCounts, less: int = 0) -> np.ndarray:
        return self._of_both(self.naive.active(LevelCounts(stats.counts), less))

    def counted(self, stats: PairCounts, prior: BlockPrior, less: int = 0) -> np.ndarray:
        return self._of_both(self.naive.counted(LevelCounts(stats.counts), prior, less))

    def pseudo_counts(self, stats: PairCounts, rule: Rule) -> np.ndarray | float:
        """A column's prior holds under each level of its parent."""
        pseudo = self.naive.pseudo_counts(LevelCounts(stats.counts), rule)
        return pseudo[..., self.level] if isinstance(pseudo, np.ndarray) else pseudo

    def scorer(self, stats: PairCounts, rule: Rule) -> Scorer:
        return Proportions.scorer(self.bound(stats), stats, rule)

    def labels(self) -> dict[str, np.ndarray]:
        columns, levels = (np.append(each, "") for each in self.encoding.slots())
        given = {"parent": columns[self.parent_level], "parent_level": levels[self.parent_level]}
        return {"level": levels[self.level]} | given

    def slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._slots

    @cached_property
    def _slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        columns, levels = self.encoding.slots()
        given = np.append(" | " + columns + "=" + levels, "")[self.parent_level]
        return columns[self.level], levels[self.level] + given, np.ones(len(given), bool)

    def draw_levels(
        self, point: Shares, y: np.ndarray, rng: np.random.Generator, column: int, given: np.ndarray
    ) -> np.ndarray:
        """(rows,) slots of one column under the `given` levels, or -1 where it has no table."""
        own, size = np.flatnonzero(self.column == column), self.encoding.sizes[column]
        simplex = own[np.searchsorted(self.given[own], given).clip(0, len(own) - 1)]
        slots = self.first[simplex, None] + np.arange(size)
        bounds = np.nan_to_num(point.probability[y[:, None], slots]).cumsum(axis=1)
        picked = (rng.random((len(y), 1)) * bounds[:, -1:] >= bounds).sum(axis=1)
        return np.where(picked < size, self.starts[column] + picked, -1)

    def simulate(
        self, point: Shares, y: np.ndarray, rng: np.random.Generator, like: np.ndarray
    ) -> np.ndarray:
        slots = np.where(self.encoding.slots_of(like) < 0, -1, self.draw_rows(point, y, rng))
        return self.encoding.values_of(slots.astype(np.int32))
