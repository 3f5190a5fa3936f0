"""The blocks of a model in which columns may depend on each other, given those of naive Bayes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayescmp.errors import unknown
from bayescmp.families.dependent import Dependent
from bayescmp.models.design import Design
from bayescmp.models.schema import Schema


class LeftNaive(UserWarning):
    """A structure ties fewer columns than it was given, or none."""


class Structure(NamedTuple):
    tie: Callable[[Design], Design]  # it reads the schema alone, and leaves its own result as it is
    needs: str  # the columns without which it changes nothing


STRUCTURES = {
    "naive": Structure(lambda design: design, ""),
}


def structured(design: Design, structure: str) -> Design:
    """With the columns that `structure` ties together in one block."""
    if structure not in tuple(STRUCTURES):
        raise unknown("structure", structure, STRUCTURES)
    return STRUCTURES[structure].tie(design)


def within_limits(design: Design, y: np.ndarray, weights: np.ndarray | None) -> Design:
    """Past its limits a block ties only the most telling columns, which the labels decide."""
    if not any(isinstance(block, Dependent) for block in design.schema.blocks):
        return design
    rows = y, np.ones(len(y)) if weights is None else weights, len(design.schema.classes)
    return design.having(
        [
            (block.within_limits(read, *rows) if isinstance(block, Dependent) else block, read)
            for block, read in design.blocks
        ]
    )


def structure_notes(schema: Schema, structure: str) -> tuple[str, ...]:
    """What the user should know of a fit's structure: that it left columns naive, or all."""
    notes = [block.note for block in schema.blocks if isinstance(block, Dependent)]
    if structure != "naive" and not notes:
        needs = STRUCTURES[structure].needs
        return (f"structure={structure} needs {needs}, so the model is naive Bayes.",)
    return tuple(filter(None, notes))
