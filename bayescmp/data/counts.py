"""Rows of counts, dense or sparse, in the one form that the count kernels read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayescmp.kernels import kernel


@dataclass(frozen=True)
class Counts:
    """CSR arrays. Dense rows are the case `indices is None`: every cell stored, in order."""

    data: np.ndarray
    indices: np.ndarray | None
    indptr: np.ndarray
    width: int
    known: np.ndarray | None = None  # (rows,) False where a whole document is missing

    @classmethod
    def of(cls, matrix: Any, known: np.ndarray | None = None) -> Self:
        """View a CSR matrix or a C-ordered array, without copying."""
        rows, width = matrix.shape
        if isinstance(matrix, np.ndarray):
            return cls(matrix.ravel(), None, np.arange(rows + 1) * width, width)
        return cls(matrix.data, matrix.indices, matrix.indptr, width, known)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: slice | np.ndarray) -> "Counts":
        """These rows as float64: for a slice, a view if they are that already."""
        known = None if self.known is None else self.known[rows]
        if self.indices is None or not isinstance(rows, slice):
            return Counts.of(self.matrix()[rows].astype(np.float64, copy=False), known)
        start, stop, _ = rows.indices(len(self))
        cells = slice(self.indptr[start], self.indptr[stop])
        data = self.data[cells].astype(np.float64, copy=False)
        indptr = self.indptr[start : stop + 1] - self.indptr[start]
        return Counts(data, self.indices[cells], indptr, self.width, known)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        return self.data, self.indices, self.indptr

    @cached_property
    def _faults(self) -> tuple[int, int]:
        return _count_faults(self.data)

    @property
    def complete(self) -> bool:
        """No cell is missing."""
        return not self._faults[0]

    @property
    def countable(self) -> bool:
        """No cell is negative or infinite."""
        return not self._faults[1]

    def filled(self) -> Self:
        """With 0 in each missing cell."""
        return self if self.complete else self.having(np.fmax(self.data, 0.0))

    def matrix(self) -> Any:
        """As a NumPy array or a SciPy CSR array, whichever it is."""
        if self.indices is None:
            return self.data.reshape(len(self), self.width)
        return sparse.csr_array(self.arrays, shape=(len(self), self.width))

    def dense(self, columns: slice | np.ndarray = slice(None)) -> np.ndarray:
        picked = self.matrix()[:, columns]
        return np.ascontiguousarray(picked) if self.indices is None else picked.toarray()

    def having(self, data: np.ndarray) -> Self:
        """The same cells with other values."""
        return replace(self, data=data.astype(np.float64, copy=False))

    def missing(self) -> "Counts":
        """1 in each missing cell."""
        merged = self.merged()
        return merged.having(np.isnan(merged.data))

    def merged(self) -> "Counts":
        """With one entry per cell: CSR may hold a cell as several entries to be added."""
        if self.indices is None or not _repeats(self.indices, self.indptr, self.width):
            return self
        matrix = self.matrix().copy()
        matrix.sum_duplicates()
        return Counts.of(matrix, self.known)


@kernel
def _repeats(indices: np.ndarray, indptr: np.ndarray, width: int) -> bool:
    last_row = np.full(width, -1, np.int32)
    for row in range(len(indptr) - 1):
        cells, descents = indices[indptr[row] : indptr[row + 1]], 0
        for at in range(len(cells) - 1):
            descents += cells[at] >= cells[at + 1]
        for column in cells[: len(cells) if descents else 0]:  # a sorted row has no repeats
            if last_row[column] == row:
                return True
            last_row[column] = row
    return False


@kernel
def _count_faults(data: np.ndarray) -> tuple[int, int]:
    missing = wrong = 0
    for cell in range(len(data)):
        missing += data[cell] != data[cell]
        wrong += (data[cell] < 0) | (data[cell] == np.inf)
    return missing, wrong
