"""Averaged one-dependence estimators (Webb, Boughton and Wang 2005), with Weka's conventions.

    p(class, x) = the mean over parents i of p(class, xᵢ) · Π p(xⱼ | xᵢ, class)

A parent is a cell whose level was seen in training. Missing cells are skipped, which sums them out
of each product. With no parent the row is scored as in naive Bayes.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescmp.families.base import Scorer
from bayescmp.families.categorical import LevelCounts
from bayescmp.families.conditional import PairCounts
from bayescmp.families.one_dependence import ByColumn, OneDependence
from bayescmp.families.part import Part
from bayescmp.families.proportions import Dirichlet, Proportions, Shares
from bayescmp.families.scorers import by_slot, log_or_zero
from bayescmp.families.sums import add_picked
from bayescmp.kernels import exp, formula, kernel


class Aode(OneDependence):
    name = "aode"
    tilt: np.ndarray | None = None  # (classes, columns) see `smoothed_with_class`

    def given_in_words(self, column: int, known: np.ndarray) -> str:
        return "averaged over parents" if column in self.encoding.paired else ""

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        paired, levels = self.encoding.paired, self.paired_levels
        column, given = (paired[:, None] != self.column_of[levels]).nonzero()
        every = np.arange(self.terms)
        return np.r_[every, paired[column]], np.r_[np.full(self.terms, -1), levels[given]]

    def density(self, point: Shares) -> Scorer:
        logs, levels = by_slot(log_or_zero(point.probability)), self.paired_levels
        child = self.parent_level >= 0
        naive, pairs = logs[~child], np.zeros((len(levels), len(levels), logs.shape[1]))
        pairs[self.place[self.parent_level[child]], self.place[self.level[child]]] = logs[child]
        own = naive[levels]
        if self.tilt is not None:  # of several draws, each has all the classes in turn
            own += np.tile(self.tilt[:, self.column_of[levels]].T, len(logs.T) // len(self.tilt))
        pairs[np.diag_indices(len(levels))] = own
        seen = self.stats.counts.sum(axis=0)[levels] > 0
        return ByColumn.of(self.encoding, MeanOverParents(self.place, seen, naive, pairs))

    def log_marginal(self, prior: Dirichlet, stats: PairCounts) -> float:
        """The mean of its models', each with one of the paired columns for parent."""
        alpha, paired = self.by_level(prior), self.encoding.paired
        naive = self.log_marginal_given(alpha, stats, -1, np.delete(np.arange(self.terms), paired))
        each = [
            self.log_marginal_given(alpha, stats, -1, parent)
            + self.log_marginal_given(alpha, stats, parent, paired[paired != parent])
            for parent in paired
        ]
        return naive + float(special.logsumexp(each) - np.log(len(each)) if each else 0)

    def draw_rows(self, point: Shares, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        none, paired = np.full(len(y), -1), self.encoding.paired
        slots = np.array([self.draw_levels(point, y, rng, j, none) for j in range(self.terms)]).T
        if len(paired):
            parent = rng.choice(paired, len(y))
            given = slots[np.arange(len(y)), parent]
            for j in paired:
                rows = parent != j
                slots[rows, j] = self.draw_levels(point, y[rows], rng, j, given[rows])
        return slots


def smoothed_with_class(part: Part, label: Part) -> Part:
    """AODE adds λ to each (class, parent's level), so a parent's classes gain λ · levels, not λ.

    The label has its own share of λ, and the rest tilts that parent's product. Any other part stays
    as it is, as does a learnt prior, which shrinks to naive Bayes.
    """
    family, stats = part.family, part.stats
    if not isinstance(family, Aode) or family.shrunk:
        return part
    assert isinstance(label.family, Proportions) and isinstance(stats, PairCounts)
    own = np.reshape(label.family.pseudo_counts(label.stats, label.rule), (-1, 1))
    naive, counts = family.naive, LevelCounts(stats.counts)
    added = max(np.append(own, naive.pseudo_counts(counts, part.rule)).min(), 0)
    levels = np.bincount(family.column_of, naive.counted(counts, part.rule.prior), family.terms)
    rows = np.array([np.bincount(family.column_of, each, family.terms) for each in stats.counts])
    joint = np.maximum(rows + own + added * (levels - 1), 0)
    alone = np.maximum(label.stats[0].T + own, 0)
    family = copy(family)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = joint / joint.sum(axis=0) / (alone / alone.sum())
        family.tilt = np.log(np.where(np.isfinite(ratio), ratio, 1))
    return part._replace(family=family)


class MeanOverParents(NamedTuple):
    place: np.ndarray  # each level's among the paired ones, or -1
    seen: np.ndarray  # (paired levels,)
    naive: np.ndarray  # (levels, classes) logs
    pairs: np.ndarray  # (given, paired levels, classes) logs; on the diagonal, the parent's own

    def add(self, slots: np.ndarray, out: np.ndarray) -> None:
        _add_means(slots, *self, out)

    def by_term(self, slots: np.ndarray) -> np.ndarray:
        return _terms(slots, *self)


@formula
def _weigh_parents(
    row: np.ndarray,
    place: np.ndarray,
    seen: np.ndarray,
    pairs: np.ndarray,
    held: np.ndarray,
    odds: np.ndarray,
    top: np.ndarray,
) -> int:
    """Fill `held` with the row's places, parents first, and `odds` with each parent's product
    over the class's highest, whose log is `top`. Returns the number of parents."""
    known = parents = 0
    for slot in row:
        at = place[slot]
        if at >= 0:
            held[known] = held[parents]
            held[parents if seen[at] else known] = at
            known, parents = known + 1, parents + seen[at]
    flat = odds.reshape(-1)[: parents * len(top)]
    flat[:], top[:] = 0, -np.inf
    for parent in range(parents):
        add_picked(pairs[held[parent]], held, known, odds, parent)
        for k in range(len(top)):
            top[k] = max(top[k], odds[parent, k])
    for parent in range(parents):
        for k in range(len(top)):
            odds[parent, k] = odds[parent, k] - top[k] if top[k] > -np.inf else 0.0
    for cell in range(len(flat)):
        flat[cell] = exp(flat[cell])
    return parents


@kernel
def _add_means(
    slots: np.ndarray,
    place: np.ndarray,
    seen: np.ndarray,
    naive: np.ndarray,
    pairs: np.ndarray,
    out: np.ndarray,
) -> None:
    columns, classes = slots.shape[1], out.shape[1]
    held, top = np.zeros(columns, np.int32), np.empty(classes)
    odds = np.empty((min(columns, len(seen)), classes))
    for i in range(len(slots)):
        parents = _weigh_parents(slots[i], place, seen, pairs, held, odds, top)
        for k in range(classes if parents else 0):
            total = 0.0
            for parent in range(parents):
                total += odds[parent, k]
            out[i, k] += top[k] + np.log(total / parents)
        alone = 0
        for slot in slots[i]:
            held[alone] = slot
            alone += (slot >= 0) & ((place[slot] < 0) | (parents == 0))
        add_picked(naive, held, alone, out, i)


@kernel
def _terms(
    slots: np.ndarray, place: np.ndarray, seen: np.ndarray, naive: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """(rows, columns, classes). With m parents, of which i has the share rᵢ of the sum,

    log mean = Σⱼ (Σᵢ rᵢ · log p(xⱼ | xᵢ, class) − rⱼ · log(m · rⱼ)).
    """
    columns, classes = slots.shape[1], naive.shape[1]
    held, top = np.zeros(columns, np.int32), np.empty(classes)
    shares, terms = np.empty((min(columns, len(seen)), classes)), np.zeros((*slots.shape, classes))
    for i in range(len(slots)):
        parents = _weigh_parents(slots[i], place, seen, pairs, held, shares, top)
        for k in range(classes):
            shares[:parents, k] /= shares[:parents, k].sum()
        for j, slot in enumerate(slots[i]):
            if slot >= 0 and (place[slot] < 0 or not parents):
                terms[i, j] = naive[slot]
            elif slot >= 0:
                at = place[slot]
                for k in range(classes):
                    total = 0.0
                    for parent in range(parents):
                        share, given = shares[parent, k], held[parent]
                        total += share * pairs[given, at, k] if share > 0 else 0.0
                        if given == at and share > 0:
                            total -= share * np.log(parents * share)
                    terms[i, j, k] = total
    return terms
