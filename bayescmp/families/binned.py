"""Numeric columns as categorical ones, cut at their training quantiles. It suits skewed columns."""

from typing import NamedTuple

import numpy as np

from bayescmp.data.bins import Bins
from bayescmp.families.base import Rule, Scorer
from bayescmp.families.categorical import Categorical, LevelCounts
from bayescmp.families.proportions import Shares


class Binned(Categorical):
    name = "binned"
    encoder = Bins

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> LevelCounts:
        return super().statistics(self.encoding.slots_of(x), y, weights, classes)

    def from_logs(self, table: np.ndarray) -> Scorer:
        return Cut(self.encoding, super().from_logs(table))

    def simulate(
        self, point: Shares, y: np.ndarray, rng: np.random.Generator, like: np.ndarray
    ) -> np.ndarray:
        """A bin is stood for by its upper edge, and the last by a value just inside it."""
        edges = np.pad(self.encoding.edges, ((0, 0), (0, 1)), constant_values=np.inf)
        top = np.where(np.isfinite(edges), edges, -np.inf).max(axis=1, keepdims=True)
        values = np.where(np.isfinite(edges), edges, np.nextafter(top, np.inf)).ravel()
        slots = super().simulate(point, y, rng, self.encoding.slots_of(like))
        return np.where(slots < 0, np.nan, values[slots])

    def leave_one_out(
        self, x: np.ndarray, y: np.ndarray, stats: LevelCounts, rule: Rule
    ) -> np.ndarray:
        """With the edges held as they are."""
        return super().leave_one_out(self.encoding.slots_of(x), y, stats, rule)


class Cut(NamedTuple):
    bins: Bins
    levels: Scorer

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        self.levels.add(self.bins.slots_of(x), out)

    def scaled(self, weights: np.ndarray) -> "Cut":
        return Cut(self.bins, self.levels.scaled(weights))
