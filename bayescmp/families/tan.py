"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt 1997).

    p(x | class) = Π p(xⱼ | its parent, class)

The tree is Chow and Liu's: the spanning tree of the highest I(Xᵢ; Xⱼ | class). Under a learnt
prior it is the forest of the highest posterior odds. A missing cell is summed out.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayescmp.data.columns import chunks
from bayescmp.families.base import Scorer
from bayescmp.families.conditional import PairCounts
from bayescmp.families.edges import information, spanning_forest
from bayescmp.families.one_dependence import ByColumn, OneDependence
from bayescmp.families.proportions import Dirichlet, Shares
from bayescmp.families.scorers import by_slot, log_or_zero
from bayescmp.families.sums import add_picked
from bayescmp.kernels import exp, kernel


class Tan(OneDependence):
    name = "tan"

    @cached_property
    def _information(self) -> np.ndarray:
        return information(self.stats.pairs, self.encoding.sizes[self.encoding.paired])

    @cached_property
    def parents(self) -> np.ndarray:
        """(columns,) -1 for one that has none."""
        paired, gains = self.encoding.paired, self._information
        if self.shrunk:  # a priori, each column expects one edge among all that it could have
            factors = self.shrinkage.log_bayes_factor
            odds = (factors + factors.T) / 2 - np.log(max(len(paired) - 1, 1))
            gains = np.where((odds > 0) & (gains > 1e-9), odds, -np.inf)
        observed = np.bincount(self.column_of, self.stats.counts.sum(axis=0), self.terms)
        parents = np.full(self.terms, -1)
        parents[paired] = np.append(paired, -1)[spanning_forest(gains, observed[paired])]
        return parents

    @cached_property
    def order(self) -> np.ndarray:
        """The columns, each after its parent."""
        depth, above = np.zeros(self.terms, int), self.parents
        while (above >= 0).any():
            depth, above = depth + (above >= 0), np.append(self.parents, -1)[above]
        return depth.argsort(kind="stable")

    def edges(self) -> list[tuple[str, str, float]]:
        """Each parent and its child by name, and I(parent; child | class) in nats."""
        names, paired, edges = self.encoding.names, self.encoding.paired, []
        for child in self.order[self.parents[self.order] >= 0].tolist():
            parent = self.parents[child]
            given, own = (self.place[np.flatnonzero(self.column_of == j)] for j in (parent, child))
            rows = self.stats.pairs[:, given[:, None], own].sum()
            gain = self._information[tuple(np.searchsorted(paired, [parent, child]))]
            edges.append((names[parent], names[child], max(float(gain / rows), 0.0)))
        return edges

    def given_in_words(self, column: int, known: np.ndarray) -> str:
        if (parent := self.parents[column]) < 0:
            return ""
        name = self.encoding.names[parent]
        return f"given {name}" if known[parent] else f"with its parent, {name}, summed out"

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.append(self.encoding.sizes, 1)[self.parents]
        column = np.arange(self.terms).repeat(rows)
        first_given = np.append(self.starts, -1)[self.parents]
        return column, np.arange(len(column)) + (first_given - rows.cumsum() + rows)[column]

    def density(self, point: Shares) -> Scorer:
        used = np.zeros(self.encoding.width, bool)
        used[self.level[~np.isnan(point.probability[0])]] = True
        position = np.arange(len(used)) - self.starts[self.column_of]
        codes = np.append(np.where(used, position, -1), [-1, -1])  # for a missing or unknown one
        first = self.first[np.searchsorted(self.column, np.arange(self.terms))]
        tree = Tree(self.parents, self.order, self.encoding.sizes, first, codes)
        logs, shares = log_or_zero(point.probability), np.nan_to_num(point.probability)
        return ByColumn.of(self.encoding, TreeScorer(tree, by_slot(logs), by_slot(shares)))

    def log_marginal(self, prior: Dirichlet, stats: PairCounts) -> float:
        """Given the tree."""
        alpha, parents = self.by_level(prior), self.parents
        return sum(
            self.log_marginal_given(alpha, stats, parent, np.flatnonzero(parents == parent))
            for parent in np.unique(parents)
        )

    def draw_rows(self, point: Shares, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        slots = np.full((len(y), self.terms + 1), -1)  # the last is the parent of a root
        for column in self.order:
            slots[:, column] = self.draw_levels(
                point, y, rng, column, slots[:, self.parents[column]]
            )
        return slots[:, :-1]


class Tree(NamedTuple):
    """Column j at its level b, under its parent's level a, has slot first[j] + a · sizes[j] + b."""

    parents: np.ndarray
    order: np.ndarray
    sizes: np.ndarray
    first: np.ndarray
    codes: np.ndarray  # each level's position in its column, or -1 if it is left out


class TreeScorer(NamedTuple):
    tree: Tree
    logs: np.ndarray  # (slots, classes)
    shares: np.ndarray

    def add(self, slots: np.ndarray, out: np.ndarray) -> None:
        parents, _, sizes, first, codes = self.tree
        gappy = np.flatnonzero(_add_whole_rows(slots, parents, sizes, first, codes, self.logs, out))
        for some in chunks(len(gappy), slots.shape[1] * out.shape[1]):
            out[gappy[some]] += np.einsum("itk->ik", self.by_term(slots[gappy[some]]))

    def by_term(self, slots: np.ndarray) -> np.ndarray:
        return _terms(slots, *self.tree, self.logs, self.shares)


@kernel
def _add_whole_rows(
    slots: np.ndarray,
    parents: np.ndarray,
    sizes: np.ndarray,
    first: np.ndarray,
    codes: np.ndarray,
    logs: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Returns True for the rows that it left alone, in which a cell's parent is missing."""
    gappy, columns = np.zeros(len(slots), np.bool_), slots.shape[1]
    levels, picks = np.zeros(columns + 1, np.int64), np.empty(columns, np.int32)
    for i in range(len(slots)):
        for j in range(columns):
            levels[j] = codes[slots[i, j]]
        known, lacking = 0, False
        for j in range(columns):
            given = levels[parents[j]]  # a root's is the 0 at the end
            picks[np.uint32(known)] = first[j] + given * sizes[j] + levels[j]
            known, lacking = known + (levels[j] >= 0), lacking | ((given < 0) & (levels[j] >= 0))
        gappy[i] = lacking
        if not lacking:
            add_picked(logs, picks, known, out, i)
    return gappy


@kernel
def _terms(
    slots: np.ndarray,
    parents: np.ndarray,
    order: np.ndarray,
    sizes: np.ndarray,
    first: np.ndarray,
    codes: np.ndarray,
    logs: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """(rows, columns, classes) by passing messages from the leaves to the roots (Pearl 1988).

    Missing cells that touch make one factor, which the known cells just below them share equally.
    """
    columns, classes, starts = len(sizes), logs.shape[1], sizes.cumsum() - sizes
    terms, levels = np.zeros((len(slots), columns, classes)), np.zeros(columns + 1, np.int64)
    # For a missing column: log p(the known cells below | its level), and how many those are.
    below, sharing = np.zeros((sizes.sum(), classes)), np.zeros(columns + 1, np.int64)
    for i in range(len(slots)):
        for j in range(columns):
            levels[j], sharing[j] = codes[slots[i, j]], 0
        for j in order[::-1]:
            parent, level, size = parents[j], levels[j], sizes[j]
            if level < 0 and not sharing[j]:
                continue
            given, summed = levels[parent], levels[parent] < 0
            if summed and not sharing[parent]:
                below[starts[parent] : starts[parent] + sizes[parent]] = 0
            sharing[parent] += sharing[j] if level < 0 else 1
            for k in range(classes):
                top = -np.inf
                if level < 0:
                    for b in range(starts[j], starts[j] + size):
                        top = max(top, below[b, k])
                    for b in range(starts[j], starts[j] + size):
                        below[b, k] = exp(below[b, k] - top) if top > -np.inf else 0.0
                for a in range(0 if summed else given, sizes[parent] if summed else given + 1):
                    row = first[j] + a * size
                    if level >= 0:
                        message = logs[row + level, k]
                    else:
                        total = 0.0
                        for b in range(size):
                            total += shares[row + b, k] * below[starts[j] + b, k]
                        message = top + np.log(total)
                    if summed:  # a level that is left out cannot be the missing one
                        left_out = codes[starts[parent] + a] < 0
                        below[starts[parent] + a, k] += -np.inf if left_out else message
                    else:
                        terms[i, j, k] = message / (sharing[j] if level < 0 else 1)
        for j in order:
            for k in range(classes if levels[parents[j]] < 0 else 0):
                terms[i, j, k] = terms[i, parents[j], k]
        for j in range(columns):
            for k in range(classes if levels[j] < 0 else 0):
                terms[i, j, k] = 0
    return terms
