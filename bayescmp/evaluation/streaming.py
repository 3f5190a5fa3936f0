"""Fitting and k-fold validation of a file that is read in chunks, with the in-memory results.

One pass reads the labels, which decide the folds. One more gives every fold's statistics, for all
methods. Each method then takes a pass to score every row.
"""

import time
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayescmp.data.dataset import Dataset
from bayescmp.data.large import Stream, merged_notes
from bayescmp.errors import UserError
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import OnSplit, Predictions, by_fold, complements, rarity_notes
from bayescmp.models.base import NaiveBayes, table_of
from bayescmp.models.design import Design
from bayescmp.models.labels import encode_labels
from bayescmp.models.schema import Schema, Statistics

MOST_KEPT = 500_000  # predictions of one method; beyond that, those of a sample of rows are kept
_MOST_KEPT_CELLS = 2_000_000  # predictions x classes
_NEEDS_ROWS = (
    "needs all the rows at once, and the file is read in chunks. "
    "If it fits in memory, pass --no-stream."
)

type Watcher = Callable[[int, np.ndarray, np.ndarray], object]  # split, log_prob, truth


def rows_refusal(estimator: NaiveBayes) -> str | None:
    """Why this method cannot be fitted in chunks, if it cannot."""
    return f"This method {_NEEDS_ROWS}" if estimator.needs_rows else None


def _check_mergeable(schema: Schema) -> None:
    for block in schema.blocks:
        if not block.encoding.mergeable:
            raise UserError(f"The {block.name} family {_NEEDS_ROWS}")


def fit_in_chunks(estimator: NaiveBayes, stream: Stream) -> list[str]:
    """Fit a new estimator as `fit` would to the whole file. Returns the notes."""
    notes = list(stream.notes)
    for chunk in stream:
        notes += chunk.notes
        if len(chunk.y):
            estimator.partial_fit(chunk, classes=_classes(stream))
            _check_mergeable(estimator.fit_.schema)
    estimator.recipe_ = stream.recipe
    return merged_notes(notes)


def _classes(stream: Stream) -> np.ndarray:
    return np.array(stream.recipe.classes, np.int64 if stream.recipe.whole_labels else object)


class _Folds(NamedTuple):
    """All that is held of every row, in a byte or two each."""

    y: np.ndarray
    groups: np.ndarray | None
    fold: list[np.ndarray]  # for each repeat
    k: int


class _Training(NamedTuple):
    schema: Schema
    statistics: list[Statistics]  # for each split
    notes: list[str]


class StreamedValidation:
    """`Validation` of a `Stream` by k folds. `dataset` holds only the first rows."""

    def __init__(self, stream: Stream, protocol: Protocol) -> None:
        self.stream, self.protocol, self.classes = stream, protocol, _classes(stream)
        self.dataset = replace(next(chunk for chunk in stream if len(chunk.y)), notes=())
        first = Design.learn(table_of(self.dataset), self.dataset.families, self.classes)
        _check_mergeable(first.schema)
        self._first_schema = first.schema
        self._watch: Watcher | None = None

    def watched(self, watch: Watcher) -> Self:
        """The same, but `watch` is shown every prediction, kept or not, a batch at a time."""
        _ = self._training  # so that the copy shares it
        other = copy(self)
        other._watch = watch
        return other

    def refusal(self, estimator: NaiveBayes) -> str | None:
        """Why this method cannot run here, if it cannot."""
        return rows_refusal(estimator) or estimator.refusal(self._first_schema)

    @property
    def notes(self) -> tuple[str, ...]:
        rows = sum(stats.rows for stats in self._training.statistics[: self._folds.k])
        counts = np.rint(rows / (self._folds.k - 1))
        return (*self._training.notes, *rarity_notes(self.classes, counts, self._folds.k))

    @cached_property
    def _folds(self) -> _Folds:
        labels, groups, seen = [], [], pd.Index([], dtype="str")
        for chunk in self.stream.labels():
            if len(chunk.y):
                codes = encode_labels(chunk.y, len(chunk.y), self.classes)[1]
                labels.append(codes.astype(np.min_scalar_type(len(self.classes))))
            if chunk.groups is not None:
                seen = seen.append(pd.Index(chunk.groups, dtype="str")).unique()
                groups.append(seen.get_indexer(chunk.groups).astype(np.int32))
        y, group = np.concatenate(labels), np.concatenate(groups) if groups else None
        del labels, groups
        repeats = range(self.protocol.repeats)
        fold = [self.protocol.assign(y, group, repeat) for repeat in repeats]
        return _Folds(y, group, fold, int(fold[0].max()) + 1)

    def _chunks(self) -> Iterator[tuple[Dataset, slice]]:
        """Each chunk, and where its rows stand in the file."""
        start = 0
        for chunk in self.stream:
            yield chunk, slice(start, start := start + len(chunk.y))

    @cached_property
    def _training(self) -> _Training:
        """Each class within each fold is summarised as a class of its own."""
        folds, classes, notes = self._folds, len(self.classes), list(self.stream.notes)
        cells = np.arange(folds.k * classes)
        schema = replace(self._first_schema, classes=cells)
        totals: list[Statistics] = []  # for each repeat
        for chunk, rows in self._chunks():
            notes += chunk.notes
            if not len(chunk.y):
                continue
            design, relayout = Design.extend(schema, table_of(chunk), cells)
            schema = design.schema
            codes = (fold[rows].astype(np.int32) * classes + folds.y[rows] for fold in folds.fold)
            more = [design.statistics(each, None, len(cells)) for each in codes]
            totals = list(map(schema.merge, map(relayout, totals), more)) if totals else more
        schema = replace(schema, classes=self.classes)
        statistics: list[Statistics] = []
        while totals:
            statistics += complements(schema, by_fold(totals.pop(0), classes))
        return _Training(schema, statistics, merged_notes(notes))

    @cached_property
    def _kept(self) -> np.ndarray:
        """The rows whose predictions are kept: all, or one from each of many equal stretches."""
        rows, most = len(self._folds.y), min(MOST_KEPT, _MOST_KEPT_CELLS // len(self.classes))
        count = min(max(most // self.protocol.repeats, 1), rows)
        edges = np.arange(count + 1) * rows // count
        return np.random.default_rng(self.protocol.seed).integers(edges[:-1], edges[1:])

    def predict(self, estimator: NaiveBayes, progress: OnSplit | None = None) -> Predictions:
        """Score every row. `progress(done, total)` is called after each split's worth of rows."""
        start = time.perf_counter()
        if reason := self.refusal(estimator):
            raise UserError(reason)
        folds, kept, (schema, statistics, _) = self._folds, self._kept, self._training
        fits = (estimator.solve(schema, each, split) for split, each in enumerate(statistics))
        predictors, diagnostics = zip(*((f.predictor, f.diagnostics) for f in fits), strict=True)
        # Entries are in order of repeat and row until the end, when they are put in order of split.
        log_prob, impossible = np.empty((len(folds.fold), len(kept), len(self.classes))), 0
        for chunk, rows in self._chunks():
            if not len(chunk.y):
                continue
            design = Design.read(schema, table_of(chunk)).held()
            entries = slice(*kept.searchsorted([rows.start, rows.stop]))
            for repeat, fold in enumerate(folds.fold):
                for at in range(folds.k):
                    tested, split = np.flatnonzero(fold[rows] == at), repeat * folds.k + at
                    scores, lost = predictors[split].predict(design.take(tested))
                    impossible += lost
                    if self._watch and len(tested):
                        self._watch(split, scores, folds.y[rows][tested].astype(np.int32))
                    wanted = fold[kept[entries]] == at
                    among = tested.searchsorted(kept[entries][wanted] - rows.start)
                    log_prob[repeat, entries][wanted] = scores[among]
            if progress:
                progress(len(predictors) * rows.stop // len(folds.y), len(predictors))
        splits = np.array([fold[kept] for fold in folds.fold], np.int32)
        splits = (splits + folds.k * np.arange(len(splits))[:, None]).ravel()
        order = splits.argsort(kind="stable")
        row = kept[order % len(kept)]
        return Predictions(
            log_prob.reshape(len(order), -1)[order],
            folds.y[row].astype(np.int32),
            row,
            splits[order],
            len(folds.fold),
            1 / folds.k,
            len(folds.y) * (1 - 1 / folds.k),
            impossible,
            tuple(filter(None, diagnostics)),
            time.perf_counter() - start,
            None if folds.groups is None else folds.groups[row],
        )
