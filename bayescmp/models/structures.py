"""The blocks of a model in which columns may depend on each other, given those of naive Bayes."""

import numpy as np

from bayescmp.errors import unknown
from bayescmp.models.design import Design

STRUCTURES = ("naive",)


def structured(design: Design, structure: str) -> Design:
    """With the columns that `structure` ties together in one block."""
    if structure not in STRUCTURES:
        raise unknown("structure", structure, STRUCTURES)
    return design


def within_limits(design: Design, y: np.ndarray, weights: np.ndarray | None) -> Design:
    """Past its limits a block ties only the most telling columns, which the labels decide."""
    return design
