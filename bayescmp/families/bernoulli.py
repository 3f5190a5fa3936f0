"""Columns or words that are present (above zero) or absent. An absent one counts too.

    x | class ~ Bernoulli(θ)      θ ~ Beta(α, α)      predictive (count + α) / (n + 2α)

Each column has two slots, absent then present.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.data.encoding import Presence
from bayescmp.families.base import MOST_TERMS, Rule, Scorer, largest
from bayescmp.families.categorical import held_out_terms
from bayescmp.families.proportions import Factorised, Shares
from bayescmp.families.scorers import Intercepts, Linear, Sum, by_slot
from bayescmp.families.sums import class_gaps, class_sums
from bayescmp.kernels import kernel


class TrialCounts(NamedTuple):
    rows: np.ndarray  # (classes,)
    present: np.ndarray
    missing: np.ndarray


class Bernoulli(Factorised[Counts, TrialCounts]):
    name = "bernoulli"
    encoder = Presence

    @property
    def terms(self) -> int:
        return 1 if self.encoding.width > MOST_TERMS else len(self.encoding.columns)

    @property
    def tied(self) -> bool:
        return self.terms < self.encoding.width

    @property
    def sizes(self) -> np.ndarray:
        return np.full(self.encoding.width, 2)

    def slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        columns, levels, _ = super().slots()
        return columns.repeat(2), levels.repeat(2), np.arange(2 * len(columns)) % 2 == 1

    def statistics(
        self, x: Counts, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> TrialCounts:
        x, weights = _binary(x), weights if x.known is None else weights * x.known
        present, missing = class_sums(x, y, weights, classes), class_gaps(x, y, weights, classes)
        return TrialCounts(np.bincount(y, weights, classes), present, missing)

    def support(self, stats: TrialCounts) -> np.ndarray:
        counts = np.empty((*stats.present.shape, 2))
        absent = stats.rows[:, None] - stats.present - stats.missing
        counts[..., 0] = absent * (absent > 1e-12 * stats.rows[:, None])  # fractional weights
        counts[..., 1] = stats.present
        return counts.reshape(len(counts), -1)

    def totals(self, values: np.ndarray) -> np.ndarray:
        return (values[..., ::2] + values[..., 1::2]).repeat(2, axis=-1)

    def active(self, stats: TrialCounts, less: int = 0) -> np.ndarray:
        documents = stats.present.sum(axis=0)[:, None] - [0, less]
        return (documents > self.encoding.min_df - 1).ravel()

    def base(self, stats: TrialCounts) -> np.ndarray:
        """For a tied block, how often all its columns together are present."""
        if not self.tied:
            return super().base(stats)
        active = self.active(stats)
        outcomes = (self.seen(stats) * active).reshape(-1, 2).sum(axis=0) + 1
        return np.tile(2 * outcomes / outcomes.sum(), self.encoding.width) * active

    def busiest(self, stats: TrialCounts, most: int) -> np.ndarray:
        columns = largest(stats.present.sum(axis=0), most // 2)
        return (2 * columns[:, None] + [0, 1]).ravel()

    def from_logs(self, table: np.ndarray) -> Scorer:
        absent, present = by_slot(table[:, ::2]), by_slot(table[:, 1::2])
        if not (certain := np.isneginf(absent)).any():
            return Switches(Sum([Intercepts(absent), Linear(present - absent)]))
        columns = np.flatnonzero(certain.any(axis=1))
        veto = Veto(columns, Linear(np.where(certain[columns], -np.inf, 0.0)))
        absent = np.where(certain, 0.0, absent)
        return Switches(Sum([Intercepts(absent), Linear(present - absent), veto]))

    def simulate(
        self, point: Shares, y: np.ndarray, rng: np.random.Generator, like: Counts
    ) -> Counts:
        present = rng.random((len(y), like.width)) < point.probability[y, 1::2]
        values = np.where(np.isnan(like.dense()), np.nan, present)
        return replace(Counts.of(values), known=like.known)

    def leave_one_out(self, x: Counts, y: np.ndarray, stats: TrialCounts, rule: Rule) -> np.ndarray:
        tables = self.held_out_logs(stats, rule)
        if self.terms == x.width and x.known is None:
            slots = np.nan_to_num(_binary(x).dense() + 2 * np.arange(x.width), nan=-1)
            return held_out_terms(slots.astype(np.int32), y, *tables)
        other, own = np.zeros((2, len(y), len(stats.rows)))
        for table, out in zip(tables, (other, own), strict=True):
            self.from_logs(table).add(x, out)
        return np.where(np.arange(len(stats.rows)) == y[:, None], own, other)[..., None]


class Switches(NamedTuple):
    """A scorer of x as 1, 0 or missing."""

    score: Scorer

    def add(self, x: Counts, out: np.ndarray) -> None:
        self.score.add(_binary(x), out)

    def scaled(self, weights: np.ndarray) -> "Switches":
        return Switches(self.score.scaled(weights))


class Veto(NamedTuple):
    """-inf wherever a column is absent that a class has always shown."""

    columns: np.ndarray
    logs: Linear

    def add(self, x: Counts, out: np.ndarray) -> None:
        absent = x.dense(self.columns) == 0
        if x.known is not None:
            absent &= x.known[:, None]
        self.logs.add(Counts.of(1.0 * absent), out)

    def scaled(self, weights: np.ndarray) -> "Veto":
        own = weights[self.columns] if len(weights) > 1 else weights
        return Veto(self.columns, self.logs.scaled(own))


def _binary(x: Counts) -> Counts:
    x = x.merged()
    return x.having(_above_zero(x.data))


@kernel
def _above_zero(data: np.ndarray) -> np.ndarray:
    out = np.empty_like(data)
    for cell in range(len(data)):
        out[cell] = 1.0 if data[cell] > 0 else (0.0 if data[cell] <= 0 else np.nan)
    return out
