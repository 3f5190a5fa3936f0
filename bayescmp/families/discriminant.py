"""Real-valued columns with a covariance: linear and quadratic discriminant analysis.

    x | class ~ Normal(μ, Σ)      lda: one Σ for all the classes      qda: one for each

`scatter.py` has the statistics, `covariance_estimates.py` maximum likelihood, `wishart.py` the
conjugate prior and `elliptical.py` the densities. Under qda, each column's own mean and variance
are those of the naive model.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self, cast

import numpy as np

from bayescmp.data.bins import Bins
from bayescmp.data.columns import Reader, chunks
from bayescmp.data.jointly import (
    MOST_COLUMNS,
    MOST_PRODUCTS,
    Jointly,
    RoundedJointly,
    most_columns,
)
from bayescmp.errors import UserError
from bayescmp.families import covariance_estimates, learnt_wishart, scatter, wishart
from bayescmp.families.averaged_normal import AveragedNormal
from bayescmp.families.base import (
    Extent,
    Family,
    Hyperprior,
    Interval,
    Learnable,
    Rule,
    Scorer,
    mapped,
)
from bayescmp.families.binned import Binned
from bayescmp.families.dependent import Dependent, count_levels, most_telling
from bayescmp.families.elliptical import CommonQuadratic, Discriminants, Elliptical, cholesky
from bayescmp.families.gaussian import Gaussian
from bayescmp.families.prior import BlockPrior
from bayescmp.families.scatter import Scatter, by_group, diagonal
from bayescmp.families.scorers import Mixture, Sum
from bayescmp.families.wishart import MultivariateNormal, NormalInverseWishart, pairs

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

_MIXED = 16  # draws of a learnt prior whose predictives are averaged
_MOST_HELD = 2**27  # classes x columns², which only later batches' new classes can reach


class Discriminant(
    Learnable[np.ndarray, Scatter, MultivariateNormal, NormalInverseWishart], Dependent
):
    name = "gaussian"
    encoder = Jointly
    structure: ClassVar[str]
    shared: ClassVar[bool]  # whether the classes have one covariance
    interval_names: ClassVar = Gaussian.interval_names | {"correlation": ("Fisher z",)}
    prior_fields = Gaussian.prior_fields
    hyperpriors: ClassVar[tuple[Hyperprior, ...]] = learnt_wishart.HYPERPRIORS
    evidence = staticmethod(learnt_wishart.evidence)

    @classmethod
    def over(cls, naive: Gaussian, classes: int) -> Self:
        encoding = naive.encoding
        among = encoding.width if encoding.width > most_columns(classes) else 0
        return cls(Jointly(encoding.columns, encoding.names, among))

    @property
    def terms(self) -> int:
        return 1

    def size(self, classes: int, slots: int) -> int:
        return classes * slots + (1 if self.shared else classes) * slots * (slots + 1) // 2

    def support(self, stats: Scatter) -> np.ndarray:
        return stats.columns.count

    def extent(self, parameter: str, stats: Scatter) -> Extent:
        labels, listed, counts, _ = super().extent(parameter, stats)
        shared = self.shared and parameter != "mean"
        if parameter == "correlation":
            (i, j), names = pairs(len(listed)), labels["column"]
            labels = {"column": names[i], "level": labels["level"][i], "other_column": names[j]}
            listed, counts = listed[i], stats.rows_with(i, j)
        return Extent(labels, listed, by_group(counts, shared), shared)

    def places(self, parameter: str, slots: np.ndarray) -> np.ndarray:
        if parameter != "correlation":
            return slots
        i, j = (slots[each] for each in pairs(len(slots)))
        return j * (j - 1) // 2 + i

    def in_use(self, stats: Scatter, rule: Rule) -> np.ndarray:
        return Gaussian(self.encoding).in_use(stats.columns, rule._replace(hyper=None))

    def within_limits(
        self, read: Reader, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> Sequence[Family]:
        """Once it must choose, it keeps no more than a column for every two rows of a group."""
        encoding = self.encoding
        if encoding.width != encoding.among:
            return [self]
        rows = weights.sum() / (1 if self.shared else classes)
        most = min(most_columns(classes), max(int(rows / 2), 2))
        bins = Binned(Bins(encoding.columns, encoding.names)).adapted(read, weights)
        ranked = most_telling(count_levels(bins, read, y, weights, classes), bins.sizes)
        kept, rest = (encoding.at(np.sort(some)) for some in np.split(ranked, [most]))
        return [self.having(kept), Gaussian(rest.apart())]

    @property
    def note(self) -> str | None:
        if not self.encoding.among:
            return None
        return (
            f"structure={self.structure} is limited to {MOST_COLUMNS} columns, and to "
            f"{MOST_PRODUCTS:,} classes x columns squared. It gives a covariance to the "
            f"{self.encoding.width:,} most telling of {self.encoding.among:,} numeric columns, "
            "as many as those limits and the rows allow, and the others stay naive."
        )

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> Scatter:
        if classes * x.shape[1] ** 2 > _MOST_HELD:
            raise UserError(
                f"{classes:,} classes are too many for a covariance of {x.shape[1]:,} columns. "
                "Name them all in the first batch, so that it keeps the most telling columns."
            )
        own = Gaussian(self.encoding).statistics(x, y, weights, classes)
        stats = scatter.scatter_of(x, y, weights, own)
        squares = self.encoding.blurred(stats.squares.mT, stats.count.mT).mT
        stats = stats._replace(squares=squares)
        diagonal(stats.products)[:] = stats.columns.squares
        return stats

    def merge(self, a: Scatter, b: Scatter) -> Scatter:
        return scatter.merge(a, b)

    def discounted(self, stats: Scatter, share: float) -> Scatter:
        return mapped(stats, lambda each: each * share)._replace(mean=stats.mean)

    def estimate(self, stats: Scatter, rule: Rule) -> MultivariateNormal:
        return MultivariateNormal.of(*covariance_estimates.estimate(stats, rule, self.shared))

    def intervals(
        self, stats: Scatter, rule: Rule, level: float, wald: bool
    ) -> dict[str, Interval]:
        return covariance_estimates.intervals(stats, rule, self.shared, level)

    def density(self, point: MultivariateNormal) -> Elliptical:
        return Elliptical.of(point.mean, point.covariance)

    def scorer(self, stats: Scatter, rule: Rule) -> Scorer:
        if rule.kind == "predictive":
            return super().scorer(stats, rule)
        if rule.kind == "mode":
            whole = self.density(self.mode(self.posterior(stats, rule)))
        else:
            whole = Elliptical.of(*covariance_estimates.estimate(stats, rule, self.shared))
        return Discriminants.of(whole) if self.shared else whole

    def common_terms(self, stats: Scatter, rule: Rule) -> list[Scorer]:
        if not self.shared or rule.kind == "predictive":
            return []
        return [CommonQuadratic.of(cast(Discriminants, self.scorer(stats, rule)).whole)]

    def simulate(
        self, point: MultivariateNormal, y: np.ndarray, rng: np.random.Generator, like: np.ndarray
    ) -> np.ndarray:
        roots = cholesky(scatter.correlation_of(point.covariance))
        group, z = y // (len(point.mean) // len(roots)), rng.standard_normal(like.shape)
        order = np.argsort(group, kind="stable")
        ends = np.bincount(group, minlength=len(roots)).cumsum()
        for root, rows in zip(roots, np.split(order, ends[:-1]), strict=True):
            z[rows] = z[rows] @ root.T
        return np.where(np.isnan(like), np.nan, point.mean[y] + z * np.sqrt(point.variance[group]))

    def fixed_prior(self, stats: Scatter, prior: BlockPrior) -> NormalInverseWishart:
        own = stats.columns
        naive = Gaussian(self.encoding).fixed_prior(own, prior)
        mean, kappa, shape, rate = (each + np.zeros(own.count.shape) for each in naive)
        used = ~np.isnan(rate[0])
        for name, values in ("kappa", kappa), ("shape", shape):
            if not wishart.is_even(values[:, used]):
                raise UserError(
                    f"Under structure={self.structure} the prior's {name} must be the same for "
                    "all the numeric columns. Set it in the outer Prior; mean and rate may differ."
                )
        if self.shared:
            if not (wishart.is_even(shape.T[used]) and wishart.is_even(rate.T[used])):
                raise UserError(
                    "Under structure=lda the classes share a covariance, so the prior's shape and "
                    "rate must be the same in every class. Set them by column, or use qda."
                )
            shape, rate = shape[:1], rate[:1]
        return NormalInverseWishart(mean, kappa, shape, rate, np.eye(len(used))[None])

    def update(self, prior: NormalInverseWishart, stats: Scatter) -> NormalInverseWishart:
        return wishart.update(prior, stats, self.shared)

    def prior_weight(
        self, prior: NormalInverseWishart, posterior: NormalInverseWishart
    ) -> dict[str, np.ndarray]:
        (i, j), share = pairs(prior.rate.shape[-1]), prior.rate / posterior.rate
        own = Gaussian(self.encoding).prior_weight(prior.by_column, posterior.by_column)
        # The prior adds to Ψ's diagonal alone, and its `share` of that dilutes a correlation.
        return own | {"correlation": 1 - np.sqrt((1 - share[..., i]) * (1 - share[..., j]))}

    def mode(self, posterior: NormalInverseWishart) -> MultivariateNormal:
        return wishart.mode(posterior)

    def marginals(self, posterior: NormalInverseWishart) -> "dict[str, rv_frozen]":
        own = Gaussian(self.encoding).marginals(posterior.by_column)
        return own | {"correlation": wishart.correlation_marginal(posterior)}

    def predictive(self, posterior: NormalInverseWishart) -> Scorer:
        return wishart.predictive(posterior)

    def log_marginal(self, prior: NormalInverseWishart, stats: Scatter) -> float:
        used = prior.used
        counts = stats.rows_with(used[:, None], used)
        if not wishart.is_even(counts.reshape(len(counts), -1)):
            raise UserError(
                f"Under structure={self.structure}, rows with missing numeric cells leave the "
                "marginal likelihood with no closed form."
            )
        ratio = wishart.log_normaliser(self.update(prior, stats)) - wishart.log_normaliser(prior)
        return ratio - float(diagonal(counts).sum() * np.log(np.pi) / 2)

    def draw(
        self,
        conjugate: NormalInverseWishart,
        slots: np.ndarray,
        size: tuple[int, ...],
        rng: np.random.Generator,
    ) -> MultivariateNormal:
        return wishart.draw(conjugate, slots, size[0], rng)

    def overlaid(
        self, point: MultivariateNormal, known: MultivariateNormal, slots: np.ndarray
    ) -> MultivariateNormal:
        return wishart.with_margin(point, known, slots)

    def averaged(
        self, draws: MultivariateNormal, slots: np.ndarray, rest: NormalInverseWishart
    ) -> Scorer:
        drawn = AveragedNormal.of(draws, slots, rest.kappa.min(axis=0)[slots].round(6))
        if np.isin(rest.used, slots).all():
            return drawn
        # The other columns given these, whose parameters are independent of these columns' own.
        margin = wishart.predictive(rest, slots).scaled(-np.ones(1))
        return Sum([drawn, wishart.predictive(rest), margin])

    def for_learning(self) -> Self:
        encoding = self.encoding
        return type(self)(RoundedJointly(encoding.columns, encoding.names, encoding.among))

    def for_weighing(self) -> list[Learnable]:
        return [self.for_learning(), Binned(Bins(self.encoding.columns, self.encoding.names))]

    def learnt_prior(self, stats: Scatter, *hyper: np.ndarray) -> NormalInverseWishart:
        return learnt_wishart.prior(learnt_wishart.target(stats, self.shared), *hyper)

    def evidence_cells(self, stats: Scatter) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        cells = learnt_wishart.cells(stats, self.shared)
        return np.zeros(len(cells[0]), int), cells

    def learnt_predictive(self, stats: Scatter, rule: Rule) -> Scorer:
        assert rule.hyper is not None
        ranks = ((np.arange(_MIXED) + 0.5) / _MIXED * rule.hyper.shape[1]).astype(int)
        few = rule.hyper[:, rule.hyper[0, :, 0].argsort()[ranks]]
        return super().learnt_predictive(stats, rule._replace(hyper=few))

    def learnt_draws(
        self, stats: Scatter, rule: Rule, slots: np.ndarray, rng: np.random.Generator
    ) -> Iterator[MultivariateNormal]:
        """From these columns' margin, which costs nothing for the others."""
        assert rule.hyper is not None
        target, own = learnt_wishart.target(stats, self.shared).at(slots), stats.at(slots)
        for some in chunks(rule.hyper.shape[1], self.size(len(own.count), len(slots))):
            prior = learnt_wishart.prior(target, *np.exp(rule.hyper[:, some, None]))
            draws = some.stop - some.start
            yield wishart.draw(self.update(prior, own), np.arange(len(slots)), draws, rng)

    def mixed(self, posteriors: NormalInverseWishart) -> Scorer:
        each = zip(*posteriors[2:], strict=True)
        return Mixture([self.predictive(NormalInverseWishart(*posteriors[:2], *at)) for at in each])


class LinearDiscriminant(Discriminant):
    structure, shared = "lda", True


class QuadraticDiscriminant(Discriminant):
    structure, shared = "qda", False
