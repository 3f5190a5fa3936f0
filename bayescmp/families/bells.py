"""Scorers for bell-shaped densities. Parameters are (classes, columns), and 0 where left out."""

from typing import Any, NamedTuple

import numpy as np

from bayescmp.kernels import log, summing_kernel


class Normal(NamedTuple):
    """Σ over columns of peak − curvature · (x − mean)²."""

    mean: np.ndarray
    curvature: np.ndarray
    peak: np.ndarray

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        _add_normal(x, *self, out)

    def scaled(self, weights: np.ndarray) -> "Normal":
        return Normal(self.mean, self.curvature * weights, self.peak * weights)


class StudentT(NamedTuple):
    """Σ over columns of peak − power · log(1 + curvature · (x − mean)²)."""

    mean: np.ndarray
    curvature: np.ndarray
    power: np.ndarray
    peak: np.ndarray
    common: np.ndarray  # (classes,) the power, where all columns have the same one, else 0

    @classmethod
    def of(cls, mean: Any, curvature: Any, power: Any, peak: Any) -> "StudentT":
        most = power.max(axis=1)
        same = ((power == most[:, None]) | (curvature == 0)).all(axis=1)
        return cls(mean, curvature, power, peak, most * same)

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        _add_t(x, *self, out)

    def scaled(self, weights: np.ndarray) -> "StudentT":
        curvature = self.curvature * (weights != 0)
        return self.of(self.mean, curvature, self.power * weights, self.peak * weights)


_TILE = 16  # rows scored against one class's parameters while those are in cache


@summing_kernel
def _add_normal(x: Any, mean: Any, curvature: Any, peak: Any, out: np.ndarray) -> None:
    for start in range(0, len(x), _TILE):
        rows, into = x[start : start + _TILE], out[start : start + _TILE]
        for k in range(len(mean)):
            for i in range(len(rows)):
                total = 0.0
                for j in range(x.shape[1]):
                    gap = rows[i, j] - mean[k, j]
                    term = peak[k, j] - curvature[k, j] * gap * gap
                    total += term if gap == gap else 0.0
                into[i, k] += total


@summing_kernel
def _add_t(x: Any, mean: Any, curvature: Any, power: Any, peak: Any, common: Any, out: Any) -> None:
    for start in range(0, len(x), _TILE):
        rows, into = x[start : start + _TILE], out[start : start + _TILE]
        for k in range(len(mean)):
            for i in range(len(rows)):
                if common[k] > 0:  # then one logarithm of a product serves the whole row
                    total, product = 0.0, 1.0
                    for j in range(x.shape[1]):
                        gap = rows[i, j] - mean[k, j]
                        factor, top = 1 + curvature[k, j] * gap * gap, peak[k, j]
                        product *= factor if gap == gap else 1.0
                        total += top if gap == gap else 0.0
                    if product < np.inf:
                        into[i, k] += total - common[k] * np.log(product)
                        continue
                total = 0.0
                for j in range(x.shape[1]):
                    gap = rows[i, j] - mean[k, j]
                    term = peak[k, j] - power[k, j] * log(1 + curvature[k, j] * gap * gap)
                    total += term if gap == gap else 0.0
                into[i, k] += total
