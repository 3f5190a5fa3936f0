"""Smoothed naive Bayes with a temperature: what calibrating does, with no Bayes in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from bayescmp import threads
from bayescmp.data.dataset import Families
from bayescmp.families.base import LeavesOneOut, Scorer
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.frequentist import FrequentistNB
from bayescmp.models.heldout import held_out_likelihoods, held_out_priors, term_chunks
from bayescmp.models.schema import Schema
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


class CalibratedNB(FrequentistNB):
    """`FrequentistNB`, smoothed and calibrated: p(c | x) ∝ p(c) · exp(offset(c)) · p(x | c)^power.

    The power and the offsets minimise the log loss of the training rows, each left out in closed
    form. The arguments are those of `FrequentistNB`.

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
        class_prior: Any = None,
        families: Families = None,
        variance_smoothing: float = 1.0,
        structure: str = "naive",
    ) -> None:
        super().__init__(
            smoothing, class_smoothing, ddof, class_prior, families, variance_smoothing, structure
        )

    def refusal(self, schema: Schema) -> str | None:
        for block in schema.blocks:
            if not isinstance(block, LeavesOneOut):
                return f"Calibrating leaves single rows out, which the {block.name} family cannot."
        return None

    def train(
        self, design: Design, y: np.ndarray, weights: np.ndarray | None = None, split: int = 0
    ) -> CalibratedFit:
        design = self.settled(design, y, weights)
        schema, classes = design.schema, len(design.schema.classes)
        fit = self.solve(schema, whole := design.statistics(y, weights, classes))
        counts = np.ones(len(y)) if weights is None else weights
        if (counts % 1).any():  # only a whole copy can be left out
            whole = design.statistics(y, np.ceil(counts), classes)
        # The rows come with their own class frequencies, whatever prior is fixed for predicting.
        learnt = _calibrate(Fit(schema, whole, fit.label_rule, fit.rules, None), design, y, counts)
        return CalibratedFit(
            schema, fit.statistics, fit.label_rule, fit.rules, fit.class_prior, *learnt
        )

    @property
    def power_(self) -> float:
        """One over the temperature. Plain naive Bayes has 1, and the base rate 0."""
        return cast(CalibratedFit, self.fitted).power

    @property
    def offsets_(self) -> np.ndarray:
        """What is added to each class's log probability, in the order of `classes_`."""
        return cast(CalibratedFit, self.fitted).offsets


def _calibrate(
    fit: Fit, design: Design, y: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    rows = np.flatnonzero(counts)
    if len(rows) > (most := _MOST_HELD // len(fit.schema.classes)):
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    design, y = design if len(rows) == design.rows else design.take(rows), y[rows]
    pieces = threads.spread(partial(held_out_likelihoods, fit, design, y), term_chunks(design))
    likelihoods = np.concatenate(list(pieces))
    with threads.serial_blas():
        return learn_power(likelihoods, held_out_priors(fit), y, counts[rows])
