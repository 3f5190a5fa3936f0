"""Mending learnt weights where the training rows are not independent.

A row that is left out is still predicted from its copies, or from the rest of its group, so its
terms earn more weight than new rows would give them. The model is therefore refitted without some
whole groups, and each kind of term is scaled down as far as those groups ask.

The same mends a structure that is past its limits, where every row helped to choose the columns.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol, Self

import numpy as np
import pandas as pd

from bayescmp.data.counts import Counts
from bayescmp.families.dependent import Dependent
from bayescmp.models.design import Design
from bayescmp.models.fit import Predictor
from bayescmp.models.hashing import mix_in, row_keys
from bayescmp.models.heldout import dealt
from bayescmp.models.schema import Schema, Statistics
from bayescmp.models.tempering import Pull, learn_weights, relative

FOLDS = 4
COLUMNS = "columns"  # the kind of the blocks' own terms, and of the offsets that go with them
MANY_COPIES = 0.2  # of the rows' weight
_MOST_SEARCHED = 50_000  # rows; among more, a few copies of each move no term
_MOST_HELD = 2**22  # rows x classes that are scored
_UNCHANGED = Pull(size=1, centre=1.0, cost=1.0)


class Tempered(Protocol):
    """A fit whose terms have learnt weights."""

    @property
    def schema(self) -> Schema: ...
    @property
    def statistics(self) -> Statistics: ...
    @property
    def offsets(self) -> np.ndarray: ...
    @property
    def predictor(self) -> Predictor: ...

    def rescaled(self, scales: Mapping[str, float], offsets: np.ndarray) -> Self:
        """With each kind's weights multiplied by its scale, and these offsets."""


def allowing_for_groups[F: Tempered](
    fit: F,
    train: Callable[[Design, np.ndarray, np.ndarray], F],
    design: Design,
    y: np.ndarray,
    weights: np.ndarray | None,
) -> F:
    """`fit` is what `train` gives for these rows. It stays as it is if it needs no mending."""
    weights = np.ones(len(y)) if weights is None else weights
    rows, classes = np.flatnonzero(weights), len(fit.schema.classes)
    if len(rows) < len(y):
        design, y, weights = design.take(rows), y[rows], weights[rows]
    if (fold := _folds(design, y, weights)) is None:
        chose = any(isinstance(block, Dependent) and block.note for block in fit.schema.blocks)
        if not chose or len(y) < FOLDS:
            return fit
        fold = dealt(y, FOLDS)
    kinds, tested, scores = [COLUMNS, *fit.predictor.across], [], []
    for each in range(fold.max() + 1):
        rest = np.flatnonzero(fold != each)
        refit = train(design.take(rest), y[rest], weights[rest])
        some = np.flatnonzero((fold == each) & (refit.statistics.rows[y] > 0))
        tested.append(some[:: len(y) * classes // _MOST_HELD + 1])
        scores.append(_scores(refit, design.following(refit.schema).take(tested[-1]), kinds))
    if not len(rows := np.concatenate(tested)):
        return fit
    priors = np.tile(np.log(fit.statistics.rows + 1), (classes, 1))
    terms, pulls = relative(np.concatenate(scores), y[rows]), [_UNCHANGED] * len(kinds)
    scales, offsets = learn_weights(terms, pulls, priors, y[rows], weights[rows], heaviest=1.0)
    offsets += scales[0] * fit.offsets
    return fit.rescaled(dict(zip(kinds, scales.tolist(), strict=True)), offsets)


def _scores(fit: Tempered, design: Design, kinds: list[str]) -> np.ndarray:
    """(rows, classes, kinds)"""
    scores, predictor = np.zeros((len(kinds), design.rows, len(fit.offsets))), fit.predictor
    scores[0] += fit.offsets
    for rows in design.chunks(len(fit.offsets)):
        blocks = [read(rows) for read in design.readers]
        for scorer, x in zip(predictor.scorers, blocks, strict=True):
            scorer.add(x, scores[0, rows])
        for kind, own in zip(kinds, scores, strict=True):
            if kind in predictor.across:
                predictor.across[kind].add(blocks, own[rows])
    return np.moveaxis(scores, 0, -1)


def _folds(design: Design, y: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Each row's, with the groups of each class dealt out in turn. None if there are none."""
    if design.groups is not None:
        groups = order = pd.factorize(design.groups, use_na_sentinel=False)[0]
        if not 0 < groups.max() < len(y) - 1:
            return None
    elif (found := _copies(design, y, weights)) is None:
        return None
    else:
        groups, order = found
    first = np.unique(groups, return_index=True)[1]
    turn = np.lexsort([order[first], y[first]]).argsort()
    return turn[groups] % FOLDS


def _copies(
    design: Design, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's set of identical ones, if there are many that chance cannot explain.

    It cannot where some part of a row hardly repeats otherwise. That part is returned too, to put
    the sets in an order that does not depend on the rows' own.
    """
    if len(y) > _MOST_SEARCHED or not design.readers:
        return None
    sets = pd.factorize(row_keys(design, y))[0]
    distinct = np.bincount(sets, weights).clip(max=1)
    if distinct.sum() > (1 - MANY_COPIES) * weights.sum() or len(distinct) < FOLDS:
        return None
    first = np.unique(sets, return_index=True)[1]
    for parts, least in _parts([read(first) for read in design.readers]):
        values = (np.diff(np.sort(parts, axis=0), axis=0) > 0).sum(axis=0) + 1
        if values.max() > least * len(first):
            return sets, parts[sets, values.argmax()]
    return None


def _parts(blocks: list[np.ndarray | Counts]) -> Iterator[tuple[np.ndarray, float]]:
    """(rows, parts) values, and the share of them that must differ.

    First each numeric column, and then a hash of each half of the columns. Where rows of levels
    coincide by chance, their halves do so far more often.
    """
    dense = [x for x in blocks if not isinstance(x, Counts)]
    yield from ((x, 0.5) for x in dense if x.dtype.kind == "f")
    yield from _halves(dense)
    yield from _halves([x for x in blocks if isinstance(x, Counts)])


def _halves(blocks: Sequence[np.ndarray | Counts]) -> Iterator[tuple[np.ndarray, float]]:
    for start in (0, 1) if blocks else ():
        half = [_every_other_column(x, start) for x in blocks]
        yield mix_in(half, np.zeros(len(half[0]), np.uint64))[:, None], 0.9


def _every_other_column(x: np.ndarray | Counts, start: int) -> np.ndarray | Counts:
    return Counts.of(x.matrix()[:, start::2]) if isinstance(x, Counts) else x[:, start::2]
