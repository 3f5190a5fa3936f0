"""Encodings learnt from a numeric column's sorted training values."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from bayescmp import threads
from bayescmp.data.columns import Reader, at_most
from bayescmp.data.encoding import Numbers
from bayescmp.kernels import kernel

_MOST_CELLS = 2**22  # of more cells than this, a sample is sorted


def bin_count(rows: float) -> int:
    return int(np.clip(round(1.5 * rows ** (1 / 3)), 3, 20))


def quantile_edges(
    read: Reader,
    weights: np.ndarray,
    columns: int,
    bins: int,
    few: int = 0,
    most_cells: int = _MOST_CELLS,
) -> np.ndarray:
    """(columns, edges) padded with inf. A column with `few` distinct values has a bin for each."""
    values, kept = _sample(read, weights, columns, most_cells)
    edges = np.full((columns, max(bins, few) - 1), np.inf)

    def cut(some: slice) -> None:
        _cut(values[some], values[some].argsort(axis=1), kept, bins, few, edges[some])

    step = max(2**16 // len(kept), 1)
    list(threads.spread(cut, [slice(at, at + step) for at in range(0, columns, step)]))
    return edges


def bin_names(edges: np.ndarray) -> list[str]:
    """Of one column.

    >>> bin_names(np.array([2.5]))
    ['(-inf, 2.5]', '(2.5, inf]']
    """
    bounds = [-np.inf, *edges.tolist(), np.inf]
    return [f"({low:.14g}, {high:.14g}]" for low, high in pairwise(bounds)]


@dataclass(frozen=True, eq=False)
class Bins(Numbers):
    """Quantile bins. It reads plain numbers, so that each fold can cut them at its own edges."""

    # (columns, bins - 1), ascending, and padded with inf where a column has few distinct values
    edges: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    mergeable = False

    def adapted(self, read: Reader, weights: np.ndarray, bins: int | None = None) -> Self:
        bins = bins or bin_count(weights.sum())
        return replace(self, edges=quantile_edges(read, weights, len(self.columns), bins))

    @property
    def sizes(self) -> np.ndarray:
        return np.full(len(self.columns), self.edges.shape[1] + 1)

    @property
    def declared(self) -> np.ndarray:
        return np.zeros(len(self.columns), bool)

    @property
    def width(self) -> int:
        return int(self.sizes.sum())

    def slots(self) -> tuple[np.ndarray, np.ndarray]:
        labels = np.array([name for edges in self.edges for name in bin_names(edges)], object)
        return np.array(list(self.names), object).repeat(self.sizes), labels

    def slots_of(self, x: np.ndarray) -> np.ndarray:
        """(rows, columns) int32: each value's slot, or -1 where it is missing."""
        return _place(x, self.edges)


@dataclass(frozen=True, eq=False)
class Rounded(Numbers):
    """Numbers known only to within δ, the mean gap between the column's distinct values.

    A column that is constant within a class would send a learnt precision to infinity. Each value
    therefore carries the variance of its own rounding, δ²/12.
    """

    step: np.ndarray = field(default_factory=lambda: np.zeros(1))  # (columns,) δ

    mergeable = False

    def adapted(self, read: Reader, weights: np.ndarray) -> Self:
        values = np.sort(_sample(read, weights, len(self.columns))[0], axis=1)
        gaps = (values[:, 1:] > values[:, :-1]).sum(axis=1)
        span = np.nan_to_num(np.fmax.reduce(values, axis=1) - values[:, 0], posinf=0.0)
        return replace(self, step=span / np.maximum(gaps, 1))

    def blurred(self, squares: np.ndarray, count: np.ndarray) -> np.ndarray:
        return squares + count * self.step**2 / 12


def _sample(
    read: Reader, weights: np.ndarray, columns: int, most_cells: int = _MOST_CELLS
) -> tuple[np.ndarray, np.ndarray]:
    """(columns, rows) values and their weights: all the rows, or a fixed sample of very many."""
    rows = at_most(np.flatnonzero(weights), max(most_cells // columns, 500))
    return np.ascontiguousarray(read(rows).T), weights[rows]


@kernel
def _cut(
    values: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    bins: int,
    few: int,
    edges: np.ndarray,
) -> None:
    """Equal-weight bins, cut midway between distinct values.

    Each bin aims at an equal share of what is left, so a heavily tied value (often zero) takes one
    bin and leaves the others to the rest of the column.
    """
    for j in range(len(values)):
        left = 0.0
        for i in range(len(weights)):
            left += weights[i] if values[j, i] == values[j, i] else 0.0
        distinct = 1
        for i in range(1, len(weights) if few else 0):
            distinct += values[j, order[j, i]] > values[j, order[j, i - 1]]
        each = distinct <= few
        cuts, held, start = 0, 0.0, 0
        while start < len(weights) and cuts < (few if each else bins) - 1:
            value, stop, tied = values[j, order[j, start]], start, 0.0
            while stop < len(weights) and values[j, order[j, stop]] == value:
                tied += weights[order[j, stop]]
                stop += 1
            if stop == start:  # NaN sorts last
                break
            if held > 0 and (each or held + tied / 2 > left / (bins - cuts)):
                edges[j, cuts] = values[j, order[j, start - 1]] / 2 + value / 2
                cuts, left, held = cuts + 1, left - held, 0.0
            held, start = held + tied, stop


@kernel
def _place(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    slots = np.empty(x.shape, np.int32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            slot = j * (edges.shape[1] + 1)
            for edge in range(edges.shape[1]):
                slot += x[i, j] > edges[j, edge]
            slots[i, j] = slot if x[i, j] == x[i, j] else -1
    return slots
