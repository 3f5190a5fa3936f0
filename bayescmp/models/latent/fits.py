"""Fits to rows of which some have no label. Their statistics are expected ones."""

from dataclasses import dataclass

import numpy as np

from bayescmp.models.design import Design
from bayescmp.models.fit import Fit
from bayescmp.models.labels import UNLABELLED
from bayescmp.models.latent import em
from bayescmp.models.latent.likelihood import Incomplete
from bayescmp.models.latent.patterns import Patterns


def incomplete(fit: Fit, design: Design, y: np.ndarray, weights: np.ndarray) -> Incomplete:
    """`fit` is that of the labelled rows alone."""
    known, hidden = (
        Patterns.of(design, y, weights, np.flatnonzero(some & (weights > 0)))
        for some in (y != UNLABELLED, y == UNLABELLED)
    )
    return Incomplete(fit, known, hidden)


@dataclass(frozen=True, eq=False)
class EMFit(Fit):
    trace: np.ndarray

    @classmethod
    def of(cls, model: Incomplete, restarts: int | None, seed: int) -> "EMFit":
        best = em.maxima(model, restarts, seed)[0]
        if model.size <= em.MOST_SMALL:
            best = em.climb(model, best, em.FINE)
        fit = model.fit
        return cls(
            fit.schema,
            best.state.statistics,
            fit.label_rule,
            fit.rules,
            fit.class_prior,
            np.array(best.trace),
        )
