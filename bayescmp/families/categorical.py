"""Columns of unordered levels, and the class label itself.

    x | class ~ Categorical(θ)      θ ~ Dirichlet(α)      predictive (count + α) / (n + levels·α)

A level counts if it was declared or if a training row shows it. Any other is left out.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayescmp.data.encoding import Numbers
from bayescmp.data.levels import Levels
from bayescmp.families.base import Rule, Scorer
from bayescmp.families.proportions import Point, Proportions
from bayescmp.families.scorers import by_slot, weigh
from bayescmp.kernels import kernel


class LevelCounts(NamedTuple):
    counts: np.ndarray


class Categorical(Proportions):
    name = "categorical"
    encoder: ClassVar[type[Numbers]] = Levels

    @property
    def sizes(self) -> np.ndarray:
        return self.encoding.sizes

    def statistics(self, x: Any, y: np.ndarray, weights: np.ndarray, classes: int) -> LevelCounts:
        counts = np.zeros((classes, self.encoding.width))
        _count(x, y, weights, counts)
        return LevelCounts(counts)

    def support(self, stats: LevelCounts) -> np.ndarray:
        return stats.counts

    def active(self, stats: LevelCounts, less: int = 0) -> np.ndarray:
        return self.encoding.declared.repeat(self.sizes) | (self.seen(stats) > less)

    def from_logs(self, table: np.ndarray) -> Scorer:
        return Lookup(by_slot(table), self.sizes)

    def simulate(self, point: Point, y: np.ndarray, rng: np.random.Generator, like: Any) -> Any:
        slots = np.full(like.shape, -1, np.int32)
        for column, (stop, size) in enumerate(zip(self.sizes.cumsum(), self.sizes, strict=True)):
            bounds = np.nan_to_num(point.probability[:, stop - size : stop]).cumsum(axis=1)
            if bounds.any():
                picked = (rng.random((len(y), 1)) * bounds[y, -1:] >= bounds[y]).sum(axis=1)
                slots[:, column] = np.where(like[:, column] < 0, -1, stop - size + picked)
        return slots

    def leave_one_out(self, x: Any, y: np.ndarray, stats: LevelCounts, rule: Rule) -> np.ndarray:
        return held_out_terms(x, y, *self.held_out_logs(stats, rule))


class Label(Categorical):
    """The class label. A class with no rows keeps its place, with probability 0 if unsmoothed."""

    def used(self, stats: LevelCounts, pseudo: Any, less: int = 0) -> np.ndarray:
        return self.active(stats)

    def active(self, stats: LevelCounts, less: int = 0) -> np.ndarray:
        return np.ones(stats.counts.shape[1], bool)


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
    """Four classes at a time, so that their running sums stay in registers."""
    last = out.shape[1] - 1
    for i in range(len(slots)):
        for first in range(0, last + 1, 4):
            k = np.uint32(first)
            k1, k2 = np.uint32(min(first + 1, last)), np.uint32(min(first + 2, last))
            k3 = np.uint32(min(first + 3, last))
            a, b, c, d = out[i, k], out[i, k1], out[i, k2], out[i, k3]
            for j in range(slots.shape[1]):
                if slots[i, j] >= 0:
                    slot = np.uint32(slots[i, j])
                    a, b = a + table[slot, k], b + table[slot, k1]
                    c, d = c + table[slot, k2], d + table[slot, k3]
            out[i, k], out[i, k1], out[i, k2], out[i, k3] = a, b, c, d


@kernel
def held_out_terms(slots: Any, y: np.ndarray, other: np.ndarray, own: np.ndarray) -> np.ndarray:
    """(rows, classes, columns) from the tables of `Proportions.held_out_logs`."""
    terms = np.empty((len(slots), len(own), slots.shape[1]))
    for i in range(len(slots)):
        for k in range(len(own)):
            table = own[k] if k == y[i] else other[k]
            for j in range(slots.shape[1]):
                terms[i, k, j] = table[np.uint32(slots[i, j])] if slots[i, j] >= 0 else 0.0
    return terms
