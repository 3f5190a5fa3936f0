"""Columns taken together, as in discriminant analysis.

One term has a covariance that the classes share, over every column: numbers as normal scores, and
levels one-hot. Two have a covariance for each class, over the numeric columns alone: as normal
scores, and as they are.

In training, a missing cell stands at its column's mean. Where that happens often, the covariance
and its weight allow for it. In any other column the mean would pass for a value at odds with the
rest of its row, so in predicting such a cell is integrated out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescmp.families.base import whole_copies
from bayescmp.families.elliptical import Elliptical
from bayescmp.models.stack.base import Across, Blocks, Picked, Training
from bayescmp.models.stack.coarse import Coarse, widths
from bayescmp.models.stack.student import ClassStudents
from bayescmp.models.tempering import Pull

MOST_SHARED = 1024  # numeric columns and levels
MOST_BY_CLASS = 2**18  # classes x columns x columns
_KNOTS = special.ndtr(np.linspace(-3.5, 3.5, 57))  # the quantiles at which scores are stored
_SELDOM = 0.05  # of the training rows
_FURTHEST = 1e6  # in standard deviations, so that squares stay finite


class NormalScores(NamedTuple):
    """Each value's normal quantile at its mid-rank among the training values."""

    values: np.ndarray  # (columns, knots)
    scores: np.ndarray

    @classmethod
    def learn(cls, x: np.ndarray, weights: np.ndarray) -> "NormalScores":
        knots, scores = np.zeros((2, x.shape[1], len(_KNOTS)))
        for at, column in enumerate(np.ascontiguousarray(x.T)):
            order = column.argsort()[: np.count_nonzero(column == column)]
            if len(order):
                values, below = column[order], np.r_[0, weights[order].cumsum()]
                knots[at] = values[np.searchsorted(below[1:], _KNOTS * below[-1])]
                ties = [values.searchsorted(knots[at], side) for side in ("left", "right")]
                scores[at] = special.ndtri(below[ties].mean(axis=0) / below[-1])
        return cls(knots, scores)

    def of(self, x: np.ndarray) -> np.ndarray:
        scores = list(map(np.interp, np.ascontiguousarray(x.T), self.values, self.scores))
        return np.reshape(scores, x.shape[::-1]).T


class Standardiser(NamedTuple):
    """How a term's columns become standardised numbers."""

    columns: Picked
    scores: NormalScores | None  # of the numeric columns, unless they stay as they are
    coarse: Coarse | None  # of the others, if there are any
    centre: np.ndarray
    scale: np.ndarray  # inf for a constant
    seldom_missing: np.ndarray | bool = False

    @classmethod
    def learn(
        cls, columns: Picked, values: np.ndarray, weights: np.ndarray, ranked: bool
    ) -> tuple["Standardiser", np.ndarray]:
        """With those of the training rows."""
        levels = np.flatnonzero(columns.has_levels)
        scores = NormalScores.learn(values[:, ~columns.has_levels], weights) if ranked else None
        coarse = None
        if len(levels):
            coarse = Coarse.learn(columns.take(levels), values[:, levels], weights, bins=0)
        features = cls(columns, scores, coarse, np.empty(0), np.empty(0))
        x = features._unscaled(values)
        known = np.maximum(weights @ (x == x), 1e-300)
        centre = weights @ np.nan_to_num(x) / known
        scale = np.sqrt(weights @ np.nan_to_num(x - centre) ** 2 / known)
        varies = (np.fmax.reduce(x) > np.fmin.reduce(x)) & (scale > 0)
        seldom_missing = known[varies] > (1 - _SELDOM) * weights.sum()
        features = cls(
            columns, scores, coarse, centre, np.where(varies, scale, np.inf), seldom_missing
        )
        return features, features._scaled(x)[0]

    def of(self, blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
        """(rows, numbers) with 0 for a missing cell, and True for those to integrate out."""
        z, gaps = self._scaled(self._unscaled(self.columns.values(blocks)))
        return z, gaps & self.seldom_missing

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        numbers = values[:, ~self.columns.has_levels]
        numbers = self.scores.of(numbers) if self.scores else numbers
        if not self.coarse:
            return numbers
        slots = self.coarse.slots(values[:, self.columns.has_levels])
        one_hot = np.zeros((len(slots), self.coarse.sizes.sum() + 1))  # the last takes slot -1
        np.put_along_axis(one_hot, slots, 1, axis=1)
        one_hot[:, :-1][(slots < 0).repeat(self.coarse.sizes, axis=1)] = np.nan
        return np.hstack([numbers, one_hot[:, :-1]])

    def _scaled(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        varies = np.isfinite(self.scale)
        z = (x[:, varies] - self.centre[varies]) / self.scale[varies]
        z[gaps := np.isnan(z)] = 0
        return z.clip(-_FURTHEST, _FURTHEST, out=z), gaps


@dataclass(frozen=True, eq=False)
class CovarianceTerm(Across):
    kind = "covariance"

    features: Standardiser
    students: ClassStudents

    @classmethod
    def learn(cls, training: Training, shared: bool, ranked: bool) -> "CovarianceTerm | None":
        if shared:
            columns = training.most_telling(MOST_SHARED, sizes=widths(training, numbers=1))
        else:
            room = int(np.sqrt(MOST_BY_CLASS / training.classes))
            columns = training.most_telling(room, among=~training.columns.has_levels)
        if len(columns.names) < 2:
            return None
        y, weights = training.y, training.weights
        features, z = Standardiser.learn(columns, training.values(columns), weights, ranked)
        if not z.shape[1]:
            return None
        return cls(features, ClassStudents.fit(z, y, weights, training.classes, shared))

    @property
    def names(self) -> list[tuple[str, str]]:
        term = "covariance by class" if self.students.borrowed else "shared covariance"
        of = ", of normal scores" if self.students.borrowed and self.features.scores else ""
        return [(f"({len(self.features.columns.names):,} columns)", term + of)]

    @property
    def pulls(self) -> list[Pull]:
        return [Pull.of_dependence(1)]

    def held_out(self, blocks: Blocks, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        z, _ = self.features.of(blocks)
        return self.students.held_out(z, y, weights / whole_copies(weights))[..., None]

    def add(self, blocks: Blocks, weights: np.ndarray, out: np.ndarray) -> None:
        if not weights[0]:
            return
        z, gaps = self.features.of(blocks)
        scores = self.students.log_densities(z)
        if len(rows := np.flatnonzero(gaps.any(axis=1))):
            marginal = np.zeros((len(rows), out.shape[1]))
            self._marginals.add(np.where(gaps[rows], np.nan, z[rows]), marginal)
            scores[rows] = marginal
        out += weights[0] * scores

    @cached_property
    def _marginals(self) -> Elliptical:
        return self.students.marginals()
