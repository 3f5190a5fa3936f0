"""What two columns say together, beyond what each says alone.

    p(b | class, a) = (n(class, a, b) + s · p(b | class)) / (n(class, a) + s)

is the predictive under a Dirichlet prior centred on naive Bayes, whose strength s each pair learns.
A pair's term is log p(b | class, a) / p(b | class), averaged with the same from b to a.
"""

from dataclasses import dataclass

import numpy as np

from bayescmp import threads
from bayescmp.data.columns import chunks
from bayescmp.families.base import Hyperprior, whole_copies
from bayescmp.families.categorical import Lookup, held_out_terms
from bayescmp.families.edges import Shrinkage, shrinkage
from bayescmp.families.pair_counts import count_pairs
from bayescmp.families.scorers import by_slot
from bayescmp.kernels import kernel
from bayescmp.models.stack.base import Across, Blocks, Picked, Training
from bayescmp.models.stack.coarse import Coarse, bins_for, widths
from bayescmp.models.tempering import Pull

MOST_CELLS = 2**22  # classes x levels x levels
PARTNERS = 8  # each column brings this many pairs at most
_CONCENTRATION = Hyperprior("concentration", 1.0, 2.0)
_LOG_GRID = np.linspace(-3, 5.75, 8)


@dataclass(frozen=True, eq=False)
class PairTerms(Across):
    kind = "pairs"

    columns: Picked
    coarse: Coarse
    pairs: np.ndarray  # (pairs, 2) among the columns
    scores: np.ndarray  # (classes, cells), where each pair has a cell for each two levels
    own_scores: np.ndarray  # the same for a training row of that class, once it is left out

    @classmethod
    def learn(cls, training: Training) -> "PairTerms | None":
        bins, classes = bins_for(training), training.classes
        room = int(np.sqrt(MOST_CELLS / classes))
        columns = training.most_telling(room, sizes=widths(training, bins))
        if len(columns.names) < 2:
            return None
        values, weights = training.values(columns), training.weights
        coarse = Coarse.learn(columns, values, weights, bins)
        sizes, slots = coarse.sizes, coarse.slots(values)
        counts = count_pairs(slots, training.y, weights, classes, int(sizes.sum()))
        centre = _naive_shares(counts, sizes)[0] * sizes.repeat(sizes)
        tables = _shrinkage(counts, sizes, centre)
        if not len(pairs := _best_pairs(tables.log_bayes_factor)):
            return None
        strengths = tables.concentration * sizes
        scores, own_scores = _tables(counts, sizes, pairs, strengths)
        if (weights % 1).any():
            whole = count_pairs(slots, training.y, whole_copies(weights), classes, int(sizes.sum()))
            _, own_scores = _tables(whole, sizes, pairs, strengths)
        return cls(columns, coarse, pairs, scores, own_scores)

    @property
    def names(self) -> list[tuple[str, str]]:
        return [(f"{a} × {b}", "pair") for a, b in self.columns.names[self.pairs]]

    @property
    def pulls(self) -> list[Pull]:
        return [Pull.of_dependence(len(self.pairs))]

    def _cells(self, blocks: Blocks) -> np.ndarray:
        slots, sizes = self.coarse.slots(self.columns.values(blocks)), self.coarse.sizes
        return _cells(slots, sizes, sizes.cumsum() - sizes, self.pairs)

    def held_out(self, blocks: Blocks, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return held_out_terms(self._cells(blocks), y, self.scores, self.own_scores)

    def add(self, blocks: Blocks, weights: np.ndarray, out: np.ndarray) -> None:
        lookup = Lookup(by_slot(self.scores), self.coarse.sizes[self.pairs].prod(axis=1))
        lookup.scaled(weights).add(self._cells(blocks), out)


def _naive_shares(pair_counts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(classes, slots) p(level | class), and the same with a row of that level and class less.

    Each is shrunk to the level's share of all the classes.
    """
    counts, column = np.einsum("kaa->ka", pair_counts), np.arange(len(sizes)).repeat(sizes)
    rows = (counts @ (column[:, None] == np.arange(len(sizes))))[:, column]
    pooled = (counts.sum(axis=0) + 1) / (rows.sum(axis=0) + sizes[column])
    strength = np.sqrt(sizes[column])
    whole, fewer = (
        (counts - less + strength * pooled) / (rows - less + strength)
        for less in (0, np.minimum(counts, 1))
    )
    return whole, fewer


def _shrinkage(counts: np.ndarray, sizes: np.ndarray, centre: np.ndarray) -> Shrinkage:
    """Of every pair, some parents at a time."""
    bounds = np.r_[0, sizes.cumsum()]

    def given(parents: slice) -> Shrinkage:
        own = counts[:, bounds[parents.start] : bounds[parents.stop]]
        return shrinkage(own, sizes[parents], sizes, centre, _CONCENTRATION, _LOG_GRID)

    pieces = threads.spread(given, chunks(len(sizes), counts.size / len(sizes)))
    return Shrinkage(*map(np.vstack, zip(*pieces, strict=True)))


def _best_pairs(log_bayes_factors: np.ndarray) -> np.ndarray:
    """Each column's best partners, where the evidence outweighs the number of pairs tried."""
    evidence = ((log_bayes_factors + log_bayes_factors.T) / 2).round(6)
    np.fill_diagonal(evidence, -np.inf)
    columns, chosen = len(evidence), np.zeros(evidence.shape, bool)
    best = np.argsort(-evidence, axis=1, kind="stable")[:, :PARTNERS]
    np.put_along_axis(chosen, best, True, axis=1)
    chosen &= evidence > np.log1p(columns * (columns - 1) / 2)
    return np.ascontiguousarray(np.argwhere(np.triu(chosen | chosen.T)))


def _tables(
    counts: np.ndarray, sizes: np.ndarray, pairs: np.ndarray, strengths: np.ndarray
) -> np.ndarray:
    """`scores` and `own_scores`. `strengths[i, j]` is that of column j given column i."""
    naive, fewer = _naive_shares(counts, sizes)
    ratios = np.ones((2, len(counts), sizes[pairs].prod(axis=1).sum()))
    _multiply_ratios(counts, sizes, sizes.cumsum() - sizes, pairs, strengths, naive, fewer, *ratios)
    return np.log(ratios) / 2


@kernel
def _multiply_ratios(
    counts: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
    strengths: np.ndarray,
    naive: np.ndarray,
    fewer: np.ndarray,
    other: np.ndarray,
    own: np.ndarray,
) -> None:
    for k in range(len(counts)):
        first = 0
        for at in range(len(pairs)):
            i, j = pairs[at, 0], pairs[at, 1]
            # A cell is first + a · sizes[j] + b, for level a of column i and level b of column j.
            for parent, child, down, along in (i, j, sizes[j], 1), (j, i, 1, sizes[j]):
                s = strengths[parent, child]
                for a in range(sizes[parent]):
                    given, total = starts[parent] + a, 0.0
                    for b in range(sizes[child]):
                        total += counts[k, given, starts[child] + b]
                    for b in range(sizes[child]):
                        cell, level = first + a * down + b * along, starts[child] + b
                        count = counts[k, given, level]
                        less = min(count, 1.0)
                        other[k, cell] *= (count / naive[k, level] + s) / (total + s)
                        own[k, cell] *= ((count - less) / fewer[k, level] + s) / (total - less + s)
            first += sizes[i] * sizes[j]


@kernel
def _cells(
    slots: np.ndarray, sizes: np.ndarray, starts: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """(rows, pairs) int32, with -1 where either slot is."""
    cells = np.empty((len(slots), len(pairs)), np.int32)
    for row in range(len(slots)):
        first = 0
        for at in range(len(pairs)):
            i, j = pairs[at, 0], pairs[at, 1]
            a, b = slots[row, i] - starts[i], slots[row, j] - starts[j]
            cells[row, at] = first + a * sizes[j] + b if a >= 0 and b >= 0 else -1
            first += sizes[i] * sizes[j]
    return cells
