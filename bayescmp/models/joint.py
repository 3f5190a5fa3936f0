"""log p(x, class) in full, with the terms that predicting can do without."""

import numpy as np

from bayescmp import threads
from bayescmp.families.scorers import Sum
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, Predictor


def joint_predictor(fit: Fit) -> Predictor:
    """`fit.predictor`, with what its scorers leave out because every class shares it."""
    common = [Sum(part.family.common_terms(part.stats, part.rule)) for part in fit.block_parts]
    log_prior = fit.predictor.log_prior
    pairs = zip(fit.predictor.scorers, fit.combined(log_prior, common).scorers, strict=True)
    if any(rule.kind == "complement" for rule in fit.rules):  # its scores have no class prior
        log_prior = np.zeros_like(log_prior)
    return Predictor(log_prior, list(map(Sum, pairs)), fit.predictor.across)


def joint_log_proba(fit: Fit, design: Design) -> np.ndarray:
    """(rows, classes) log p(x, class)."""
    predictor, classes = joint_predictor(fit), len(fit.schema.classes)
    joint = np.empty((design.rows, classes))

    def fill(rows: slice) -> None:
        predictor.joint([read(rows) for read in design.readers], joint[rows])

    list(threads.spread(fill, design.chunks(classes)))
    if len(impossible := np.flatnonzero(~np.isfinite(joint).any(axis=1))):
        fit.predictor.predict(design.take(impossible))  # raises if the cause is an infinite cell
    return joint
