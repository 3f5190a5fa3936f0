"""The splits of a scikit-learn splitter, drawn once so that every method gets the same."""

import hashlib
from collections.abc import Iterable
from copy import deepcopy
from itertools import chain
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut, StratifiedGroupKFold, StratifiedKFold

from bayescmp.data.dataset import Dataset
from bayescmp.errors import UserError
from bayescmp.evaluation.splits import NEVER_TESTED, GivenSplits, Repeat
from bayescmp.methods.fitting import blamed, shown

type _Split = tuple[np.ndarray | None, np.ndarray]  # training rows, or None for all the others


def given_splits(cv: Any, dataset: Dataset, seed: int) -> tuple[str, GivenSplits | None]:
    """The name and the splits of `cv`. They are None for leave-one-out, which has a closed form."""
    size, groups = len(dataset.y), dataset.groups
    if isinstance(cv, LeaveOneOut) and groups is None:
        return repr(cv), None
    with blamed("cv could not split the rows"):
        if isinstance(cv, int | np.integer):
            cv = (StratifiedKFold if groups is None else StratifiedGroupKFold)(cv)
        if isinstance(cv, str | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
            raise UserError(f"Expected a splitter, a number or pairs of row numbers, not {cv!r}.")
        name, pairs = "given pairs of rows", cv
        if hasattr(cv, "split"):
            if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
                cv = deepcopy(cv)
                cv.random_state = seed
            name = shown(cv)
            pairs = deepcopy(cv).split((dataset.as_given or dataset).X, dataset.y, groups)
        if not (splits := [_checked(train, test, size) for train, test in pairs]):
            raise UserError("It gave no splits.")
    digest = hashlib.sha256()
    for rows in chain(*splits):
        digest.update(b"others" if rows is None else np.r_[len(rows), rows].tobytes())
    repeats = [_repeat(each, size) for each in _runs(splits)]
    return name, GivenSplits(size, repeats, digest.hexdigest())


def _checked(train: Any, test: Any, size: int) -> _Split:
    every = np.arange(size)
    train, test = every[train], np.sort(every[test])
    if not (len(train) and len(test)):
        raise UserError("Each split needs rows to train on and rows to test.")
    if not np.diff(test).all() or np.isin(test, train).any():
        raise UserError("A split's test rows must be distinct, and none of them a training row.")
    return None if np.array_equal(train, np.delete(every, test)) else train, test


def _runs(splits: list[_Split]) -> list[list[_Split]]:
    """The splits by repeat, which decides how standard errors are found.

    Folds test the same rows once in each repeat. Any other splits are repeated hold-outs.
    """
    tested = np.concatenate([test for _, test in splits])
    distinct = len(np.unique(tested))
    folds, left = divmod(len(splits) * distinct, len(tested))
    if not left and folds and len(splits) % folds == 0:
        runs = [splits[at : at + folds] for at in range(0, len(splits), folds)]
        if all(len(np.unique(np.concatenate([t for _, t in run]))) == distinct for run in runs):
            return runs
    return [[split] for split in splits]


def _repeat(splits: list[_Split], size: int) -> Repeat:
    trained, tested = zip(*splits, strict=True)
    fold = np.full(size, NEVER_TESTED, np.int32)
    for number, rows in enumerate(tested):
        fold[rows] = number
    listed = {number: rows for number, rows in enumerate(trained) if rows is not None}
    return Repeat(fold, list(tested), listed)
