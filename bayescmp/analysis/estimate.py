"""A mean and its standard error, from folds that share training rows or from single rows."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayescmp.analysis.scored import Scored
from bayescmp.families.proportions import wilson_interval


class Estimate(NamedTuple):
    """The error is Student-t with `df` degrees of freedom, and NaN if it cannot be estimated."""

    mean: float
    se: float
    df: int

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        reach = self.se * special.stdtrit(self.df, (1 + level) / 2)
        return self.mean - reach, self.mean + reach


def over_folds(values: np.ndarray, test_share: float) -> Estimate:
    """One value per fold, correlated by the test share ρ: variance s² (1/n + ρ / (1 - ρ)).

    The correction is Nadeau and Bengio's.
    """
    size = len(values)
    mean = values.sum() / size
    variance = ((values - mean) ** 2).sum() / (size - 1) if size > 1 else np.nan
    return Estimate(mean, np.sqrt(variance * (1 / size + test_share / (1 - test_share))), size - 1)


def pooled_over_folds(sums: np.ndarray, sizes: np.ndarray, test_share: float) -> Estimate:
    """The mean over all the folds' rows, so that a row of a small fold counts as any other does.

    Each fold departs from it in proportion to its size. With equal sizes this is `over_folds`.
    """
    mean = sums.sum() / sizes.sum()
    return over_folds((sums - mean * sizes) / sizes.mean(), test_share)._replace(mean=mean)


def over_rows(values: np.ndarray, scored: Scored) -> Estimate:
    """One value per prediction. Those for one row, or for one group, count as one observation."""
    unit = scored.row if scored.group is None else scored.group
    if unit.max() > 8 * len(unit):  # a sample of a large file: count only the rows that it holds
        unit = np.unique(unit, return_inverse=True)[1]
    mean = values.mean()
    units = int(np.count_nonzero(np.bincount(unit)))
    squares = (np.bincount(unit, values - mean) ** 2).sum()
    variance = squares * units / (units - 1) if units > 1 else np.nan
    return Estimate(mean, np.sqrt(variance) / len(values), units - 1)


def average(values: np.ndarray, scored: Scored) -> Estimate:
    """One value per prediction, whose error comes from the folds where there are folds."""
    if not scored.folded:
        return over_rows(values, scored)
    sums = np.add.reduceat(values, scored.starts[:-1], dtype=np.float64)
    return pooled_over_folds(sums, np.diff(scored.starts), scored.test_share)


def wilson(share: np.ndarray, size: np.ndarray, level: float = 0.95) -> np.ndarray:
    """Wilson's interval for the share of `size` rows: lower and upper ends along the first axis."""
    return np.array(wilson_interval(share, size, special.ndtri((1 + level) / 2)))
