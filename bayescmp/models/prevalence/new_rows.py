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
from bayescmp.models.prevalence.likelihood import likeliest, likeliest_of_each
from bayescmp.models.prevalence.moves import by_chain
from bayescmp.models.prevalence.rows import CountedRows, condensed

MOST_HELD = 2**24  # distinct rows x classes; beyond it the shares come from a sample of rows
MOST_REVISITED = 5_000  # distinct rows that are scored at every draw of the parameters
_LEAST_DRAWS, _MOST_DRAWS, _DRAWN_CELLS = 100, 1000, 2**23
_BATCH_CELLS = 2**21

type Batches = Iterable[Sequence[Arrays]]  # each has (draws, classes, slots) for every block


class NewRows:
    """Under `fit`, which has equal class shares, and among its `known` classes.

    Attributes:
        every: The distinct rows that say anything.
        best: Their likeliest shares.
        rows: Those that stand for every row at the draws, and `table` their likelihood as fitted.
        draws: How many draws of the parameters are affordable.
    """

    def __init__(
        self, fit: Fit, design: Design, known: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._fit, self._known, self._rng = fit, known, rng
        self._trained = np.maximum(fit.statistics.rows[known], 1e-3)
        self.every, table = self._telling(CountedRows.of(design))
        self.best = likeliest(table, self.every.counts, self._trained / self._trained.sum())
        fewer = condensed(table, self.every.counts, self.best, MOST_REVISITED, rng).astype(float)
        self.rows, self.table = self.every.counting(fewer), table[fewer > 0]
        self._cells = 1 + self.table.size + sum(part.size for part in fit.parts)
        self.draws = int(np.clip(_DRAWN_CELLS // self._cells, _LEAST_DRAWS, _MOST_DRAWS))

    def points(self, posterior: BayesianFit, draws: int) -> Batches:
        spaced = posterior.sampling.spaced(draws)
        step = max(_BATCH_CELLS // self._cells, 1)
        return (posterior.points(spaced[at : at + step], self._rng) for at in range(0, draws, step))

    def tables(self, points: Batches) -> Iterator[np.ndarray]:
        """For each batch, the (draws, classes, rows) likelihoods."""
        design = self.rows.design.held()
        joints = (joint_by_draw(self._fit, some, design) for some in points)
        return self._recalibrated(map(self._of_known, joints))

    def fitted_tables(self) -> Iterator[np.ndarray]:
        """The same for a model with no draws, in which only the calibration varies."""
        joint = np.log(np.maximum(self.table, 1e-300))[:, None]
        return self._recalibrated([joint] * self.draws)

    def likeliest_under(self, tables: np.ndarray) -> np.ndarray:
        """(draws, classes) shares."""
        return likeliest_of_each(tables, self.rows.counts, self.best, 0.01)

    def _of_known(self, joint: np.ndarray) -> np.ndarray:
        return joint if self._known.all() else joint.compress(self._known, axis=-1)

    def _telling(self, rows: CountedRows) -> tuple[CountedRows, np.ndarray]:
        """Without impossible rows, or empty ones, whose class offsets would pass for evidence."""
        fit, known = self._fit, self._known
        if rows.design.rows > (most := MOST_HELD // len(known)):
            rows = rows.sampled(most, self._rng)
            used = counted(rows.counts.sum(), "row")
            warnings.warn(f"The class shares are those of a random {used}.", stacklevel=5)
        joint = joint_log_proba(fit, rows.design)
        table = by_chain(self._of_known(joint)[:, None])[0].T
        impossible = np.isfinite(joint) @ known == 0
        if impossible.any():
            lost = counted(rows.counts[impossible].sum(), "row")
            message = f"The class shares leave out {lost} that no class could have produced."
            warnings.warn(message, stacklevel=5)
        if (silent := impossible | ((joint != fit.predictor.log_prior) @ known == 0)).any():
            return rows.counting(rows.counts * ~silent), table[~silent]
        return rows, table

    def _recalibrated(self, joints: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Learnt weights have no draws, so a common power and class offsets carry their error."""
        learnt_weights = type(self._fit).combined is not Fit.combined
        spread = self._calibration_spread() if learnt_weights else None
        for joint in joints:
            if spread is not None:
                errors = self._rng.standard_normal((joint.shape[1], len(spread))) @ spread
                joint = joint * np.exp(errors[:, :1]) + errors[:, 1:]
            yield by_chain(joint)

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
        information = np.diag(np.r_[weights @ (prob * scores**2).sum(axis=1), weights @ prob] + 1)
        information[0, 1:] = information[1:, 0] = weights @ (prob * scores)
        information[1:, 1:] -= (prob.T * weights) @ prob
        # Less the error of the training shares, which the offsets are relative to (Prentice and
        # Pyke 1979).
        sizes, axes = np.linalg.eigh(np.linalg.inv(information) - np.diag(np.r_[0, 1 / trained]))
        return (axes * np.sqrt(sizes.clip(0))).T
