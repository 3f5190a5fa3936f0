"""Every fold's training statistics from one pass over the rows."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from bayescmp.models.design import Design
from bayescmp.models.schema import Schema, Statistics

MOST_HELD = 2**25  # classes x slots x splits of statistics that are in memory together


def by_fold(whole: Statistics, classes: int) -> list[Statistics]:
    """Each fold's share of statistics in which every class of every fold is a class of its own."""
    return [whole.of_classes(slice(at, at + classes)) for at in range(0, len(whole.rows), classes)]


def complements(schema: Schema, folds: list[Statistics]) -> Iterator[Statistics]:
    """For each fold, the merge of all the others: those before it with those after it."""
    after = list(accumulate(reversed(folds[1:]), schema.merge))
    yield after.pop()
    for before in accumulate(folds[:-1], schema.merge):
        yield schema.merge(before, after.pop()) if after else before


def held_size(schema: Schema, folds: int) -> int:
    return folds * len(schema.classes) * sum(block.encoding.cells for block in schema.blocks)


def training_statistics(
    design: Design, y: np.ndarray, fold: np.ndarray, folds: int
) -> Iterator[Statistics]:
    """For each fold, those of all the other rows. A huge model takes a pass for each instead."""
    classes = len(design.schema.classes)
    if held_size(design.schema, folds) > MOST_HELD:
        sets = (np.flatnonzero(fold != each) for each in range(folds))
        return (design.take(rows).statistics(y[rows], None, classes) for rows in sets)
    whole = design.statistics(fold * classes + y, None, folds * classes)
    return complements(design.schema, by_fold(whole, classes))
