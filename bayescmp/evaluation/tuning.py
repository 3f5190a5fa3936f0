"""Choosing among a method's candidate settings by cross-validation within the training rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from bayescmp import threads
from bayescmp.evaluation.merging import training_statistics
from bayescmp.evaluation.splits import Protocol, Split
from bayescmp.families.base import Conjugate
from bayescmp.methods.base import Choice, Tuned
from bayescmp.methods.fitting import shares_encoding
from bayescmp.methods.tuned import INNER_FOLDS
from bayescmp.models.base import NaiveBayes
from bayescmp.models.labels import encode_labels

if TYPE_CHECKING:
    from bayescmp.evaluation.validation import Validation

_LOG_FLOOR = np.log(np.finfo(np.float64).eps)  # where scikit-learn clips, so both choose alike


@dataclass(frozen=True)
class InnerFolds:
    """The folds on which a study with this `seed` tunes, as a scikit-learn splitter.

    They are stratified, keep groups whole, and depend on nothing but the rows that they split.

    >>> [len(test) for _, test in InnerFolds(2).split(None, list("aaabb"))]
    [3, 2]
    """

    n_splits: int = INNER_FOLDS
    seed: int = 0

    def assign(self, y: np.ndarray, groups: Any) -> np.ndarray:
        """Each row's fold, from class codes. There is only one if nothing can be held out."""
        codes = None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
        if codes is not None and not codes.any():
            return np.zeros(len(y), np.int32)
        return Protocol(self.n_splits, seed=self.seed).assign(y, codes, 0).astype(np.int32)

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        groups = None if groups is None else np.asarray(groups)
        fold = self.assign(encode_labels(y, len(y))[1], groups)
        for each in range(fold.max() + 1):
            yield np.flatnonzero(fold != each), np.flatnonzero(fold == each)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits if y is None else len(list(self.split(X, y, groups)))


def choose(tuned: Tuned, validation: "Validation", train: np.ndarray, split: int = 0) -> Choice:
    """The first candidate with the least mean log loss over the inner folds of the rows `train`."""
    groups, inner = validation.dataset.groups, InnerFolds(tuned.folds, validation.protocol.seed)
    fold = inner.assign(validation.y[train], None if groups is None else groups[train])
    if not fold.any():
        return Choice(0, np.nan)
    merges = all(_merges(each, validation) for each in tuned.candidates)
    losses = (_from_statistics if merges else _from_refits)(tuned, validation, train, fold, split)
    means = np.mean(list(losses), axis=0)
    return Choice(int(means.argmin()), float(means.min()))


def choose_each(
    tuned: Tuned, validation: "Validation", splits: Iterable[Split]
) -> Iterator[tuple[Split, Choice]]:
    """Closed forms are tuned on several splits at once. Samplers and other classifiers are not."""

    def of_split(split: Split) -> Choice:
        number, train, _ = split
        return choose(tuned, validation, train, number)

    closed = all(_is_closed_form(each, validation) for each in tuned.candidates)
    for some in batched(splits, threads.count() if closed else 1):
        yield from zip(some, list(threads.spread(of_split, some)), strict=True)


def _is_closed_form(model: object, validation: "Validation") -> bool:
    if not _merges(model, validation) or cast(NaiveBayes, model).samples:
        return False
    return all(isinstance(block, Conjugate) for block in validation.design.schema.blocks)


def _merges(model: object, validation: "Validation") -> bool:
    if not shares_encoding(model, validation.dataset) or validation.gives_unlabelled(model):
        return False
    schema = validation.design.schema
    naive = model.structure == "naive"  # candidates share the statistics of those blocks
    return naive and not model.needs_refits(schema) and model.declared(schema) is schema


def _from_statistics(
    tuned: Tuned, validation: "Validation", train: np.ndarray, fold: np.ndarray, split: int
) -> Iterator[list[float]]:
    """For each inner fold, every candidate's loss. They share its statistics and its rows."""
    design, y = validation.design.take(train), validation.y[train]
    models = cast(list[NaiveBayes], tuned.candidates)
    for each, statistics in enumerate(training_statistics(design, y, fold, fold.max() + 1)):
        rows = np.flatnonzero(fold == each)
        held, truth = design.take(rows).held(), y[rows]
        fits = (model.solve(design.schema, statistics, split) for model in models)
        yield [_total_loss(fit.predictor.predict(held)[0], truth) / len(rows) for fit in fits]


def _from_refits(
    tuned: Tuned, validation: "Validation", train: np.ndarray, fold: np.ndarray, split: int
) -> Iterator[list[float]]:
    for each in range(fold.max() + 1):
        rest, rows = train[fold != each], train[fold == each]
        runs = (validation.refitted(it, split, rest, rows, inner=True) for it in tuned.candidates)
        yield [sum(_total_loss(x.log_prob, x.truth) for x in run) / len(rows) for run in runs]


def _total_loss(log_prob: np.ndarray, truth: np.ndarray) -> float:
    logs = log_prob.take(np.arange(0, log_prob.size, log_prob.shape[1]) + truth)
    return -np.maximum(logs, _LOG_FLOOR).sum()
