"""A decision tree on one column: each range of its values gets one class.

It is scikit-learn's `DecisionTreeClassifier(max_leaf_nodes=...)`, whose import alone takes longer
than screening most studies.
"""

import heapq
from typing import NamedTuple, Self

import numpy as np


class Ranges(NamedTuple):
    bounds: np.ndarray  # (ranges - 1,) ascending; one belongs to the range below it
    classes: np.ndarray  # (ranges,) the commonest in each, and the first of them in a tie

    @classmethod
    def fit(cls, values: np.ndarray, y: np.ndarray, most: int | None) -> Self:
        """Up to `most` ranges, or else one for each value. `values` ascend, and `y` holds codes."""
        steps = values[1:] > values[:-1]
        cuts = np.flatnonzero(steps) + 1 if most is None else _cuts(steps, y, most)
        inside, width = cuts.searchsorted(np.arange(len(y)), "right"), y.max() + 1
        pairs, counts = np.unique(inside * width + y, return_counts=True)
        pairs = pairs[np.lexsort([-counts, pairs // width])]
        firsts = np.unique(pairs // width, return_index=True)[1]
        return cls((values[cuts - 1] + values[cuts]) / 2, pairs[firsts] % width)

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self.classes[self.bounds.searchsorted(values)]


def _cuts(steps: np.ndarray, y: np.ndarray, most: int) -> np.ndarray:
    """The rows at which ranges begin. Each cut in turn is the one that most lowers Gini's impurity.

    A range's impurity is n - Σ count² / n, and a class's next row adds 2·count + 1 to that sum.
    """
    order, earlier = y.argsort(kind="stable"), np.empty_like(y)
    earlier[order] = np.arange(len(y)) - y[order].searchsorted(y[order])  # rows of the same class
    offers: list[tuple[float, int, int, int]] = []

    def offer(start: int, stop: int) -> None:
        own, allowed = y[start:stop], steps[start : stop - 1]
        counts = np.bincount(own)
        if counts.max() == len(own) or not allowed.any():
            return
        before = earlier[start:stop] - np.bincount(y[:start], minlength=len(counts))[own]
        after, sizes = (counts[own] - 1 - before)[::-1], np.arange(1, len(own) + 1)
        left, right = ((2 * each + 1).cumsum() / sizes for each in (before, after))
        gains = np.where(allowed, left[:-1] + right[-2::-1] - left[-1], -np.inf)
        heapq.heappush(offers, (-gains.max(), start, start + 1 + int(gains.argmax()), stop))

    offer(0, len(y))
    cuts: list[int] = []
    while offers and len(cuts) + 1 < most:
        _, start, cut, stop = heapq.heappop(offers)
        cuts.append(cut)
        offer(start, cut)
        offer(cut, stop)
    return np.sort(np.array(cuts, int))
