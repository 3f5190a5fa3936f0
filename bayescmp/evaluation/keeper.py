"""What is kept of a method's predictions, which arrive a batch at a time.

Every prediction counts towards the scores. Those that the validator lists are also kept, as a few
numbers each, and a sample of those with the probability of every class.
"""

from dataclasses import replace

import numpy as np

from bayescmp.analysis.costs import realised_costs
from bayescmp.analysis.metrics import tally
from bayescmp.analysis.scored import Outcomes, Scored, Tally

MOST_PROBABILITIES = 3_000_000  # predictions x classes
_FEW_CLASSES = 10  # up to this many, a sample would save little


def spread_sample(size: int, count: int, seed: int) -> np.ndarray:
    """`count` positions below `size`, or all: one from each of so many equal stretches."""
    count = min(max(count, 1), size)
    edges = np.arange(count + 1) * size // count
    return np.random.default_rng(seed).integers(edges[:-1], edges[1:])


class Keeper:
    """Fills in `listed`, which names the predictions to keep: `every` one, or only some."""

    def __init__(
        self, listed: Scored, splits: int, every: bool, costs: np.ndarray | None, bounded: bool
    ) -> None:
        size, classes = len(listed.row), len(listed.classes)
        count = max(MOST_PROBABILITIES, _FEW_CLASSES * size) // classes if bounded else size
        self._kept = replace(
            listed,
            log_prob=np.empty((min(count, size), classes)),
            sample=spread_sample(size, count, seed=0) if count < size else None,
            summaries=Outcomes.empty(size) if count < size else None,
            cost=None if costs is None else np.empty(size),
        )
        self._starts = listed.split.searchsorted(np.arange(splits + 1)).tolist()
        self._every, self._costs = every, costs
        self._tallies: dict[int, Tally] = {}

    def add(self, split: int, rows: np.ndarray, truth: np.ndarray, log_prob: np.ndarray) -> None:
        """Take the predictions for a stretch of one split's rows, which ascend."""
        kept = self._kept
        first, last = self._starts[split : split + 2]
        if self._every and kept.sample is None and kept.cost is None and len(rows) == last - first:
            kept.log_prob[first:last] = log_prob  # a whole split, kept whole
            return
        batch = Scored(log_prob, truth, rows, np.zeros_like(rows), kept.classes)
        if self._costs is not None:
            batch = replace(batch, cost=realised_costs(batch, self._costs))
        start, stop = first + kept.row[first:last].searchsorted([rows[0], rows[-1] + 1])
        chosen = slice(None) if self._every else rows.searchsorted(kept.row[start:stop])
        if not self._every:
            more, before = tally(batch), self._tallies.get(split)
            self._tallies[split] = Tally(*map(np.add, before, more)) if before else more
        if kept.cost is not None and batch.cost is not None:
            kept.cost[start:stop] = batch.cost[chosen]
        if kept.sample is None or kept.summaries is None:
            kept.log_prob[start:stop] = log_prob[chosen]
            return
        for whole, part in zip(kept.summaries, batch.rows, strict=True):
            whole[start:stop] = part[chosen]
        held = slice(*kept.sample.searchsorted([start, stop]))
        kept.log_prob[held] = log_prob[rows.searchsorted(kept.row[kept.sample[held]])]

    def scored(self) -> Scored:
        by_field = zip(*(self._tallies[split] for split in sorted(self._tallies)), strict=True)
        totals = None if self._every else Tally(*map(np.concatenate, by_field))
        return replace(self._kept, totals=totals)
