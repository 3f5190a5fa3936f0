"""What leave-one-out scoring and the learning of weights have in common."""

from typing import cast

import numpy as np

from bayescmp.families.base import LeavesOneOut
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


def held_out_likelihoods(fit: Fit, design: Design, y: np.ndarray, rows: slice) -> np.ndarray:
    """(rows, classes) log p(x | class), each without that row. NaN where that cancels digits."""
    labels = y[rows]
    total = np.zeros((len(labels), len(fit.schema.classes)))
    blocks = zip(design.blocks, fit.statistics.blocks, fit.rules, strict=True)
    for (family, read), stats, rule in blocks:
        terms = cast(LeavesOneOut, family).leave_one_out(read(rows), labels, stats, rule)
        total += np.einsum("ikt->ik", terms)
    return total


def term_chunks(design: Design) -> list[slice]:
    """Chunks whose (rows, classes, terms) stay small, yet are worth each block's set-up."""
    blocks, classes = design.schema.blocks, len(design.schema.classes)
    terms = max(sum(block.terms for block in blocks), 1)  # with no column, there is the class prior
    slots = sum(block.encoding.width for block in blocks)
    return design.chunks(classes * terms, least=8 * slots // max(int(design.cells_per_row), terms))
