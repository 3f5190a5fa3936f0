"""Real-valued columns.

    x | class ~ Normal(μ, 1/τ)      τ ~ Gamma(shape, rate)      μ | τ ~ Normal(mean, 1/(kappa·τ))

The posterior is Normal-Gamma again and the predictive is Student's t (Murphy 2007, "Conjugate
Bayesian analysis of the Gaussian distribution", section 3). A `formula` serves both whole arrays
and the kernels at the end of the file.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from bayescmp.data.bins import Bins, Rounded
from bayescmp.data.encoding import Numbers
from bayescmp.errors import UserError
from bayescmp.families import curves
from bayescmp.families.base import SCIPY, Family, Hyperprior, Interval, Prior, Rule, Scorer
from bayescmp.families.bells import Bell
from bayescmp.families.binned import Binned
from bayescmp.families.moments import Moments, accumulate, merge_arrays, pool, pooled, without
from bayescmp.families.scorers import Sum
from bayescmp.kernels import formula, kernel, log, log1p, where

FLOOR = 1e-9  # a class's zero variance becomes this share of its own column's variance
PRIOR_SHARE = 0.5  # the default prior expects a class to have this share of the column's variance
_LOG_2PI = float(np.log(2 * np.pi))


class Point(NamedTuple):
    mean: Any
    variance: Any


class NormalGamma(NamedTuple):
    mean: Any
    kappa: Any
    shape: Any
    rate: Any  # NaN for a column that is left out


@formula
def column_variance(column: Moments) -> Any:
    """NaN for a constant or empty column, which says nothing about the class."""
    return where(column.squares > 0, column.squares, np.nan) / column.count


@formula
def estimate(own: Moments, column: Moments, ddof: int) -> Point:
    """A class with no value in the column takes the column's own mean and variance."""
    spread, seen = column_variance(column), own.count > 0
    # Fractional weights can add up to less than ddof, and yet show a spread.
    dof = where(own.count > ddof, own.count - ddof, where(seen, own.count, 1.0))
    variance = where(own.squares > 0, own.squares / dof, FLOOR * spread)
    return Point(where(seen, own.mean, column.mean), where(seen, variance, spread))


@formula
def scaled_prior(prior: NormalGamma, column: Moments) -> NormalGamma:
    """Fill in a NaN mean or rate from the training column."""
    mean = where(prior.mean == prior.mean, prior.mean, column.mean)
    scaled = prior.shape * PRIOR_SHARE * column_variance(column)
    rate = where(prior.rate == prior.rate, prior.rate, scaled)
    return NormalGamma(mean, prior.kappa, prior.shape, where(column.count > 0, rate, np.nan))


@formula
def update(prior: NormalGamma, own: Moments) -> NormalGamma:
    kappa, gap = prior.kappa + own.count, own.mean - prior.mean
    share = own.count / kappa
    rate = prior.rate + (own.squares + prior.kappa * share * gap * gap) / 2
    return NormalGamma(prior.mean + share * gap, kappa, prior.shape + own.count / 2, rate)


@formula
def mode(posterior: NormalGamma) -> Point:
    """The joint mode of (μ, τ). Where it is τ = 0, the mean of τ is used."""
    shape = where(posterior.shape > 0.5, posterior.shape - 0.5, posterior.shape)
    return Point(posterior.mean, posterior.rate / shape)


@formula
def t_spread(posterior: NormalGamma) -> Any:
    """ν·scale² of the predictive t, whose ν is 2·shape."""
    return 2 * posterior.rate * (posterior.kappa + 1) / posterior.kappa


def t_gain(shape: Any) -> Any:
    """log Γ((ν + 1)/2) − log Γ(ν/2) − log √π."""
    return np.log(special.poch(shape, 0.5) / np.sqrt(np.pi))


@formula
def log_normal(x: Any, point: Point) -> Any:
    return -0.5 * (_LOG_2PI + log(point.variance) + (x - point.mean) ** 2 / point.variance)


@formula
def log_t(x: Any, posterior: NormalGamma, gain: Any) -> Any:
    spread = t_spread(posterior)
    tail = log1p((x - posterior.mean) ** 2 / spread)
    return gain - 0.5 * log(spread) - (posterior.shape + 0.5) * tail


def log_marginal(prior: NormalGamma, own: Moments, xp: Any) -> Any:
    after = update(prior, own)
    gammas = xp.gammaln(after.shape) - xp.gammaln(prior.shape)
    rates = prior.shape * xp.log(prior.rate) - after.shape * xp.log(after.rate)
    return gammas + rates + (xp.log(prior.kappa / after.kappa) - own.count * _LOG_2PI) / 2


class Gaussian(Family):
    name = "gaussian"
    encoder = Numbers
    closed_form = "far tails"
    interval_names: ClassVar = {"mean": ("t",), "variance": ("chi-square",)}
    shape_checks = ("skewness", "minimum", "maximum")
    hyperpriors = (
        Hyperprior("kappa", 0.0, 1.5),
        Hyperprior("shape", 0.7, 1.0),
        Hyperprior("variance_share", -0.5, 1.5),  # rate / shape, over the column's variance
    )

    def for_learning(self) -> "Gaussian":
        return Gaussian(Rounded(self.encoding.columns, self.encoding.names))

    def for_weighing(self) -> list[Family]:
        return [self.for_learning(), Binned(Bins(self.encoding.columns, self.encoding.names))]

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> Moments:
        moments = Moments(*np.zeros((3, classes, x.shape[1])))
        if (column := accumulate(x, y, weights, *moments)) >= 0:
            raise UserError(
                f"Column {self.encoding.names[column]!r} holds infinity, or a value too large to "
                "square. Correct it, or make it missing (NaN)."
            )
        return moments._replace(squares=self.encoding.blurred(moments.squares, moments.count))

    def merge(self, a: Moments, b: Moments) -> Moments:
        return Moments(*merge_arrays(*a, *b))

    def support(self, stats: Moments) -> np.ndarray:
        return stats.count

    def estimate(self, stats: Moments, rule: Rule) -> Point:
        return estimate(stats, pooled(stats), rule.ddof)

    def intervals(
        self, stats: Moments, rule: Rule, level: float, wald: bool
    ) -> dict[str, Interval]:
        """Student's t for the mean and chi-square for the variance; unbounded below two values."""
        point, tail = self.estimate(stats, rule), (1 - level) / 2
        enough, flat = stats.count > 1, stats.squares == 0
        dof = np.where(enough, stats.count - 1, np.nan)
        se = np.sqrt(stats.squares / dof / stats.count)
        reach = np.where(enough, special.stdtrit(dof, 1 - tail) * se, np.inf)
        mean = np.where(np.isnan(point.variance), np.nan, point.mean)
        variance = point.variance * (~flat | (stats.count == 0))
        lower = np.where(enough, stats.squares / special.chdtri(dof, tail), 0.0)
        upper = np.where(enough, stats.squares / special.chdtri(dof, 1 - tail), np.inf)
        return {
            "mean": Interval(mean, se, mean - reach, mean + reach, flat),
            "variance": Interval(variance, variance * np.sqrt(2 / dof), lower, upper, flat),
        }

    def density(self, point: Point) -> Scorer:
        return Bell.of(point.mean, 0.5 / point.variance, log_normal(point.mean, point))

    def simulate(self, point: Point, y: np.ndarray, rng: np.random.Generator, like: Any) -> Any:
        return rng.normal(point.mean[y], np.sqrt(point.variance[y])) + 0 * like

    def prior(self, stats: Moments, prior: Prior) -> NormalGamma:
        return scaled_prior(_unscaled(prior), pooled(stats))

    def update(self, prior: NormalGamma, stats: Moments) -> NormalGamma:
        return update(prior, stats)

    def prior_weight(self, prior: NormalGamma, posterior: NormalGamma) -> dict[str, np.ndarray]:
        return {"mean": prior.kappa / posterior.kappa, "variance": prior.shape / posterior.shape}

    def posterior(self, stats: Moments, rule: Rule) -> NormalGamma:
        if rule.hyper is not None:
            return super().posterior(stats, rule)
        return NormalGamma(*_update(*stats, *_unscaled(rule.prior)))

    def mode(self, posterior: NormalGamma) -> Point:
        return mode(posterior)

    def marginals(self, posterior: NormalGamma) -> dict[str, Any]:
        from scipy import stats

        mean, kappa, shape, rate = posterior
        return {
            "mean": stats.t(2 * shape, mean, np.sqrt(rate / (shape * kappa))),
            "variance": stats.invgamma(shape, 0, rate),
        }

    def draw(self, posterior: NormalGamma, rng: np.random.Generator) -> Point:
        mean, kappa, shape, rate = np.broadcast_arrays(*posterior)
        variance = rate / np.maximum(rng.gamma(shape), 1e-100)
        return Point(rng.normal(mean, np.sqrt(variance / kappa)), variance)

    def predictive(self, posterior: NormalGamma) -> Scorer:
        spread = t_spread(posterior)
        peak = t_gain(posterior.shape) - 0.5 * np.log(spread)
        return Bell.of(posterior.mean, 1 / spread, peak, posterior.shape + 0.5)

    def log_marginal(self, prior: NormalGamma, stats: Moments) -> float:
        return float(np.nansum(log_marginal(prior, stats, SCIPY)))

    def averaged(self, posterior: Any, draws: Point, slots: np.ndarray, noise: float) -> Scorer:
        drawn = NormalGamma(*(each[:, slots] for each in posterior))
        scale = np.sqrt(t_spread(drawn) / (2 * drawn.shape))
        # In standardised units z, each draw's log density is a quadratic.
        shift, width = (draws.mean - drawn.mean) / scale, draws.variance / scale**2
        powers = log_normal(0.0, Point(shift, width)) - np.log(scale), shift / width, -0.5 / width
        near = curves.GRID[curves.NEAR]
        closed = _log_t_at(drawn, scale[..., None] * near, drawn.mean)
        values = curves.averaged(powers, near, closed, noise)
        return Sum([self.predictive(posterior), curves.Curves(slots, drawn.mean, scale, values)])

    def leave_one_out(self, x: np.ndarray, y: np.ndarray, stats: Moments, rule: Rule) -> np.ndarray:
        learnt = rule.hyper is not None
        prior = self.learnt_prior(stats, rule.hyper) if learnt else _unscaled(rule.prior)
        prior = NormalGamma(*np.vstack([each + np.zeros(x.shape[1]) for each in prior]))
        gain = np.zeros((2, *stats.count.shape))
        if rule.kind == "predictive":
            gain = t_gain(prior.shape + np.array([stats.count, np.maximum(stats.count - 1, 0)]) / 2)
        kind = {"mode": 1, "predictive": 2}.get(rule.kind, 0)
        return _leave_one_out(x, y, stats, pooled(stats), prior, gain, kind, rule.ddof)

    def learnt_prior(self, stats: Moments, hyper: Any) -> NormalGamma:
        kappa, shape, share = np.exp(hyper[..., None, :])
        column = pooled(stats)
        return NormalGamma(column.mean, kappa, shape, shape * share * column_variance(column))

    def evidence_cells(self, stats: Moments) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        column = pooled(stats)
        variance = column_variance(column)
        mean, squares = (stats.mean - column.mean) / np.sqrt(variance), stats.squares / variance
        used = (stats.count > 0) & ~np.isnan(variance)
        return used.nonzero()[1], (stats.count[used], mean[used], squares[used])

    @staticmethod
    def evidence(hyper: Any, cells: Any, xp: Any) -> Any:
        kappa, shape, share = (xp.exp(each) for each in hyper)
        return log_marginal(NormalGamma(0.0, kappa, shape, shape * share), Moments(*cells), xp)

    def mixed(self, posteriors: NormalGamma) -> Scorer:
        centre = NormalGamma(
            *(np.median(each, axis=0) for each in np.broadcast_arrays(*posteriors))
        )
        scale = np.sqrt(t_spread(centre) / (2 * centre.shape))
        offsets = scale[..., None] * curves.GRID
        closed = _log_t_at(centre, offsets, centre.mean)
        values = curves.mixed(
            lambda each: _log_t_at(each, offsets, centre.mean), posteriors, closed
        )
        correction = curves.Curves(np.arange(self.terms), centre.mean, scale, values)
        return Sum([self.predictive(centre), correction])


def _unscaled(prior: Prior) -> NormalGamma:
    values = prior.mean, prior.kappa, prior.shape, prior.rate
    return NormalGamma(*[np.nan if value is None else float(value) for value in values])


def _log_t_at(posterior: NormalGamma, offsets: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The predictive at origin + (classes, columns, points) offsets."""
    shifted = posterior._replace(mean=posterior.mean - origin)
    each = NormalGamma(*(part[..., None] for part in shifted))
    return log_t(offsets, each, t_gain(each.shape))


@kernel
def _update(count: Any, mean: Any, squares: Any, *given: float) -> Any:
    """`update` of `scaled_prior` in one call: on small folds, NumPy's calls cost more than sums."""
    out, columns = np.empty((4, *count.shape)), pool(count, mean, squares)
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
    x: Any, y: Any, stats: Any, columns: Any, prior: Any, gain: Any, kind: int, ddof: int
) -> np.ndarray:
    """A row leaves its class and its column; the latter moves the prior of every class."""
    terms = np.empty((len(x), len(stats.count), x.shape[1]))
    rest, own = np.empty((3, x.shape[1])), np.empty((3, x.shape[1]))
    for i in range(len(x)):
        lost, c = False, y[i]
        for j in range(x.shape[1]):
            column = Moments(columns.count[j], columns.mean[j], columns.squares[j])
            rest[0, j], rest[1, j], rest[2, j] = without(column, x[i, j])
            mine = Moments(stats.count[c, j], stats.mean[c, j], stats.squares[c, j])
            own[0, j], own[1, j], own[2, j] = without(mine, x[i, j])
            lost |= (x[i, j] == x[i, j]) & np.isnan(rest[2, j] + own[2, j])
        for k in range(terms.shape[1]):
            count = own[0] if k == c else stats.count[k]
            mean = own[1] if k == c else stats.mean[k]
            squares = own[2] if k == c else stats.squares[k]
            gains, into = gain[int(k == c), k], terms[i, k]
            if kind == 0:
                for j in range(x.shape[1]):
                    column = Moments(rest[0, j], rest[1, j], rest[2, j])
                    point = estimate(Moments(count[j], mean[j], squares[j]), column, ddof)
                    into[j] = log_normal(x[i, j], point)
            elif kind == 1:
                for j in range(x.shape[1]):
                    after = _posterior_at(j, prior, rest, Moments(count[j], mean[j], squares[j]))
                    into[j] = log_normal(x[i, j], mode(after))
            else:
                for j in range(x.shape[1]):
                    after = _posterior_at(j, prior, rest, Moments(count[j], mean[j], squares[j]))
                    into[j] = log_t(x[i, j], after, gains[j])
            for j in range(x.shape[1]):
                into[j] = into[j] if into[j] == into[j] else 0.0
        if lost:
            terms[i, 0, 0] = np.nan
    return terms


@formula
def _posterior_at(j: int, prior: NormalGamma, rest: np.ndarray, own: Moments) -> NormalGamma:
    given = NormalGamma(prior.mean[j], prior.kappa[j], prior.shape[j], prior.rate[j])
    return update(scaled_prior(given, Moments(rest[0, j], rest[1, j], rest[2, j])), own)
