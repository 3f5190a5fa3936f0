"""The area under the ROC curve, each class against the rest, for all folds at once.

It is the share of (member, outsider) pairs in which the member of a class is given the higher
probability of that class, a tie counting half. Only the members are sorted: every row is then
placed among them by a binary search, run for all of a fold's rows in step.
"""

from itertools import pairwise

import numpy as np

from bayescmp import threads
from bayescmp.analysis.estimate import Estimate, over_folds, over_rows
from bayescmp.analysis.scored import Scored
from bayescmp.data.columns import CHUNK_CELLS
from bayescmp.kernels import kernel

_UNDERFLOW = -745.1332191019412  # below this every probability is 0, and so tied
_BLOCK = 512


def roc_auc(scored: Scored, members: np.ndarray) -> Estimate:
    """The mean over classes, then over folds. `members` counts rows by (fold, class).

    A class counts in the folds that hold it and another. Without two such folds, all rows are
    ranked together.
    """
    defined = (members > 0) & (members < members.sum(axis=1, keepdims=True))
    defined[:, 0] &= members.shape[1] > 2  # of two classes, the second's curve is the curve
    usable = defined.any(axis=1)
    if not scored.folded or usable.sum() < 2:
        return _pooled(scored, members.sum(axis=0))
    pairs = members * (members.sum(axis=1, keepdims=True) - members)
    areas = _pairs_won(scored, members, defined) / np.maximum(pairs, 1)
    return over_folds(areas[usable].sum(axis=1) / defined[usable].sum(axis=1), scored.test_share)


def _pairs_won(scored: Scored, members: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Mann and Whitney's U by (fold, class), or 0 where it is not `wanted`."""
    # One row a fold, holding each class's members in a span of its own, padded with infinity.
    edges = np.append(0, np.cumsum(members.max(axis=0) + 1))
    table = np.full((len(members), edges[-1]), np.inf)
    won = np.zeros(members.shape)
    step = CHUNK_CELLS * len(members) // scored.log_prob.size + 1

    def work(first: int) -> None:
        folds, starts = slice(first, first + step), scored.starts[first : first + step + 1]
        _gather(scored.rows.log_truth, scored.truth, starts, edges, table[folds])
        for start, stop in pairwise(edges):
            table[folds, start:stop].sort()
        sizes = members[folds] * wanted[folds]
        _count(scored.log_prob, starts, edges, table[folds], sizes, won[folds])

    list(threads.spread(work, range(0, len(members), step)))
    return won


@kernel
def _gather(
    values: np.ndarray, truth: np.ndarray, starts: np.ndarray, edges: np.ndarray, table: np.ndarray
) -> None:
    for fold in range(len(table)):
        free = edges.copy()
        for i in range(starts[fold], starts[fold + 1]):
            table[fold, free[truth[i]]] = max(values[i], _UNDERFLOW)
            free[truth[i]] += 1


@kernel
def _count(
    log_prob: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    table: np.ndarray,
    sizes: np.ndarray,
    won: np.ndarray,
) -> None:
    values, below = np.empty(_BLOCK), np.empty(_BLOCK, np.uint64)
    ties = np.empty(table.shape[1], np.uint64)
    for fold, c in np.ndindex(sizes.shape):
        size, ranked = sizes[fold, c], table[fold, edges[c] : edges[c + 1]]
        if size == 0:
            continue
        for j in range(size - 1, -1, -1):
            ties[j] = ties[j + 1] + 1 if ranked[j] == ranked[j + 1] else 1
        halves = np.uint64(0)  # pairs that the member loses, doubled so that a tie is one
        for start in range(starts[fold], starts[fold + 1], _BLOCK):
            kept = 0
            for i in range(start, min(start + _BLOCK, starts[fold + 1])):
                values[kept] = value = max(log_prob[i, c], _UNDERFLOW)
                kept += value >= ranked[0]  # a row below every member needs no search
            _search(ranked, size + 1, values[:kept], below)
            for i in range(kept):
                halves += below[i] + below[i] + ties[below[i]] * (ranked[below[i]] == values[i])
        # Members were placed among themselves too, which added size² halves.
        outsiders = starts[fold + 1] - starts[fold] - size
        won[fold, c] = size * outsiders - (halves - size * size) / 2


@kernel
def _search(ranked: np.ndarray, size: int, values: np.ndarray, below: np.ndarray) -> None:
    """How many of `ranked`, which ends in infinity, are less than each value. No branches."""
    below[: len(values)] = 0
    while size > 1:
        half = np.uint64(size // 2)
        shifted = ranked[size // 2 - 1 :]
        for i in range(len(values)):
            below[i] += half * np.uint64(shifted[below[i]] < values[i])
        size -= size // 2


def _pooled(scored: Scored, members: np.ndarray) -> Estimate:
    """One curve a class, with DeLong's standard error: each row's share of its pairs won."""
    size = len(scored.truth)
    classes = np.flatnonzero((members > 0) & (members < size))
    classes = classes[1:] if len(members) == 2 else classes
    if not len(classes):
        return Estimate(np.nan, np.nan, 0)

    def influence(c: int) -> np.ndarray:
        values = np.maximum(scored.log_prob[:, c], _UNDERFLOW)
        order = np.argsort(values)
        inside = scored.truth[order] == c
        tier = np.cumsum(np.diff(values[order], prepend=-np.inf) > 0) - 1
        ours, others = np.bincount(tier, inside), np.bincount(tier, ~inside)
        beats = (np.cumsum(others) - others / 2) / others.sum()
        beaten = 1 - (np.cumsum(ours) - ours / 2) / ours.sum()
        area = ours @ beats / ours.sum()
        pulls = (beats - area) / ours.sum(), (beaten - area) / others.sum()
        values[order] = area + size * np.where(inside, pulls[0][tier], pulls[1][tier])
        return values

    return over_rows(
        np.add(0, sum(threads.spread(influence, classes.tolist()))) / len(classes), scored
    )
