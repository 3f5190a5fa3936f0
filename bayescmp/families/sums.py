"""Kernels over `Counts`. Each skips zeros and missing cells, and serves dense and sparse rows."""

import math
from typing import Any

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.kernels import formula, kernel, log

_FACTORS = 16  # this many factors between 1e-18 and 1e18 multiply without overflow
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])


def class_sums(x: Counts, y: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """(classes, columns) weighted sums of the cells that are not missing."""
    sums = np.zeros((classes, x.width))
    _add_rows(*x.arrays, y, weights, sums)
    return sums


def class_gaps(x: Counts, y: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """(classes, columns) weighted numbers of missing cells."""
    if x.complete:
        return np.zeros((classes, x.width))
    return class_sums(x.missing(), y, weights, classes)


@formula
def column_of(indices: Any, start: int, cell: int) -> Any:
    """Unsigned, which spares numba its test for an index from the end."""
    if indices is None:
        return np.uint64(cell - start)
    return np.uint64(indices[np.uint64(cell)])


@formula
def log_rising(a: float, x: float) -> float:
    """log Γ(a + x) − log Γ(a), in kernels."""
    return log(a) if x == 1 else math.lgamma(a + x) - math.lgamma(a)


@kernel
def _add_rows(
    data: np.ndarray, indices: Any, indptr: np.ndarray, y: np.ndarray, w: np.ndarray, sums: Any
) -> None:
    for i in range(len(y)):
        start, into, weight = indptr[i], sums[y[i]], w[i]
        for cell in range(start, indptr[i + 1]):
            x = data[np.uint64(cell)]
            into[column_of(indices, start, cell)] += weight * x if x == x else 0.0


@kernel
def add_products(
    data: np.ndarray, indices: Any, indptr: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """out[i, k] += Σ_j x[i, j] · table[j, k] over x > 0."""
    for i in range(len(out)):
        start, into = indptr[i], out[i]
        for cell in range(start, indptr[i + 1]):
            x = data[np.uint64(cell)]
            if x > 0:
                row = table[column_of(indices, start, cell)]
                for k in range(len(into)):
                    into[k] += x * row[k]


@kernel
def add_rising(
    data: np.ndarray, indices: Any, indptr: np.ndarray, a: np.ndarray, weights: Any, out: np.ndarray
) -> np.ndarray:
    """out[i, k] += Σ_j weights[j] · log a[j, k](a[j, k] + 1)···(a[j, k] + x[i, j] − 1).

    Columns of weight 0 are skipped. Returns each row's total count over the others. Small whole
    counts are multiplied up, so that one logarithm serves many words.
    """
    totals, product = np.zeros(len(out)), np.ones(out.shape[1])
    for i in range(len(out)):
        start, into, factors, weight = indptr[i], out[i], 0, 1.0
        for cell in range(start, indptr[i + 1]):
            x, j = data[np.uint64(cell)], column_of(indices, start, cell)
            if not x > 0 or weights[j] == 0:
                continue
            totals[i] += x
            row = a[j]
            if x > _FACTORS or int(x) != x:
                for k in range(len(into)):
                    into[k] += weights[j] * log_rising(row[k], x)
                continue
            if factors and (factors + x > _FACTORS or weights[j] != weight):
                _flush(product, weight, into)
                factors = 0
            factors, weight = factors + int(x), weights[j]
            for step in range(int(x)):
                for k in range(len(into)):
                    product[k] *= row[k] + step
        _flush(product, weight, into)
    return totals


@formula
def _flush(product: np.ndarray, weight: float, into: np.ndarray) -> None:
    for k in range(len(into)):
        into[k] += weight * log(product[k])
        product[k] = 1.0


@kernel
def log_factorials(data: np.ndarray) -> np.ndarray:
    logs = np.empty_like(data)
    for cell, x in enumerate(data):
        small = x < len(_LOG_FACTORIALS) and int(x) == x
        logs[cell] = _LOG_FACTORIALS[int(x)] if small else math.lgamma(x + 1)
    return logs
