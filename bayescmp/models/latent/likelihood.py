"""The likelihood of rows of which some have no label, and the two steps of EM.

log L = Σ over labelled rows of log p(x, y)  +  Σ over the others of log Σ_c p(x, c)
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from bayescmp.errors import UserError
from bayescmp.families.base import Arrays, Rule, Scorer, mapped
from bayescmp.families.categorical import LevelCounts
from bayescmp.families.conditional import Conditional
from bayescmp.families.part import Part
from bayescmp.families.scatter import Scatter
from bayescmp.families.scorers import Sum
from bayescmp.kernels import exp, kernel, log
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.labels import UNLABELLED
from bayescmp.models.latent import spikes
from bayescmp.models.latent.patterns import Patterns
from bayescmp.models.latent.penalties import log_prior, of_logs, smoothing_prior
from bayescmp.models.schema import Schema, Statistics

MOST_SMALL = 2000  # parameters. A larger model is climbed roughly, and has no standard errors
_MOST_PAIRS = 200
# A row's shares add up to a little under 1. Rounded above it, they would lift a word over min_df.
_UNDER_ONE = 1 - 2.0**-44

type Pair = tuple[int, int]  # of classes


def family_refusal(schema: Schema) -> str | None:
    for block in schema.blocks:
        if block.name == "kernel":
            return "The kernel family has no likelihood to maximise, so it needs every label."
        if isinstance(block, Conditional):
            return (
                f"structure={block.name} pairs columns within each class, so it needs every label. "
                "Drop the unlabelled rows, or use another structure."
            )
    return None


class State(NamedTuple):
    """Parameters, and what they say of the unlabelled rows."""

    statistics: Statistics  # of all the rows: those that the parameters were estimated from
    points: Sequence[Arrays]  # one for each part
    objective: float  # the log-likelihood, plus any penalty
    chances: np.ndarray  # (patterns, classes) p(class | x)


class Incomplete:
    """A model, and rows of which the `hidden` have no label.

    Attributes:
        fit: The model with the hidden rows shared evenly among the classes. Whatever depends on
            whole columns, such as a prior's scale, is the same however they are shared.
        priors: For each part, the prior under whose mode its rule estimates, if any.
    """

    def __init__(self, fit: Fit, known: Patterns, hidden: Patterns) -> None:
        """`fit` has the statistics of the `known` rows."""
        self.known, self.hidden, self.labelled = known, hidden, fit.statistics
        self.schema, self.classes = fit.schema, len(fit.schema.classes)
        even = hidden.statistics(fit.schema, self.evenly(_UNDER_ONE * hidden.counts / self.classes))
        self.fit = replace(fit, statistics=fit.schema.merge(fit.statistics, even))
        if any(isinstance(it, Scatter) and not it.complete for it in self.fit.statistics.blocks):
            raise UserError(
                "With unlabelled rows, lda and qda cannot take missing numeric cells. Drop those "
                "rows, or use the naive structure."
            )
        self.priors = [
            smoothing_prior(*part[1:]) if part.rule.kind == "estimate" else part.prior()
            for part in self.fit.parts
        ]
        if fit.label_rule.kind == "predictive":  # only chains' starting points are wanted
            self.priors = list(map(of_logs, self.priors))
        self.labelled_parts = self.parts(self.labelled)
        self.size = sum(part.size for part in self.fit.parts)
        blocks = self.fit.block_parts
        # What a density leaves out is what a predictive does. An estimate's scorer may omit more.
        common = [
            Sum(p.family.common_terms(p.stats, p.rule._replace(kind="predictive"))) for p in blocks
        ]
        shared = Predictor(np.zeros(self.classes), common)
        self._constant = sum(
            rows.counts @ self.joint(shared, rows)[:, 0] for rows in (known, hidden)
        )

    @classmethod
    def of(cls, fit: Fit, design: Design, y: np.ndarray, weights: np.ndarray) -> Self:
        """`fit` has the statistics of the rows whose `y` is not `UNLABELLED`."""
        if fit.class_prior is not None and fit.statistics.rows[fit.class_prior == 0].any():
            raise UserError("class_prior gives probability 0 to a class that has labelled rows.")
        known, hidden = (
            Patterns.of(design, y, weights, np.flatnonzero(some & (weights > 0)))
            for some in (y != UNLABELLED, y == UNLABELLED)
        )
        return cls(fit, known, hidden)

    def unsmoothed(self) -> Self:
        plain, fit = Rule("estimate"), self.fit
        if not any(
            r.smoothing or r.ddof or r.variance_smoothing for r in (fit.label_rule, *fit.rules)
        ):
            return self
        fit = Fit(self.schema, self.labelled, plain, [plain] * len(fit.rules), fit.class_prior)
        return type(self)(fit, self.known, self.hidden)

    @property
    def is_small(self) -> bool:
        return self.size <= MOST_SMALL

    @property
    def unlabelled_pairs(self) -> list[Pair]:
        return list(combinations(np.flatnonzero(self.labelled.rows == 0).tolist(), 2))

    @property
    def pairs(self) -> list[Pair]:
        """The classes that are worth swapping."""
        every = list(combinations(range(self.classes), 2))
        return (
            every
            if self.is_small and len(every) <= _MOST_PAIRS
            else self.unlabelled_pairs[:_MOST_PAIRS]
        )

    def exchange(self, pair: Pair) -> np.ndarray:
        """The classes' order, with these two swapped."""
        order = np.arange(self.classes)
        order[list(pair)] = pair[::-1]
        return order

    def exchanged(self, points: Sequence[Arrays], pair: Pair) -> list[Arrays]:
        """Points, or draws of them, with two classes swapped. What all the classes share stays."""

        def swap(values: np.ndarray, axis: int) -> np.ndarray:
            return values.take(self.exchange(pair), axis) if values.shape[axis] > 1 else values

        return [
            mapped(point, partial(swap, axis=-1 if part.is_label else -2))
            for part, point in zip(self.fit.parts, points, strict=True)
        ]

    def given_labelled(self) -> list[Arrays]:
        """Each part's conjugate posterior, once it has seen only the labelled rows."""
        pairs = zip(self.fit.parts, self.labelled_parts, strict=True)
        return [part.conjugate.update(part.prior(), own.stats) for part, own in pairs]

    def parts(self, statistics: Statistics) -> list[Part]:
        """With these statistics, and bound to whatever all the rows have decided."""
        each = list(statistics.blocks)
        if self.fit.class_prior is None:
            each.insert(0, LevelCounts(statistics.rows[None]))
        pairs = zip(self.fit.parts, each, strict=True)
        return [part._replace(stats=stats) for part, stats in pairs]

    def evenly(self, weights: np.ndarray) -> np.ndarray:
        """(patterns, classes) with the same weights in every class."""
        return weights[:, None].repeat(self.classes, axis=1)

    def expected(self, chances: np.ndarray) -> Statistics:
        """Of all the rows, given each hidden pattern's class probabilities."""
        shares = chances * (_UNDER_ONE * self.hidden.counts)[:, None]
        return self.schema.merge(self.labelled, self.hidden.statistics(self.schema, shares))

    def step(self, chances: np.ndarray) -> State:
        return self.maximised(self.expected(chances))

    def maximised(self, statistics: Statistics) -> State:
        """The M step, and the E step after it."""
        statistics = statistics._replace(blocks=tuple(map(spikes.floored, statistics.blocks)))
        points = list(map(_maximum, self.parts(statistics), self.priors))
        return State(statistics, points, *self.evaluate(points))

    def evaluate(self, points: Sequence[Arrays]) -> tuple[float, np.ndarray]:
        """The objective at these parameters, and each hidden pattern's class probabilities."""
        predictor, known = self.predictor(points), self.known
        total = self._constant + sum(map(log_prior, self.priors, points))
        if len(known.y):
            total += known.counts @ self.joint(predictor, known)[np.arange(len(known.y)), known.y]
        chances = self.joint(predictor, self.hidden)
        return float(total + self.hidden.counts @ sum_out(chances)), chances

    def predictor(self, points: Sequence[Arrays]) -> Predictor:
        fixed = self.fit.class_prior
        pairs = list(zip(self.fit.parts, points, strict=True))[fixed is None :]
        scorers: list[Scorer] = [part.family.density(point) for part, point in pairs]
        with np.errstate(divide="ignore"):
            return Predictor(np.log(points[0][0].ravel() if fixed is None else fixed), scorers)

    def joint(self, predictor: Predictor, rows: Patterns) -> np.ndarray:
        joint = np.empty((len(rows.y), self.classes))
        return predictor.joint(rows.blocks, joint) if len(joint) else joint

    def is_spike(self, state: State) -> bool:
        stats = [part.stats for part in self.parts(state.statistics)]
        return any(map(spikes.is_spike, stats, state.points))


def _maximum(part: Part, prior: Arrays | None) -> Arrays:
    if part.rule.kind == "estimate":
        return part.family.estimate(part.stats, part.rule)
    return part.conjugate.mode(part.conjugate.update(prior, part.stats))


@kernel
def sum_out(joint: np.ndarray) -> np.ndarray:
    """(rows,) log Σ exp of each row of `joint`, which is left holding each term's share."""
    tops, totals, flat = np.full(len(joint), -1e300), np.zeros(len(joint)), joint.reshape(-1)
    for i in range(len(joint)):
        for k in range(joint.shape[1]):
            tops[i] = max(tops[i], joint[i, k])
        for k in range(joint.shape[1]):
            joint[i, k] -= tops[i]
    for cell in range(len(flat)):
        flat[cell] = exp(flat[cell])
    for i in range(len(joint)):
        for k in range(joint.shape[1]):
            totals[i] += joint[i, k]
        for k in range(joint.shape[1]):
            joint[i, k] = joint[i, k] / totals[i] if totals[i] > 0 else 1 / joint.shape[1]
    for i in range(len(joint)):
        tops[i] = tops[i] + log(totals[i]) if totals[i] > 0 else -np.inf
    return tops
