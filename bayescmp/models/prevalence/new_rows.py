"""The new rows' likelihood of the class shares: at the fitted parameters, and at draws of them."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bayescmp.data.labels import counted
from bayescmp.families.base import Arrays
from bayescmp.models.design import Design
from bayescmp.models.draws import joint_by_draw
from bayescmp.models.fit import Fit
from bayescmp.models.joint import joint_log_proba
from bayescmp.models.posterior import BayesianFit
from bayescmp.models.prevalence.likelihood import likeliest
from bayescmp.models.prevalence.moves import by_chain
from bayescmp.models.prevalence.rows import CountedRows, condensed

MOST_HELD = 2**24  # distinct rows x classes; beyond it the shares come from a sample of rows
MOST_REVISITED = 5_000  # distinct rows that are scored at every draw of the parameters
_LEAST_DRAWS, _MOST_DRAWS, _DRAWN_CELLS = 100, 1000, 2**23
_BATCH_CELLS = 2**21


def is_weighed(fit: Fit) -> bool:
    """Whether it combines its terms in a way that it has learnt, rather than by Bayes's rule."""
    return type(fit).combined is not Fit.combined


class NewRows:
    """Under `fit`, which has equal class shares. `uncertain` draws its parameters.

    Attributes:
        every: The distinct rows.
        best: The likeliest shares of the `known` classes.
        rows: Those that stand for every row at the draws, and `table` their likelihood as fitted.
        draws: How many draws of the parameters are affordable.
    """

    def __init__(
        self,
        fit: Fit,
        uncertain: BayesianFit,
        design: Design,
        known: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._fit, self._uncertain, self._known, self._rng = fit, uncertain, known, rng
        every = CountedRows.of(design)
        if every.design.rows > (most := MOST_HELD // len(known)):
            every = every.sampled(most, rng)
            used = counted(every.counts.sum(), "row")
            warnings.warn(f"The class shares are those of a random {used}.", stacklevel=4)
        joint = joint_log_proba(fit, every.design).compress(known, axis=1)
        if impossible := every.counts @ np.isneginf(joint).all(axis=1):
            rows = counted(impossible, "row")
            message = f"The class shares leave out {rows} that no class could have produced."
            warnings.warn(message, stacklevel=4)
        table = by_chain(joint[:, None])[0].T
        trained = fit.statistics.rows[known] + (0 if fit.statistics.rows[known].all() else 1)
        self._trained = trained
        self.every, self.best = every, likeliest(table, every.counts, trained / trained.sum())
        fewer = condensed(table, every.counts, self.best, MOST_REVISITED, rng).astype(float)
        self.rows, self.table = every.counting(fewer).held(), table[fewer > 0]
        self._cells = 1 + self.table.size + sum(int(np.prod(part.shape)) for part in fit.parts)
        self.draws = int(np.clip(_DRAWN_CELLS // self._cells, _LEAST_DRAWS, _MOST_DRAWS))

    def points(self) -> Iterator[Sequence[Arrays]]:
        """Batches of draws from what the training rows alone say."""
        spaced = np.arange(self.draws) * self._uncertain.sampling.total // self.draws
        step = max(_BATCH_CELLS // self._cells, 1)
        for at in range(0, len(spaced), step):
            yield self._uncertain.points(spaced[at : at + step], self._rng)

    def at_each(
        self, points: Iterable[Sequence[Arrays]]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each batch, the (draws, classes, rows) likelihoods and the likeliest shares."""
        spread = self._calibration_spread() if is_weighed(self._fit) else None
        for some in points:
            joint = joint_by_draw(self._fit, some, self.rows.design).compress(self._known, axis=2)
            if spread is not None:
                errors = self._rng.standard_normal((joint.shape[1], len(spread))) @ spread
                joint = joint * np.exp(errors[:, :1]) + errors[:, 1:]
            tables, counts = by_chain(joint), self.rows.counts
            yield tables, np.array([likeliest(each.T, counts, self.best, 0.01) for each in tables])

    def _calibration_spread(self) -> np.ndarray:
        """A square root of the covariance of a learnt log power and class offsets.

        It is that of a logistic regression on the scores, under standard normal priors. The new
        rows stand in for the training rows, weighted to their class shares.
        """
        table, counts, trained = self.table, self.rows.counts, self._trained
        weights = counts * (table @ trained) / (table @ self.best)
        weights *= trained.sum() / weights.sum()
        prob = table * trained / (table @ trained)[:, None]
        scores = np.log(np.maximum(table, 1e-300))
        scores -= (prob * scores).sum(axis=1, keepdims=True)
        across = weights @ (prob * scores)
        information = np.diag(np.r_[weights @ (prob * scores**2).sum(axis=1), weights @ prob] + 1)
        information[0, 1:] = information[1:, 0] = across
        information[1:, 1:] -= (prob.T * weights) @ prob
        # Less the error of the training shares, which the offsets are relative to (Prentice and
        # Pyke 1979).
        sizes, axes = np.linalg.eigh(np.linalg.inv(information) - np.diag(np.r_[0, 1 / trained]))
        return (axes * np.sqrt(sizes.clip(0))).T
