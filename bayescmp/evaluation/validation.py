"""Held-out predictions of any number of methods on the same splits.

Rows are encoded once. One pass gives every fold's statistics, and a fold's training statistics are
the merge of the others, so a further method or setting costs only its scoring. Any other classifier
is fitted afresh to each split's rows as they were given: the encoding knows every word of the file.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np

from bayescmp.data.dataset import Dataset
from bayescmp.evaluation import loo
from bayescmp.evaluation.merging import MOST_HELD, held_size, training_statistics
from bayescmp.evaluation.narrowing import for_some_rows
from bayescmp.evaluation.splits import NEVER_TESTED, Protocol
from bayescmp.evaluation.splitting import Splitting
from bayescmp.evaluation.tuning import choose_each
from bayescmp.evaluation.unlabelled import AllRows
from bayescmp.evaluation.validator import Fitted, HeldOut, Schedule, Validator
from bayescmp.methods.base import Classifier, Tuned
from bayescmp.methods.fitting import (
    check_classifier,
    fit_rows,
    predict_rows,
    seeded,
    shares_encoding,
)
from bayescmp.methods.unlabelled import uses_unlabelled
from bayescmp.models.base import NaiveBayes
from bayescmp.models.batch import Batch, table_of
from bayescmp.models.design import Design
from bayescmp.models.labels import encode_labels
from bayescmp.models.schema import Schema, Statistics

_REFITS = (
    "With unlabelled rows, leave-one-out refits for each labelled row, and refits are limited to "
    f"{loo.MOST_REFITS} rows. Use k folds."
)


def _encoded(batch: Batch, test: Dataset | None) -> tuple[Design, Design]:
    """The rows to train on, and those to test."""
    design = batch.design().held()
    return design, design if test is None else Design.read(design.schema, table_of(test))


class Validation(Validator):
    """A dataset under a protocol, or against a given `test` set.

    Rows without a label are never tested. They join the training sets of estimators that use them.
    """

    def __init__(self, dataset: Dataset, protocol: Protocol, test: Dataset | None = None) -> None:
        dataset, test = dataset.without_unlabelled(), test and test.without_unlabelled()
        self.dataset, self.test = dataset, test
        known: Any = () if test is None else encode_labels(test.y, len(test.y))[0]
        batch = Batch.of(dataset, None, None, known=known)
        self.classes, self.y = batch.classes, batch.y
        # Only this package's models need the encoding, which not every column has. Copies share it.
        self._encoded = cache(lambda: _encoded(batch, test))
        self._all_rows = cache(lambda: AllRows(dataset, batch.y, batch.classes, test))
        self._labelled_only = False
        self._kept: dict[tuple[str, int], list[Statistics]] = {}
        test_y = None if test is None else encode_labels(test.y, len(test.y), self.classes)[1]
        self.splitting = Splitting(protocol, self.classes, self.y, dataset.groups, test_y)

    @property
    def protocol(self) -> Protocol:
        return self.splitting.protocol

    @property
    def schedule(self) -> Schedule:
        return self.splitting.schedule

    @property
    def notes(self) -> tuple[str, ...]:
        return self.splitting.notes

    @property
    def design(self) -> Design:
        return self._encoded()[0]

    @property
    def all_rows(self) -> AllRows:
        return self._all_rows()

    def resized(self, train_size: float | None, labelled: int | None = None) -> Self:
        """The same splits with fewer training rows or labels. Leave-one-out becomes ten folds."""
        other = copy(self)
        other.splitting, other._kept = self.splitting.resized(train_size, labelled), {}
        return other

    def labelled_only(self) -> Self:
        """The same splits, on which no estimator gets a row without its label."""
        other = copy(self)
        other._labelled_only = True
        return other

    def gives_unlabelled(self, estimator: Classifier | Tuned) -> bool:
        """Whether it trains on rows without a label here."""
        if self._labelled_only or not (self.dataset.unlabelled or self.protocol.labelled):
            return False
        most = self.protocol.used(max(self.splitting.available))
        hides = self.protocol.labelled is not None and self.protocol.labelled < most
        return bool(self.dataset.unlabelled or hides) and uses_unlabelled(estimator)

    def training_sizes(self) -> tuple[float, float]:
        """The rows with a label and without one, on average over the training sets."""
        sizes = [
            (len(train), len(self._joining(at, train, rows))) for at, train, rows in self.splitting
        ]
        return tuple(np.mean(sizes, axis=0))

    def seen_by(self, estimator: NaiveBayes) -> Self:
        """With any levels that only its prior knows, or with no columns if it reads none."""
        if not estimator.reads_columns:  # some columns may have no encoding
            schema = Schema(None, 0, self.classes, ())
            train, test = (Design(schema, [], len(y), 1) for y in (self.y, self.splitting.truth))
        elif (schema := estimator.declared(self.design.schema)) is self.design.schema:
            return self
        else:
            train = Design.read(schema, table_of(self.dataset)).held()
            train = replace(train, groups=self.design.groups)
            test = train if self.test is None else Design.read(schema, table_of(self.test))
        other = copy(self)
        other._encoded, other._kept = cache(lambda: (train, test)), {}
        return other

    def refusal(self, estimator: Classifier | Tuned) -> str | None:
        by_row = self.splitting.by_row
        too_many = loo.refit_refusal(len(self.y)) if by_row else None
        if isinstance(estimator, Tuned):
            return too_many or next(filter(None, map(self.refusal, estimator.candidates)), None)
        if not shares_encoding(estimator, self.dataset):
            check_classifier(estimator)
            return too_many
        if self.gives_unlabelled(estimator):
            schema = estimator.prepare(self.all_rows.encoded(estimator)[0]).schema
            unsuited = estimator.unlabelled_refusal(schema) or estimator.refusal(schema)
            return unsuited or (_REFITS if too_many else None)
        design = estimator.prepare(self.seen_by(estimator).design)
        unsuited = estimator.refusal(design.schema)
        return unsuited or (loo.refusal(estimator, design) if by_row else None)

    def batches(self, estimator: Classifier | Tuned) -> Iterator[HeldOut]:
        if isinstance(estimator, Tuned):
            return self._tuned(estimator)
        if not shares_encoding(estimator, self.dataset):
            estimator = for_some_rows(estimator, self.dataset)
        elif not self.gives_unlabelled(estimator):
            return self.seen_by(estimator)._from_encoding(estimator)
        return (batch for each in self.splitting for batch in self.refitted(estimator, *each))

    def _tuned(self, tuned: Tuned) -> Iterator[HeldOut]:
        for (split, train, rows), choice in choose_each(tuned, self, self.splitting):
            batches = self.refitted(tuned.candidates[choice.candidate], split, train, rows)
            yield next(batches)._replace(choice=choice)
            yield from batches

    def refitted(
        self,
        estimator: Classifier,
        split: int,
        train: np.ndarray,
        rows: np.ndarray,
        inner: bool = False,
    ) -> Iterator[HeldOut]:
        """A new fit's predictions for `rows`. If `inner`, they are never those of a test set."""
        truth = (self.y if inner else self.splitting.truth)[rows]
        every = self.all_rows if self.gives_unlabelled(estimator) else None
        y = self.y[train]
        if every:
            train, y = every.training(train, self._joining(split, train, rows, inner))
        if shares_encoding(estimator, self.dataset):
            encoded = every.encoded(estimator) if every else self.seen_by(estimator)._encoded()
            design, tested = map(estimator.prepare, encoded)
            fit = estimator.train(design.take(train), y, split=split)
            places = every.places[rows] if every and (inner or not self.test) else rows
            held = (design if inner else tested).following(fit.schema).take(places)
            batches = Fitted(fit.predictor, fit.diagnostics).held_out(split, held, rows, truth)
            for at, batch in enumerate(batches):
                yield batch if at else batch._replace(families=fit.schema.chosen)
            return
        model = seeded(estimator, self.protocol.seed)
        model = every.fitted(model, train, y) if every else fit_rows(model, self.dataset, train)
        source = self.dataset if inner else self.test or self.dataset
        log_prob = predict_rows(model, source, rows, self.classes)
        batch = HeldOut(split, rows, truth, log_prob, 0)
        if isinstance(model, NaiveBayes):
            fit = model.fitted
            batch = batch._replace(diagnostics=fit.diagnostics, families=fit.schema.chosen)
        yield batch

    def _joining(
        self, split: int, train: np.ndarray, rows: np.ndarray, inner: bool = False
    ) -> np.ndarray:
        """The rows that join `train` without a label, numbered as in `AllRows`."""
        hidden = train[:0]
        tested = rows if inner or not self.test else rows[:0]  # a test set's are not among these
        if not self.splitting.by_row:
            repeat, fold = self.splitting.folds[split]
            hidden = self.protocol.hidden(repeat.others(fold), self.y, split)
            hidden = np.setdiff1d(hidden, np.r_[train, tested])
            tested = tested if self.test else np.r_[tested, repeat.tested[fold]]
        return self.all_rows.joining(hidden, tested)

    def _from_encoding(self, estimator: NaiveBayes) -> Iterator[HeldOut]:
        design, tested = map(estimator.prepare, self._encoded())
        if self.splitting.by_row and not design.schema.undecided:
            for rows, log_prob, impossible in loo.predict_each(estimator, design, self.y):
                yield HeldOut(0, rows, self.y[rows], log_prob, impossible)
            return
        if estimator.needs_refits(design.schema):
            for each in self.splitting:
                yield from self.refitted(estimator, *each)
            return
        split, truth = 0, self.splitting.truth
        for at, repeat in enumerate(self.splitting.repeats):
            each_fold = self._statistics(design, estimator.structure, at, split)
            for rows, statistics in zip(repeat.tested, each_fold, strict=True):
                fit = estimator.solve(design.schema, statistics, split)
                fitted = Fitted(fit.predictor, fit.diagnostics)
                yield from fitted.held_out(split, tested.take(rows), rows, truth[rows])
                split += 1

    def _statistics(
        self, design: Design, structure: str, at: int, split: int
    ) -> Iterator[Statistics]:
        """The training statistics of each fold of one repeat."""
        if (key := (structure, at)) in self._kept:
            return iter(self._kept[key])
        repeat, schema, classes = self.splitting.repeats[at], design.schema, len(self.classes)
        folds = len(repeat.tested)
        partition = folds > 1 and not repeat.trained and repeat.fold.min() != NEVER_TESTED
        if partition and not self.protocol.thins:
            statistics = training_statistics(design, self.y, repeat.fold, folds)
        else:
            sets = (self.splitting.training(repeat, fold, split + fold) for fold in range(folds))
            statistics = (design.take(s).statistics(self.y[s], None, classes) for s in sets)
        if held_size(schema, folds * len(self.splitting.repeats)) > MOST_HELD:
            return statistics
        self._kept[key] = list(statistics)
        return iter(self._kept[key])
