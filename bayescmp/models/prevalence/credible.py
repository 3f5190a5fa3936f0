"""The posterior of the shares under a uniform prior.

In the full posterior the new rows also teach the parameters. That is the sharpest answer if the
model is right. If it is wrong, the classes drift towards whatever clusters the new rows have. The
cut posterior (Plummer 2015) draws the shares given parameters that have seen the training rows
alone. It serves where the two sets of rows conflict, and where the full one has no Gibbs sampler.
"""

import warnings
from collections.abc import Iterable

import numpy as np
from scipy import special

from bayescmp.models.design import Design
from bayescmp.models.posterior import BayesianFit
from bayescmp.models.prevalence.gibbs import ShareChains, can_learn
from bayescmp.models.prevalence.moves import move_shares, partners_of
from bayescmp.models.prevalence.new_rows import MOST_REVISITED, Batches, NewRows
from bayescmp.models.summaries import tails

# The chains need about as many steps as there are new rows for each training row.
_LEAST_TEACHING, _TEACHING_PER_ROW = 2_000, 20
_SWEEPS = 8  # from the likeliest shares to a draw of them
_FEW_DRAWS = 100  # enough for a check, though not for an interval
_CONFLICT = 0.05
_CONFLICT_NOTE = (
    "The new rows do not look like a mixture of the fitted classes, so the class shares may be "
    "biased, and their intervals are widened. If columns depend on each other, try weighted."
)


def credible_intervals(
    fit: BayesianFit, design: Design, level: float, rng: np.random.Generator
) -> np.ndarray:
    """(3, classes) posterior means, and the ends of the equal-tailed intervals."""
    classes = len(fit.schema.classes)
    new = NewRows(fit, design, np.ones(classes, bool), rng)
    if not len(new.table):
        prior = [1 / classes, *special.betaincinv(1, classes - 1, tails(level))]
        return np.tile(prior, (classes, 1)).T
    answers = SharePosterior(fit, new, rng).answers()
    return np.array([answers[0].mean(axis=0), *_span(answers, 1 - level)]).clip(0, 1)


def _span(answers: list[np.ndarray], outside: float) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the least intervals that hold each answer's equal-tailed one."""
    ends = np.array([np.quantile(each, tails(1 - outside), axis=0) for each in answers])
    return ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)


class SharePosterior:
    def __init__(self, fit: BayesianFit, new: NewRows, rng: np.random.Generator) -> None:
        self._fit, self._new, self._rng = fit, new, rng
        self._partners = partners_of(new.table, new.rows.counts)

    def answers(self) -> list[np.ndarray]:
        """Sets of (draws, classes) shares. The first gives the estimate, and intervals span all."""
        fit, new = self._fit, self._new
        if not can_learn(fit):
            return self._cut(new.draws)
        most = max(_LEAST_TEACHING, _TEACHING_PER_ROW * fit.statistics.rows.sum())
        if new.every.design.rows > MOST_REVISITED:
            most = min(most, MOST_REVISITED)
        teaching = new.every.sampled(most, self._rng)
        chains = ShareChains(fit, teaching, new.best, self._partners, self._rng)
        full, effective = chains.settle()
        if teaching is not new.every:
            full = self._given(new.tables(chains.points(new.draws)))
        lower, upper = _span(self._cut(_FEW_DRAWS), _CONFLICT)
        moved = not ((lower <= full.mean(axis=0)) & (full.mean(axis=0) <= upper)).all()
        if moved or self._chance_of_drift(chains) < _CONFLICT:
            warnings.warn(_CONFLICT_NOTE, stacklevel=4)
            return [*self._cut(new.draws), full]
        return [full] if effective >= _FEW_DRAWS else [full, *self._cut(new.draws)]

    def _cut(self, count: int) -> list[np.ndarray]:
        """Also centred as at the predictive: the noise in many parameters' draws is a bias too."""
        new = self._new
        draws = self._given(new.tables(new.points(self._fit, count)))
        tables, shares, total = new.table.T[None].copy(), new.best[None].copy(), 0.0
        for _ in range(count):
            self._sweep(tables, shares, 1)
            total += shares
        return [draws, draws - draws.mean(axis=0) + total / count]

    def _given(self, batches: Iterable[np.ndarray]) -> np.ndarray:
        """One draw of the shares for each table of likelihoods."""
        drawn = []
        for tables in batches:
            drawn.append(self._new.likeliest_under(tables))
            self._sweep(tables, drawn[-1], _SWEEPS)
        return np.vstack(drawn)

    def _sweep(self, tables: np.ndarray, shares: np.ndarray, times: int) -> None:
        counts, trades = self._new.rows.counts, times * (len(self._partners) - 1)
        move_shares(tables, counts, shares, self._partners, trades, self._rng)

    def _chance_of_drift(self, chains: ShareChains) -> float:
        """That a training draw's class probabilities are as far from the fitted ones as a chain's.

        If the model is right, the two kinds of draw have one distribution over all data sets.
        """
        new = self._new
        fitted = new.table.T / new.table.sum(axis=1)

        def drifts(points: Batches) -> np.ndarray:
            gaps = (each / each.sum(axis=1, keepdims=True) - fitted for each in new.tables(points))
            return np.concatenate([(each**2).sum(axis=1) @ new.rows.counts for each in gaps])

        trained = drifts(new.points(self._fit, _FEW_DRAWS))
        return float(np.mean(trained[:, None] >= drifts(chains.points(_FEW_DRAWS))))
