"""Columns of counts, each with its own rate.

    x | class ~ Poisson(λ)      λ ~ Gamma(shape, rate)      posterior Gamma(shape + Σx, rate + n)

The predictive is negative binomial. Scores leave out 1/x!, which is the same for every class.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from bayescmp.data.counts import Counts
from bayescmp.data.encoding import Tallies
from bayescmp.families import curves
from bayescmp.families.base import SCIPY, Family, Hyperprior, Interval, Prior, Rule, Scorer
from bayescmp.families.scorers import Intercepts, Linear, Sum, by_slot, log_or_zero
from bayescmp.families.sums import Rising, class_gaps, class_sums, log_factorials, log_rising
from bayescmp.kernels import kernel

_CANCELS = 1e-6


class Totals(NamedTuple):
    count: Any  # cells that are not missing
    total: Any  # Σx
    log_factorials: Any = 0.0  # Σ log x!


class Point(NamedTuple):
    rate: Any


class Gamma(NamedTuple):
    shape: Any
    rate: Any  # NaN for a column that is left out


def column_mean(stats: Totals) -> Any:
    """NaN for a column of zeros or an empty one, which says nothing about the class."""
    count, total = (each.sum(axis=-2, keepdims=True) for each in stats[:2])
    return np.where(total > 0, total, np.nan) / count


def log_predictive(x: Any, posterior: Gamma) -> Any:
    """`log_marginal` of one row, in a form that keeps its digits however large the shape."""
    shape, rate = posterior
    x, shapes = (np.array(each, np.float64) for each in np.broadcast_arrays(x, shape))
    rising = _log_rising(shapes.ravel(), x.ravel()).reshape(x.shape)
    return rising - shape * np.log1p(1 / rate) - x * np.log1p(rate)


def log_marginal(x: Any, exposure: Any, prior: Gamma, xp: Any) -> Any:
    """log p(Σx = x over `exposure` rows), less Σ log x!."""
    shape, rate = prior
    rising = xp.gammaln(shape + x) - xp.gammaln(shape)
    return rising + shape * xp.log(rate) - (shape + x) * xp.log(rate + exposure)


class Poisson(Family):
    name = "poisson"
    encoder = Tallies
    closed_form = "far tails"
    interval_names: ClassVar = {"rate": ("exact",)}
    shape_checks = ("sd", "zeros")
    hyperpriors = (Hyperprior("shape", 0.7, 1.0), Hyperprior("mean_share", 0.0, 1.0))

    def statistics(self, x: Counts, y: np.ndarray, weights: np.ndarray, classes: int) -> Totals:
        x, rows = x.merged(), np.bincount(y, weights, classes)[:, None]
        count = rows - class_gaps(x, y, weights, classes)
        factorials = class_sums(x.having(log_factorials(x.data)), y, weights, classes)
        return Totals(
            count * (count > 1e-12 * rows), class_sums(x, y, weights, classes), factorials
        )

    def support(self, stats: Totals) -> np.ndarray:
        return stats.count

    def busiest(self, stats: Totals, most: int) -> np.ndarray:
        return super().busiest(stats._replace(count=stats.total), most)

    def estimate(self, stats: Totals, rule: Rule) -> Point:
        """(Σx + λ) / (n + λ / the column's mean): λ more events, at the column's own rate."""
        mean = column_mean(stats)
        exposure = stats.count + rule.smoothing / mean
        known = np.where(exposure > 0, exposure, np.nan)
        return Point(np.where(exposure > 0, (stats.total + rule.smoothing) / known, mean))

    def intervals(self, stats: Totals, rule: Rule, level: float, wald: bool) -> dict[str, Interval]:
        """Garwood's (1936) exact interval."""
        tail, seen = (1 - level) / 2, stats.count > 0
        n = np.where(seen, stats.count, np.nan)
        lower = np.where(stats.total > 0, special.gammaincinv(stats.total, tail) / n, 0.0)
        upper = np.where(seen, special.gammaincinv(stats.total + 1, 1 - tail) / n, np.inf)
        rate, se = self.estimate(stats, rule).rate, np.sqrt(stats.total) / n
        return {"rate": Interval(rate, se, lower, upper, stats.total == 0)}

    def density(self, point: Point) -> Scorer:
        intercepts = Intercepts(by_slot(-np.nan_to_num(point.rate)))
        return Sum([intercepts, Linear(by_slot(log_or_zero(point.rate)))])

    def simulate(self, point: Point, y: np.ndarray, rng: np.random.Generator, like: Any) -> Any:
        rates = np.minimum(np.nan_to_num(point.rate), 1e15)
        return Counts.of(rng.poisson(rates[y]) + 0 * like.dense())

    def prior(self, stats: Totals, prior: Prior) -> Gamma:
        rate = prior.shape / column_mean(stats)
        return Gamma(prior.shape, rate if prior.rate is None else np.full_like(rate, prior.rate))

    def update(self, prior: Gamma, stats: Totals) -> Gamma:
        return Gamma(prior.shape + stats.total, prior.rate + stats.count)

    def prior_weight(self, prior: Gamma, posterior: Gamma) -> dict[str, np.ndarray]:
        return {"rate": prior.rate / posterior.rate}

    def mode(self, posterior: Gamma) -> Point:
        return Point(np.maximum(posterior.shape - 1, 0) / posterior.rate)

    def marginals(self, posterior: Gamma) -> dict[str, Any]:
        from scipy import stats

        return {"rate": stats.gamma(posterior.shape, 0, 1 / posterior.rate)}

    def draw(self, posterior: Gamma, rng: np.random.Generator) -> Point:
        shape, rate = np.broadcast_arrays(*posterior)
        return Point(rng.gamma(shape) / rate)

    def predictive(self, posterior: Gamma) -> Scorer:
        shape, rate = posterior
        slope, intercept = np.nan_to_num([-np.log1p(rate), -shape * np.log1p(1 / rate)])
        rising = Rising.of(by_slot(shape), by_slot(slope), 1.0 - np.isnan(rate[0]))
        return Sum([Intercepts(by_slot(intercept)), rising])

    def log_marginal(self, prior: Gamma, stats: Totals) -> float:
        cells = log_marginal(stats.total, stats.count, prior, SCIPY) - stats.log_factorials
        return float(np.nansum(cells))

    def averaged(self, posterior: Any, draws: Point, slots: np.ndarray, noise: float) -> Scorer:
        drawn = Gamma(*(each[:, slots] for each in posterior))
        centre, scale, at = _grid(drawn)
        at, logs = at[..., curves.NEAR], np.log(np.maximum(draws.rate, 1e-300))
        powers = -draws.rate, logs, np.zeros_like(logs)
        values = curves.averaged(powers, at, _log_predictive_at(at, drawn), noise)
        return Sum([self.predictive(posterior), curves.Curves(slots, centre, scale, values)])

    def leave_one_out(self, x: Counts, y: np.ndarray, stats: Totals, rule: Rule) -> np.ndarray:
        """The formulas above, on one set of statistics per row."""
        values = x.dense()[:, None, :]
        known = ~np.isnan(values)
        own = (y[:, None] == np.arange(len(stats.count)))[..., None] & known
        values = np.nan_to_num(values)
        rest = Totals(stats.count - own, stats.total - own * values)
        if rule.kind != "predictive":
            estimated = rule.kind != "mode"
            point = (
                self.estimate(rest, rule) if estimated else self.mode(self.posterior(rest, rule))
            )
            terms = special.xlogy(values, point.rate) - point.rate
        elif rule.hyper is None:
            terms = log_predictive(values, self.posterior(rest, rule))
        else:
            terms = log_predictive(values, self.update(self.learnt_prior(stats, rule.hyper), rest))
        terms = np.where(known & ~np.isnan(terms), terms, 0.0)
        return np.where((rest.total != 0) & (rest.total < _CANCELS * stats.total), np.nan, terms)

    def learnt_prior(self, stats: Totals, hyper: np.ndarray) -> Gamma:
        shape, share = np.exp(hyper[..., None, :])
        return Gamma(shape, shape / (share * column_mean(stats)))

    def evidence_cells(self, stats: Totals) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        expected = stats.count * column_mean(stats)
        used = expected > 0
        return used.nonzero()[1], (stats.total[used], expected[used])

    @staticmethod
    def evidence(hyper: Any, cells: Any, xp: Any) -> Any:
        (total, expected), (shape, share) = cells, (xp.exp(each) for each in hyper)
        # Adding a constant keeps the sum small, and so its differences accurate.
        flat = total * xp.log(expected + 1) - xp.gammaln(total + 1)
        return log_marginal(total, expected, Gamma(shape, shape / share), xp) + flat

    def mixed(self, posteriors: Gamma) -> Scorer:
        middle = Gamma(*(np.median(each, axis=0) for each in np.broadcast_arrays(*posteriors)))
        centre, scale, at = _grid(middle)
        closed = _log_predictive_at(at, middle)
        values = curves.mixed(lambda each: _log_predictive_at(at, each), posteriors, closed)
        correction = curves.Curves(np.arange(self.terms), centre, scale, values)
        return Sum([self.predictive(middle), correction])


def _grid(posterior: Gamma) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre, scale and points of a curve. Small counts are centred on 0, their commonest value."""
    mean = posterior.shape / posterior.rate
    scale = np.sqrt(np.maximum(mean * (1 + 1 / posterior.rate), 1))
    centre = mean * (mean > 3 * scale)
    return centre, scale, np.maximum(centre[..., None] + scale[..., None] * curves.GRID, 0)


def _log_predictive_at(at: np.ndarray, posterior: Gamma) -> np.ndarray:
    return log_predictive(at, Gamma(*(each[..., None] for each in posterior)))


@kernel
def _log_rising(shape: np.ndarray, x: np.ndarray) -> np.ndarray:
    """0 for a missing x."""
    out = np.empty(len(x))
    for at in range(len(x)):
        out[at] = log_rising(shape[at], x[at]) if x[at] > 0 else 0.0
    return out
