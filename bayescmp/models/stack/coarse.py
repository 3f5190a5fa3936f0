"""Columns of either kind as a few levels each.

Being missing is no level: a row of gaps would count the same fact once for every pair of them.
"""

from typing import NamedTuple

import numpy as np

from bayescmp.data.bins import quantile_edges
from bayescmp.kernels import kernel
from bayescmp.models.stack.base import Picked, Training, column_sums

MOST_BINS = 10
MOST_LEVELS = 32  # of a categorical column; a rarer level is left out


def bins_for(training: Training) -> int:
    rows_a_class = training.weights.sum() / training.classes
    return int(np.clip(round(1.5 * rows_a_class ** (1 / 3)), 3, MOST_BINS))


def widths(training: Training, numbers: int) -> np.ndarray:
    """(columns,) the most slots that each may take, if a numeric one takes `numbers`."""
    seen = training.by_column(
        lambda family, stats, _: column_sums(family, family.support(stats).any(0, keepdims=True))
    )
    return np.where(training.columns.has_levels, seen.clip(max=MOST_LEVELS), numbers)


class Coarse(NamedTuple):
    has_levels: np.ndarray  # (columns,)
    marks: np.ndarray  # (columns, ...) the levels kept or the edges of bins, padded with inf
    sizes: np.ndarray  # (columns,) slots

    @classmethod
    def learn(cls, columns: Picked, values: np.ndarray, weights: np.ndarray, bins: int) -> "Coarse":
        marks = np.full((len(columns.names), MOST_LEVELS), np.inf)
        if len(numeric := np.flatnonzero(~columns.has_levels)):
            marks[numeric, : bins - 1] = quantile_edges(
                lambda rows: values[rows][:, numeric], weights, len(numeric), bins
            )
        for at in np.flatnonzero(columns.has_levels):
            known = values[:, at] >= 0
            counts = np.bincount(values[known, at].astype(int), weights[known])
            kept = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_LEVELS)]
            marks[at, : len(kept)] = np.sort(kept)
        used = np.isfinite(marks).sum(axis=1)
        marks = np.ascontiguousarray(marks[:, : used.max()])
        return cls(columns.has_levels, marks, used + ~columns.has_levels)

    def slots(self, values: np.ndarray) -> np.ndarray:
        """(rows, columns) int32, with -1 for a missing cell or a level that is left out."""
        return _slots(np.ascontiguousarray(values), *self)


@kernel
def _slots(
    values: np.ndarray,
    has_levels: np.ndarray,
    marks: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray:
    slots = np.empty(values.shape, np.int32)
    for i in range(len(values)):
        start = 0
        for j in range(len(sizes)):
            value, below, equal = values[i, j], 0, 0
            for at in range(marks.shape[1]):
                below += marks[j, at] < value
                equal += marks[j, at] == value
            known = equal > 0 if has_levels[j] else value == value
            slots[i, j] = start + below if known else -1
            start += sizes[j]
    return slots
