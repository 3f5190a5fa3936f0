"""Is the gap real across datasets? Higher scores are better throughout."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from bayescmp.analysis.gaps import ROPE, differences
from bayescmp.errors import UserError

_PRIOR_WEIGHT = 0.5
_BATCHES, _BATCH_DRAWS = 10, 5_000


class Friedman(NamedTuple):
    mean_ranks: pd.Series  # 1 is best; best first
    statistic: float
    p_value: float
    critical_difference: float  # mean ranks further apart than this differ, by Nemenyi's test


def signed_rank_test(
    a: ArrayLike, b: ArrayLike, rope: float = ROPE, seed: int = 0
) -> tuple[float, float, float]:
    """P(a better), P(equivalent), P(b better), from one score per dataset (or one row of them).

    The Bayesian signed-rank test of Benavoli, Corani, Demšar and Zaffalon (2017). Each draw from a
    Dirichlet process, whose prior is half a dataset at no difference, weighs the datasets. The
    result is how often the means of pairs of differences fall mostly above, within or below ±rope.
    """
    per_dataset = differences(a, b, rope).reshape(len(np.atleast_1d(a)), -1).mean(axis=1)
    difference = np.append(0, per_dataset)
    means = np.add.outer(difference, difference) / 2
    above, below = np.heaviside(means - rope, 0.5), np.heaviside(-rope - means, 0.5)
    concentration = np.append(_PRIOR_WEIGHT, np.ones(len(per_dataset)))
    rng = np.random.default_rng(seed)
    wins = np.zeros(3)
    for _ in range(_BATCHES):
        weights = rng.dirichlet(concentration, _BATCH_DRAWS)
        right, left = (np.einsum("di,di->d", weights @ side, weights) for side in (above, below))
        masses = np.array([right, 1 - right - left, left])
        largest = masses == masses.max(axis=0)
        wins += (largest / largest.sum(axis=0)).sum(axis=1)
    better, equivalent, worse = (wins / wins.sum()).tolist()
    return better, equivalent, worse


def signed_ranks(scores: pd.DataFrame, rope: float = ROPE) -> pd.DataFrame:
    """Columns `a, b, p_better, p_equivalent, p_worse`, from a table of datasets x methods.

    Each pair is tested on the datasets that have a score for both.
    """
    pairs = {(a, b): scores[[a, b]].dropna() for a, b in combinations(scores.columns, 2)}
    table = [
        (a, b, *signed_rank_test(both[a], both[b], rope))
        for (a, b), both in pairs.items()
        if len(both)
    ]
    return pd.DataFrame(table, columns=["a", "b", "p_better", "p_equivalent", "p_worse"])


def friedman(scores: pd.DataFrame, level: float = 0.95) -> Friedman:
    """Friedman's test, corrected for ties, on the complete rows of a datasets x methods table."""
    # Methods that coincide differ by rounding error, which must not decide a rank.
    ranks = scores.dropna().round(10).rank(axis=1, ascending=False)
    datasets, methods = ranks.shape
    if datasets < 2 or methods < 2:
        raise UserError("Friedman's test needs two methods or more, all scored on two datasets.")
    centred = ranks.to_numpy() - (methods + 1) / 2
    total = (centred**2).sum()
    statistic = (methods - 1) * (centred.sum(axis=0) ** 2).sum() / total if total else 0.0
    critical = _normal_range(methods, level) * np.sqrt(methods * (methods + 1) / (12 * datasets))
    p_value = special.chdtrc(methods - 1, statistic)
    return Friedman(ranks.mean().sort_values(), float(statistic), float(p_value), float(critical))


def _normal_range(size: int, level: float) -> float:
    """A quantile of the range of n standard normals: P(w) = n ∫ φ(z) (Φ(z + w) - Φ(z))^(n-1)."""
    z, widths = np.linspace(-8, 8, 161), np.linspace(0, 10, 1001)
    inside = special.ndtr(z + widths[:, None]) - special.ndtr(z)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return float(np.interp(level, size * np.trapezoid(density * inside ** (size - 1), z), widths))
