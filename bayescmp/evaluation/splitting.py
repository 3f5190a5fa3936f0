"""A protocol's splits of one dataset in memory: which rows each trains on, and which it tests."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Self

import numpy as np
import pandas as pd

from bayescmp.analysis.scored import Scored
from bayescmp.errors import UserError, listing
from bayescmp.evaluation.splits import NEVER_TESTED, Protocol, Repeat, Split
from bayescmp.evaluation.validator import Schedule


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


class Splitting:
    """Of rows with the class codes `y`. Iterating gives every split.

    With `test_y`, the rows tested are those of a separate test set, and groups play no part.
    """

    def __init__(
        self,
        protocol: Protocol,
        classes: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None,
        test_y: np.ndarray | None,
    ) -> None:
        self.protocol, self._classes, self._y = protocol, classes, y
        self._has_test = test_y is not None
        self.truth = y if test_y is None else test_y  # of the rows that can be tested
        self._groups = self._group_names = None
        if groups is not None and not self._has_test:
            self._groups, names = pd.factorize(groups, use_na_sentinel=False)
            self._group_names = np.array(list(map(str, names)), object)
        if self.by_row and protocol.thins:
            key = "labelled" if protocol.train_size is None else "train_size"
            raise UserError(f"Leave-one-out uses all the other rows, so it takes no {key}.")
        if test_y is not None and not np.isin(test_y, y).any():
            tested, trained = (listing(classes[np.unique(each)]) for each in (test_y, y))
            raise UserError(
                f"The test set's labels ({tested}) are none of the training set's ({trained})."
            )
        if protocol.given and protocol.given.rows != len(y):
            raise UserError(f"cv split {protocol.given.rows:,} rows, not these {len(y):,}.")

    @property
    def by_row(self) -> bool:
        """Whether single rows are left out. They then all count as split 0."""
        whole = not self._has_test and self.protocol.holdout is None
        return whole and self.protocol.folds == "loo" and self._groups is None

    def resized(self, train_size: float | None, labelled: int | None) -> Self:
        other, labelled = copy(self), labelled or self.protocol.labelled
        other.protocol = replace(self.protocol, train_size=train_size, labelled=labelled)
        if self.by_row:
            other.protocol = replace(other.protocol, folds=10, repeats=1)
        return other

    @property
    def repeats(self) -> list[Repeat]:
        """A test set is repeated only where each repeat trains on other rows or labels."""
        if self.protocol.given:
            return self.protocol.given.repeats
        if self._has_test and self.protocol.thins:
            return self._assigned * self.protocol.repeats
        return self._assigned

    @cached_property
    def _assigned(self) -> list[Repeat]:
        """Resized copies share these, so they must not depend on the size."""
        if self._has_test:
            return [Repeat(np.full(len(self._y), NEVER_TESTED), [np.arange(len(self.truth))])]
        exhaustive = self.protocol.folds == "loo" and self.protocol.holdout is None
        protocol = replace(self.protocol, folds=10) if self.by_row else self.protocol
        repeats = []
        for repeat in range(1 if exhaustive else protocol.repeats):
            fold = protocol.assign(self._y, self._groups, repeat).astype(np.int32)
            order = fold.astype(np.min_scalar_type(-fold.max() - 1)).argsort(kind="stable")
            bounds = pairwise(np.bincount(fold + 1).cumsum().tolist())
            repeats.append(Repeat(fold, [order[start:stop] for start, stop in bounds]))
        return repeats

    @property
    def folds(self) -> list[tuple[Repeat, int]]:
        """Each split's repeat, and its place in that."""
        return [(each, fold) for each in self.repeats for fold in range(len(each.tested))]

    def training(self, repeat: Repeat, fold: int, split: int) -> np.ndarray:
        """The rows that are trained on with their labels."""
        return self.protocol.subset(repeat.others(fold), self._y, split)

    def __iter__(self) -> Iterator[Split]:
        if self.by_row:
            every = np.arange(len(self._y))
            yield from ((0, np.delete(every, row), every[[row]]) for row in every)
            return
        for split, (repeat, fold) in enumerate(self.folds):
            yield split, self.training(repeat, fold, split), repeat.tested[fold]

    @property
    def available(self) -> list[int]:
        """How many rows each split could train on."""

        def size(repeat: Repeat, fold: int) -> int:
            if fold in repeat.trained:
                return len(repeat.trained[fold])
            return len(self._y) - (0 if self._has_test else len(repeat.tested[fold]))

        return [len(self._y) - 1] if self.by_row else [size(*each) for each in self.folds]

    @property
    def schedule(self) -> Schedule:
        if self.by_row:
            tested = [np.arange(len(self._y))]
        else:
            tested = [repeat.tested[fold] for repeat, fold in self.folds]
        rows, splits = np.concatenate(tested), len(tested)
        # Of all the rows: smaller training sets do not make splits overlap more.
        everything = len(self._y) + (len(self.truth) if self._has_test else 0)
        listed = Scored(
            log_prob=np.empty(0),
            truth=self.truth[rows],
            row=rows,
            split=np.arange(splits).repeat(list(map(len, tested))),
            classes=self._classes.astype(str),
            repeats=1 if self.by_row else len(self.repeats),
            test_share=(1 if self.by_row else len(rows) / splits) / everything,
            group=None if self._groups is None else self._groups[rows],
            train_rows=sum(map(self.protocol.used, self.available)) / splits,
            group_names=self._group_names,
        )
        return Schedule(listed, len(rows), splits)

    def trained_on(
        self, kinds: np.ndarray, tested: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The test rows of each split of one repeat, and whether a training row is of their kind.

        `kinds` has a code for each row of the data, and `tested` for each row that can be tested.
        """
        if self.by_row:
            yield np.arange(len(kinds)), np.bincount(kinds)[kinds] > 1
            return
        for _, train, rows in islice(self, len(self.repeats[0].tested)):
            yield rows, np.isin(tested[rows], kinds[train])

    @property
    def notes(self) -> tuple[str, ...]:
        return *self._notes_on_classes, *self._notes_on_sizes()

    @cached_property
    def _notes_on_classes(self) -> list[str]:
        counts = np.bincount(self._y, minlength=len(self._classes))
        if self._has_test:
            unseen = self._classes[counts == 0]
            return [f"No training row has these classes: {listing(unseen)}."] if len(unseen) else []
        folds = 1 if self.by_row else len(self.repeats[0].tested)
        notes = rarity_notes(self._classes, counts, folds)
        planned = self.protocol.holdout is None and not self.protocol.given
        if planned and self.protocol.folds not in ("loo", folds):
            units = "rows" if self._groups is None else "groups"
            notes.append(f"With only {folds} {units}, there are {folds} folds.")
        return notes

    def _notes_on_sizes(self) -> Iterator[str]:
        sizes = {"train_size": self.protocol.train_size, "labelled": self.protocol.labelled}
        for key, size in sizes.items():
            if size and size > (most := max(self.available)):
                yield f"{key}={size} exceeds the {most:,} rows to train on, so all are used."
