"""A 64-bit key for each row, by which identical rows are found."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescmp import threads
from bayescmp.data.counts import Counts
from bayescmp.families.sums import column_of
from bayescmp.kernels import formula, kernel
from bayescmp.models.design import Design


def row_keys(design: Design, y: np.ndarray | None = None) -> np.ndarray:
    """Equal where rows have the same cells, and the same `y` if that is given."""
    keys = np.zeros(design.rows, np.uint64) if y is None else y.astype(np.uint64)

    def fill(rows: slice) -> None:
        mix_in([read(rows) for read in design.readers], keys[rows])

    list(threads.spread(fill, design.chunks()))
    return keys


def mix_in(blocks: Sequence[np.ndarray | Counts], keys: np.ndarray) -> np.ndarray:
    """Turn each row's uint64 key into a hash of itself and of the row's cells."""
    for block in blocks:
        x = block if isinstance(block, Counts) else Counts.of(np.asarray(block, np.float64))
        if x.known is not None:
            keys += keys + x.known
        _mix_in(x.data.view(np.uint64), x.indices, x.indptr, keys)
    return keys


@kernel
def _mix_in(bits: np.ndarray, indices: Any, indptr: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        key = _scrambled(keys[i])
        for cell in range(indptr[i], indptr[i + 1]):
            if bits[cell]:  # so that a zero is the same whether or not it is stored
                key += _scrambled(_scrambled(bits[cell]) + column_of(indices, indptr[i], cell))
        keys[i] = key


@formula
def _scrambled(z: np.uint64) -> np.uint64:
    """SplitMix64."""
    z += np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
