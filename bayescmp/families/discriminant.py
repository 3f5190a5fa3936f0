"""Real-valued columns with a covariance: linear and quadratic discriminant analysis.

    x | class ~ Normal(μ, Σ)      lda: one Σ for all the classes      qda: one for each

`wishart.py` has the conjugate prior. Each variance and mean follows the formulas of `gaussian.py`,
so that this model is the naive one with correlations added.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy import special

from bayescmp.data.bins import Bins, Rounded
from bayescmp.data.columns import Reader
from bayescmp.data.encoding import Numbers
from bayescmp.data.jointly import (
    MOST_COLUMNS,
    MOST_PRODUCTS,
    Jointly,
    RoundedJointly,
    most_columns,
)
from bayescmp.errors import UserError
from bayescmp.families import gaussian, learnt_wishart, scatter, wishart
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
from bayescmp.families.conditionals import Conditionals
from bayescmp.families.dependent import Dependent, count_levels, most_telling
from bayescmp.families.elliptical import Discriminants, Elliptical, Quadratic, cholesky
from bayescmp.families.gaussian import Gaussian, Moments, Normal, NormalGamma
from bayescmp.families.prior import BlockPrior
from bayescmp.families.scatter import Scatter, by_group, diagonal, outer
from bayescmp.families.scorers import Mixture, Sum
from bayescmp.families.wishart import MultivariateNormal, NormalInverseWishart, pairs

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

_MIXED = 16  # draws of a learnt prior whose predictives are averaged
_MOST_HELD = 2**26  # classes x columns², which only later batches' new classes can reach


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
        columns, names = naive.encoding.columns, naive.encoding.names
        return cls(Jointly(columns, names, len(columns) * (len(columns) > most_columns(classes))))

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
            listed, counts = listed[i], stats.count[:, i, 0 if stats.complete else j]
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
        encoding, most = self.encoding, most_columns(classes)
        if encoding.width <= most:
            return [self]
        bins = Binned(Bins(encoding.columns, encoding.names)).adapted(read, weights)
        ranked = most_telling(count_levels(bins, read, y, weights, classes), bins.sizes)

        def narrowed(some: np.ndarray) -> Numbers:
            names = [encoding.names[at] for at in some.tolist()]
            steps = {"step": encoding.step[some]} if isinstance(encoding, Rounded) else {}
            return replace(encoding, columns=encoding.columns[some], names=names, **steps)

        kept, rest = narrowed(np.sort(ranked[:most])), narrowed(np.sort(ranked[most:]))
        naive = Numbers(rest.columns, rest.names)
        if isinstance(rest, Rounded):
            naive = Rounded(rest.columns, rest.names, rest.step)
        return [self.having(kept), Gaussian(naive)]

    @property
    def note(self) -> str | None:
        if not self.encoding.among:
            return None
        return (
            f"structure={self.structure} is limited to {MOST_COLUMNS} columns, and to "
            f"{MOST_PRODUCTS:,} classes x columns squared. It gives a covariance to the "
            f"{self.encoding.width:,} most telling of {self.encoding.among:,} numeric columns, "
            "and the others stay naive."
        )

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> Scatter:
        if classes * x.shape[1] ** 2 > _MOST_HELD:
            raise UserError(
                f"{classes:,} classes are too many for a covariance of {x.shape[1]:,} columns. "
                "Name them all in the first batch, so that it keeps the most telling columns."
            )
        own = Gaussian(Numbers(self.encoding.columns, self.encoding.names))
        stats = scatter.scatter_of(x, y, weights, own.statistics(x, y, weights, classes))
        squares = self.encoding.blurred(stats.squares.mT, stats.count.mT).mT
        stats = stats._replace(squares=squares)
        diagonal(stats.products)[:] = stats.columns.squares
        return stats

    def merge(self, a: Scatter, b: Scatter) -> Scatter:
        return scatter.merge(a, b)

    def discounted(self, stats: Scatter, share: float) -> Scatter:
        return mapped(stats, lambda each: each * share)._replace(mean=stats.mean)

    def estimate(self, stats: Scatter, rule: Rule) -> MultivariateNormal:
        """Σ = (scatter + v · the columns' variances) / (n − ddof for each class + v)."""
        own, added = stats.columns, float(rule.variance_smoothing)
        column = gaussian.pooled(own)
        count, squares = by_group(own.count, self.shared), by_group(own.squares, self.shared)
        ddof = rule.ddof * by_group(own.count > 0, self.shared)
        _, variance = gaussian.estimate(Moments(count, column.mean, squares), column, ddof, added)
        spread = gaussian.column_variance(column)
        matrices = scatter.scatter_matrices(stats, self.shared) + np.diag(added * spread)
        covariance = _regular(scatter.correlation_of(matrices), variance, spread)
        return MultivariateNormal.of(np.where(own.count > 0, own.mean, column.mean), covariance)

    def intervals(
        self, stats: Scatter, rule: Rule, level: float, wald: bool
    ) -> dict[str, Interval]:
        """A correlation's is Fisher's: atanh r is normal, with variance 1 / (dof − 2)."""
        point, own, shared = self.estimate(stats, rule), stats.columns, self.shared
        dof = by_group(np.maximum(own.count - 1, 0), shared)
        floored = (by_group(own.count, shared) > 0) & (rule.variance_smoothing == 0)
        own = own._replace(squares=by_group(own.squares, shared))
        mean, variance = gaussian.intervals(Normal(*point[:2]), own, dof, level, floored)
        i, j = pairs(dof.shape[1])
        dof = by_group(np.maximum(stats.count[:, i, 0 if stats.complete else j] - 1, 0), shared)
        r = scatter.correlation_of(scatter.scatter_matrices(stats, shared))[:, i, j].clip(-1, 1)
        undefined = variance.degenerate[:, i] | variance.degenerate[:, j] | (dof <= 0)
        error = np.where((dof > 2) & ~undefined, dof - 2, np.nan) ** -0.5
        reach = np.tanh(special.ndtri((1 + level) / 2) * error)
        lower, upper = (r - reach) / (1 - r * reach), (r + reach) / (1 + r * reach)
        ends = np.nan_to_num(lower, nan=-1.0), np.nan_to_num(upper, nan=1.0)
        degenerate = undefined | (np.abs(r) > 1 - scatter.NEGLIGIBLE)
        correlation = Interval(point.correlation, (1 - r**2) * error, *ends, degenerate)
        return {"mean": mean, "variance": variance, "correlation": correlation}

    def density(self, point: MultivariateNormal) -> Elliptical:
        return Elliptical.of(point.mean, point.covariance)

    def _plugged_in(self, stats: Scatter, rule: Rule) -> Elliptical:
        at_mode = rule.kind == "mode"
        return self.density(
            self.mode(self.posterior(stats, rule)) if at_mode else self.estimate(stats, rule)
        )

    def scorer(self, stats: Scatter, rule: Rule) -> Scorer:
        if self.shared and rule.kind != "predictive":
            return Discriminants.of(self._plugged_in(stats, rule))
        return super().scorer(stats, rule)

    def common_terms(self, stats: Scatter, rule: Rule) -> list[Scorer]:
        if self.shared and rule.kind != "predictive":
            return [Quadratic.of(self._plugged_in(stats, rule))]
        return []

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
        own = Gaussian(self.encoding).prior_weight(
            NormalGamma(*prior[:4]), NormalGamma(*posterior[:4])
        )
        return own | {"correlation": 1 - np.sqrt((1 - share[..., i]) * (1 - share[..., j]))}

    def mode(self, posterior: NormalInverseWishart) -> MultivariateNormal:
        return wishart.mode(posterior)

    def marginals(self, posterior: NormalInverseWishart) -> "dict[str, rv_frozen]":
        own = Gaussian(self.encoding).marginals(NormalGamma(*posterior[:4]))
        return own | {"correlation": wishart.correlation_marginal(posterior)}

    def predictive(self, posterior: NormalInverseWishart) -> Scorer:
        return wishart.predictive(posterior)

    def log_marginal(self, prior: NormalInverseWishart, stats: Scatter) -> float:
        used = prior.used
        counts = np.broadcast_to(stats.count, stats.products.shape)[:, used[:, None], used]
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
        return wishart.draw(conjugate, slots, size[:-2], rng)

    def overlaid(
        self, point: MultivariateNormal, known: MultivariateNormal, slots: np.ndarray
    ) -> MultivariateNormal:
        return wishart.with_margin(point, known, slots)

    def averaged(
        self, draws: MultivariateNormal, slots: np.ndarray, rest: NormalInverseWishart
    ) -> Scorer:
        drawn = Conditionals.of(draws, slots)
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

    def mixed(self, posteriors: NormalInverseWishart) -> Scorer:
        each = zip(*posteriors[2:], strict=True)
        return Mixture([self.predictive(NormalInverseWishart(*posteriors[:2], *at)) for at in each])


class LinearDiscriminant(Discriminant):
    structure, shared = "lda", True


class QuadraticDiscriminant(Discriminant):
    structure, shared = "qda", False


def _regular(correlation: np.ndarray, variance: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The covariances, where a direction with no variance gets `FLOOR` of the columns' `spread`."""
    covariance = correlation * outer(np.sqrt(variance))
    if not scatter.is_definite(correlation):
        values, vectors = np.linalg.eigh(correlation)
        flat, units = values < scatter.NEGLIGIBLE * values[:, -1:], np.sqrt(spread)
        for at in np.flatnonzero(flat.any(axis=1)):
            stretch = np.nan_to_num(units / np.sqrt(variance[at]))[:, None]
            basis = np.linalg.qr(stretch * vectors[at][:, flat[at]])[0]
            covariance[at] += gaussian.FLOOR * outer(units) * (basis @ basis.T)
    return covariance
