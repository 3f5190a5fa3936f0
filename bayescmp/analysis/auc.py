"""The area under the ROC curve, each class against the rest, for all folds at once.

It is the share of (member, outsider) pairs in which the member of a class is given the higher
probability of that class, a tie counting half. Only the members are sorted: every row is then
placed among them by a binary search, run for all of a fold's rows in step. Where only a sample
has the probability of every class, all the members are set against the outsiders in the sample.

SciPy's `rankdata` in its place would about double the time of a cross-validation.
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


def roc_auc(scored: Scored) -> Estimate:
    """The mean over classes, then over folds.

    A class counts in the folds that hold it and another. Without two such folds, all rows are
    ranked together.
    """
    members, held, classes = scored.members, scored.members, len(scored.classes)
    if scored.sample is not None:
        chosen = np.bincount(scored.sample, minlength=len(scored.truth))
        held = scored.by_split(scored.truth, classes, chosen)
    pairs = members * (held.sum(axis=1, keepdims=True) - held)
    if classes == 2:
        pairs[:, 0] = 0  # of two classes, the second's curve is the curve
    usable = pairs.any(axis=1)
    if not scored.folded or usable.sum() < 2:
        return _pooled(scored, members.any(axis=0) & (held.sum(axis=0) < held.sum()))
    lost = _pairs_lost(scored, members, pairs > 0) / np.maximum(pairs, 1)
    areas = 1 - lost[usable].sum(axis=1) / np.count_nonzero(pairs[usable], axis=1)
    return over_folds(areas, scored.test_share)


def _pairs_lost(scored: Scored, members: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The outsiders' Mann-Whitney U by (fold, class), or 0 where it is not `wanted`."""
    # One row a fold, holding each class's members in a span of its own, padded with infinity.
    edges = np.append(0, np.cumsum(members.max(axis=0) + 1))
    table = np.full((len(members), edges[-1]), np.inf)
    lost, truth = np.zeros(members.shape), scored.truth[scored.held]
    step = CHUNK_CELLS * len(members) // scored.log_prob.size + 1

    def work(first: int) -> None:
        folds, starts = slice(first, first + step), scored.starts[first : first + step + 1]
        _gather(scored.rows.log_truth, scored.truth, starts, edges, table[folds])
        for start, stop in pairwise(edges):
            table[folds, start:stop].sort()
        sizes = members[folds] * wanted[folds]
        held = starts if scored.sample is None else scored.sample.searchsorted(starts)
        _count(scored.log_prob, truth, held, edges, table[folds], sizes, lost[folds])

    list(threads.spread(work, range(0, len(members), step)))
    return lost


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
    truth: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    table: np.ndarray,
    sizes: np.ndarray,
    lost: np.ndarray,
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
                kept += (value >= ranked[0]) & (truth[i] != c)  # one below every member wins none
            _search(ranked, size + 1, values[:kept], below)
            for i in range(kept):
                halves += below[i] + below[i] + ties[below[i]] * (ranked[below[i]] == values[i])
        lost[fold, c] = halves / 2


@kernel
def _search(ranked: np.ndarray, size: int, values: np.ndarray, below: np.ndarray) -> None:
    """How many of `ranked`, which ends in infinity, are less than each value. No branches."""
    for i in range(len(values)):
        below[i] = 0
    while size > 1:
        half = np.uint64(size // 2)
        shifted = ranked[size // 2 - 1 :]
        for i in range(len(values)):
            below[i] += half * np.uint64(shifted[below[i]] < values[i])
        size -= size // 2


def _pooled(scored: Scored, defined: np.ndarray) -> Estimate:
    """One curve a class, with DeLong's standard error: each row's share of its pairs won."""
    size = len(scored.truth)
    classes = [c for c in np.flatnonzero(defined).tolist() if c or len(defined) > 2]
    if not classes:
        return Estimate(np.nan, np.nan, 0)
    held = np.arange(size)[scored.held]

    def influence(c: int) -> np.ndarray:
        inside = scored.truth == c
        ours, others = scored.rows.log_truth[inside], scored.log_prob[~inside[held], c]
        both = np.maximum(np.append(ours, others), _UNDERFLOW)
        levels, tier = np.unique(both, return_inverse=True)
        tiers = np.split(tier, [len(ours)])
        own, rest = (np.bincount(each, minlength=len(levels)) / len(each) for each in tiers)
        beats, beaten = rest.cumsum() - rest / 2, 1 - own.cumsum() + own / 2
        area = own @ beats
        values = np.full(size, area)
        values[inside] += size * (beats[tiers[0]] - area) / len(ours)
        values[held[~inside[held]]] += size * (beaten[tiers[1]] - area) / len(others)
        return values

    return over_rows(np.add(0, sum(threads.spread(influence, classes))) / len(classes), scored)
