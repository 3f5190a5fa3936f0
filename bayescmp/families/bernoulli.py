"""Columns or words that are present (above zero) or absent. An absent one counts too.

    x | class ~ Bernoulli(θ)      θ ~ Beta(α, α)      predictive (count + α) / (n + 2α)

Each column has two slots, absent then present.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.data.encoding import Presence
from bayescmp.families.base import MOST_TERMS, Rule, Scorer
from bayescmp.families.categorical import held_out_terms
from bayescmp.families.proportions import Point, Proportions
from bayescmp.families.scorers import Linear, by_slot
from bayescmp.families.sums import class_gaps, class_sums


class Outcomes(NamedTuple):
    rows: np.ndarray  # (classes,)
    present: np.ndarray
    missing: np.ndarray


class Bernoulli(Proportions):
    name = "bernoulli"
    encoder = Presence

    @property
    def terms(self) -> int:
        return 1 if self.encoding.width > MOST_TERMS else len(self.encoding.columns)

    @property
    def factors(self) -> int:
        return self.encoding.width

    @property
    def tied(self) -> bool:
        return self.terms < self.encoding.width

    @property
    def sizes(self) -> np.ndarray:
        return np.full(self.encoding.width, 2)

    def slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        columns, levels, _ = super().slots()
        return columns.repeat(2), levels.repeat(2), np.arange(2 * len(columns)) % 2 == 1

    def statistics(self, x: Counts, y: np.ndarray, weights: np.ndarray, classes: int) -> Outcomes:
        x, weights = _binary(x), weights if x.known is None else weights * x.known
        present, missing = class_sums(x, y, weights, classes), class_gaps(x, y, weights, classes)
        return Outcomes(np.bincount(y, weights, classes), present, missing)

    def support(self, stats: Outcomes) -> np.ndarray:
        counts = np.empty((*stats.present.shape, 2))
        absent = stats.rows[:, None] - stats.present - stats.missing
        counts[..., 0] = absent * (absent > 1e-12 * stats.rows[:, None])  # fractional weights
        counts[..., 1] = stats.present
        return counts.reshape(len(counts), -1)

    def totals(self, values: np.ndarray) -> np.ndarray:
        return (values[..., ::2] + values[..., 1::2]).repeat(2, axis=-1)

    def active(self, stats: Outcomes, less: int = 0) -> np.ndarray:
        documents = stats.present.sum(axis=0)[:, None] - [0, less]
        return (documents > self.encoding.min_df - 1).ravel()

    def busiest(self, stats: Outcomes, most: int) -> np.ndarray:
        columns = np.sort(np.argsort(-stats.present.sum(axis=0), kind="stable")[: most // 2])
        return (2 * columns[:, None] + [0, 1]).ravel()

    def from_logs(self, table: np.ndarray) -> Scorer:
        absent, present = by_slot(table[:, ::2]), by_slot(table[:, 1::2])
        needed = np.isneginf(absent)
        if not needed.any():
            return Switches(Linear(present - absent, absent), None)
        absent = np.where(needed, 0.0, absent)
        return Switches(Linear(present - absent, absent), Linear(-1.0 * needed, 1.0 * needed))

    def simulate(self, point: Point, y: np.ndarray, rng: np.random.Generator, like: Any) -> Any:
        present = rng.random((len(y), like.width)) < point.probability[y, 1::2]
        return replace(Counts.of(present + 0 * like.dense()), known=like.known)

    def leave_one_out(self, x: Counts, y: np.ndarray, stats: Outcomes, rule: Rule) -> np.ndarray:
        tables = self.held_out_logs(stats, rule)
        if self.terms == x.width and x.known is None:
            slots = np.nan_to_num(_binary(x).dense() + 2 * np.arange(x.width), nan=-1)
            return held_out_terms(slots.astype(np.int32), y, *tables)
        other, own = np.zeros((2, len(y), len(stats.rows)))
        for table, out in zip(tables, (other, own), strict=True):
            self.from_logs(table).add(x, out)
        return np.where(np.arange(len(stats.rows)) == y[:, None], own, other)[..., None]


class Switches(NamedTuple):
    """log(1 − θ) for every column, corrected where one is present, so that sparse stays sparse."""

    logs: Linear
    violations: Linear | None  # counts the absent columns whose θ is 1

    def add(self, x: Counts, out: np.ndarray) -> None:
        x = _binary(x)
        self.logs.add(x, out)
        if self.violations is not None:
            counts = np.zeros_like(out)
            self.violations.add(x, counts)
            out[counts > 1e-9] = -np.inf

    def scaled(self, weights: np.ndarray) -> "Switches":
        violations = self.violations and self.violations.scaled(weights)
        return Switches(self.logs.scaled(weights), violations)


def _binary(x: Counts) -> Counts:
    x = x.merged()
    return x.having(x.data > 0 if x.complete else np.heaviside(x.data, 0.0))
