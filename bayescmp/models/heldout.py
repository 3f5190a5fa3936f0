"""What leave-one-out scoring and the learning of weights have in common."""

import numpy as np

from bayescmp.families.categorical import LevelCounts
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit


def held_out_priors(fit: Fit) -> np.ndarray:
    """(classes, classes) the log class prior once a row of each class has been left out."""
    classes = len(fit.schema.classes)
    if fit.class_prior is not None:
        return np.tile(fit.predictor.log_prior, (classes, 1))
    rule = fit.label_rule
    pseudo = fit.schema.label.pseudo_counts(LevelCounts(fit.statistics.rows), rule)
    mass = np.maximum(fit.statistics.rows - np.eye(classes) + pseudo, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(mass / mass.sum(axis=1, keepdims=True))


def term_chunks(design: Design) -> list[slice]:
    """Chunks whose (rows, classes, terms) stay small, yet are worth each block's set-up."""
    blocks, classes = design.schema.blocks, len(design.schema.classes)
    terms = sum(block.terms for block in blocks)
    slots = sum(block.encoding.width for block in blocks)
    return design.chunks(
        classes * terms, least=8 * slots // max(int(design.cells_per_row), terms, 1)
    )
