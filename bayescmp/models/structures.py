"""The blocks of a model in which columns may depend on each other, given those of naive Bayes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescmp.data.discrete import Discrete
from bayescmp.data.encoding import Numbers, Words
from bayescmp.errors import UserError, unknown
from bayescmp.families.aode import Aode
from bayescmp.families.auto import Undecided
from bayescmp.families.base import MOST_TERMS, Family
from bayescmp.families.dependent import Dependent
from bayescmp.families.discriminant import Discriminant, LinearDiscriminant, QuadraticDiscriminant
from bayescmp.families.gaussian import Gaussian
from bayescmp.families.multinomial import Multinomial
from bayescmp.families.part import Part
from bayescmp.families.tan import Tan
from bayescmp.models.design import Design
from bayescmp.models.schema import Schema


class LeftNaive(UserWarning):
    """A structure ties fewer columns than it was given, or none."""


class Structure(NamedTuple):
    tie: Callable[[Design], Design]  # it reads the schema alone, and leaves its own result as it is
    needs: str  # the columns without which it changes nothing


def _paired(family: type[Tan | Aode], design: Design) -> Design:
    """One block of levels in place of all the others but bags. No family is left to choose."""
    schema = design.schema
    joined = [pair for pair in design.blocks if not _is_bag(pair[0], schema)]
    sources = [
        Numbers(each.columns, each.names) if isinstance(each, Undecided) else each
        for each in (block.encoding for block, _ in joined)
    ]
    if sum(len(each.columns) for each in sources) < 2 or isinstance(joined[0][0], Dependent):
        return design
    encoding = Discrete.of(sources, len(schema.classes))
    block = family(encoding), encoding.joined([read for _, read in joined])
    bags = [pair for pair in design.blocks if _is_bag(pair[0], schema)]
    cells_per_row = max(design.cells_per_row, len(encoding.columns))
    return replace(design.having([block, *bags]), cells_per_row=cells_per_row)


def _is_bag(block: Family, schema: Schema) -> bool:
    """Words, shares of one total, or so many sparse columns that they must stay sparse."""
    wide = schema.sparse and not block.encoding.dense and block.encoding.width > MOST_TERMS
    return wide or isinstance(block.encoding, Words) or isinstance(block, Multinomial)


def _with_covariance(family: type[Discriminant], design: Design) -> Design:
    """In place of the Gaussian block. Columns of any other family stay as they are."""
    classes = len(design.schema.classes)
    if design.schema.undecided and any(type(block) is Gaussian for block in design.schema.blocks):
        raise UserError(
            f"structure={family.structure} gives the gaussian columns one covariance, so leave "
            "them all to auto, or none."
        )
    return design.having(
        [
            (family.over(block, classes) if type(block) is Gaussian else block, read)
            for block, read in design.blocks
        ]
    )


_NUMBERS = "a column of the gaussian family"
_TWO_COLUMNS = "two columns that are not text or bags of counts"
STRUCTURES = {
    "naive": Structure(lambda design: design, ""),
    "tan": Structure(partial(_paired, Tan), _TWO_COLUMNS),
    "aode": Structure(partial(_paired, Aode), _TWO_COLUMNS),
    "lda": Structure(partial(_with_covariance, LinearDiscriminant), _NUMBERS),
    "qda": Structure(partial(_with_covariance, QuadraticDiscriminant), _NUMBERS),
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
    blocks = [
        each
        for block, read in design.blocks
        for each in (block.within_limits(read, *rows) if isinstance(block, Dependent) else [block])
    ]
    return design.following(replace(design.schema, blocks=tuple(blocks)))


def structure_notes(schema: Schema, structure: str) -> tuple[str, ...]:
    """What the user should know of a fit's structure: that it left columns naive, or all."""
    notes = [block.note for block in schema.blocks if isinstance(block, Dependent)]
    if structure != "naive" and not notes:
        needs = STRUCTURES[structure].needs
        return (f"structure={structure} needs {needs}, so the model is naive Bayes.",)
    return tuple(filter(None, notes))


def edges(parts: Sequence[Part]) -> pd.DataFrame:
    """Of a fit's tree, each after the one above it. There are none but under `tan`."""
    found = [edge for part in parts if isinstance(part.family, Tan) for edge in part.family.edges()]
    return pd.DataFrame(found, columns=["parent", "child", "information"])
