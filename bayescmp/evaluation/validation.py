"""Held-out predictions of any number of methods on the same splits.

Rows are encoded once. One pass gives every fold's statistics, and a fold's training statistics are
the merge of the others, so a further method or setting costs only its scoring. Any other classifier
is fitted afresh to each split's rows as they were given: the encoding knows every word of the file.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescmp.analysis.scored import Scored
from bayescmp.data.dataset import Dataset
from bayescmp.errors import UserError, listing
from bayescmp.evaluation import loo
from bayescmp.evaluation.merging import MOST_HELD, held_size, training_statistics
from bayescmp.evaluation.narrowing import for_some_rows
from bayescmp.evaluation.splits import NEVER_TESTED, Protocol, Repeat, Split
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
from bayescmp.models.base import Batch, NaiveBayes, table_of
from bayescmp.models.design import Design
from bayescmp.models.labels import encode_labels
from bayescmp.models.schema import Schema, Statistics

_REFITS = (
    "With unlabelled rows, leave-one-out refits for each labelled row, and refits are limited to "
    f"{loo.MOST_REFITS} rows. Use k folds."
)


def rarity_notes(classes: np.ndarray, counts: np.ndarray, folds: int) -> list[str]:
    """What to tell the user of classes that not every fold can hold."""
    notes = []
    if len(rare := classes[(counts > 0) & (counts < folds)]):
        notes.append(f"Some folds test no row of these rare classes: {listing(rare)}.")
    if len(lone := classes[counts == 1]):
        notes.append(
            f"These classes have one row, so are absent when it is tested: {listing(lone)}."
        )
    return notes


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
        self.dataset, self.protocol, self.test = dataset, protocol, test
        known: Any = () if test is None else encode_labels(test.y, len(test.y))[0]
        batch = Batch.of(dataset, None, None, known=known)
        self.classes, self.y = batch.classes, batch.y
        # Only this package's models need the encoding, which not every column has. Copies share it.
        self._encoded = cache(lambda: _encoded(batch, test))
        self._all_rows = cache(lambda: AllRows(dataset, batch.y, batch.classes, test))
        self._labelled_only = False
        self._truth = self.y
        if test is not None:
            self._truth = encode_labels(test.y, len(test.y), self.classes)[1]
        self._groups = self._group_names = None
        if dataset.groups is not None and test is None:
            self._groups, names = pd.factorize(dataset.groups, use_na_sentinel=False)
            self._group_names = np.array(list(map(str, names)), object)
        self._kept: dict[tuple[str, int], list[Statistics]] = {}
        if self._by_row and protocol.thins:
            key = "labelled" if protocol.train_size is None else "train_size"
            raise UserError(f"Leave-one-out uses all the other rows, so it takes no {key}.")
        if protocol.given and protocol.given.rows != len(self.y):
            raise UserError(f"cv split {protocol.given.rows:,} rows, not these {len(self.y):,}.")

    @property
    def design(self) -> Design:
        return self._encoded()[0]

    @property
    def all_rows(self) -> AllRows:
        return self._all_rows()

    @property
    def _by_row(self) -> bool:
        whole = self.test is None and self.protocol.holdout is None
        return whole and self.protocol.folds == "loo" and self._groups is None

    def resized(self, train_size: float | None, labelled: int | None = None) -> Self:
        """The same splits with fewer training rows or labels. Leave-one-out becomes ten folds."""
        other, labelled = copy(self), labelled or self.protocol.labelled
        other.protocol = replace(self.protocol, train_size=train_size, labelled=labelled)
        other._kept = {}
        if self._by_row:
            other.protocol = replace(other.protocol, folds=10, repeats=1)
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
        hides = (self.protocol.labelled or np.inf) < self.protocol.used(max(self._available))
        return bool(self.dataset.unlabelled or hides) and uses_unlabelled(estimator)

    def training_sizes(self) -> tuple[float, float]:
        """The rows with a label and without one, on average over the training sets."""
        sizes = [
            (len(train), len(self._joining(at, train, rows))) for at, train, rows in self._splits()
        ]
        return tuple(np.mean(sizes, axis=0))

    def seen_by(self, estimator: NaiveBayes) -> Self:
        """With any levels that only its prior knows, or with no columns if it reads none."""
        if not estimator.reads_columns:  # some columns may have no encoding
            schema = Schema(None, 0, self.classes, ())
            train, test = (Design(schema, [], len(y), 1) for y in (self.y, self._truth))
        elif (schema := estimator.declared(self.design.schema)) is self.design.schema:
            return self
        else:
            train = Design.read(schema, table_of(self.dataset)).held()
            train = replace(train, groups=self.design.groups)
            test = train if self.test is None else Design.read(schema, table_of(self.test))
        other = copy(self)
        other._encoded, other._kept = cache(lambda: (train, test)), {}
        return other

    @property
    def notes(self) -> tuple[str, ...]:
        return self._notes_on_classes + self._note_on_size()

    def _note_on_size(self) -> tuple[str, ...]:
        if not self.protocol.thins:
            return ()
        sizes, most = vars(self.protocol), max(self._available)
        return tuple(
            f"{key}={sizes[key]} exceeds the {most:,} rows to train on, so all are used."
            for key in ("train_size", "labelled")
            if (sizes[key] or 0) > most
        )

    @cached_property
    def _notes_on_classes(self) -> tuple[str, ...]:
        counts = np.bincount(self.y, minlength=len(self.classes))
        if self.test is not None:
            unseen = self.classes[counts == 0]
            note = f"No training row has these classes: {listing(unseen)}."
            return (note,) if len(unseen) else ()
        folds = 1 if self._by_row else len(self._repeats[0].tested)
        notes = rarity_notes(self.classes, counts, folds)
        planned = self.protocol.holdout is None and not self.protocol.given
        if planned and self.protocol.folds not in ("loo", folds):
            units = "rows" if self._groups is None else "groups"
            notes.append(f"With only {folds} {units}, there are {folds} folds.")
        return tuple(notes)

    def refusal(self, estimator: Classifier | Tuned) -> str | None:
        if isinstance(estimator, Tuned):
            too_many = loo.refit_refusal(len(self.y)) if self._by_row else None
            return too_many or next(filter(None, map(self.refusal, estimator.candidates)), None)
        if not shares_encoding(estimator, self.dataset):
            check_classifier(estimator)
            return loo.refit_refusal(len(self.y)) if self._by_row else None
        if self.gives_unlabelled(estimator):
            design = estimator.prepare(self.all_rows.encoded(estimator)[0])
            slow = self._by_row and len(self.y) > loo.MOST_REFITS
            unsuited = estimator.unlabelled_refusal(design.schema) or estimator.refusal(
                design.schema
            )
            return unsuited or (_REFITS if slow else None)
        design = estimator.prepare(self.seen_by(estimator).design)
        return (
            estimator.refusal(design.schema)
            or (self._by_row and loo.refusal(estimator, design))
            or None
        )

    @cached_property
    def _repeats(self) -> list[Repeat]:
        protocol = self.protocol
        if protocol.given:
            return protocol.given.repeats
        if self.test is not None:
            untested = Repeat(np.full(len(self.y), NEVER_TESTED), [np.arange(len(self._truth))])
            return [untested] * (protocol.repeats if protocol.thins else 1)
        exhaustive = protocol.folds == "loo" and protocol.holdout is None
        protocol = replace(protocol, folds=10) if self._by_row else protocol
        repeats = []
        for repeat in range(1 if exhaustive else protocol.repeats):
            fold = protocol.assign(self.y, self._groups, repeat).astype(np.int32)
            order = fold.astype(np.min_scalar_type(-fold.max() - 1)).argsort(kind="stable")
            bounds = pairwise(np.bincount(fold + 1).cumsum().tolist())
            repeats.append(Repeat(fold, [order[start:stop] for start, stop in bounds]))
        return repeats

    @property
    def _tested_rows(self) -> list[np.ndarray]:
        """For each split. Leave-one-out counts as one."""
        if self._by_row:
            return [np.arange(len(self.y))]
        return [rows for repeat in self._repeats for rows in repeat.tested]

    @property
    def _available(self) -> list[int]:
        """The rows that each split could train on."""
        if self._by_row:
            return [len(self.y) - 1]
        others = [len(self.y) - len(rows) * (self.test is None) for rows in self._tested_rows]
        listed = (
            each.trained.get(fold) for each in self._repeats for fold in range(len(each.tested))
        )
        return [
            size if rows is None else len(rows) for size, rows in zip(others, listed, strict=True)
        ]

    @property
    def layout(self) -> Schedule:
        tested = self._tested_rows
        rows, splits = np.concatenate(tested), len(tested)
        # Of all the rows: smaller training sets do not make splits overlap more.
        everything = len(self.y) + (0 if self.test is None else len(self._truth))
        listed = Scored(
            np.empty(0),
            self._truth[rows],
            rows,
            np.arange(splits).repeat(list(map(len, tested))),
            self.classes.astype(str),
            1 if self._by_row else len(self._repeats),
            (1 if self._by_row else len(rows) / splits) / everything,
            None if self._groups is None else self._groups[rows],
            sum(map(self.protocol.used, self._available)) / splits,
            group_names=self._group_names,
        )
        return Schedule(listed, len(rows), splits)

    def batches(self, estimator: Classifier | Tuned) -> Iterator[HeldOut]:
        if isinstance(estimator, Tuned):
            return self._tuned(estimator)
        if not shares_encoding(estimator, self.dataset):
            estimator = for_some_rows(estimator, self.dataset)
        elif not self.gives_unlabelled(estimator):
            return self.seen_by(estimator)._from_encoding(estimator)
        return (batch for each in self._splits() for batch in self.refitted(estimator, *each))

    def _tuned(self, tuned: Tuned) -> Iterator[HeldOut]:
        for (split, train, rows), choice in choose_each(tuned, self, self._splits()):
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
        truth = (self.y if inner else self._truth)[rows]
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
        hidden, tested = train[:0], rows if inner or not self.test else rows[:0]
        if not self._by_row:
            repeat, fold = self._folds[split]
            hidden = self.protocol.hidden(repeat.others(fold), self.y, split)
            hidden = np.setdiff1d(hidden, np.r_[train, tested])
            tested = tested if self.test else np.r_[tested, repeat.tested[fold]]
        return self.all_rows.joining(hidden, tested)

    @property
    def _folds(self) -> list[tuple[Repeat, int]]:
        return [(each, fold) for each in self._repeats for fold in range(len(each.tested))]

    def _splits(self) -> Iterator[Split]:
        """Leave-one-out counts as one."""
        if self._by_row:
            every = np.arange(len(self.y))
            yield from ((0, np.delete(every, row), every[[row]]) for row in every)
            return
        for split, (repeat, fold) in enumerate(self._folds):
            yield split, self._training(repeat, fold, split), repeat.tested[fold]

    def trained_on(
        self, kinds: np.ndarray, tested: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The test rows of each split of one repeat, and whether a training row is of their kind.

        `kinds` has a code for each row of the data, and `tested` for each row that can be tested.
        """
        if self._by_row:
            yield np.arange(len(kinds)), np.bincount(kinds)[kinds] > 1
            return
        for _, train, rows in islice(self._splits(), len(self._repeats[0].tested)):
            yield rows, np.isin(tested[rows], kinds[train])

    def _from_encoding(self, estimator: NaiveBayes) -> Iterator[HeldOut]:
        design, tested = map(estimator.prepare, self._encoded())
        if self._by_row and not design.schema.undecided:
            for rows, log_prob, impossible in loo.predict_each(estimator, design, self.y):
                yield HeldOut(0, rows, self.y[rows], log_prob, impossible)
            return
        if estimator.needs_refits(design.schema):
            for each in self._splits():
                yield from self.refitted(estimator, *each)
            return
        split = 0
        for at, repeat in enumerate(self._repeats):
            each_fold = self._statistics(design, estimator.structure, at, split)
            for rows, statistics in zip(repeat.tested, each_fold, strict=True):
                fit = estimator.solve(design.schema, statistics, split)
                fitted = Fitted(fit.predictor, fit.diagnostics)
                yield from fitted.held_out(split, tested.take(rows), rows, self._truth[rows])
                split += 1

    def _training(self, repeat: Repeat, fold: int, split: int) -> np.ndarray:
        return self.protocol.subset(repeat.others(fold), self.y, split)

    def _statistics(
        self, design: Design, structure: str, at: int, split: int
    ) -> Iterator[Statistics]:
        """The training statistics of each fold of one repeat."""
        if (key := (structure, at)) in self._kept:
            return iter(self._kept[key])
        repeat, schema, classes = self._repeats[at], design.schema, len(self.classes)
        folds = len(repeat.tested)
        partition = folds > 1 and not repeat.trained and repeat.fold.min() != NEVER_TESTED
        if partition and not self.protocol.thins:
            statistics = training_statistics(design, self.y, repeat.fold, folds)
        else:
            sets = (self._training(repeat, fold, split + fold) for fold in range(folds))
            statistics = (design.take(s).statistics(self.y[s], None, classes) for s in sets)
        if held_size(schema, folds * len(self._repeats)) > MOST_HELD:
            return statistics
        self._kept[key] = list(statistics)
        return iter(self._kept[key])
