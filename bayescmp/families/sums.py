"""Kernels over `Counts`. Each skips zeros and missing cells, and serves dense and sparse rows."""

import math
from typing import Any

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.kernels import formula, kernel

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
    last = out.shape[1] - 1
    if last < 8:  # a few classes go four at a time, as in `add_picked`
        for i in range(len(out)):
            for first in range(0, last + 1, 4):
                k0, k1 = np.uint32(first), np.uint32(min(first + 1, last))
                k2, k3 = np.uint32(min(first + 2, last)), np.uint32(min(first + 3, last))
                a, b, c, d = out[i, k0], out[i, k1], out[i, k2], out[i, k3]
                for cell in range(indptr[i], indptr[i + 1]):
                    x = data[np.uint64(cell)]
                    if x > 0:
                        j = column_of(indices, indptr[i], cell)
                        a, b = a + x * table[j, k0], b + x * table[j, k1]
                        c, d = c + x * table[j, k2], d + x * table[j, k3]
                out[i, k0], out[i, k1], out[i, k2], out[i, k3] = a, b, c, d
        return
    for i in range(len(out)):
        start, into = indptr[i], out[i]
        for cell in range(start, indptr[i + 1]):
            x = data[np.uint64(cell)]
            if x > 0:
                row = table[column_of(indices, start, cell)]
                for k in range(len(into)):
                    into[k] += x * row[k]


@formula
def add_picked(table: np.ndarray, picks: np.ndarray, count: int, out: np.ndarray, i: int) -> None:
    """out[i] += Σ table[pick] over the first `count` picks."""
    last = out.shape[1] - 1
    if last >= 16:
        for at in range(count):
            for each in range(last + 1):
                out[i, each] += table[np.uint32(picks[at]), each]
        return
    # A few classes go four at a time, so that their running sums stay in registers.
    for first in range(0, last + 1, 4):
        k, k1 = np.uint32(first), np.uint32(min(first + 1, last))
        k2, k3 = np.uint32(min(first + 2, last)), np.uint32(min(first + 3, last))
        a, b, c, d = out[i, k], out[i, k1], out[i, k2], out[i, k3]
        for at in range(count):
            row = np.uint32(picks[at])
            a, b = a + table[row, k], b + table[row, k1]
            c, d = c + table[row, k2], d + table[row, k3]
        out[i, k], out[i, k1], out[i, k2], out[i, k3] = a, b, c, d


@kernel
def log_factorials(data: np.ndarray) -> np.ndarray:
    logs = np.empty_like(data)
    for cell, x in enumerate(data):
        small = x < len(_LOG_FACTORIALS) and int(x) == x
        logs[cell] = _LOG_FACTORIALS[int(x)] if small else math.lgamma(x + 1)
    return logs
