"""Columns of unordered levels, and the class label itself.

    x | class ~ Categorical(θ)      θ ~ Dirichlet(α)      predictive (count + α) / (n + levels·α)

A level counts if it was declared or if a training row shows it. Any other is left out.
"""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from bayescmp.data.encoding import Numbers
from bayescmp.data.levels import Levels
from bayescmp.families.base import Rule, Scorer
from bayescmp.families.proportions import Factorised, Shares
from bayescmp.families.scorers import by_slot, weigh
from bayescmp.families.sums import add_picked
from bayescmp.kernels import kernel


class LevelCounts(NamedTuple):
    counts: np.ndarray


class Categorical(Factorised[np.ndarray, LevelCounts]):
    name = "categorical"
    encoder: ClassVar[type[Numbers]] = Levels

    @property
    def sizes(self) -> np.ndarray:
        return self.encoding.sizes

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> LevelCounts:
        counts = np.zeros((classes, self.encoding.width))
        _count(x, y, weights, counts)
        return LevelCounts(counts)

    def active(self, stats: LevelCounts, less: int = 0) -> np.ndarray:
        return self._declared | (self.seen(stats) > less)

    @cached_property
    def _declared(self) -> np.ndarray:
        return self.encoding.declared.repeat(self.sizes)

    def from_logs(self, table: np.ndarray) -> Scorer:
        return Lookup(by_slot(table), self.sizes)

    def simulate(
        self, point: Shares, y: np.ndarray, rng: np.random.Generator, like: np.ndarray
    ) -> np.ndarray:
        slots = np.full(like.shape, -1, np.int32)
        for column, (stop, size) in enumerate(zip(self.sizes.cumsum(), self.sizes, strict=True)):
            bounds = np.nan_to_num(point.probability[:, stop - size : stop]).cumsum(axis=1)
            if bounds.any():
                picked = (rng.random((len(y), 1)) * bounds[y, -1:] >= bounds[y]).sum(axis=1)
                slots[:, column] = np.where(like[:, column] < 0, -1, stop - size + picked)
        return slots

    def leave_one_out(
        self, x: np.ndarray, y: np.ndarray, stats: LevelCounts, rule: Rule
    ) -> np.ndarray:
        return held_out_terms(x, y, *self.held_out_logs(stats, rule))


class Label(Categorical):
    """The class label. A class with no rows keeps its place, with probability 0 if unsmoothed."""

    def scorer(self, stats: LevelCounts, rule: Rule) -> Scorer:
        mass = stats.counts + self.pseudo_counts(stats, rule)
        return self.density(self.normalised(mass, self._declared))


class Lookup(NamedTuple):
    """Σ over columns of table[slot]."""

    table: np.ndarray  # (slots, classes)
    sizes: np.ndarray

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        _add_rows(x, self.table, out)

    def scaled(self, weights: np.ndarray) -> "Lookup":
        return Lookup(weigh(self.table, weights.repeat(self.sizes)), self.sizes)


@kernel
def _count(slots: np.ndarray, y: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(slots)):
        into, weight = counts[y[i]], weights[i]
        for j in range(slots.shape[1]):
            if slots[i, j] >= 0:
                into[np.uint32(slots[i, j])] += weight


@kernel
def _add_rows(slots: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    picks = np.empty(slots.shape[1], np.int32)
    for i in range(len(slots)):
        known = 0
        for j in range(slots.shape[1]):
            picks[np.uint32(known)] = slots[i, j]
            known += slots[i, j] >= 0
        add_picked(table, picks, known, out, i)


@kernel
def held_out_terms(
    slots: np.ndarray, y: np.ndarray, other: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """(rows, classes, columns) from the tables of `Factorised.held_out_logs`."""
    terms = np.empty((len(slots), len(own), slots.shape[1]))
    for i in range(len(slots)):
        for k in range(len(own)):
            table = own[k] if k == y[i] else other[k]
            for j in range(slots.shape[1]):
                terms[i, k, j] = table[np.uint32(slots[i, j])] if slots[i, j] >= 0 else 0.0
    return terms
