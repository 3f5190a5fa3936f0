"""Standard errors from the observed information, by Louis's (1982) formula:

    observed information = that of complete data − the variance of their score, given the rows

Each parameter is measured in its complete-data standard error. The first term is then the
identity, and an eigenvalue is the share of the information that hiding the labels has left.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from bayescmp.data.columns import chunks
from bayescmp.families.base import Arrays, Family
from bayescmp.families.categorical import LevelCounts
from bayescmp.families.dependent import Dependent
from bayescmp.families.gaussian import FLOOR, Gaussian, column_variance, pooled
from bayescmp.families.part import Part
from bayescmp.families.poisson import Poisson, column_mean
from bayescmp.families.proportions import Proportions
from bayescmp.models.latent.likelihood import Incomplete, State
from bayescmp.models.latent.patterns import each_row

MOST_WORK = 10**11  # distinct unlabelled rows x parameters²
_EDGE = 1e-7  # a probability or a rate this near 0 is on the boundary, and is held there
_SINGULAR = 1e-5  # an eigenvalue below it is 0, to the precision that EM reaches
_MOVES = 1e-4  # a parameter with more of its square in a flat direction is not identified

type Fields = Sequence[Sequence[np.ndarray]]  # (classes, slots) for each field of each part's point


class Scores(ABC):
    """One part's parameters, as (fields, classes, slots)."""

    se: np.ndarray  # with complete data; NaN for one that is held
    implied: np.ndarray | float = 0.0  # the share of se² that the rest of a simplex takes back

    def __init__(self, part: Part, point: Arrays) -> None:
        self.family, self.values = part.family, np.array(list(point))
        self.rows = self.count(part.stats)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.measure(part.stats)

    def count(self, stats: Any) -> np.ndarray:
        """(classes, slots) what the information is proportional to."""
        return self.family.support(stats)

    @abstractmethod
    def measure(self, stats: Any) -> None:
        """Set `se`."""

    @abstractmethod
    def slopes(self, rows: Any, k: int) -> list[np.ndarray]:
        """(rows, slots) ∂ log p(x | class k) by each field, from each row's statistics."""


class ShareScores(Scores):
    def count(self, stats: Any) -> np.ndarray:
        counts = self.family.support(stats) * ~np.isnan(self.values[0, 0])
        return np.broadcast_to(cast(Proportions, self.family).totals(counts), counts.shape)

    def measure(self, stats: Any) -> None:
        p = self.implied = self.values
        self.se = np.where((p > _EDGE) & (p < 1 - _EDGE), np.sqrt(p / self.rows), np.nan)

    def slopes(self, rows: Any, k: int) -> list[np.ndarray]:
        return [self.family.support(rows) / self.values[0, k] - self.count(rows)]


class GaussianScores(Scores):
    def measure(self, stats: Any) -> None:
        variance = self.values[1]
        variance = np.where(variance > 2 * FLOOR * column_variance(pooled(stats)), variance, np.nan)
        self.se = np.array([np.sqrt(variance / self.rows), variance * np.sqrt(2 / self.rows)])

    def slopes(self, rows: Any, k: int) -> list[np.ndarray]:
        mean, variance = self.values[:, k]
        pull = (rows.mean - mean) / variance
        return [rows.count * pull, rows.count * (pull**2 - 1 / variance) / 2]


class RateScores(Scores):
    def measure(self, stats: Any) -> None:
        rate = self.values
        self.se = np.where(rate > _EDGE * column_mean(stats), np.sqrt(rate / self.rows), np.nan)

    def slopes(self, rows: Any, k: int) -> list[np.ndarray]:
        return [rows.total / self.values[0, k] - rows.count]


_SCORES = {Proportions: ShareScores, Gaussian: GaussianScores, Poisson: RateScores}


def scores_of(family: Family) -> type[Scores] | None:
    kinds = (scores for kind, scores in _SCORES.items() if isinstance(family, kind))
    return None if isinstance(family, Dependent) else next(kinds, None)


class Errors(NamedTuple):
    se: Fields  # NaN on the boundary
    flat: Fields  # True where the likelihood does not change with the parameter
    directions: int  # in which it does not


def standard_errors(model: Incomplete, state: State, weight: float) -> Errors:
    """At a maximum of the likelihood, in which each unlabelled row has been given `weight`."""
    parts = model.parts(state.statistics)
    kinds = [cast("type[Scores]", scores_of(part.family)) for part in parts]
    scores = [
        kind(part, point) for kind, part, point in zip(kinds, parts, state.points, strict=True)
    ]

    def flat(arrays: Sequence[np.ndarray | float]) -> np.ndarray:
        pairs = zip(arrays, scores, strict=True)
        return np.concatenate([np.broadcast_to(it, own.se.shape).ravel() for it, own in pairs])

    def by_part(values: np.ndarray) -> list[np.ndarray]:
        pieces = np.split(values, np.cumsum([each.se.size for each in scores])[:-1])
        return [piece.reshape(each.se.shape) for piece, each in zip(pieces, scores, strict=True)]

    se = flat([each.se for each in scores])
    free = np.isfinite(se)
    places = by_part(np.where(free, free.cumsum() - 1, -1))
    observed = np.eye(free.sum()) - _missing(model, state, scores, places, se[free])
    labelled = flat([it.count(p.stats) for it, p in zip(scores, model.labelled_parts, strict=True)])
    labelled = labelled[free] / flat([each.rows for each in scores])[free]
    values, vectors = np.linalg.eigh(observed)
    # The labelled rows may alone identify everything, however small their share.
    null = values < min(_SINGULAR, labelled.min(initial=1) / 10 or 1)
    inverse = vectors[:, ~null] / values[~null] @ vectors[:, ~null].T
    # A weight is not more rows: the score's variance is I(labelled) + weight · I(the others).
    sandwich = weight * inverse.diagonal() + (1 - weight) * inverse**2 @ labelled
    implied = flat([each.implied for each in scores])[free] * (weight + (1 - weight) * labelled)
    se[free] *= np.sqrt(np.maximum(sandwich - implied, 0))
    moves = np.zeros(len(se), bool)
    moves[free] = (vectors[:, null] ** 2).sum(axis=1) > _MOVES
    errors, flats = (list(map(list, by_part(it))) for it in (np.where(free, se, np.nan), moves))
    return Errors(errors, flats, int(null.sum()))


def _missing(
    model: Incomplete,
    state: State,
    scores: Sequence[Scores],
    places: Sequence[np.ndarray],
    se: np.ndarray,
) -> np.ndarray:
    """Σ over unlabelled rows of the variance of the complete score, over their classes."""
    missing, hidden = np.zeros((len(se), len(se))), model.hidden
    for some in chunks(len(hidden.y), model.size, least=1024):
        chances, counts = state.chances[some], hidden.counts[some, None]
        pairs = zip(model.schema.blocks, hidden.blocks, strict=True)
        rows = [each_row(family, x[some]) for family, x in pairs]
        mean = np.zeros((len(counts), len(se)))
        for k, chance in enumerate(chances.T[..., None]):
            label = LevelCounts(np.eye(model.classes)[np.full(len(counts), k)])
            own = [(each, k) for each in rows]
            if model.fit.class_prior is None:
                own.insert(0, (label, 0))
            with np.errstate(all="ignore"):  # of parameters on the boundary, which are left out
                slopes = [it.slopes(*each) for it, each in zip(scores, own, strict=True)]
            at = np.concatenate([it[:, j].ravel() for it, (_, j) in zip(places, own, strict=True)])
            score = np.hstack([field for each in slopes for field in each])[:, at >= 0]
            at = at[at >= 0]
            score *= se[at]
            missing[np.ix_(at, at)] += score.T @ (counts * chance * score)
            mean[:, at] += chance * score
        missing -= mean.T @ (counts * mean)
    return missing
