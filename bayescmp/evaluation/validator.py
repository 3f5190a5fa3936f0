"""The one loop of validation, whether the rows are in memory or are read from a file in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayescmp.analysis.scored import Scored
from bayescmp.errors import UserError
from bayescmp.evaluation.keeper import Keeper
from bayescmp.methods.base import Choice, Classifier, Tuned
from bayescmp.models.design import Design
from bayescmp.models.fit import Predictor
from bayescmp.sampling.diagnostics import Diagnostics

_BATCH = 2**21  # rows x classes that are predicted at once

type OnSplit = Callable[[int, int], object]  # splits done, and their number


class HeldOut(NamedTuple):
    """The predictions for a stretch of one split's test rows."""

    split: int
    rows: np.ndarray  # ascending
    truth: np.ndarray
    log_prob: np.ndarray  # (rows, classes)
    impossible: int
    diagnostics: Diagnostics | None = None  # of the split's fit
    choice: Choice | None = None  # with the first batch of a tuned fit
    families: Mapping[str, str] | None = None  # with a fit's first batch, what `auto` chose


class Schedule(NamedTuple):
    """What every method is tested on."""

    listed: Scored  # the predictions to keep, with no probabilities yet
    predictions: int  # kept or not
    splits: int


class Fitted(NamedTuple):
    """One split's model."""

    predictor: Predictor
    diagnostics: Diagnostics | None

    def held_out(
        self, split: int, design: Design, rows: np.ndarray, truth: np.ndarray
    ) -> Iterator[HeldOut]:
        """Its predictions for `rows`, which `design` and `truth` hold in the same order."""
        step = _BATCH // len(design.schema.classes) + 1
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            some = design if len(rows) <= step else design.take(np.arange(len(rows))[part])
            log_prob, impossible = self.predictor.predict(some)
            yield HeldOut(split, rows[part], truth[part], log_prob, impossible, self.diagnostics)


class Validator(ABC):
    """A source of held-out predictions, with the same splits for every method."""

    @property
    @abstractmethod
    def schedule(self) -> Schedule: ...

    @abstractmethod
    def refusal(self, estimator: Classifier | Tuned) -> str | None:
        """Why this method cannot run here, if it cannot."""

    @abstractmethod
    def batches(self, estimator: Classifier | Tuned) -> Iterator[HeldOut]:
        """Every prediction once, in any order."""

    def predict(
        self,
        estimator: Classifier | Tuned,
        progress: OnSplit | None = None,
        costs: np.ndarray | None = None,
        bounded: bool = False,
    ) -> Scored:
        """Score every split. If `bounded`, a large matrix of probabilities is kept as a sample."""
        if reason := self.refusal(estimator):
            raise UserError(reason)
        listed, predictions, splits = self.schedule
        keeper = Keeper(listed, splits, len(listed.row) == predictions, costs, bounded)
        done, impossible, diagnostics, choices, families = 0, 0, {}, [], []
        for batch in self.batches(estimator):
            keeper.add(batch.split, batch.rows, batch.truth, batch.log_prob)
            done, impossible = done + len(batch.rows), impossible + batch.impossible
            diagnostics[batch.split] = batch.diagnostics
            if batch.choice:
                choices.append(batch.choice)
            if batch.families:
                families.append(batch.families)
            if progress:
                progress(splits * done // predictions, splits)
        sampled = tuple(filter(None, map(diagnostics.get, range(splits))))
        scored = replace(keeper.scored(), impossible=impossible, made=done)
        return replace(
            scored, diagnostics=sampled, choices=tuple(choices), families=tuple(families)
        )
