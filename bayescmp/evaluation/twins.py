"""Rows that are copies of each other, which let a method be tested on what it was trained on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayescmp.data.columns import at_most
from bayescmp.data.dataset import Dataset
from bayescmp.data.text import Text, count_words
from bayescmp.evaluation.narrowing import used_columns
from bayescmp.evaluation.validation import Validation

_PROBES = 100  # twins whose neighbours are sought
_MOST_ROWS, _MOST_COLUMNS = 200_000, 100  # among which they are sought


class Twins(NamedTuple):
    tested: int  # test rows in one repeat
    twinned: int  # those of them that equal a training row in every column
    beyond_chance: int  # about how many of those chance does not explain


def twins(validation: Validation) -> Twins:
    """Few columns with few values give twins by chance. Two things tell copies from those.

    Where chance makes rows equal, it makes others nearly equal, and leaves some rows single.
    """
    dataset, test = validation.dataset, validation.test
    both = dataset if test is None else _stacked(dataset, test)
    kind, offset = kinds_of_row(both), 0 if test is None else len(dataset.y)
    tested, twinned = 0, []
    for rows, trained in validation.splitting.trained_on(kind[: len(dataset.y)], kind[offset:]):
        tested += len(rows)
        twinned.append(rows[trained] + offset)
    found = np.concatenate(twinned)
    if not len(found) or not dataset.X.shape[1]:
        return Twins(tested, 0, 0)
    if _too_few_singles(np.bincount(kind)):
        return Twins(tested, len(found), len(found))
    isolated = _isolated(both, kind, at_most(found, _PROBES, seed=0))
    return Twins(tested, len(found), round(len(found) * isolated.mean()))


def with_copies_grouped(dataset: Dataset) -> Dataset:
    """The same rows, grouped so that copies share a fold. Groups that share a copy become one."""
    groups = kinds_of_row(dataset)
    if dataset.groups is not None:
        given = pd.factorize(dataset.groups, use_na_sentinel=False)[0] + len(groups)
        links = sparse.coo_array((np.ones(len(groups)), (groups, given)), (2 * len(groups),) * 2)
        groups = connected_components(links, directed=False)[1][groups]
    as_given = dataset.as_given and replace(dataset.as_given, groups=groups)
    return replace(dataset, groups=groups, as_given=as_given)


def kinds_of_row(dataset: Dataset) -> np.ndarray:
    """(rows,) codes from 0, equal where rows are equal in every column. Labels play no part."""
    X = dataset.X
    if sparse.issparse(X):
        # Equal rows have equal sums. Under random weights, no others do.
        weights = np.random.default_rng(0).random(X.shape[1])
        cells = sparse.csr_array(X, dtype=float).sorted_indices()
        cells.data = np.nan_to_num(cells.data, nan=-np.pi)
        return _codes(cells @ weights)
    frame = pd.DataFrame(X, copy=False)
    rows, kind = np.arange(len(frame)), np.zeros(len(frame), np.int64)
    for at in range(frame.shape[1]):
        kind = _codes(kind * len(frame) + _codes(frame.iloc[:, at].take(rows)))
        shared = np.bincount(kind)[kind] > 1  # a row that stands alone needs no further column
        rows, kind = rows[shared], kind[shared]
        if not len(rows):
            break
    whole = np.arange(len(frame)) + len(frame)
    whole[rows] = kind
    return _codes(whole)


def _codes(values: np.ndarray | pd.Series) -> np.ndarray:
    try:
        return pd.factorize(values, use_na_sentinel=False)[0]
    except TypeError:  # cells such as lists, which only a user's own classifier reads
        return pd.factorize(pd.Series(values).map(repr))[0]


def _stacked(dataset: Dataset, test: Dataset) -> Dataset:
    if sparse.issparse(dataset.X):
        X = sparse.vstack([dataset.X, sparse.csr_array(test.X)], format="csr")
    else:
        first, second = pd.DataFrame(dataset.X), pd.DataFrame(test.X)
        named = first.columns.isin(second.columns).all()
        second = second[first.columns] if named else second.set_axis(first.columns, axis=1)
        X = pd.concat([first, second], ignore_index=True)
    y = np.concatenate([np.asarray(each.y, object) for each in (dataset, test)])
    return replace(dataset, X=X, y=y, groups=None, as_given=None)


def _too_few_singles(sizes: np.ndarray) -> bool:
    """Independent rows leave a share of at least m / (e^m - 1) of their kinds with a single row.

    That is the share for Poisson counts whose rate is m, the mean size. Unequal rates add to it.
    """
    mean = min(sizes.mean(), 100)
    least = len(sizes) * mean / np.expm1(mean)
    return bool((sizes == 1).sum() < least / 2 - 2 * np.sqrt(least))


def _isolated(dataset: Dataset, kind: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Whether each probe differs from every other kind of row in more than a cell or two."""
    others = at_most(np.unique(kind, return_index=True)[1], _MOST_ROWS, seed=0)
    piece = dataset.take(np.concatenate([probes, others]))
    apart, cells = np.zeros((len(probes), len(others)), np.int32), 0.0
    for differences, size in _differences(piece, len(probes)):
        apart += differences
        cells += size
    near = apart <= max(2 if cells > 5 else 1, min(cells // 5, 4))
    return ~(near & (kind[probes, None] != kind[others])).any(axis=1)


def _differences(piece: Dataset, probes: int) -> Iterator[tuple[np.ndarray, float]]:
    """By column: the cells or words in which the probes differ from the rest, and of how many."""
    if sparse.issparse(piece.X):
        yield _different_entries(piece.X, probes)
        return
    frame = pd.DataFrame(piece.X, copy=False)
    for at, family in enumerate(used_columns(piece)["family"].head(_MOST_COLUMNS)):
        if family == "text":
            yield _different_entries(count_words(frame.iloc[:, at], Text())[0], probes)
        else:
            codes = _codes(frame.iloc[:, at])
            yield codes[:probes, None] != codes[probes:], 1


def _different_entries(counts: sparse.csr_array, probes: int) -> tuple[np.ndarray, float]:
    entries = _codes(_codes(counts.data) * counts.shape[1] + counts.indices)  # a value in a column
    shape = counts.shape[0], entries.max(initial=0) + 1
    marks = sparse.csr_array((np.ones(len(entries), np.int32), entries, counts.indptr), shape)
    sizes = np.diff(marks.indptr)
    shared = (marks[:probes] @ marks[probes:].T).toarray()
    return np.maximum.outer(sizes[:probes], sizes[probes:]) - shared, sizes.mean()
