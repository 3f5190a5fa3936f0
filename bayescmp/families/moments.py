"""Count, mean and centred sum of squares: summed in one pass, merged, and less one value."""

from typing import Any, NamedTuple

import numpy as np

from bayescmp.kernels import formula, kernel, where

_CANCELS = 1e-5  # removing a row that leaves less of a sum of squares has cancelled too much


class Moments(NamedTuple):
    count: Any
    mean: Any
    squares: Any  # Σ(x − mean)²


@formula
def merge(a: Moments, b: Moments) -> Moments:
    """Chan, Golub and LeVeque's pairwise update."""
    count, gap = a.count + b.count, b.mean - a.mean
    share = b.count / where(count > 0, count, 1.0)
    mean = where(a.count > 0, a.mean + share * gap, b.mean)
    return Moments(count, mean, a.squares + b.squares + a.count * share * gap * gap)


@formula
def without(moments: Moments, x: Any) -> Moments:
    """The moments less one value. NaN squares where that cancels digits."""
    count, gap = moments.count - 1, x - moments.mean
    mean = moments.mean - gap / max(count, 1.0)
    squares = moments.squares - gap * (x - mean)
    squares = where(squares >= _CANCELS * moments.squares, squares, np.nan)
    return Moments(count, mean, where(count > 1, squares, 0.0))


def pooled(stats: Moments) -> Moments:
    """Each column's moments over all classes."""
    return Moments(*pool(*stats))


@kernel
def accumulate(x: Any, y: Any, w: Any, count: Any, mean: Any, squares: Any) -> int:
    """Sum about each class's first value, so that a constant gives exactly zero squares.

    Returns a column that overflowed, or -1.
    """
    first, whole = np.zeros_like(mean), np.full(len(mean), -1.0)  # whole: complete rows' weight
    for i in range(len(x)):
        k, weight, gaps = np.uint32(y[i]), w[i], 0
        for j in range(x.shape[1]):
            gaps += x[i, j] != x[i, j]
        if whole[k] >= 0 and not gaps:  # the usual row: every first value is known
            whole[k] += weight
            for j in range(x.shape[1] if weight else 0):
                gap = x[i, j] - first[k, j]
                mean[k, j] += weight * gap
                squares[k, j] += weight * gap * gap
        elif weight:
            whole[k] = whole[k] if gaps else 0.0
            for j in range(x.shape[1]):
                value, seen, origin = x[i, j], count[k, j], first[k, j]
                known = value == value
                first[k, j] = origin = value if known & (seen == 0) else origin
                gap = value - origin if known else 0.0
                count[k, j] = seen + (weight if known else 0.0)
                mean[k, j] += weight * gap
                squares[k, j] += weight * gap * gap
    for k in range(len(mean)):  # type: ignore[assignment]
        for j in range(x.shape[1]):
            if not squares[k, j] < np.inf:
                return j
            count[k, j] += max(whole[k], 0.0)
            shift = mean[k, j] / count[k, j] if count[k, j] > 0 else 0.0
            squares[k, j] = max(squares[k, j] - shift * mean[k, j], 0.0)
            mean[k, j] = first[k, j] + shift
    return -1


@kernel
def merge_arrays(n: Any, mean: Any, squares: Any, other_n: Any, other_mean: Any, other: Any) -> Any:
    out = np.empty_like(n), np.empty_like(n), np.empty_like(n)
    for k in range(n.shape[0]):
        for j in range(n.shape[1]):
            a = Moments(n[k, j], mean[k, j], squares[k, j])
            b = Moments(other_n[k, j], other_mean[k, j], other[k, j])
            out[0][k, j], out[1][k, j], out[2][k, j] = merge(a, b)
    return out


@kernel
def pool(count: Any, mean: Any, squares: Any) -> Any:
    out = np.zeros(count.shape[1]), np.zeros(count.shape[1]), np.zeros(count.shape[1])
    for k in range(count.shape[0]):
        for j in range(count.shape[1]):
            own = Moments(count[k, j], mean[k, j], squares[k, j])
            out[0][j], out[1][j], out[2][j] = merge(Moments(out[0][j], out[1][j], out[2][j]), own)
    return out
