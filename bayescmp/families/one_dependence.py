"""What TAN and AODE share besides their tables: the priors, and scoring column by column.

    fixed    θ ~ Dirichlet(α)
    learnt   parentless tables as in naive Bayes, and the others θ ~ Dirichlet(s · p)

p is the column's parentless table in that class, and s comes from the table's marginal likelihood.
Both are constants of the fit, as its edges are.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from bayescmp.data.columns import chunks
from bayescmp.data.discrete import Discrete
from bayescmp.families.base import Rule, Scorer
from bayescmp.families.categorical import LevelCounts
from bayescmp.families.conditional import Conditional, PairCounts
from bayescmp.families.edges import Shrinkage, shrinkage
from bayescmp.families.prior import BlockPrior
from bayescmp.families.proportions import Dirichlet, Shares

_LEAST_ALPHA = 0.02  # with less, an empty cell's mean rests on draws too rare to be sampled


class OneDependence(Conditional):
    """Each column has at most one parent at a time, besides the class."""

    @abstractmethod
    def given_in_words(self, column: int, known: np.ndarray) -> str:
        """What a column's term is given besides the class, in a row with these `known` cells."""

    def fixed_prior(self, stats: PairCounts, prior: BlockPrior) -> Dirichlet:
        if self.shrunk:
            return self.learnt_prior(stats, self._concentration)
        alpha = self.pseudo_counts(stats, Rule("predictive", prior=prior))
        return Dirichlet(np.asarray(alpha, np.float64) * self.counted(stats, prior))

    def learnt_prior(self, stats: PairCounts, *hyper: np.ndarray) -> Dirichlet:
        parentless = self.naive.learnt_prior(LevelCounts(stats.counts), *hyper).concentration
        return Dirichlet(parentless[..., self.level] * (self.parent_level < 0) + self._of_children)

    def evidence_cells(self, stats: PairCounts) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        return self.naive.evidence_cells(LevelCounts(stats.counts))

    def learnt_predictive(self, stats: PairCounts, rule: Rule) -> Scorer:
        """Only the parentless tables differ from draw to draw."""
        parentless = self.naive.learnt_mean(LevelCounts(stats.counts), rule).probability
        parentless = parentless[:, self.level]
        others = self.mean(self.posterior(stats, Rule("predictive"))).probability
        return self.density(Shares(np.where(self.parent_level < 0, parentless, others)))

    def learnt_draws(
        self, stats: PairCounts, rule: Rule, slots: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Shares]:
        assert rule.hyper is not None
        size = rule.hyper.shape[1], len(stats.counts), len(slots)
        point = self.draw(self.posterior(stats, Rule("predictive")), slots, size, rng)
        if (own := self.parent_level[slots] < 0).any():
            counts, levels = LevelCounts(stats.counts), self.level[slots[own]]
            pieces = self.naive.learnt_draws(counts, rule, levels, rng)
            point.probability[..., own] = np.concatenate([each.probability for each in pieces])
        yield point

    @cached_property
    def _concentration(self) -> np.ndarray:
        """(sets,) of the parentless tables, as their marginal likelihood has it."""
        counts = LevelCounts(self.stats.counts)
        base, sizes = np.broadcast_to(self.naive.base(counts), counts[0].shape), self.naive.sizes
        found = shrinkage(counts[0][:, None], np.ones(1, int), sizes, base, self.hyperpriors[0])
        each = found.concentration[0]
        return np.exp(np.log(each).mean(keepdims=True)) if self.tied else each

    @cached_property
    def _centre(self) -> np.ndarray:
        """(classes, levels) the parentless tables, scaled to average 1 in each column."""
        counts, naive = LevelCounts(self.stats.counts), self.naive
        posterior = naive.update(naive.learnt_prior(counts, self._concentration), counts)
        levels = naive.totals(1.0 * naive.active(counts))
        return np.nan_to_num(naive.mean(posterior).probability) * levels

    @cached_property
    def shrinkage(self) -> Shrinkage:
        """(parents, columns) over the paired columns."""
        sizes, centre = self.encoding.sizes[self.encoding.paired], self._centre
        return shrinkage(
            self.stats.pairs, sizes, sizes, centre[:, self.paired_levels], self.hyperpriors[0]
        )

    @cached_property
    def _of_children(self) -> np.ndarray:
        """(classes, slots) the prior of the tables that have a parent, and 0 for the others."""
        some = np.flatnonzero((self.parent_level >= 0) & self.active(self.stats))
        levels = self.parent_level[some], self.level[some]
        parent, column = (
            np.searchsorted(self.encoding.paired, self.column_of[at]) for at in levels
        )
        alpha = np.zeros(self.support(self.stats).shape)
        shrunk = self.shrinkage.concentration[parent, column] * self._centre[:, levels[1]]
        alpha[:, some] = np.maximum(shrunk, _LEAST_ALPHA)
        return alpha

    def by_level(self, prior: Dirichlet) -> np.ndarray:
        """(classes, levels) a fixed prior, which is the same under every level of a parent."""
        alpha = np.zeros(self.stats.counts.shape)
        np.maximum.at(alpha.T, self.level, np.atleast_2d(prior.concentration).T)
        return alpha

    def log_marginal_given(
        self, alpha: np.ndarray, stats: PairCounts, parent: int, columns: np.ndarray
    ) -> float:
        """Of some columns with one parent, or -1. Its being missing counts as one more level."""
        given = self.place[np.flatnonzero(self.column_of == parent)]
        counts = np.zeros((len(given) + 1, *stats.counts.shape))
        counts[1:, :, self.paired_levels] = stats.pairs[:, given].swapaxes(0, 1)
        counts[0] = np.maximum(stats.counts - counts.sum(axis=0), 0)
        prior = Dirichlet(np.tile(alpha * np.isin(self.column_of, columns), (len(counts), 1)))
        return float(np.sum(self.naive.log_marginal(prior, LevelCounts(np.concatenate(counts)))))


class SlotScorer(Protocol):
    """Of (rows, columns) slots."""

    def add(self, slots: np.ndarray, out: np.ndarray) -> None: ...

    def by_term(self, slots: np.ndarray) -> np.ndarray:
        """(rows, columns, classes) the shares of what `add` adds."""


class ByColumn(NamedTuple):
    """A scorer whose terms can be had all at once, but not each alone."""

    encoding: Discrete
    inner: SlotScorer
    weights: np.ndarray  # (columns,)

    @classmethod
    def of(cls, encoding: Discrete, inner: SlotScorer) -> "ByColumn":
        return cls(encoding, inner, np.ones(len(encoding.columns)))

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        if (self.weights == 1).all():
            self.inner.add(self.encoding.slots_of(x), out)
            return
        for rows in chunks(len(x), x.shape[1] * out.shape[1]):
            out[rows] += np.einsum("itk->ik", self.by_term(x[rows]))

    def by_term(self, x: np.ndarray) -> np.ndarray:
        """(rows, columns, classes) each with its weight. A weight of 0 silences even -inf."""
        terms = self.inner.by_term(self.encoding.slots_of(x))
        if (self.weights != 1).any():
            terms[:, self.weights == 0] = 0
            terms *= self.weights[:, None]
        return terms

    def scaled(self, weights: np.ndarray) -> "ByColumn":
        return self._replace(weights=self.weights * weights)
