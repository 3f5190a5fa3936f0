"""Choosing a numeric column's family from its training rows.

A candidate is judged by how well that column alone then predicts the class, each row being left
out in turn. Densities could not be compared with the probabilities of bins, but these losses can,
and they have no units. Every candidate is conjugate, so that every method can fit the same choice.
"""

from typing import Any, Self

import numpy as np

from bayescmp.data.columns import Reader, at_most, chunks
from bayescmp.data.encoding import Numbers
from bayescmp.families.base import Learnable, Rule, whole_copies
from bayescmp.families.binned import Binned
from bayescmp.families.gaussian import Gaussian
from bayescmp.families.lognormal import LogNormal

MARGIN = 1.0  # nats over all the rows, by which another candidate must beat `gaussian`
MOST_ROWS = 2000  # of more, a fixed sample decides
_MOST_LOSS = 36.0  # of one row, as in a reported log loss
# Those of `smoothed` and of `exact`. Their losses are averaged, so that neither school chooses.
_RULES = Rule("estimate", smoothing=1.0, variance_smoothing=1.0), Rule("predictive")


class Undecided(Numbers):
    mergeable = False


class Auto(Gaussian):
    """Stands in for the candidates until a fit has its training rows."""

    name = "auto"
    encoder = Undecided
    # A column's prior means something only under a family that is known.
    prior_fields = ()  # type: ignore[assignment]

    def for_learning(self) -> Self:
        return self

    def for_weighing(self) -> list[Learnable]:
        return [self]


class LenientLogNormal(LogNormal):
    """Nobody vouched that the column is positive, so a later value of 0 or less is missing."""

    def logs(self, x: np.ndarray) -> np.ndarray:
        return np.log(np.where(x > 0, x, np.nan))


CANDIDATES: dict[str, type[Gaussian | Binned]] = {
    "gaussian": Gaussian,
    "lognormal": LenientLogNormal,
    "binned": Binned,
}


def candidate(name: str, encoding: Numbers, some: np.ndarray) -> Gaussian | Binned:
    """That family for `some` of the encoding's columns."""
    family = CANDIDATES[name]
    return family(family.encoder(encoding.columns[some], [encoding.names[at] for at in some]))


def choose_families(
    encoding: Numbers, read: Reader, y: np.ndarray, weights: np.ndarray, classes: int
) -> list[str]:
    """The name of each column's candidate."""
    positive = np.ones(encoding.width, bool)
    for some in chunks(len(y), encoding.width):
        positive &= ~(read(some)[weights[some] > 0] <= 0).any(axis=0)
    rows = at_most(np.flatnonzero(weights), MOST_ROWS)
    x, y, weights = read(rows), y[rows], weights[rows]
    losses = np.empty((len(CANDIDATES), encoding.width))
    for some in chunks(encoding.width, len(y) * classes):
        columns, values = np.arange(encoding.width)[some], np.ascontiguousarray(x[:, some])
        families = [candidate(name, encoding, columns) for name in CANDIDATES]
        by_row = np.array([_losses(each, values, y, weights, classes) for each in families])
        # A row whose removal cancels digits is a far outlier, which that candidate cannot predict.
        losses[:, some] = weights @ np.fmin(by_row, _MOST_LOSS)
    losses[0] -= MARGIN
    losses[list(CANDIDATES).index("lognormal"), ~positive] = np.inf
    return np.array(list(CANDIDATES))[losses.argmin(axis=0)].tolist()


def _losses(
    family: Gaussian | Binned, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
) -> np.ndarray:
    """(rows, columns) −log p(y | that column, the other rows)."""
    family = family.adapted(x.__getitem__, weights)
    stats: Any = family.statistics(x, y, whole_copies(weights), classes)
    log_prior = np.log(np.bincount(y, weights, classes) + 1)[:, None]
    total = np.zeros(x.shape)
    for rule in _RULES:
        joint = family.leave_one_out(x, y, stats, rule) + log_prior
        odds = np.exp(np.minimum(joint - joint[np.arange(len(y)), y, None], _MOST_LOSS))
        total += np.log(odds.sum(axis=1))
    return total / len(_RULES)
