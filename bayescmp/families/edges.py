"""How much one column depends on another within the classes, and the best forest of such edges."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayescmp.families.base import Hyperprior
from bayescmp.families.log_gamma import log_risings
from bayescmp.kernels import kernel, log

_LOG_CONCENTRATIONS = np.arange(-5, 9.1, 0.5)


def information(pairs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(columns, columns) n · I(Xᵢ; Xⱼ | class), over the n rows that hold both columns.

    That is the log-likelihood which the edge gains. It is -inf where no row holds both.
    """
    member = 1.0 * (np.arange(len(sizes)).repeat(sizes)[:, None] == np.arange(len(sizes)))
    margins = pairs @ member  # (classes, levels, columns)
    rows = member.T @ margins

    def n_log_n(n: np.ndarray) -> np.ndarray:
        return special.xlogy(n, n).sum(axis=0)

    one = member.T @ n_log_n(margins)
    gains = member.T @ n_log_n(pairs) @ member - one - one.T + n_log_n(rows)
    return np.where(rows.any(axis=0), gains, -np.inf)


class Shrinkage(NamedTuple):
    """Of each (parent, column) table, under a Dirichlet prior with a given centre."""

    concentration: np.ndarray  # for each level; its logarithm is the posterior mean
    log_bayes_factor: np.ndarray  # against the centre itself


def shrinkage(
    counts: np.ndarray,
    parents: np.ndarray,
    sizes: np.ndarray,
    base: np.ndarray,
    prior: Hyperprior,
    grid: np.ndarray = _LOG_CONCENTRATIONS,
) -> Shrinkage:
    """Each table's rows are Dirichlet(concentration · base), whose log is summed over a `grid`.

    `counts` is (classes, parents' levels, levels), where the parents and the columns have
    `parents` and `sizes` levels. `base` is (classes, levels), and averages 1 over a column's own.
    """
    parent = np.arange(len(parents)).repeat(parents)
    log_prior = special.log_softmax(-(((grid - prior.centre) / prior.spread) ** 2) / 2)
    joint = np.tile(log_prior, (len(parents), len(sizes), 1))
    arrays = np.ascontiguousarray(counts), parent, sizes, np.ascontiguousarray(base)
    _add_log_ratios(*arrays, np.exp(grid), joint)
    mean = special.softmax(joint, axis=-1) @ grid
    return Shrinkage(np.exp(mean), special.logsumexp(joint, axis=-1))


@kernel
def _add_log_ratios(
    counts: np.ndarray,
    parent: np.ndarray,
    sizes: np.ndarray,
    base: np.ndarray,
    grid: np.ndarray,
    out: np.ndarray,
) -> None:
    """The Dirichlet-multinomial likelihood of each row of counts, over that at the centre."""
    alpha, logs = np.empty(len(grid)), np.empty(len(grid))
    for k in range(counts.shape[0]):
        for given in range(counts.shape[1]):
            start = 0
            for j in range(len(sizes)):
                into, stop, total, whole = out[parent[given], j], start + sizes[j], 0.0, 0.0
                # Each level multiplies the likelihood, and one more pass divides it by their sum's.
                for level in range(start, stop + 1):
                    count, share, sign = total, whole, -1.0
                    if level < stop:
                        count, share, sign = counts[k, given, level], base[k, level], 1.0
                        total, whole = total + count, whole + share
                    if count > 0:
                        for at in range(len(grid)):
                            alpha[at] = grid[at] * share
                        log_risings(alpha, count, logs)
                        at_centre = count * log(share)
                        for at in range(len(grid)):
                            into[at] += sign * (logs[at] - at_centre)
                start = stop


def spanning_forest(gains: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Each column's parent, or -1, in the forest of the highest total gain (Prim's algorithm).

    An edge of gain -inf is never taken. A tree's root is its first column, passing over any that
    is `observed` in under half as many rows as another: its children's tables would lose the rest.

    >>> spanning_forest(np.array([[0.0, 1, 3], [1, 0, 2], [3, 2, 0]]), observed=np.ones(3))
    array([-1,  2,  0])
    """
    # Rounded, so that the order in which counts were added decides no tie.
    gains = ((gains + gains.T) / 2).round(6)
    parents, best = np.full(len(gains), -1), np.full(len(gains), -np.inf)
    left = np.ones(len(gains), bool)
    while left.any():
        offers = np.where(left, best, -np.inf)
        roots = left & (2 * observed >= observed[left].max())
        column = offers.argmax() if offers.max() > -np.inf else roots.argmax()
        left[column] = False
        better = left & (gains[column] > best)
        parents[better], best[better] = column, gains[column, better]
    return parents
