"""How often each two slots share a row: all that a model of pairs of columns needs."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from bayescmp.kernels import kernel

_WORD = 64  # rows whose bits share one integer
_FEW_PAIRS = 2**17  # of cells: too quickly counted for a second kernel to be worth compiling
_SCATTER_COST = 3  # of adding to one cell of a table, in counts of a word's bits


def count_pairs(
    slots: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int, width: int
) -> np.ndarray:
    """(classes, width, width) the weight of the rows that hold both slots. Counts merge by adding.

    `slots` is (rows, columns) int32: below `width`, ascending along a row, negative where missing.
    The result is symmetric, and its diagonal counts each slot alone.

    >>> slots, y = np.array([[0, 2], [0, -1]], np.int32), np.zeros(2, np.int32)
    >>> count_pairs(slots, y, np.ones(2), classes=1, width=3)[0, 0]
    array([2., 0., 1.])
    """
    counts, slots = np.zeros((classes, width, width)), np.ascontiguousarray(slots)
    words = -(-np.bincount(y, minlength=classes) // _WORD)
    few_levels = int(words.sum()) * width**2 < _SCATTER_COST * slots.size * slots.shape[1]
    if few_levels and slots.size * slots.shape[1] > _FEW_PAIRS and (weights == 1).all():
        _count_by_bits(slots, y, np.r_[0, words.cumsum()], counts)
    else:
        _count_by_rows(slots, y, weights, counts)
    _mirror(counts)
    return counts


@kernel
def _count_by_rows(
    slots: np.ndarray, y: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    """The lower triangle."""
    held = np.empty(slots.shape[1], np.uint32)
    for i in range(len(slots)):
        known, weight = 0, weights[i]
        for slot in slots[i]:
            if slot >= 0:
                held[known] = slot
                known += 1
                into = counts[y[i], slot]
                for at in range(known):
                    into[held[at]] += weight


@intrinsic
def _ones(context: Any, word: Any) -> Any:
    """The number of bits that are set, in kernels."""
    return numba.int64(numba.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@kernel
def _count_by_bits(slots: np.ndarray, y: np.ndarray, first: np.ndarray, counts: np.ndarray) -> None:
    """The same for 64 rows of a class at once. Class k has the words from `first[k]` on."""
    classes, width, _ = counts.shape
    bits, place = np.zeros((first[-1], width + 1), np.uint64), first * _WORD
    for i in range(len(slots)):
        row = place[y[i]]
        place[y[i]] += 1
        word, bit = bits[row // _WORD], np.uint64(1) << np.uint64(row % _WORD)
        for j in range(slots.shape[1]):
            word[np.uint32(max(slots[i, j] + 1, 0))] |= bit  # the first place takes missing cells
    shared = np.empty(width, np.int64)
    for k in range(classes):
        for a in range(width):
            shared[: a + 1] = 0
            for at in range(first[k], first[k + 1]):
                own, others = bits[at, a + 1], bits[at, 1:]
                if own:
                    for b in range(a + 1):
                        shared[b] += _ones(own & others[b])  # type: ignore[call-arg]
            for b in range(a + 1):
                counts[k, a, b] = shared[b]


@kernel
def _mirror(counts: np.ndarray) -> None:
    for table in counts:
        for a in range(len(table)):
            for b in range(a):
                table[b, a] = table[a, b]
