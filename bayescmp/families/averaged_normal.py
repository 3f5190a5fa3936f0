"""A multivariate normal density averaged over draws of its parameters, term by term.

    p(x) = Π over the known cells of p(xⱼ | the known cells before it)

Under a Normal-inverse-Wishart the parameters of these regressions are independent, so each term is
averaged on its own. That has far less Monte Carlo error than an average of the whole product.
With missing training cells they are nearly so, if the columns that had the fewest come last.
"""

from typing import NamedTuple, Self

import numpy as np

from bayescmp.families.elliptical import LEAST_PIVOT, centred
from bayescmp.families.wishart import MultivariateNormal
from bayescmp.kernels import exp, highest, kernel, summing_kernel

_BATCH = 64  # draws side by side, whose factors stay in the cache
_MOST_WORK, _LEAST_DRAWS = 2**21, 500  # draws x columns², past which the draws are thinned


class AveragedNormal(NamedTuple):
    used: np.ndarray  # (columns,) their places in x
    centre: np.ndarray
    mean: np.ndarray  # (classes, columns, draws) less the centre
    covariance: np.ndarray  # (groups, columns, columns, draws)
    order: np.ndarray  # (columns,) in which the terms take them
    weight: float = 1.0

    @classmethod
    def of(cls, draws: MultivariateNormal, columns: np.ndarray, seen: np.ndarray) -> Self:
        """`seen` is how much training data each of the `columns` rests on."""
        most = max(_MOST_WORK // len(columns) ** 2, _LEAST_DRAWS)
        kept = np.linspace(0, len(draws.mean) - 1, min(most, len(draws.mean))).round().astype(int)
        draws = MultivariateNormal(*(each[kept] for each in draws))
        used = np.flatnonzero(~np.isnan(draws.variance[0, 0]))
        centre = np.median(draws.mean[0][:, used], axis=0)
        arrays = draws.mean[..., used] - centre, draws.covariance[..., used[:, None], used]
        mean, covariance = (np.ascontiguousarray(np.moveaxis(each, 0, -1)) for each in arrays)
        return cls(columns[used], centre, mean, covariance, np.argsort(-seen[used], kind="stable"))

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        if not (self.weight and len(self.used)):
            return
        z, gaps = centred(x, self.used, self.centre)
        gaps = gaps if gaps.size else np.zeros(z.shape, bool)
        packed = np.packbits(gaps, axis=1)
        order = np.lexsort(packed.T)
        changes = np.flatnonzero((packed[order[1:]] != packed[order[:-1]]).any(axis=1)) + 1
        for rows in np.split(order, changes) if len(x) else ():
            known = self.order[~gaps[rows[0], self.order]]
            logs = _log_averages(z[rows], known, self.mean, self.covariance)
            out[rows] += np.where(logs > -np.inf, self.weight * logs, -np.inf)

    def scaled(self, weights: np.ndarray) -> "AveragedNormal":
        return self._replace(weight=self.weight * float(weights[0]))


@kernel
def _factorise(covariance: np.ndarray, known: np.ndarray, first: int, factor: np.ndarray) -> None:
    """The Cholesky factors of a batch of draws' known block, with the diagonal inverted."""
    count = min(_BATCH, covariance.shape[2] - first)
    for a in range(len(known)):
        for b in range(a + 1):
            whole, entry = covariance[known[a], known[b], first:], factor[a, b]
            for d in range(count):
                entry[d] = whole[d]
            for c in range(b):
                for d in range(count):
                    entry[d] -= factor[a, c, d] * factor[b, c, d]
            if b < a:
                for d in range(count):
                    entry[d] *= factor[b, b, d]
            else:
                for d in range(count):
                    entry[d] = 1 / np.sqrt(max(entry[d], LEAST_PIVOT * whole[d]))


@kernel
def _log_averages(
    z: np.ndarray, known: np.ndarray, mean: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """(rows, classes) for rows that all have the `known` cells."""
    classes, size, draws = len(mean), len(known), mean.shape[2]
    each = classes // len(covariance)
    factor, white = np.empty((size, size, _BATCH)), np.empty((size, _BATCH))
    logs, out = np.empty(_BATCH), np.zeros((len(z), classes))
    for g in range(len(covariance)):
        # Each term's sum over the draws so far is total · exp(top).
        tops, totals = np.full((len(z), each, size), -np.inf), np.zeros((len(z), each, size))
        for first in range(0, draws, _BATCH):
            count = min(_BATCH, draws - first)
            _factorise(covariance[g], known, first, factor)
            for i, k in np.ndindex(len(z), each):
                for a in range(size):
                    value, centre = z[i, known[a]], mean[g * each + k, known[a], first:]
                    for d in range(count):
                        logs[d] = value - centre[d]
                    for b in range(a):
                        for d in range(count):
                            logs[d] -= factor[a, b, d] * white[b, d]
                    for d in range(count):
                        white[a, d] = logs[d] * factor[a, a, d]
                        logs[d] = -0.5 * white[a, d] ** 2
                    top = max(highest(logs[:count]), tops[i, k, a])
                    for d in range(count):
                        logs[d] = factor[a, a, d] * exp(logs[d] - top)
                    earlier = totals[i, k, a] * exp(tops[i, k, a] - top)
                    totals[i, k, a] = earlier + _sum(logs, count)
                    tops[i, k, a] = top
        for i, k, a in np.ndindex(tops.shape):
            term = np.log(totals[i, k, a] / (draws * np.sqrt(2 * np.pi)))
            out[i, g * each + k] += tops[i, k, a] + term
    return out


@summing_kernel
def _sum(values: np.ndarray, count: int) -> float:
    total = 0.0
    for d in range(count):
        total += values[d]
    return total
