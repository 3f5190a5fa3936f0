"""New rows as distinct rows with counts, and fewer rows that can stand for them."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayescmp.models.design import Design
from bayescmp.models.hashing import row_keys


class CountedRows(NamedTuple):
    design: Design
    counts: np.ndarray  # (rows,) how many rows each stands for

    @classmethod
    def of(cls, design: Design) -> Self:
        codes = pd.factorize(row_keys(design))[0]
        counts = np.bincount(codes)
        examples = np.empty(len(counts), np.intp)
        examples[codes] = np.arange(design.rows)
        return cls(design.take(examples), counts)

    def counting(self, counts: np.ndarray) -> "CountedRows":
        """Those rows whose new count is above 0."""
        kept = np.flatnonzero(counts > 0)
        return CountedRows(self.design.take(kept), counts[kept])

    def sampled(self, rows: float, rng: np.random.Generator) -> "CountedRows":
        """A simple random sample of about this many, unless there are no more."""
        total = self.counts.sum()
        return self if total <= rows else self.counting(rng.binomial(self.counts, rows / total))


def condensed(
    table: np.ndarray, counts: np.ndarray, best: np.ndarray, most: int, rng: np.random.Generator
) -> np.ndarray:
    """Counts for about `most` rows, and 0 for the rest, that give the shares nearly the same ℓ.

    Rows are drawn in proportion to their influence, so rare classes are well represented. Their
    weights are then calibrated (Deville and Särndal 1992) to keep ℓ's gradient at its maximum,
    `best`, and with it the maximum itself and the number of rows.
    """
    if len(counts) <= most:
        return counts
    mixture = table @ best
    influence = counts * table.sum(axis=1) / mixture
    chances = np.minimum(most * influence / influence.sum(), 1)
    kept = np.flatnonzero(rng.random(len(counts)) < chances)
    ratios, weights = table[kept] / mixture[kept, None], counts[kept] / chances[kept]
    lacking = (counts / mixture) @ table - weights @ ratios
    slopes = np.linalg.lstsq((ratios.T * weights) @ ratios, lacking)[0]
    fewer = np.zeros(len(counts))
    fewer[kept] = weights * np.maximum(1 + ratios @ slopes, 0)
    return fewer
