"""Fitting and k-fold validation of a file that is read in chunks, with the in-memory results.

One pass reads the labels, which decide the folds. One more gives every fold's statistics, for all
methods. Each method then takes a pass to score every row.
"""

import warnings
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescmp.analysis.scored import Scored
from bayescmp.data.dataset import Dataset
from bayescmp.data.labels import check_repeated
from bayescmp.data.large import Stream, merged_notes
from bayescmp.data.reading.spelling import key
from bayescmp.errors import UserError
from bayescmp.evaluation.keeper import spread_sample
from bayescmp.evaluation.merging import by_fold, complements
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.splitting import rarity_notes
from bayescmp.evaluation.validator import Fitted, HeldOut, Schedule, Validator
from bayescmp.families.dependent import Dependent
from bayescmp.methods.base import Classifier, Tuned
from bayescmp.methods.fitting import shares_encoding
from bayescmp.models.base import NaiveBayes
from bayescmp.models.batch import table_of
from bayescmp.models.design import Design
from bayescmp.models.labels import encode_labels
from bayescmp.models.named_priors import NotSeenYet
from bayescmp.models.schema import Schema, Statistics
from bayescmp.models.structures import structured

MOST_KEPT = 500_000  # predictions of one method; beyond that, those of a sample of rows are kept
_NEEDS_ROWS = (
    "needs all the rows at once, and the file is read in chunks. "
    "If it fits in memory, pass --no-stream."
)
_CHOOSES = f"To cut numbers into bins, or to choose among many columns, a structure {_NEEDS_ROWS}"


def rows_refusal(estimator: NaiveBayes) -> str | None:
    """Why this method cannot be fitted in chunks, if it cannot."""
    return f"This method {_NEEDS_ROWS}" if estimator.learns_from_rows else None


def _check_mergeable(schema: Schema) -> None:
    if schema.chosen:
        raise UserError(f"The auto family {_NEEDS_ROWS}")
    for block in schema.blocks:
        if isinstance(block, Dependent) and not block.encoding.mergeable:
            raise UserError(_CHOOSES)
        if not block.encoding.mergeable:
            raise UserError(f"The {block.name} family {_NEEDS_ROWS}")


def fit_in_chunks(estimator: NaiveBayes, stream: Stream) -> list[str]:
    """Fit a new estimator as `fit` would to the whole file. Returns the notes."""
    notes = list(stream.notes)
    for chunk in stream:
        notes += chunk.notes
        if len(chunk.y):
            with warnings.catch_warnings(action="ignore", category=NotSeenYet):
                estimator.partial_fit(chunk, classes=_classes(stream))
            _check_mergeable(estimator.fit_.schema)
    estimator.declared(estimator.fit_.schema)  # only now is a name known to match nothing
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
    group_names: np.ndarray


class _Training(NamedTuple):
    schema: Schema
    statistics: list[Statistics]  # for each split
    whole: Statistics
    notes: list[str]


class StreamedValidation(Validator):
    """`Validation` of a `Stream` by k folds. `dataset` holds only the first rows."""

    def __init__(self, stream: Stream, protocol: Protocol) -> None:
        self.stream, self.protocol, self.classes = stream, protocol, _classes(stream)
        self.dataset = replace(next(chunk for chunk in stream if len(chunk.y)), notes=())
        first = Design.learn(table_of(self.dataset), self.dataset.families, self.classes)
        _check_mergeable(first.schema)
        self._first_schema = first.schema
        self._by_structure: dict[str, _Training] = {}

    def refusal(self, estimator: Classifier | Tuned) -> str | None:
        if not shares_encoding(estimator, self.dataset):
            return f"This method {_NEEDS_ROWS}"
        with warnings.catch_warnings(action="ignore", category=NotSeenYet):
            estimator.declared(self._first_schema, complete=False)
        if reason := rows_refusal(estimator):
            return estimator.refusal(self._first_schema) or reason
        if estimator.structure == "naive":
            return estimator.refusal(self._first_schema)
        schema = self._structured(self._training.schema, estimator)  # its limits count every level
        return estimator.refusal(schema) if schema.mergeable else _CHOOSES

    def _structured(self, schema: Schema, estimator: NaiveBayes) -> Schema:
        return structured(Design.read(schema, table_of(self.dataset)), estimator.structure).schema

    @property
    def notes(self) -> tuple[str, ...]:
        rows = sum(stats.rows for stats in self._training.statistics[: self._folds.k])
        counts = np.rint(rows / (self._folds.k - 1))
        return (*self._training.notes, *rarity_notes(self.classes, counts, self._folds.k))

    @cached_property
    def _folds(self) -> _Folds:
        labels, groups = [], []
        seen: dict[str, tuple[int, str]] = {}  # chunks may spell a group in different ways
        for chunk in self.stream.labels():
            if len(chunk.y):
                codes = encode_labels(chunk.y, len(chunk.y), self.classes)[1]
                labels.append(codes.astype(np.min_scalar_type(len(self.classes))))
            if chunk.groups is not None:
                local, names = pd.factorize(chunk.groups)
                known = [seen.setdefault(key(name), (len(seen), name))[0] for name in names]
                groups.append(np.array(known, np.int32)[local])
        y, group = np.concatenate(labels), np.concatenate(groups) if groups else None
        check_repeated(y, self.stream.recipe.target.name)
        del labels, groups
        repeats = range(self.protocol.repeats)
        fold = [self.protocol.assign(y, group, repeat) for repeat in repeats]
        spelt = np.array([name for _, name in seen.values()], object)
        return _Folds(y, group, fold, int(fold[0].max()) + 1, spelt)

    def _chunks(self) -> Iterator[tuple[Dataset, slice]]:
        """Each chunk, and where its rows stand in the file."""
        start = 0
        for chunk in self.stream:
            yield chunk, slice(start, start + len(chunk.y))
            start += len(chunk.y)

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
        whole = reduce(schema.merge, by_fold(totals[0], classes))
        statistics: list[Statistics] = []
        while totals:
            statistics += complements(schema, by_fold(totals.pop(0), classes))
        return _Training(schema, statistics, whole, merged_notes(notes))

    @cached_property
    def schedule(self) -> Schedule:
        (y, groups, folds, k, names), seed = self._folds, self.protocol.seed
        kept = spread_sample(len(y), MOST_KEPT // len(folds), seed)
        splits = np.concatenate([fold[kept] + np.intp(k * at) for at, fold in enumerate(folds)])
        order = splits.argsort(kind="stable")
        row = kept[order % len(kept)]
        group = group_names = None
        if groups is not None:  # only the kept rows' groups are named
            present, group = np.unique(groups[row], return_inverse=True)
            group_names = names[present]
        listed = Scored(
            log_prob=np.empty(0),
            truth=y[row].astype(np.int32),
            row=row,
            split=splits[order],
            classes=self.classes.astype(str),
            repeats=len(folds),
            test_share=1 / k,
            group=group,
            train_rows=len(y) * (1 - 1 / k),
            group_names=group_names,
        )
        return Schedule(listed, len(y) * len(folds), k * len(folds))

    def _training_of(self, estimator: NaiveBayes) -> _Training:
        """A structure takes one more pass, as do slots for what only a prior knows."""
        schema, structure = estimator.declared(self._training.schema), estimator.structure
        known = self._by_structure if schema is self._training.schema else {}
        self._by_structure["naive"] = self._training
        if structure not in known:
            again = copy(self)
            again._first_schema = self._structured(schema, estimator)
            del again._training
            known[structure] = again._training
        return known[structure]

    def fitted(self, estimator: NaiveBayes) -> NaiveBayes:
        """The estimator, fitted to all the rows."""
        schema, _, whole, _ = self._training_of(estimator)
        return estimator.adopt(estimator.solve(schema, whole))

    def batches(self, estimator: Classifier | Tuned) -> Iterator[HeldOut]:
        assert isinstance(estimator, NaiveBayes)  # `refusal` lets no other through
        folds, (schema, statistics, _, _) = self._folds, self._training_of(estimator)
        fits = (estimator.solve(schema, each, split) for split, each in enumerate(statistics))
        fitted = [Fitted(fit.predictor, fit.diagnostics) for fit in fits]  # without their draws
        for design, rows in self._designs(estimator, schema):
            truth = folds.y[rows].astype(np.int32)
            for split, fit in enumerate(fitted):
                at = np.flatnonzero(folds.fold[split // folds.k][rows] == split % folds.k)
                yield from fit.held_out(split, design.take(at), rows.start + at, truth[at])

    def _designs(self, estimator: NaiveBayes, schema: Schema) -> Iterator[tuple[Design, slice]]:
        """The rows as the estimator sees them. For one that reads no columns, no file is read."""
        if estimator.reads_columns:
            for chunk, rows in self._chunks():
                if len(chunk.y):
                    yield estimator.prepare(Design.read(schema, table_of(chunk))).held(), rows
            return
        size, bare = len(self._folds.y), replace(schema, blocks=())
        for start in range(0, size, MOST_KEPT):
            stop = min(start + MOST_KEPT, size)
            yield Design(bare, [], stop - start, 1), slice(start, stop)
