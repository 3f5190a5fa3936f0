"""What the categorical, Bernoulli and multinomial families share.

Their slots fall into simplexes (a column's levels, a block's words), each with

    θ | class ~ Dirichlet(α)      posterior Dirichlet(α + counts)      estimate ∝ counts + λ
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

import numpy as np
from scipy import special

from bayescmp.data.columns import chunks
from bayescmp.families.base import (
    Arrays,
    Hyperprior,
    Interval,
    Learnable,
    LeavesOneOut,
    Rule,
    Scorer,
)
from bayescmp.families.prior import BlockPrior, Prior
from bayescmp.families.scorers import log_or_zero
from bayescmp.kernels import summing_kernel

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen


class Shares(NamedTuple):
    probability: np.ndarray


class Dirichlet(NamedTuple):
    concentration: np.ndarray  # 0 for a slot that is left out


def wald_interval(p: np.ndarray, n: np.ndarray, z: float) -> tuple[np.ndarray, np.ndarray]:
    reach = z * np.sqrt(p * (1 - p) / n)
    return np.maximum(p - reach, 0), np.minimum(p + reach, 1)


def wilson_interval(p: np.ndarray, n: np.ndarray, z: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson (1927): the proportions that a score test would not reject."""
    centre, reach = p + z**2 / (2 * n), z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
    lower, upper = (centre - reach) / (1 + z**2 / n), (centre + reach) / (1 + z**2 / n)
    return np.where(p == 0, 0.0, lower), np.where(p == 1, 1.0, upper)


def is_smoothed(pseudo: np.ndarray | float) -> np.ndarray | bool:
    """Whether any class adds a pseudo-count: for each slot, if they differ."""
    if isinstance(pseudo, np.ndarray):
        return (np.atleast_2d(pseudo) > 0).any(axis=0)
    return bool(pseudo > 0)


class Proportions[X, S: Arrays](Learnable[X, S, Shares, Dirichlet]):
    """A subclass supplies `support` (the counts), `sizes`, `active` and how rows are scored."""

    interval_names: ClassVar = {"probability": ("wilson", "wald")}
    prior_fields = ("alpha",)
    # Per level, so that the same hyperprior suits two levels or a vocabulary.
    hyperpriors = (Hyperprior("concentration", 0.0, 1.5),)

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """(simplexes,) the number of slots in each."""

    @abstractmethod
    def active(self, stats: S, less: int = 0) -> np.ndarray:
        """(slots,) False where left out of the product, even with `less` fewer rows holding it."""

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        sizes = self.sizes[self.sizes > 0]
        return sizes.cumsum() - sizes, sizes

    @cached_property
    def simplex(self) -> np.ndarray:
        """(slots,) which simplex each is in."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each slot, the sum over its simplex."""
        starts, sizes = self._runs
        if len(sizes) <= 1:
            return values.sum(axis=-1, keepdims=True)
        return np.add.reduceat(values, starts, axis=-1).repeat(sizes, axis=-1)

    def normalised(self, mass: np.ndarray, active: np.ndarray) -> Shares:
        """Negative mass is none. With none at all, levels are equally likely: the limit λ → 0."""
        rows = (-1, mass.shape[-1]) if mass.size else (0, 0)
        active = active if active.ndim == 1 else active.reshape(rows)[:1].ravel()
        return Shares(_normalised(mass.reshape(rows), active, self.sizes).reshape(mass.shape))

    def pseudo_counts(self, stats: S, rule: Rule) -> np.ndarray | float:
        """Every rule's probabilities are proportional to the counts plus these."""
        if rule.kind in ("estimate", "complement"):
            return rule.smoothing
        if rule.hyper is not None:
            return self.prior(stats, rule).concentration[0]
        return cast("np.ndarray | float", rule.prior.alpha) - (rule.kind == "mode")

    def counted(self, stats: S, prior: BlockPrior, less: int = 0) -> np.ndarray:
        """The slots that are `active`, and those that the prior names."""
        active = self.active(stats, less)
        return active if isinstance(prior, Prior) else active | prior.named

    def used(
        self, stats: S, prior: BlockPrior, pseudo: np.ndarray | float, less: int = 0
    ) -> np.ndarray:
        """With no pseudo-count, a slot that no class has seen cannot tell them apart."""
        counted, smoothed = self.counted(stats, prior, less), is_smoothed(pseudo)
        return counted if smoothed is True else counted & (smoothed | (self.seen(stats) > less))

    def seen(self, stats: S) -> np.ndarray:
        return self.support(stats).sum(axis=0)

    def scorer(self, stats: S, rule: Rule) -> Scorer:
        if rule.kind == "predictive":
            return super().scorer(stats, rule)
        pseudo = self.pseudo_counts(stats, rule)
        mass = self.tallies(stats, rule) + pseudo
        return self.density(self.normalised(mass, self.used(stats, rule.prior, pseudo)))

    def tallies(self, stats: S, rule: Rule) -> np.ndarray:
        """The counts that the rule estimates from."""
        return self.support(stats)

    def estimate(self, stats: S, rule: Rule) -> Shares:
        return self.normalised(self.tallies(stats, rule) + rule.smoothing, self.active(stats))

    def intervals(self, stats: S, rule: Rule, level: float, wald: bool) -> dict[str, Interval]:
        """The interval comes from the counts alone: smoothing moves only the estimate."""
        counts = self.tallies(stats, rule) * self.active(stats)
        n = self.totals(counts)
        with np.errstate(divide="ignore", invalid="ignore"):
            p = counts / n
            lower, upper = (wald_interval if wald else wilson_interval)(
                p, n, special.ndtri(0.5 + level / 2)
            )
            se = np.sqrt(p * (1 - p) / n)
        lower, upper = np.where(n > 0, lower, 0.0), np.where(n > 0, upper, 1.0)
        estimate = self.estimate(stats, rule).probability
        return {"probability": Interval(estimate, se, lower, upper, ~((p > 0) & (p < 1)))}

    def fixed_prior(self, stats: S, prior: BlockPrior) -> Dirichlet:
        return Dirichlet(np.asarray(prior.alpha, np.float64) * self.counted(stats, prior))

    def update(self, prior: Dirichlet, stats: S) -> Dirichlet:
        return Dirichlet(prior.concentration + self.support(stats) * (prior.concentration > 0))

    def prior_weight(self, prior: Dirichlet, posterior: Dirichlet) -> dict[str, np.ndarray]:
        before, after = self.totals(prior.concentration), self.totals(posterior.concentration)
        return {"probability": before / after}

    def mean(self, posterior: Dirichlet) -> Shares:
        return self.normalised(posterior.concentration, posterior.concentration > 0)

    def mode(self, posterior: Dirichlet) -> Shares:
        """A level whose concentration is under 1 has its highest density at 0."""
        return self.normalised(posterior.concentration - 1, posterior.concentration > 0)

    def marginals(self, posterior: Dirichlet) -> "dict[str, rv_frozen]":
        from scipy import stats

        own = np.where(posterior.concentration > 0, posterior.concentration, np.nan)
        rest = self.totals(posterior.concentration) - own
        return {"probability": stats.beta(own, np.maximum(rest, 1e-12))}

    def draw(
        self,
        conjugate: Dirichlet,
        slots: np.ndarray,
        size: tuple[int, ...],
        rng: np.random.Generator,
    ) -> Shares:
        return self._drawn(*self._split(conjugate.concentration, slots), slots, size, rng)

    def _split(self, values: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values at some slots, and for each of those the sum of its simplex's other ones."""
        others = values.copy()
        others[..., slots] = 0
        return values[..., slots], np.broadcast_to(self.totals(others), others.shape)[..., slots]

    def _drawn(
        self,
        own: np.ndarray,
        rest: np.ndarray,
        slots: np.ndarray,
        size: tuple[int, ...],
        rng: np.random.Generator,
    ) -> Shares:
        """Independent Gammas over their sum. A simplex's other slots share one Gamma."""
        gammas = np.maximum(rng.gamma(own, size=size), 1e-300) * (own > 0)
        _, starts, sizes = np.unique(self.simplex[slots], return_index=True, return_counts=True)
        totals = np.add.reduceat(gammas, starts, axis=-1)
        if len(slots) < len(self.simplex):
            totals += rng.gamma(rest[..., starts], size=totals.shape)
        return Shares(gammas / np.where(own > 0, totals.repeat(sizes, axis=-1), np.nan))

    def overlaid(self, point: Shares, known: Shares, slots: np.ndarray) -> Shares:
        """The other slots of a simplex share what the known ones leave."""
        given, others = np.zeros(point.probability.shape), np.nan_to_num(point.probability)
        given[..., slots], others[..., slots] = np.nan_to_num(known.probability), 0
        left = np.maximum(1 - self.totals(given), 1e-300)
        shares = given + left * (others / np.maximum(self.totals(others), 1e-300))
        return Shares(np.where(np.isnan(point.probability), np.nan, shares))

    def predictive(self, posterior: Dirichlet) -> Scorer:
        return self.density(self.mean(posterior))

    def log_marginal(self, prior: Dirichlet, stats: S) -> np.ndarray | float:
        """(simplexes,) whose sum is the block's."""

        def log_beta(alpha: np.ndarray) -> np.ndarray:
            totals = np.add.reduceat(alpha, self._runs[0], axis=-1)
            levels, wholes = (special.gammaln(np.where(a > 0, a, 1)) for a in (alpha, totals))
            return np.add.reduceat(levels, self._runs[0], axis=-1) - wholes

        gains = log_beta(self.update(prior, stats).concentration) - log_beta(prior.concentration)
        by_simplex = np.zeros(len(self.sizes))
        by_simplex[self.sizes > 0] = gains.sum(axis=0)
        return by_simplex

    def averaged(self, draws: Shares, slots: np.ndarray, rest: Dirichlet) -> Scorer:
        mean = Shares(draws.probability.mean(axis=0))
        return self.density(self.overlaid(self.mean(rest), mean, slots))

    def base(self, stats: S) -> np.ndarray:
        """(slots,) the centre of a learnt prior, scaled to average 1 in each simplex.

        It is the frequencies pooled over classes. Those of a vocabulary would fit its largest class
        so well that the concentration ran to infinity, so a tied block's centre is even.
        """
        active = self.active(stats)
        if self.tied:
            return 1.0 * active
        pooled = self.normalised(self.seen(stats) + 1, active).probability
        return np.where(active, pooled * self.totals(active * 1.0), 0.0)

    def learnt_prior(self, stats: S, *hyper: np.ndarray) -> Dirichlet:
        strength = hyper[0] if self.tied else hyper[0][..., self.simplex]
        return Dirichlet(strength * self.base(stats))

    def evidence_cells(self, stats: S) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        return self._cells(self.base(stats), stats)

    @staticmethod
    def evidence(
        hyper: Sequence[np.ndarray], cells: Sequence[np.ndarray], xp: SimpleNamespace
    ) -> np.ndarray:
        base, count, power = cells
        return power * xp.gammaln(hyper[0] * base + count)

    def learnt_predictive(self, stats: S, rule: Rule) -> Scorer:
        return self.density(self.learnt_mean(stats, rule))

    def learnt_mean(self, stats: S, rule: Rule) -> Shares:
        """The mean of (s · base + count) / (s · Σ base + Σ count) over the rule's draws of s.

        That is linear in a slot's base and count, so draws are averaged once for each simplex.
        """
        assert rule.hyper is not None
        base, (starts, sizes) = self.base(stats), self._runs
        counts, strengths = self.support(stats) * (base > 0), np.exp(rule.hyper[0])
        strengths = strengths if self.tied else strengths[:, self.simplex[starts]]
        prior, rows = self.totals(base)[starts], self.totals(counts)[:, starts]
        of_base, of_counts = np.zeros((2, *rows.shape))
        for some in chunks(len(strengths), rows.size):
            strength = strengths[some, None]
            share = 1 / np.where(prior > 0, strength * prior + rows, 1)
            of_base += (strength * share).sum(axis=0)
            of_counts += share.sum(axis=0)
        mass = base * of_base.repeat(sizes, axis=1) + counts * of_counts.repeat(sizes, axis=1)
        return self.normalised(mass, base > 0)

    def learnt_draws(
        self, stats: S, rule: Rule, slots: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Shares]:
        assert rule.hyper is not None
        base = self.base(stats)
        counts, other_counts = self._split(self.support(stats) * (base > 0), slots)
        base, other_base = self._split(base, slots)
        for some in chunks(rule.hyper.shape[1], counts.size):
            strength = np.exp(rule.hyper[0, some, None])
            strength = strength if self.tied else strength[..., self.simplex[slots]]
            own, rest = strength * base + counts, strength * other_base + other_counts
            yield self._drawn(own, rest, slots, own.shape, rng)

    def _cells(self, alpha: np.ndarray, stats: S) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The marginal likelihood as Π Γ(α + count)^power, with each factor's simplex.

        It is Π Γ(α + n)/Γ(α) of the levels over the same of their totals. Equal factors are joined:
        most of a vocabulary's cells repeat a few small counts.
        """
        counts, starts = self.support(stats) * (alpha > 0), self._runs[0]
        signs = np.r_[np.ones(len(alpha)), -np.ones(len(starts))]
        counts = np.hstack([counts, self.totals(counts)[:, starts]])
        alpha = np.r_[alpha, self.totals(alpha)[starts]]
        simplex = np.r_[self.simplex, self.simplex[starts]]
        slot, seen = counts.nonzero()[1], counts[counts != 0]
        slot, count = np.r_[slot, slot], np.r_[seen, np.zeros(len(seen))]
        power = signs[slot] * np.where(count > 0, 1, -1)
        kind = np.unique_inverse(alpha).inverse_indices[slot] if self.tied else slot
        distinct, rank = np.unique_inverse(count)
        _, first, which, _ = np.unique_all(kind * len(distinct) + rank)
        return simplex[slot[first]], (alpha[slot[first]], count[first], np.bincount(which, power))


class Factorised[X, S: Arrays](Proportions[X, S], LeavesOneOut[X, S]):
    """One whose score is a sum over a row's own slots."""

    @abstractmethod
    def from_logs(self, table: np.ndarray) -> Scorer:
        """The scorer that reads (classes, slots) log probabilities."""

    def density(self, point: Shares) -> Scorer:
        return self.from_logs(log_or_zero(point.probability))

    def held_out_logs(self, stats: S, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """(classes, slots) log probabilities once a row holding that slot has gone.

        The first table is for a row of another class, the second for one of that very class.
        """
        counts, pseudo = self.support(stats), self.pseudo_counts(stats, rule)
        used = self.used(stats, rule.prior, pseudo)
        mass, fewer = (np.maximum(counts - less + pseudo, 0) * used for less in (0, 1))
        totals, even = self.totals(mass), 1 / np.maximum(self.totals(used * 1.0), 1)
        left = totals - mass + fewer
        with np.errstate(divide="ignore", invalid="ignore"):
            other = np.where(totals > 0, mass / totals, even)
            own = np.where(counts > 0, np.where(left > 1e-13, fewer / left, even), np.nan)
        stays = self.used(stats, rule.prior, pseudo, less=1)
        other, own = np.where(stays, other, np.nan), np.where(stays, own, np.nan)
        return log_or_zero(other), log_or_zero(own)


@summing_kernel
def _normalised(mass: np.ndarray, active: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    shares = np.empty(mass.shape)
    for row in range(len(mass)):
        start = np.uint64(0)
        for size in sizes:
            total, levels, stop = 0.0, 0, start + np.uint64(size)
            for slot in range(start, stop):
                own = max(mass[row, slot], 0.0)
                total, levels = total + (own if active[slot] else 0.0), levels + active[slot]
            for slot in range(start, stop):
                share = max(mass[row, slot], 0.0) / total if total > 0 else 1 / levels
                shares[row, slot] = share if active[slot] else np.nan
            start = stop
    return shares
