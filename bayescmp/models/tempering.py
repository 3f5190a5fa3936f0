"""The weights of a model's terms: a penalised multinomial logistic regression on those terms.

    score(class) = log prior(class) + offset(class) + Σ weight(t) · term(t, class)

A density raised to a power no longer integrates to 1, and by a different factor in each class. The
offsets stand for those factors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescmp import threads
from bayescmp.data.columns import chunks
from bayescmp.kernels import exp, log, summing_kernel

HEAVIEST = 10.0
# A weight's distance from its group's mean costs SPREAD_COST · gap² while the gap is small against
# SPREAD_KNEE, and grows only linearly after that: a few columns may deserve far more than the rest.
SPREAD_COST, SPREAD_KNEE = 7.0, 0.1
CROWDING_COST = 28.0  # more of it for each term a row: among many, some stand out by chance
TEMPERATURE, TEMPERATURE_COST = 0.5, 3.0  # the pull on a lone term
OFFSET_COST = 0.4
_MOST_SURPRISE = 700.0  # a row's log loss is cut here, as when its class has no other row
_NEGLIGIBLE = 1e-10  # odds against the likeliest class, which add nothing to the gradient
_LONGER = 8  # chunks than usual: a cell takes very little work
_TOLERANCE = 1e-4  # relative fall in the objective at which to stop


class Pull(NamedTuple):
    """A group of terms, whose mean weight costs `cost` · (mean − centre)².

    That holds the weights where the classes separate fully.
    """

    size: int
    centre: float
    cost: float

    @classmethod
    def of_columns(cls, size: int) -> "Pull":
        """The more columns there are, the more they repeat each other."""
        return cls(size, TEMPERATURE * size**-0.25, TEMPERATURE_COST if size == 1 else 8.0)

    @classmethod
    def of_dependence(cls, size: int) -> "Pull":
        """Naive Bayes does without these terms, so they must earn their weight."""
        return cls(size, 0.0, 8.0)


def learn_weights(
    terms: np.ndarray,
    pulls: Sequence[Pull],
    priors: np.ndarray,
    y: np.ndarray,
    counts: np.ndarray,
    heaviest: float = HEAVIEST,
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the offsets, from (rows, classes, terms) held-out log-likelihoods.

    Each is less that of the row's own class. `priors[y]` is each row's log class prior, and
    `counts` how many rows each stands for.
    """
    rows, classes, size = terms.shape
    penalty, pieces = _Penalty(pulls, counts.sum()), chunks(rows, classes * size / _LONGER)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        both = scaled * units
        weights, offsets = both[:size], both[size:]
        shared = weights.astype(terms.dtype), priors + offsets
        found = threads.spread(lambda at: _log_loss(terms[at], y[at], counts[at], *shared), pieces)
        loss, gradient = map(sum, zip(*found, strict=True))
        cost, slope = penalty.at(weights)
        gradient += np.concatenate([slope, 2 * OFFSET_COST * offsets])
        return loss + cost + OFFSET_COST * offsets @ offsets, gradient * units

    from scipy import optimize  # slow to import, and saving any model imports this file

    start = np.r_[penalty.start, np.zeros(classes)]
    curvature = _curvature(terms, priors, y, counts, penalty.start)
    # One over the root of each parameter's curvature: in these units the search is far shorter.
    units = (curvature + np.r_[penalty.curvature, np.full(classes, 2 * OFFSET_COST)]) ** -0.5
    lower = np.r_[np.zeros(size), np.full(classes, -np.inf)]
    upper = np.r_[np.full(size, heaviest), np.full(classes, np.inf)]
    found = optimize.minimize(
        objective,
        start / units,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(lower, upper / units),
        options={"ftol": _TOLERANCE, "maxiter": 200},
    )
    both = found.x * units
    return both[:size], both[size:]


def learn_power(
    likelihoods: np.ndarray, priors: np.ndarray, y: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    """One weight for all the terms, and the offsets, from their (rows, classes) sums."""
    terms = relative(likelihoods[..., None], y)
    weights, offsets = learn_weights(terms, [Pull.of_columns(1)], priors, y, counts)
    return float(weights[0]), offsets


def relative(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(rows, classes, terms) less the true class's, and finite."""
    with np.errstate(invalid="ignore"):
        gaps = scores - scores[np.arange(len(y)), y, None]
    gaps[np.isnan(gaps).any(axis=(1, 2))] = 0  # lost digits, or a class that no weight can save
    return np.ascontiguousarray(gaps.clip(-1e6, 1e6))


class _Penalty:
    def __init__(self, pulls: Sequence[Pull], rows: float) -> None:
        sizes, self.centres, self.costs = np.array(pulls).T
        self.sizes = sizes.astype(int)
        self.group = np.arange(len(pulls)).repeat(self.sizes)
        self.start = np.minimum(self.centres, 1.5 / np.sqrt(len(self.group)))[self.group]
        spread = SPREAD_COST + CROWDING_COST * len(self.group) / rows
        self.steepest = 2 * spread * SPREAD_KNEE
        self.curvature = 2 * np.where(sizes > 1, spread, self.costs)[self.group]

    def at(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The cost of the weights, and its gradient. The spread's is a pseudo-Huber loss."""
        means = np.bincount(self.group, weights) / self.sizes
        gaps, drift = weights - means[self.group], means - self.centres
        reach, steepest = np.hypot(SPREAD_KNEE, gaps), self.steepest
        slope = steepest * gaps / reach
        cost = steepest * (reach - SPREAD_KNEE).sum() + self.costs @ drift**2
        shared = (2 * self.costs * drift - np.bincount(self.group, slope)) / self.sizes
        return cost, slope + shared[self.group]


def _curvature(
    terms: np.ndarray, priors: np.ndarray, y: np.ndarray, counts: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Of the log loss along each weight and offset, from a sample of the rows."""
    some = slice(None, None, max(terms.size // 2**20, 1))
    terms, weight = terms[some], counts[some] * (counts.sum() / counts[some].sum())
    chance = special.softmax(priors[y[some]] + terms @ weights, axis=1)
    means = (chance[:, None, :] @ terms)[:, 0]
    spread = (weight[:, None] * chance).ravel() @ (terms**2).reshape(-1, terms.shape[2])
    return np.r_[np.maximum(spread - weight @ means**2, 0), weight @ (chance * (1 - chance))]


@summing_kernel
def _log_loss(
    terms: np.ndarray, y: np.ndarray, counts: np.ndarray, weights: np.ndarray, priors: np.ndarray
) -> tuple[float, np.ndarray]:
    """The sum over the rows, and its gradient in the weights and then in the offsets."""
    _, classes, size = terms.shape
    loss, gradient, odds = 0.0, np.zeros(size + classes), np.empty(classes)
    for i in range(len(y)):
        top, total = -np.inf, 0.0
        for k in range(classes):
            score = terms.dtype.type(0)
            for t in range(size * (k != y[i])):  # the true class's terms are 0
                score += terms[i, k, t] * weights[t]
            odds[k] = priors[y[i], k] + score
            top = odds[k] if odds[k] > top else top
        surprise = top - odds[y[i]]
        if not surprise < _MOST_SURPRISE:
            loss += counts[i] * _MOST_SURPRISE
            continue
        for k in range(classes):
            odds[k] = exp(odds[k] - top)
            total += odds[k]
        loss += counts[i] * (surprise + log(total))
        for k in range(classes):
            error = counts[i] * (odds[k] / total - (k == y[i]))
            gradient[size + k] += error
            for t in range(size * (k != y[i] and odds[k] > _NEGLIGIBLE)):
                gradient[t] += error * terms[i, k, t]
    return loss, gradient
