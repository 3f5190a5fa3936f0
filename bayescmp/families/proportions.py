"""What the categorical, Bernoulli and multinomial families share.

Their slots fall into simplexes (a column's levels, a block's words), each with

    θ | class ~ Dirichlet(α)      posterior Dirichlet(α + counts)      estimate ∝ counts + λ
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from bayescmp.families.base import Family, Hyperprior, Interval, Prior, Rule, Scorer
from bayescmp.families.scorers import log_or_zero
from bayescmp.kernels import summing_kernel


class Point(NamedTuple):
    probability: np.ndarray


class Dirichlet(NamedTuple):
    concentration: np.ndarray  # 0 for a slot that is left out


def wald_interval(p: Any, n: Any, z: float) -> tuple[Any, Any]:
    reach = z * np.sqrt(p * (1 - p) / n)
    return np.maximum(p - reach, 0), np.minimum(p + reach, 1)


def wilson_interval(p: Any, n: Any, z: float) -> tuple[Any, Any]:
    """Wilson (1927): the proportions that a score test would not reject."""
    centre, reach = p + z**2 / (2 * n), z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
    lower, upper = (centre - reach) / (1 + z**2 / n), (centre + reach) / (1 + z**2 / n)
    return np.where(p == 0, 0.0, lower), np.where(p == 1, 1.0, upper)


class Proportions(Family):
    """A subclass supplies `support` (the counts), `sizes`, `active` and how rows are scored."""

    closed_form = "rare levels"
    interval_names: ClassVar = {"probability": ("wilson", "wald")}
    # Per level, so that the same hyperprior suits two levels or a vocabulary.
    hyperpriors = (Hyperprior("concentration", 0.0, 1.5),)

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """(simplexes,) the number of slots in each."""

    @abstractmethod
    def active(self, stats: Any, less: int = 0) -> np.ndarray:
        """(slots,) False where left out of the product, even with `less` fewer rows holding it."""

    @abstractmethod
    def from_logs(self, table: np.ndarray) -> Scorer:
        """The scorer that reads (classes, slots) log probabilities."""

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        sizes = self.sizes[self.sizes > 0]
        return sizes.cumsum() - sizes, sizes

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each slot, the sum over its simplex."""
        starts, sizes = self._runs
        if len(sizes) <= 1:
            return values.sum(axis=-1, keepdims=True)
        return np.add.reduceat(values, starts, axis=-1).repeat(sizes, axis=-1)

    def normalised(self, mass: np.ndarray, active: np.ndarray) -> Point:
        """Negative mass is none. With none at all, levels are equally likely: the limit λ → 0."""
        rows = (-1, mass.shape[-1]) if mass.size else (0, 0)
        active = active if active.ndim == 1 else active.reshape(rows)[:1].ravel()
        return Point(_normalised(mass.reshape(rows), active, self.sizes).reshape(mass.shape))

    def pseudo_counts(self, stats: Any, rule: Rule) -> Any:
        """Every rule's probabilities are proportional to the counts plus these."""
        if rule.kind in ("estimate", "complement"):
            return rule.smoothing
        if rule.hyper is not None:
            return self.learnt_prior(stats, rule.hyper).concentration[0]
        return rule.prior.alpha - (rule.kind == "mode")

    def used(self, stats: Any, pseudo: Any, less: int = 0) -> np.ndarray:
        """With no pseudo-count, a slot that no class has seen cannot tell them apart."""
        active = self.active(stats, less)
        smoothed = isinstance(pseudo, np.ndarray) or pseudo > 0
        return active if smoothed else active & (self.seen(stats) > less)

    def seen(self, stats: Any) -> np.ndarray:
        return self.support(stats).sum(axis=0)

    def scorer(self, stats: Any, rule: Rule) -> Scorer:
        if rule.kind == "predictive":
            return super().scorer(stats, rule)
        pseudo = self.pseudo_counts(stats, rule)
        mass = self.tallies(stats, rule) + pseudo
        return self.density(self.normalised(mass, self.used(stats, pseudo)))

    def tallies(self, stats: Any, rule: Rule) -> np.ndarray:
        """The counts that the rule estimates from."""
        return self.support(stats)

    def estimate(self, stats: Any, rule: Rule) -> Point:
        return self.normalised(self.tallies(stats, rule) + rule.smoothing, self.active(stats))

    def intervals(self, stats: Any, rule: Rule, level: float, wald: bool) -> dict[str, Interval]:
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

    def density(self, point: Point) -> Scorer:
        return self.from_logs(log_or_zero(point.probability))

    def prior(self, stats: Any, prior: Prior) -> Dirichlet:
        return Dirichlet(prior.alpha * self.active(stats))

    def update(self, prior: Dirichlet, stats: Any) -> Dirichlet:
        return Dirichlet(prior.concentration + self.support(stats) * (prior.concentration > 0))

    def prior_weight(self, prior: Dirichlet, posterior: Dirichlet) -> dict[str, np.ndarray]:
        before, after = self.totals(prior.concentration), self.totals(posterior.concentration)
        return {"probability": before / after}

    def mean(self, posterior: Dirichlet) -> Point:
        return self.normalised(posterior.concentration, posterior.concentration > 0)

    def mode(self, posterior: Dirichlet) -> Point:
        """A level whose concentration is under 1 has its highest density at 0."""
        return self.normalised(posterior.concentration - 1, posterior.concentration > 0)

    def marginals(self, posterior: Dirichlet) -> dict[str, Any]:
        from scipy import stats

        own = np.where(posterior.concentration > 0, posterior.concentration, np.nan)
        rest = self.totals(posterior.concentration) - own
        return {"probability": stats.beta(own, np.maximum(rest, 1e-12))}

    def draw(self, posterior: Dirichlet, rng: np.random.Generator) -> Point:
        active = posterior.concentration > 0
        return self.normalised(np.maximum(rng.gamma(posterior.concentration), 1e-300), active)

    def predictive(self, posterior: Dirichlet) -> Scorer:
        return self.density(self.mean(posterior))

    def log_marginal(self, prior: Dirichlet, stats: Any) -> float:
        _, (alpha, count, power) = self._cells(prior.concentration, stats)
        return float(np.sum(power * special.gammaln(alpha + count)))

    def variation(self, posterior: Dirichlet) -> np.ndarray:
        """Each probability's squared coefficient of variation."""
        own, total = posterior.concentration, self.totals(posterior.concentration)
        return (total - own) / np.where(own > 0, own, np.nan) / (total + 1)

    def averaged(self, posterior: Any, draws: Point, slots: np.ndarray, noise: float) -> Scorer:
        probability = self.mean(posterior).probability
        steady = self.variation(posterior)[:, slots] <= noise**2
        mean = draws.probability.mean(axis=0)
        probability[:, slots] = np.where(steady, mean, probability[:, slots])
        return self.density(Point(probability))

    def held_out_logs(self, stats: Any, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """(classes, slots) log probabilities once a row holding that slot has gone.

        The first table is for a row of another class, the second for one of that very class.
        """
        counts, pseudo = self.support(stats), self.pseudo_counts(stats, rule)
        used = self.used(stats, pseudo)
        mass, fewer = (np.maximum(counts - less + pseudo, 0) * used for less in (0, 1))
        totals, even = self.totals(mass), 1 / np.maximum(self.totals(used * 1.0), 1)
        left = totals - mass + fewer
        with np.errstate(divide="ignore", invalid="ignore"):
            other = np.where(totals > 0, mass / totals, even)
            own = np.where(counts > 0, np.where(left > 1e-13, fewer / left, even), np.nan)
        stays = self.used(stats, pseudo, less=1)
        return log_or_zero(np.where(stays, other, np.nan)), log_or_zero(
            np.where(stays, own, np.nan)
        )

    def base(self, stats: Any) -> np.ndarray:
        """(slots,) the centre of a learnt prior, scaled to average 1 in each simplex.

        It is the frequencies pooled over classes. Those of a vocabulary would fit its largest class
        so well that the concentration ran to infinity, so a tied block's centre is even.
        """
        active = self.active(stats)
        if self.tied:
            return 1.0 * active
        pooled = self.normalised(self.seen(stats) + 1, active).probability
        return np.where(active, pooled * self.totals(active * 1.0), 0.0)

    def learnt_prior(self, stats: Any, hyper: np.ndarray) -> Dirichlet:
        strength = np.exp(hyper[0])
        if strength.shape[-1] > 1:
            strength = strength.repeat(self.sizes, axis=-1)
        return Dirichlet((strength * self.base(stats))[..., None, :])

    def evidence_cells(self, stats: Any) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        return self._cells(self.base(stats), stats)

    @staticmethod
    def evidence(hyper: Any, cells: Any, xp: Any) -> Any:
        base, count, power = cells
        return power * xp.gammaln(xp.exp(hyper[0]) * base + count)

    def mixed(self, posteriors: Dirichlet) -> Scorer:
        return self.density(Point(self.mean(posteriors).probability.mean(axis=0)))

    def _cells(self, alpha: np.ndarray, stats: Any) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The marginal likelihood as Π Γ(α + count)^power, with each factor's simplex.

        It is Π Γ(α + n)/Γ(α) of the levels over the same of their totals. Equal factors are joined:
        most of a vocabulary's cells repeat a few small counts.
        """
        counts, starts = self.support(stats) * (alpha > 0), self._runs[0]
        simplex = np.arange(len(self.sizes)).repeat(self.sizes)
        signs = np.r_[np.ones(len(simplex)), -np.ones(len(starts))]
        counts = np.hstack([counts, self.totals(counts)[:, starts]])
        alpha, simplex = np.r_[alpha, self.totals(alpha)[starts]], np.r_[simplex, simplex[starts]]
        slot, seen = counts.nonzero()[1], counts[counts != 0]
        slot, count = np.r_[slot, slot], np.r_[seen, 0 * seen]
        power = signs[slot] * np.where(count > 0, 1, -1)
        keys = (alpha[slot] if self.tied else slot) + 1j * count
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        return simplex[slot[first]], (alpha[slot[first]], count[first], np.bincount(which, power))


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
