"""A small piece of a dataset, so that a study's cost does not grow with the data."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from bayescmp.data.columns import at_most
from bayescmp.data.dataset import Dataset
from bayescmp.data.kinds import FamilyChoice, has_closed_form
from bayescmp.data.names import name_of
from bayescmp.data.text import Text, count_words
from bayescmp.errors import UserError
from bayescmp.families.prior import OTHERS, Prior, column_and_class
from bayescmp.models.batch import Batch
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.column_slots import column_name

MOST_LEVELS = 50
MOST_CLASSES = 30

type _Column = tuple[str, FamilyChoice, Any]  # name, family, values


def narrowed(dataset: Dataset, rows: int, columns: int, seed: int) -> Dataset:
    """A frame of random rows of the largest classes, and the first columns with few levels.

    A text column or a sparse matrix gives its commonest words, each as a column of its own.
    """
    largest = dataset.class_counts().nlargest(MOST_CLASSES).index
    eligible = np.flatnonzero(pd.Series(dataset.y).isin(largest))
    piece = dataset.take(at_most(eligible, rows, seed))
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


def for_some_rows[T](model: T, whole: Dataset) -> T:
    """Its prior's names are checked against all the rows, as a sample of them may lack some."""
    if not (isinstance(model, BayesianNB) and model.prior and model.prior.has_names):
        return model
    Batch.of(whole, None, model.families).design(model.declared)
    return clone(model).set_params(prior__allow_new=True)


def prior_for(piece: Dataset, dataset: Dataset, prior: Prior | None) -> Prior | None:
    """What a prior for `dataset` says of the classes, columns and words that a piece keeps."""
    if prior is None or not prior.has_names:
        return prior
    for_some_rows(BayesianNB("exact", prior), dataset)
    names, families = set(used_columns(piece)["column"]), used_columns(dataset)
    families = families.set_index("column")["family"].to_dict()
    classes = {OTHERS, *map(name_of, pd.unique(piece.y).tolist())}
    outer = [(name, Prior(prior.alpha)) for name in families if families[name] == "text"]
    columns = {}
    for key, own in [*outer, *prior.columns.items()]:
        column, label = column_and_class(key)
        name = column_name(column, families)
        found = _of_words(name, own, names) if families[name] == "text" else {name: own}
        for each in found.keys() & names:
            if label is None or name_of(label) in classes:
                columns[each if label is None else (each, label)] = found[each]
    by_class = prior.class_alpha
    if isinstance(by_class, dict):
        by_class = {label: each for label, each in by_class.items() if name_of(label) in classes}
    return replace(prior, class_alpha=by_class, columns=columns, allow_new=True)


def _of_words(text: str, prior: Prior, names: set[str]) -> dict[str, Prior]:
    """A text's prior, as those of the columns that its words have become."""
    alpha = prior.given.get("alpha", {})
    table = alpha if isinstance(alpha, dict) else {OTHERS: alpha}
    words = {name: name.removeprefix(f"{text}: ") for name in names if name.startswith(f"{text}: ")}
    found = {name: table.get(word, table.get(OTHERS)) for name, word in words.items()}
    return {name: Prior(each) for name, each in found.items() if each is not None}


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
