"""Smoothed naive Bayes with a temperature: what calibrating does, with no Bayes in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from bayescmp import threads
from bayescmp.data.dataset import Families
from bayescmp.families.base import Scorer
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.frequentist import FrequentistNB
from bayescmp.models.heldout import HeldOutRows, held_out_priors, term_chunks
from bayescmp.models.labels import ClassShares
from bayescmp.models.regrouping import COLUMNS, allowing_for_groups
from bayescmp.models.tempering import learn_power

_MOST_HELD = 2**22  # rows x classes; beyond it the temperature comes from a sample of rows


@dataclass(frozen=True, eq=False)
class CalibratedFit(Fit):
    power: float  # of the likelihood: one over the temperature
    offsets: np.ndarray  # (classes,)

    def combined(self, log_prior: np.ndarray, scorers: Sequence[Scorer]) -> Predictor:
        pairs = zip(scorers, self.schema.blocks, strict=True)
        tempered = [scorer.scaled(np.full(block.terms, self.power)) for scorer, block in pairs]
        return Predictor(log_prior + self.offsets, tempered)

    def rescaled(self, scales: Mapping[str, float], offsets: np.ndarray) -> Self:
        return replace(self, power=scales[COLUMNS] * self.power, offsets=offsets)


class CalibratedNB(FrequentistNB):
    """`FrequentistNB`, smoothed and calibrated: p(c | x) ∝ p(c) · exp(offset(c)) · p(x | c)^power.

    The power and the offsets minimise the log loss of the training rows, each left out. The
    arguments are those of `FrequentistNB`.

    >>> from bayescmp import load
    >>> round(CalibratedNB().fit(load("wine")).power_, 1)
    0.6
    """

    learns_from_rows = True

    def __init__(
        self,
        smoothing: float = 1.0,
        class_smoothing: float | None = None,
        ddof: int = 0,
        class_prior: ClassShares = None,
        families: Families = None,
        variance_smoothing: float = 1.0,
        structure: str = "naive",
    ) -> None:
        super().__init__(
            smoothing, class_smoothing, ddof, class_prior, families, variance_smoothing, structure
        )

    def train(
        self, design: Design, y: np.ndarray, weights: np.ndarray | None = None, split: int = 0
    ) -> CalibratedFit:
        return allowing_for_groups(self._train(design, y, weights), self._train, design, y, weights)

    def _train(self, design: Design, y: np.ndarray, weights: np.ndarray | None) -> CalibratedFit:
        """As if the rows were independent."""
        design = self.settled(design, y, weights)
        schema = design.schema
        fit = self.solve(schema, design.statistics(y, weights, len(schema.classes)))
        power, offsets = _calibrate(HeldOutRows.of(fit, design, y, weights))
        return CalibratedFit(**fit.common_fields(), power=power, offsets=offsets)

    @property
    def power_(self) -> float:
        """One over the temperature. Plain naive Bayes has 1, and the base rate 0."""
        return cast(CalibratedFit, self.fitted).power

    @property
    def offsets_(self) -> np.ndarray:
        """What is added to each class's log probability, in the order of `classes_`."""
        return cast(CalibratedFit, self.fitted).offsets


def _calibrate(rows: HeldOutRows) -> tuple[float, np.ndarray]:
    rows = rows.at_most(_MOST_HELD // len(rows.fit.schema.classes))
    likelihoods = np.concatenate(list(threads.spread(rows.likelihoods, term_chunks(rows.design))))
    with threads.serial_blas():
        return learn_power(likelihoods, held_out_priors(rows.fit), rows.y, rows.weights)
