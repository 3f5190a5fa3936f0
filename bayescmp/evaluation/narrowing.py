"""A small piece of a dataset, so that a study's cost does not grow with the data."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from bayescmp.data.dataset import Dataset
from bayescmp.data.kinds import Kind, has_closed_form
from bayescmp.data.text import Text, count_words
from bayescmp.errors import UserError

MOST_LEVELS = 50
MOST_CLASSES = 30

type _Column = tuple[str, Kind, Any]  # name, family, values


def some_rows(dataset: Dataset, rows: np.ndarray) -> Dataset:
    return dataset.take(rows)


def at_most(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    """All of `rows`, or a random `most` of them in order."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def narrowed(dataset: Dataset, rows: int, columns: int, seed: int) -> Dataset:
    """A frame of random rows of the largest classes, and the first columns with few levels.

    A text column or a sparse matrix gives its commonest words, each as a column of its own.
    """
    largest = dataset.class_counts().nlargest(MOST_CLASSES).index
    eligible = np.flatnonzero(pd.Series(dataset.y).isin(largest))
    piece = some_rows(dataset, at_most(eligible, rows, seed))
    kept = list(islice(_columns(piece, columns), columns))
    frame = pd.DataFrame({name: values for name, _, values in kept}, pd.RangeIndex(len(piece.y)))
    families: dict = {name: family for name, family, _ in kept}
    return Dataset(frame, np.asarray(piece.y), dataset.name, dataset.target, families)


def conjugate_columns(dataset: Dataset) -> Dataset:
    """Without the columns whose posterior has no closed form."""
    families = dataset.column_families()
    kept = [at for at, family in enumerate(families) if has_closed_form(family)]
    if len(kept) == len(families):
        return dataset
    if not kept:
        raise UserError("This needs a conjugate prior, and no column's family has one.")
    X, names = dataset.X, used_columns(dataset)["column"].tolist()
    own: dict = {names[at]: families[at] for at in kept}
    X, columns = (
        (X.iloc[:, kept], None) if isinstance(X, pd.DataFrame) else (X[:, kept], tuple(own))
    )
    return Dataset(X, dataset.y, dataset.name, dataset.target, own, columns, dataset.groups)


def used_columns(dataset: Dataset) -> pd.DataFrame:
    """`dataset.describe()` for the columns of X, in their order."""
    return replace(dataset, ignored={}, recipe=None).describe()


def _columns(dataset: Dataset, most: int) -> Iterator[_Column]:
    X, described = dataset.X, used_columns(dataset)
    names, families = described["column"].tolist(), cast(list[Any], dataset.column_families())
    if sparse.issparse(X):
        yield from ((names[at], families[at], values) for at, values in _commonest(X, most))
        return
    frame, is_text = pd.DataFrame(X, copy=False), described["family"] == "text"
    for at in np.flatnonzero(~is_text & (described["levels"].fillna(0) <= MOST_LEVELS)):
        yield names[at], families[at], frame.iloc[:, at].array
    for at in np.flatnonzero(is_text):
        text = families[at] if isinstance(families[at], Text) else Text()
        counts, words = count_words(frame.iloc[:, at], text)
        for word, values in _commonest(counts, most):
            yield f"{names[at]}: {words[word]}", text.family, values


def _commonest(counts: Any, most: int) -> Iterator[tuple[int, np.ndarray]]:
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    top = np.argsort(-holders, kind="stable")[:most]
    return zip(top.tolist(), counts[:, top].toarray().T, strict=True)
