"""The statistics of a likelihood that has no sufficient ones: distinct values and their counts.

Past a limit, neighbouring values are gathered into fine bins, and each bin is replaced by the two
points of its Gauss quadrature. Those keep its weight, mean, variance and skewness, so the error in
a smooth log-likelihood is of the fourth order in the bin's width.
"""

from typing import NamedTuple

import numpy as np

from bayescmp.kernels import formula, kernel

MOST_POINTS = 4096  # of one class in one column
_FEWEST_POINTS, _MOST_HELD = 64, 2**24  # with very many classes and columns, each keeps fewer


class Points(NamedTuple):
    """Ascending distinct values, with positive weights."""

    values: np.ndarray
    weights: np.ndarray

    def condensed(self, most: int) -> "Points":
        values, weights = np.empty((2, min(most, len(self.values))))
        size = _condense(self.values.copy(), self.weights.copy(), values, weights)
        return Points(values[:size], weights[:size])

    def quantile(self, shares: list[float]) -> np.ndarray:
        middles = self.weights.cumsum() - self.weights / 2
        return np.interp(np.multiply(shares, self.weights.sum()), middles, self.values)


def points_of(values: np.ndarray, weights: np.ndarray) -> Points:
    """From values in any order, which may repeat or weigh nothing."""
    distinct, which = np.unique_inverse(values[weights > 0])
    return Points(distinct, np.bincount(which, weights[weights > 0], len(distinct)))


class ValueCounts(NamedTuple):
    count: np.ndarray  # type: ignore[assignment]  # (classes, columns)
    values: np.ndarray  # (classes, columns, points) ascending, then padding
    weights: np.ndarray  # the same; 0 in the padding

    def cell(self, k: int, column: int) -> Points:
        held = self.weights[k, column] > 0
        return Points(self.values[k, column, held], self.weights[k, column, held])

    def column(self, column: int) -> Points:
        """Over all the classes."""
        return points_of(self.values[:, column], self.weights[:, column])


def count_values(x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int) -> ValueCounts:
    columns, rows = np.ascontiguousarray(x.T), np.bincount(y, minlength=classes)
    out = _room(classes, len(columns), int(rows.max()))
    _distribute(columns, columns.argsort(axis=1), y, weights, rows.cumsum() - rows, *out)
    return _trimmed(*out)


def merge_values(a: ValueCounts, b: ValueCounts) -> ValueCounts:
    out = _room(len(a.count), a.count.shape[1], a.values.shape[2] + b.values.shape[2])
    _merge(a.values, a.weights, b.values, b.weights, *out)
    return _trimmed(*out)


def _room(classes: int, columns: int, points: int) -> np.ndarray:
    most = np.clip(_MOST_HELD // (classes * columns), _FEWEST_POINTS, MOST_POINTS)
    return np.zeros((2, classes, columns, min(points, most)))


def _trimmed(values: np.ndarray, weights: np.ndarray) -> ValueCounts:
    used = max(int(weights.any(axis=(0, 1)).sum()), 1)
    kept = (np.ascontiguousarray(each[..., :used]) for each in (values, weights))
    return ValueCounts(weights.sum(axis=-1), *kept)


@kernel
def _distribute(
    columns: np.ndarray,
    orders: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
) -> None:
    xs, ws = np.empty(len(y)), np.empty(len(y))
    for j in range(len(columns)):
        ends = starts.copy()
        for i in orders[j]:
            if columns[j, i] == columns[j, i] and w[i] > 0:
                xs[ends[y[i]]], ws[ends[y[i]]] = columns[j, i], w[i]
                ends[y[i]] += 1
        for k in range(len(starts)):
            own = slice(starts[k], ends[k])
            _condense(xs[own], ws[own], values[k, j], weights[k, j])


@kernel
def _merge(
    a: np.ndarray,
    of_a: np.ndarray,
    b: np.ndarray,
    of_b: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
) -> None:
    xs, ws = np.empty(a.shape[2] + b.shape[2]), np.empty(a.shape[2] + b.shape[2])
    for k, j in np.ndindex(a.shape[:2]):
        p, q, in_a, in_b = 0, 0, np.count_nonzero(of_a[k, j]), np.count_nonzero(of_b[k, j])
        for at in range(in_a + in_b):
            if q == in_b or (p < in_a and a[k, j, p] <= b[k, j, q]):
                xs[at], ws[at], p = a[k, j, p], of_a[k, j, p], p + 1
            else:
                xs[at], ws[at], q = b[k, j, q], of_b[k, j, q], q + 1
        _condense(xs[: p + q], ws[: p + q], values[k, j], weights[k, j])


@kernel
def _condense(xs: np.ndarray, ws: np.ndarray, values: np.ndarray, weights: np.ndarray) -> int:
    """Fit sorted `xs`, which is overwritten, into `values`. Returns how many points that takes."""
    size = 0
    for at in range(len(xs)):
        if size and xs[at] == xs[size - 1]:
            ws[size - 1] += ws[at]
        else:
            xs[size], ws[size], size = xs[at], ws[at], size + 1
    if size <= len(values):
        for at in range(size):
            values[at], weights[at] = xs[at], ws[at]
        return size
    bins, start, used = _bins(xs[:size], ws[:size], len(values) // 2), 0, 0
    for stop in range(1, size + 1):
        if stop == size or bins[stop] != bins[start]:
            used += gauss_points(xs[start:stop], ws[start:stop], values[used:], weights[used:])
            start = stop
    return used


@formula
def _bins(xs: np.ndarray, ws: np.ndarray, count: int) -> np.ndarray:
    """Even in the mean of rank and asinh(z): narrow in a crowd, and in proportion in the tails."""
    centre = xs[len(xs) // 2]
    spread = (xs[3 * len(xs) // 4] - xs[len(xs) // 4]) / 2
    low, high = np.arcsinh((xs[0] - centre) / spread), np.arcsinh((xs[-1] - centre) / spread)
    bins, total, below = np.empty(len(xs), np.int64), ws.sum(), 0.0
    for at in range(len(xs)):
        by_value = (np.arcsinh((xs[at] - centre) / spread) - low) / (high - low)
        by_rank, below = (below + ws[at] / 2) / total, below + ws[at]
        bins[at] = min(int(count * (by_value + by_rank) / 2), count - 1)
    return bins


@formula
def gauss_points(xs: np.ndarray, ws: np.ndarray, values: np.ndarray, weights: np.ndarray) -> int:
    """Write the two points that have the first four moments of sorted, distinct `xs`."""
    if len(xs) <= 2:
        for at in range(len(xs)):
            values[at], weights[at] = xs[at], ws[at]
        return len(xs)
    width, total, mean, second, third = xs[-1] - xs[0], 0.0, 0.0, 0.0, 0.0
    for at in range(len(xs)):
        total, mean = total + ws[at], mean + ws[at] * (xs[at] - xs[0]) / width
    mean /= total
    for at in range(len(xs)):
        gap = (xs[at] - xs[0]) / width - mean
        second, third = second + ws[at] * gap**2 / total, third + ws[at] * gap**3 / total
    half_skew = third / second**1.5 / 2
    far = abs(half_skew) + np.sqrt(1 + half_skew**2)  # the standardised points multiply to −1
    above = far if half_skew > 0 else 1 / far
    values[0] = max(xs[0] + width * (mean - np.sqrt(second) / above), xs[0])
    values[1] = min(xs[0] + width * (mean + np.sqrt(second) * above), xs[-1])
    weights[0], weights[1] = total * above**2 / (1 + above**2), total / (1 + above**2)
    return 2
