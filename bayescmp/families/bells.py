"""Scorers for bell-shaped densities. Parameters are (classes, columns).

The kernels take four rows at a time, so that each parameter is loaded once for all four.
"""

from typing import Any, NamedTuple

import numpy as np

from bayescmp.kernels import formula, log, log1p, summing_kernel

_MOST_POWER = 1e7  # a larger one would magnify the rounding of 1 + u


class Bell(NamedTuple):
    """Σ over observed columns of peak − fall, where u = curvature · (x − mean)².

    A normal density falls by u, and Student's t by power · log(1 + u).
    """

    mean: np.ndarray
    curvature: np.ndarray
    peak: np.ndarray
    power: np.ndarray | None = None

    @classmethod
    def of(cls, mean: Any, curvature: Any, peak: Any, power: Any = None) -> "Bell":
        """A column whose peak is NaN is left out."""
        if np.isnan(peak.sum()):
            mean, curvature, peak = np.where(np.isnan(peak), 0.0, [mean, curvature, peak])
        return cls(mean, curvature, peak, power)

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        _add_peaks(x, self.peak, out)
        if self.power is None:
            _subtract_squares(x, self.mean, self.curvature, out)
        else:
            _subtract_logs(x, self.mean, self.curvature, self.power, out)

    def scaled(self, weights: np.ndarray) -> "Bell":
        if self.power is None:
            return Bell(self.mean, self.curvature * weights, self.peak * weights)
        curvature = self.curvature * (weights != 0)
        return Bell(self.mean, curvature, self.peak * weights, self.power * weights)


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
def _four(first: int, rows: int) -> tuple[Any, ...]:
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
def _subtract_squares(x: np.ndarray, mean: Any, curvature: Any, out: np.ndarray) -> None:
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
def _subtract_logs(x: np.ndarray, mean: Any, curvature: Any, power: Any, out: np.ndarray) -> None:
    """Where a class's columns all have one power, the logarithm of a product serves a whole row."""
    common = _common(power, curvature)
    logs = np.full(out.shape, np.inf)
    for first in range(0, len(x), 4):
        a, b, c, d = _four(first, len(x))
        for k in range(len(mean)):
            if common[k] < 0:
                continue
            p = q = r = s = 1.0
            for j in range(x.shape[1]):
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
    _take_logs(logs.reshape(-1))
    for i in range(len(x)):
        for k in range(len(mean)):
            total = common[k] * logs[i, k]
            if logs[i, k] == np.inf:  # several powers, or the product overflowed
                total = 0.0
                for j in range(x.shape[1]):
                    total += power[k, j] * log1p(_fall(x[i, j], mean[k, j], curvature[k, j]))
            out[i, k] -= total


@formula
def _take_logs(values: np.ndarray) -> None:
    for at in range(len(values)):
        values[at] = log(values[at])


@formula
def _common(power: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Each class's power over the columns in use, or -1 if they differ or are very large."""
    common = np.zeros(len(power))
    for k in range(len(power)):
        for j in range(power.shape[1]):
            if curvature[k, j] > 0 and power[k, j] != common[k]:
                common[k] = power[k, j] if common[k] == 0 and power[k, j] < _MOST_POWER else -1.0
    return common
