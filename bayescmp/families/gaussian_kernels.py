"""The loops over rows behind `gaussian.py`, which has the mathematics.

Parameters are (classes, columns). The scorers take four rows at a time, so that each parameter is
loaded once for all four.
"""

from typing import NamedTuple

import numpy as np

from bayescmp.kernels import formula, kernel, log, log1p, summing_kernel

_MOST_POWER = 1e7  # a larger one would magnify the rounding of 1 + u


class NormalDensity(NamedTuple):
    """Σ over observed columns of peak − u, where u = curvature · (x − mean)²."""

    mean: np.ndarray
    curvature: np.ndarray
    peak: np.ndarray

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        _add_peaks(x, self.peak, out)
        _subtract_squares(x, self.mean, self.curvature, out)

    def scaled(self, weights: np.ndarray) -> "NormalDensity":
        return NormalDensity(self.mean, self.curvature * weights, self.peak * weights)


class StudentT(NamedTuple):
    """Σ over observed columns of peak − power · log(1 + u)."""

    mean: np.ndarray
    curvature: np.ndarray
    peak: np.ndarray
    power: np.ndarray

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        _add_peaks(x, self.peak, out)
        _subtract_logs(x, self.mean, self.curvature, self.power, out)

    def scaled(self, weights: np.ndarray) -> "StudentT":
        curvature = self.curvature * (weights != 0)
        return StudentT(self.mean, curvature, self.peak * weights, self.power * weights)


def flat_if_left_out(
    mean: np.ndarray, curvature: np.ndarray, peak: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A column whose peak is NaN is made to add nothing."""
    if np.isnan(peak.sum()):
        mean, curvature, peak = np.where(np.isnan(peak), 0.0, [mean, curvature, peak])
    return mean, curvature, peak


@kernel
def accumulate(
    x: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    count: np.ndarray,
    mean: np.ndarray,
    squares: np.ndarray,
    first: np.ndarray,
) -> int:
    """Sum about each class's `first` value, so that a constant gives exactly zero squares.

    The last four arrays start as zeros. Returns a column that overflowed, or -1.
    """
    whole = np.empty(len(mean))  # the weight of each class's complete rows, or -1 before the first
    for at in range(len(whole)):
        whole[at] = -1.0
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


@formula
def _fall(x: float, mean: float, curvature: float) -> float:
    """u, or 0 for a missing x or a column that is left out."""
    u = curvature * (x - mean) * (x - mean)
    return u if u > 0 else 0.0


@summing_kernel
def _add_peaks(x: np.ndarray, peak: np.ndarray, out: np.ndarray) -> None:
    whole = np.zeros(len(peak))
    for k in range(len(peak)):
        for j in range(x.shape[1]):
            whole[k] += peak[k, j]
    for i in range(len(x)):
        gaps = 0
        for j in range(x.shape[1]):
            gaps += x[i, j] != x[i, j]
        for k in range(len(peak)):
            total = 0.0 if gaps else whole[k]
            for j in range(x.shape[1] if gaps else 0):
                height = peak[k, j]
                total += height if x[i, j] == x[i, j] else 0.0
            out[i, k] += total


@formula
def _four(first: int, rows: int) -> tuple[np.uint64, ...]:
    """Four rows from `first`. Past the end, the last one stands in."""
    last = np.uint64(rows - 1)
    at = np.uint64(first)
    return (
        at,
        min(at + np.uint64(1), last),
        min(at + np.uint64(2), last),
        min(at + np.uint64(3), last),
    )


@summing_kernel
def _subtract_squares(
    x: np.ndarray, mean: np.ndarray, curvature: np.ndarray, out: np.ndarray
) -> None:
    for first in range(0, len(x), 4):
        a, b, c, d = _four(first, len(x))
        for k in range(len(mean)):
            p = q = r = s = 0.0
            for j in range(x.shape[1]):
                centre, bend = mean[k, j], curvature[k, j]
                p, q = p + _fall(x[a, j], centre, bend), q + _fall(x[b, j], centre, bend)
                r, s = r + _fall(x[c, j], centre, bend), s + _fall(x[d, j], centre, bend)
            p, q, r, s = out[a, k] - p, out[b, k] - q, out[c, k] - r, out[d, k] - s
            out[a, k], out[b, k], out[c, k], out[d, k] = p, q, r, s


@summing_kernel
def _subtract_logs(
    x: np.ndarray, mean: np.ndarray, curvature: np.ndarray, power: np.ndarray, out: np.ndarray
) -> None:
    """Where a class's columns all have one power, the logarithm of a product serves a whole row."""
    common, logs = np.empty(len(mean)), np.empty(out.shape)
    for k in range(len(mean)):
        common[k] = _common(power[k], curvature[k])
    for first in range(0, len(x), 4):
        a, b, c, d = _four(first, len(x))
        for k in range(len(mean)):
            p = q = r = s = np.inf if common[k] < 0 else 1.0
            for j in range(0 if common[k] < 0 else x.shape[1]):
                centre, bend = mean[k, j], curvature[k, j]
                p, q = (
                    p * (1 + _fall(x[a, j], centre, bend)),
                    q * (1 + _fall(x[b, j], centre, bend)),
                )
                r, s = (
                    r * (1 + _fall(x[c, j], centre, bend)),
                    s * (1 + _fall(x[d, j], centre, bend)),
                )
            logs[a, k], logs[b, k], logs[c, k], logs[d, k] = p, q, r, s
    flat = logs.reshape(-1)
    for cell in range(len(flat)):
        flat[cell] = log(flat[cell])
    for i in range(len(x)):
        for k in range(len(mean)):
            total = common[k] * logs[i, k]
            if logs[i, k] == np.inf:  # several powers, or the product overflowed
                total = 0.0
                for j in range(x.shape[1]):
                    total += power[k, j] * log1p(_fall(x[i, j], mean[k, j], curvature[k, j]))
            out[i, k] -= total


@formula
def _common(power: np.ndarray, curvature: np.ndarray) -> float:
    """One class's power over the columns in use, or -1 if they differ or are very large."""
    common = 0.0
    for j in range(len(power)):
        if curvature[j] > 0 and power[j] != common:
            common = power[j] if common == 0 and power[j] < _MOST_POWER else -1.0
    return common
