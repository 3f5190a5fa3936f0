"""Thinning a long run so that the draws that are kept have its quantiles.

Of each two neighbours one is kept: whichever leaves the kept and the dropped draws more alike, as
in kernel halving (Dwivedi and Mackey 2021). The rule is symmetric and starts with a coin, so every
draw has the same chance of staying, and no average is biased.
"""

import numpy as np

from bayescmp.kernels import summing_kernel

_QUANTILES = 0.025, 0.25, 0.5, 0.75, 0.975


def halved(values: np.ndarray, keep: int, rng: np.random.Generator) -> np.ndarray:
    """Which `keep` of one chain's (keep · a power of 2, parameters) draws stay, in order."""
    kept = np.arange(len(values))
    if len(kept) > keep:
        above = np.hstack([values > each for each in np.quantile(values, _QUANTILES, axis=0)])
    while len(kept) > keep:
        kept = kept[_choose(above[kept], rng.random(len(kept) // 2) - 0.5)]
    return kept


@summing_kernel
def _choose(above: np.ndarray, coins: np.ndarray) -> np.ndarray:
    chosen, surplus = np.empty(len(coins), np.int64), np.zeros(above.shape[1])
    for pair in range(len(coins)):
        first, second, lean = above[2 * pair], above[2 * pair + 1], coins[pair]
        for j in range(len(surplus)):
            lean += surplus[j] * (1.0 * first[j] - second[j])
        chosen[pair], sign = 2 * pair + (lean > 0), -1.0 if lean > 0 else 1.0
        for j in range(len(surplus)):
            surplus[j] += sign * (1.0 * first[j] - second[j])
    return chosen
