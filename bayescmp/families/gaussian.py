"""Real-valued columns.

    x | class ~ Normal(μ, 1/τ)      τ ~ Gamma(shape, rate)      μ | τ ~ Normal(mean, 1/(kappa·τ))

The posterior is Normal-Gamma again and the predictive is Student's t (Murphy 2007, "Conjugate
Bayesian analysis of the Gaussian distribution", section 3). A `formula` serves both whole arrays
and the kernels at the end of the file.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from scipy import special

from bayescmp.data.bins import Bins, Rounded
from bayescmp.errors import UserError
from bayescmp.families import tabulated
from bayescmp.families.base import (
    SCIPY,
    Hyperprior,
    Interval,
    Learnable,
    LeavesOneOut,
    Rule,
    Scorer,
    at_slots,
    in_all_or_none,
)
from bayescmp.families.binned import Binned
from bayescmp.families.gaussian_kernels import NormalDensity, StudentT, accumulate, flat_if_left_out
from bayescmp.families.prior import BlockPrior, Prior
from bayescmp.families.scorers import Sum, with_rest
from bayescmp.kernels import formula, kernel, log, log1p, where

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

FLOOR = 1e-9  # a class's zero variance becomes this share of its own column's variance
LEAST_VARIANCE = 1e-290  # a column with less counts as constant: one over its floor would overflow
PRIOR_SHARE = 0.5  # the default prior expects a class to have this share of the column's variance
_CANCELS = 1e-5  # removing a row that leaves less of a sum of squares has cancelled too much
_LOG_2PI = float(np.log(2 * np.pi))


class Moments(NamedTuple):
    count: np.ndarray  # type: ignore[assignment]
    mean: np.ndarray
    squares: np.ndarray  # Σ(x − mean)²


class Normal(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray


class NormalGamma(NamedTuple):
    mean: np.ndarray
    kappa: np.ndarray
    shape: np.ndarray
    rate: np.ndarray  # NaN for a column that is left out


@formula
def merge(a: Moments, b: Moments) -> Moments:
    """Chan, Golub and LeVeque's pairwise update."""
    count, gap = a.count + b.count, b.mean - a.mean
    share = b.count / where(count > 0, count, 1.0)
    mean = where(a.count > 0, a.mean + share * gap, b.mean)
    return Moments(count, mean, a.squares + b.squares + a.count * share * gap * gap)


@formula
def without(moments: Moments, x: np.ndarray) -> Moments:
    """The moments less one value. NaN squares where that cancels digits."""
    count, gap = moments.count - 1, x - moments.mean
    mean = moments.mean - gap / max(count, 1.0)
    squares = moments.squares - gap * (x - mean)
    squares = where(squares >= _CANCELS * moments.squares, squares, np.nan)
    return Moments(count, mean, where(count > 1, squares, 0.0))


def pooled(stats: Moments) -> Moments:
    """Each column's moments over all classes."""
    return Moments(*_pool(*stats))


@formula
def column_variance(column: Moments) -> np.ndarray:
    """NaN for a constant or empty column, which says nothing about the class."""
    varies = column.squares > LEAST_VARIANCE * column.count
    return where(varies, column.squares, np.nan) / column.count


@formula
def estimate(own: Moments, column: Moments, ddof: int, added: float) -> Normal:
    """Each variance counts `added` more rows, which have the column's variance.

    A class with no value in the column takes the column's own mean and variance.
    """
    spread, seen = column_variance(column), own.count > 0
    # Fractional weights can add up to less than ddof, and yet show a spread.
    dof = where(own.count > ddof, own.count - ddof, 0.0) + added
    dof, squares = where(dof > 0, dof, where(seen, own.count, 1.0)), own.squares + added * spread
    variance = where(squares > 0, squares / dof, FLOOR * spread)
    return Normal(where(seen, own.mean, column.mean), where(seen, variance, spread))


@formula
def scaled_prior(prior: NormalGamma, column: Moments) -> NormalGamma:
    """Fill in a NaN mean or rate from the training column."""
    mean = where(prior.mean == prior.mean, prior.mean, column.mean)
    scaled = prior.shape * PRIOR_SHARE * column_variance(column)
    rate = where(prior.rate == prior.rate, prior.rate, scaled)
    centred = (column.count > 0) | (prior.mean == prior.mean)
    return NormalGamma(mean, prior.kappa, prior.shape, where(centred, rate, np.nan))


@formula
def update(prior: NormalGamma, own: Moments) -> NormalGamma:
    kappa, gap = prior.kappa + own.count, own.mean - prior.mean
    share = own.count / kappa
    rate = prior.rate + (own.squares + prior.kappa * share * gap * gap) / 2
    return NormalGamma(prior.mean + share * gap, kappa, prior.shape + own.count / 2, rate)


@formula
def mode(posterior: NormalGamma) -> Normal:
    """The joint mode of (μ, τ). Where it is τ = 0, the mean of τ is used."""
    shape = where(posterior.shape > 0.5, posterior.shape - 0.5, posterior.shape)
    return Normal(posterior.mean, posterior.rate / shape)


@formula
def t_spread(posterior: NormalGamma) -> np.ndarray:
    """ν·scale² of the predictive t, whose ν is 2·shape."""
    return 2 * posterior.rate * (posterior.kappa + 1) / posterior.kappa


def t_gain(shape: np.ndarray) -> np.ndarray:
    """log Γ((ν + 1)/2) − log Γ(ν/2) − log √π."""
    return np.log(special.poch(shape, 0.5) / np.sqrt(np.pi))


@formula
def log_normal(x: np.ndarray | float, point: Normal) -> np.ndarray:
    return -0.5 * (_LOG_2PI + log(point.variance) + (x - point.mean) ** 2 / point.variance)


@formula
def log_t(x: np.ndarray, posterior: NormalGamma, gain: np.ndarray) -> np.ndarray:
    spread = t_spread(posterior)
    tail = log1p((x - posterior.mean) ** 2 / spread)
    return gain - 0.5 * log(spread) - (posterior.shape + 0.5) * tail


def log_marginal(prior: NormalGamma, own: Moments, xp: SimpleNamespace) -> np.ndarray:
    after = update(prior, own)
    gammas = xp.gammaln(after.shape) - xp.gammaln(prior.shape)
    rates = prior.shape * xp.log(prior.rate) - after.shape * xp.log(after.rate)
    return gammas + rates + (xp.log(prior.kappa / after.kappa) - own.count * _LOG_2PI) / 2


def restriction(
    hyper: Sequence[np.ndarray], cells: Sequence[np.ndarray], xp: SimpleNamespace
) -> np.ndarray:
    """What each cell of a tied block adds to the evidence, as the prior's mean is the column's.

    Classes lie closer to their pooled mean than to the true one. Summed over thousands of columns,
    that would pass for proof that they are all alike. As in REML (Patterson and Thompson 1971),
    each column gives back half the log variance of that mean; here, to first order in 1/kappa.
    """
    (kappa, _, share), (count, _, _, part) = hyper, cells
    return part / 2 * xp.log(share * (1 + count / kappa))


def intervals(
    point: Normal, own: Moments, dof: np.ndarray, level: float, floored: np.ndarray
) -> tuple[Interval, Interval]:
    """Student's t for the mean and chi-square for the variance; unbounded with no `dof`."""
    tail, enough, flat = (1 - level) / 2, dof > 0, own.squares == 0
    dof = np.where(enough, dof, np.nan)
    se = np.sqrt(own.squares / dof / np.where(own.count > 0, own.count, np.nan))
    reach = np.where(np.isnan(se), np.inf, special.stdtrit(dof, 1 - tail) * se)
    mean = np.where(np.isnan(point.variance), np.nan, point.mean)
    variance = point.variance * ~(flat & floored)  # the MLE, without its floor
    lower = np.where(enough, own.squares / special.chdtri(dof, tail), 0.0)
    upper = np.where(enough, own.squares / special.chdtri(dof, 1 - tail), np.inf)
    return (
        Interval(mean, se, mean - reach, mean + reach, flat | (own.count == 0)),
        Interval(variance, variance * np.sqrt(2 / dof), lower, upper, flat),
    )


class Gaussian(Learnable[np.ndarray, Moments, Normal, NormalGamma], LeavesOneOut):
    name = "gaussian"
    point: ClassVar = Normal  # it names the two parameters, which are read by position
    interval_names: ClassVar = {"mean": ("t",), "variance": ("chi-square",)}
    shape_checks: ClassVar[tuple[str, ...]] = ("skewness", "minimum", "maximum")
    prior_fields = NormalGamma._fields
    hyperpriors = (
        Hyperprior("kappa", 0.0, 1.5),
        Hyperprior("shape", 0.7, 1.0),
        Hyperprior("variance_share", -0.5, 1.5),  # rate / shape, over the column's variance
    )

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> Moments:
        count, mean, squares = np.zeros((3, classes, x.shape[1]))
        first = np.zeros(mean.shape)  # apart, or the moments would keep it alive
        if (column := accumulate(x, y, weights, count, mean, squares, first)) >= 0:
            raise UserError(
                f"Column {self.encoding.names[column]!r} holds infinity, or a value too large to "
                "square. Correct it, or make it missing (NaN)."
            )
        return Moments(count, mean, self.encoding.blurred(squares, count))

    def merge(self, a: Moments, b: Moments) -> Moments:
        return Moments(*_merge(*a, *b))

    def estimate(self, stats: Moments, rule: Rule) -> Normal:
        return self.point(*_estimate(*stats, rule.ddof, float(rule.variance_smoothing)))

    def _by_name[T](self, mean: T, variance: T) -> dict[str, T]:
        return dict(zip(self.point._fields, (mean, variance), strict=True))

    def intervals(
        self, stats: Moments, rule: Rule, level: float, wald: bool
    ) -> dict[str, Interval]:
        point = Normal(*self.estimate(stats, rule))
        floored = (stats.count > 0) & (rule.variance_smoothing == 0)
        return self._by_name(*intervals(point, stats, stats.count - 1, level, floored))

    def density(self, point: Normal) -> Scorer:
        mean, variance = point
        peak = log_normal(mean, Normal(mean, variance))
        return NormalDensity(*flat_if_left_out(mean, 0.5 / variance, peak))

    def simulate(
        self, point: Normal, y: np.ndarray, rng: np.random.Generator, like: np.ndarray
    ) -> np.ndarray:
        mean, variance = point
        values = rng.normal(mean[y], np.sqrt(variance[y]))
        return np.where(np.isnan(like), np.nan, values)

    def fixed_prior(self, stats: Moments, prior: BlockPrior) -> NormalGamma:
        scaled = scaled_prior(unscaled(prior), pooled(stats))
        return scaled._replace(rate=in_all_or_none(scaled.rate))

    def discounted(self, stats: Moments, share: float) -> Moments:
        return Moments(share * stats.count, stats.mean, share * stats.squares)

    def update(self, prior: NormalGamma, stats: Moments) -> NormalGamma:
        return update(prior, stats)

    def prior_weight(self, prior: NormalGamma, posterior: NormalGamma) -> dict[str, np.ndarray]:
        return self._by_name(prior.kappa / posterior.kappa, prior.shape / posterior.shape)

    def posterior(self, stats: Moments, rule: Rule) -> NormalGamma:
        if rule.hyper is not None or not isinstance(rule.prior, Prior):
            return super().posterior(stats, rule)
        return NormalGamma(*_update(*stats, *unscaled(rule.prior)))

    def mode(self, posterior: NormalGamma) -> Normal:
        return self.point(*mode(posterior))

    def marginals(self, posterior: NormalGamma) -> "dict[str, rv_frozen]":
        from scipy import stats

        mean, kappa, shape, rate = posterior
        return self._by_name(
            stats.t(2 * shape, mean, np.sqrt(rate / (shape * kappa))),
            stats.invgamma(shape, 0, rate),
        )

    def predictive(self, posterior: NormalGamma) -> Scorer:
        spread = t_spread(posterior)
        peak = t_gain(posterior.shape) - 0.5 * np.log(spread)
        return StudentT(*flat_if_left_out(posterior.mean, 1 / spread, peak), posterior.shape + 0.5)

    def log_marginal(self, prior: NormalGamma, stats: Moments) -> np.ndarray:
        return np.nansum(log_marginal(prior, stats, SCIPY), axis=0)

    def draw(
        self,
        conjugate: NormalGamma,
        slots: np.ndarray,
        size: tuple[int, ...],
        rng: np.random.Generator,
    ) -> Normal:
        mean, kappa, shape, rate = at_slots(conjugate, slots)
        variance = rate / np.maximum(rng.gamma(shape, size=size), 1e-100)
        return self.point(rng.normal(mean, np.sqrt(variance / kappa)), variance)

    def averaged(self, draws: Normal, slots: np.ndarray, rest: NormalGamma) -> Scorer:
        mean, variance = (each[:: len(each) // 100 + 1] for each in draws)
        centre = np.median(mean, axis=0)
        scale = np.sqrt(np.median(variance + (mean - centre) ** 2, axis=0))
        # In z = (x − centre) / scale, each draw's log density is a quadratic.
        shift, width = (draws[0] - centre) / scale, draws[1] / scale**2
        at_centre = log_normal(0.0, Normal(shift, width)) - np.log(scale)
        table = tabulated.averaged(slots, centre, scale, [at_centre, shift / width, -0.5 / width])
        return with_rest(table, self.predictive(rest), slots, self.terms)

    def leave_one_out(self, x: np.ndarray, y: np.ndarray, stats: Moments, rule: Rule) -> np.ndarray:
        prior = unscaled(rule.prior) if rule.hyper is None else self.prior(stats, rule)
        prior = NormalGamma(*np.array([each + np.zeros(stats.count.shape) for each in prior]))
        gain = np.zeros((2, *stats.count.shape))
        if rule.kind == "predictive":
            gain = t_gain(prior.shape + np.array([stats.count, np.maximum(stats.count - 1, 0)]) / 2)
        kinds = rule.kind == "predictive", rule.kind == "mode"
        settings = rule.ddof, float(rule.variance_smoothing)
        return _leave_one_out(x, y, stats, pooled(stats), prior, gain, *kinds, *settings)

    def for_learning(self) -> "Gaussian":
        return type(self)(Rounded(self.encoding.columns, self.encoding.names))

    def for_weighing(self) -> list[Learnable]:
        return [self.for_learning(), Binned(Bins(self.encoding.columns, self.encoding.names))]

    def learnt_prior(self, stats: Moments, *hyper: np.ndarray) -> NormalGamma:
        (kappa, shape, share), column = hyper, pooled(stats)
        return NormalGamma(column.mean, kappa, shape, shape * share * column_variance(column))

    def evidence_cells(self, stats: Moments) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        column = pooled(stats)
        variance = column_variance(column)
        mean, squares = (stats.mean - column.mean) / np.sqrt(variance), stats.squares / variance
        used = (stats.count > 0) & ~np.isnan(variance)
        part = self.tied * stats.count / np.maximum(column.count, 1e-300)  # of the column's rows
        return used.nonzero()[1], (stats.count[used], mean[used], squares[used], part[used])

    @staticmethod
    def evidence(
        hyper: Sequence[np.ndarray], cells: Sequence[np.ndarray], xp: SimpleNamespace
    ) -> np.ndarray:
        kappa, shape, share = hyper
        prior = NormalGamma(np.zeros(()), kappa, shape, shape * share)
        return log_marginal(prior, Moments(*cells[:3]), xp) + restriction(hyper, cells, xp)

    def mixed(self, posteriors: NormalGamma) -> Scorer:
        middle = NormalGamma(*np.median(np.broadcast_arrays(*posteriors), axis=1))
        scale = np.sqrt(t_spread(middle) / (2 * middle.shape))
        ratio = tabulated.mixed(
            middle.mean, scale, lambda x, at: log_t(x, at, t_gain(at.shape)), posteriors, middle
        )
        return Sum([self.predictive(middle), ratio])


def unscaled(prior: BlockPrior) -> NormalGamma:
    return NormalGamma(*np.array([prior.mean, prior.kappa, prior.shape, prior.rate], np.float64))


# The formulas above, cell by cell: on small folds, NumPy's calls would cost more than the sums.


@kernel
def _merge(
    n: np.ndarray,
    mean: np.ndarray,
    squares: np.ndarray,
    other_n: np.ndarray,
    other_mean: np.ndarray,
    other: np.ndarray,
) -> tuple[np.ndarray, ...]:
    out = np.empty_like(n), np.empty_like(n), np.empty_like(n)
    for k in range(n.shape[0]):
        for j in range(n.shape[1]):
            a = Moments(n[k, j], mean[k, j], squares[k, j])
            b = Moments(other_n[k, j], other_mean[k, j], other[k, j])
            out[0][k, j], out[1][k, j], out[2][k, j] = merge(a, b)
    return out


@kernel
def _pool(count: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
    out = np.zeros(count.shape[1]), np.zeros(count.shape[1]), np.zeros(count.shape[1])
    for k in range(count.shape[0]):
        for j in range(count.shape[1]):
            own = Moments(count[k, j], mean[k, j], squares[k, j])
            out[0][j], out[1][j], out[2][j] = merge(Moments(out[0][j], out[1][j], out[2][j]), own)
    return out


@kernel
def _estimate(
    count: np.ndarray, mean: np.ndarray, squares: np.ndarray, ddof: int, added: float
) -> tuple[np.ndarray, np.ndarray]:
    out, columns = (np.empty_like(mean), np.empty_like(mean)), _pool(count, mean, squares)
    for k, j in np.ndindex(count.shape):
        own = Moments(count[k, j], mean[k, j], squares[k, j])
        column = Moments(columns[0][j], columns[1][j], columns[2][j])
        out[0][k, j], out[1][k, j] = estimate(own, column, ddof, added)
    return out


@kernel
def _update(
    count: np.ndarray, mean: np.ndarray, squares: np.ndarray, *given: np.ndarray
) -> np.ndarray:
    out, columns = np.empty((4, *count.shape)), _pool(count, mean, squares)
    for j in range(count.shape[1]):
        prior = scaled_prior(
            NormalGamma(*given), Moments(columns[0][j], columns[1][j], columns[2][j])
        )
        for k in range(count.shape[0]):
            own = Moments(count[k, j], mean[k, j], squares[k, j])
            out[0, k, j], out[1, k, j], out[2, k, j], out[3, k, j] = update(prior, own)
    return out


@kernel
def _leave_one_out(
    x: np.ndarray,
    y: np.ndarray,
    stats: Moments,
    columns: Moments,
    prior: NormalGamma,
    gain: np.ndarray,
    predictive: bool,
    at_mode: bool,
    ddof: int,
    added: float,
) -> np.ndarray:
    """A row leaves its class and its column; the latter moves the prior of every class."""
    terms = np.empty((len(x), len(stats.count), x.shape[1]))
    rest, own = np.empty((3, x.shape[1])), np.empty((3, x.shape[1]))
    total = np.empty(x.shape[1])  # over the classes: NaN if any leaves the column out
    for i in range(len(x)):
        lost, c = False, y[i]
        for j in range(x.shape[1]):
            column = Moments(columns.count[j], columns.mean[j], columns.squares[j])
            rest[0, j], rest[1, j], rest[2, j] = without(column, x[i, j])
            mine = Moments(stats.count[c, j], stats.mean[c, j], stats.squares[c, j])
            own[0, j], own[1, j], own[2, j] = without(mine, x[i, j])
            total[j] = 0.0
            lost |= (x[i, j] == x[i, j]) & np.isnan(rest[2, j] + own[2, j])
        for k in range(terms.shape[1]):
            count = own[0] if k == c else stats.count[k]
            mean = own[1] if k == c else stats.mean[k]
            squares = own[2] if k == c else stats.squares[k]
            gains, into = gain[int(k == c), k], terms[i, k]
            if not (predictive or at_mode):
                for j in range(x.shape[1]):
                    column = Moments(rest[0, j], rest[1, j], rest[2, j])
                    point = estimate(Moments(count[j], mean[j], squares[j]), column, ddof, added)
                    into[j] = log_normal(x[i, j], point)
            elif at_mode:
                for j in range(x.shape[1]):
                    after = _posterior_at(k, j, prior, rest, Moments(count[j], mean[j], squares[j]))
                    into[j] = log_normal(x[i, j], mode(after))
            else:
                for j in range(x.shape[1]):
                    after = _posterior_at(k, j, prior, rest, Moments(count[j], mean[j], squares[j]))
                    into[j] = log_t(x[i, j], after, gains[j])
            for j in range(x.shape[1]):
                total[j] += into[j]
        for k in range(terms.shape[1]):
            for j in range(x.shape[1]):
                terms[i, k, j] = terms[i, k, j] if total[j] == total[j] else 0.0
        if lost:
            terms[i, 0, 0] = np.nan
    return terms


@formula
def _posterior_at(
    k: int, j: int, prior: NormalGamma, rest: np.ndarray, own: Moments
) -> NormalGamma:
    given = NormalGamma(prior.mean[k, j], prior.kappa[k, j], prior.shape[k, j], prior.rate[k, j])
    return update(scaled_prior(given, Moments(rest[0, j], rest[1, j], rest[2, j])), own)
