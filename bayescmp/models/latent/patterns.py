"""Training rows held in memory, with identical ones counted once."""

from collections.abc import Sequence
from functools import reduce, singledispatch
from typing import Any, NamedTuple, Self

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.families.base import Arrays, Family
from bayescmp.families.multinomial import Multinomial, WordCounts
from bayescmp.families.scorers import by_slot
from bayescmp.families.sums import column_of
from bayescmp.kernels import kernel
from bayescmp.models.design import Design
from bayescmp.models.hashing import row_keys
from bayescmp.models.schema import Schema, Statistics

type Encoded = np.ndarray | Counts


class Patterns(NamedTuple):
    """Distinct rows, in an order that does not depend on that of the rows."""

    blocks: Sequence[Encoded]
    counts: np.ndarray  # the weight of each one's copies
    y: np.ndarray

    @classmethod
    def of(cls, design: Design, y: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> Self:
        """Of these `rows` of the design."""
        keys = row_keys(design.take(rows), y[rows])
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.bincount(which, weights[rows], len(first))
        return cls([read(rows[first]) for read in design.readers], counts, y[rows[first]])

    def take(self, rows: np.ndarray) -> "Patterns":
        if len(rows) == len(self.y):
            return self
        return Patterns([x[rows] for x in self.blocks], self.counts[rows], self.y[rows])

    @property
    def cells(self) -> int:
        return sum(x.data.size if isinstance(x, Counts) else x.size for x in self.blocks)

    def each(self, schema: Schema) -> list[Arrays]:
        return list(map(each_row, schema.blocks, self.blocks))

    def statistics(self, schema: Schema, shares: np.ndarray) -> Statistics:
        """Where each pattern weighs `shares[pattern, class]` in each class."""
        pairs = zip(schema.blocks, self.blocks, strict=True)
        rows = np.ones(len(shares)) @ shares
        return Statistics(rows, tuple(_shared(family, x, shares) for family, x in pairs))

    def assigned(self, schema: Schema, y: np.ndarray) -> Statistics:
        """Where all the copies of a pattern are in class `y[pattern]`."""
        classes, pairs = len(schema.classes), zip(schema.blocks, self.blocks, strict=True)
        blocks = (family.statistics(x, y, self.counts, classes) for family, x in pairs)
        return Statistics(np.bincount(y, self.counts, classes), tuple(blocks))


def each_row(family: Family, x: Encoded) -> Arrays:
    """(rows, slots) statistics, as if each row were a class."""
    return family.statistics(x, np.arange(len(x), dtype=np.int32), np.ones(len(x)), len(x))


@singledispatch
def _shared(family: Family, x: Encoded, shares: np.ndarray) -> Arrays:
    rows, classes = shares.shape
    each = (
        family.statistics(x, np.full(rows, k, np.int32), weights, classes)
        for k, weights in enumerate(by_slot(shares))
    )
    return reduce(family.merge, each)


@_shared.register
def _shared_words(family: Multinomial, x: Counts, shares: np.ndarray) -> WordCounts:
    """In one pass: a vocabulary is too wide to merge once for each class."""

    def sums(values: Counts) -> np.ndarray:
        return by_slot(_word_sums(*values.arrays, shares, x.width))

    return WordCounts(sums(x), sums(x.having(x.data > 0)) if family.encoding.min_df > 1 else None)


@kernel
def _word_sums(
    data: np.ndarray, indices: Any, indptr: np.ndarray, shares: np.ndarray, width: int
) -> np.ndarray:
    sums = np.zeros((width, shares.shape[1]))
    for i in range(len(shares)):
        for cell in range(indptr[i], indptr[i + 1]):
            x, j = data[np.uint64(cell)], column_of(indices, indptr[i], cell)
            if x > 0:
                for k in range(shares.shape[1]):
                    sums[j, k] += x * shares[i, k]
    return sums
