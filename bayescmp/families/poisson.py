"""Columns of counts, each with its own rate.

    x | class ~ Poisson(λ)      λ ~ Gamma(shape, rate)      posterior Gamma(shape + Σx, rate + n)

The predictive is negative binomial. Scores leave out 1/x!, which is the same for every class.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from scipy import special

from bayescmp.data.counts import Counts
from bayescmp.data.encoding import Tallies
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
    largest,
)
from bayescmp.families.log_gamma import log_rising
from bayescmp.families.prior import BlockPrior
from bayescmp.families.rising import Rising
from bayescmp.families.scorers import Intercepts, Linear, Sum, by_slot, log_or_zero, with_rest
from bayescmp.families.sums import class_gaps, class_sums, log_factorials
from bayescmp.kernels import kernel

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

_CANCELS = 1e-6


class Events(NamedTuple):
    count: np.ndarray  # type: ignore[assignment]  # cells that are not missing
    total: np.ndarray  # Σx
    log_factorials: np.ndarray | float = 0.0  # Σ log x!


class Rates(NamedTuple):
    rate: np.ndarray


class Gamma(NamedTuple):
    shape: np.ndarray
    rate: np.ndarray  # NaN for a column that is left out


def column_mean(stats: Events) -> np.ndarray:
    """NaN for a column of zeros or an empty one, which says nothing about the class."""
    count, total = (each.sum(axis=-2, keepdims=True) for each in stats[:2])
    return np.where(total > 0, total, np.nan) / count


def log_predictive(x: np.ndarray, posterior: Gamma) -> np.ndarray:
    """`log_marginal` of one row, in a form that keeps its digits however large the shape."""
    shape, rate = posterior
    x, shapes = (np.array(each, np.float64) for each in np.broadcast_arrays(x, shape))
    rising = _log_rising(shapes.ravel(), x.ravel()).reshape(x.shape)
    return rising - shape * np.log1p(1 / rate) - x * np.log1p(rate)


def log_marginal(
    x: np.ndarray, exposure: np.ndarray, prior: Gamma, xp: SimpleNamespace
) -> np.ndarray:
    """log p(Σx = x over `exposure` rows), less Σ log x!."""
    shape, rate = prior
    rising = xp.gammaln(shape + x) - xp.gammaln(shape)
    return rising + shape * xp.log(rate) - (shape + x) * xp.log(rate + exposure)


def restriction(
    hyper: Sequence[np.ndarray], cells: Sequence[np.ndarray], xp: SimpleNamespace
) -> np.ndarray:
    """What each cell of a tied block adds to the evidence, as in `gaussian.restriction`."""
    (shape, _), (_, expected, part) = hyper, cells
    return part / 2 * xp.log(1 + expected / shape)


class Poisson(Learnable[Counts, Events, Rates, Gamma], LeavesOneOut):
    name = "poisson"
    encoder = Tallies
    interval_names: ClassVar = {"rate": ("exact",)}
    shape_checks = ("sd", "zeros")
    prior_fields = Gamma._fields
    hyperpriors = (Hyperprior("shape", 0.7, 1.0), Hyperprior("mean_share", 0.0, 1.0))

    def statistics(self, x: Counts, y: np.ndarray, weights: np.ndarray, classes: int) -> Events:
        x, rows = x.merged(), np.bincount(y, weights, classes)[:, None]
        count = rows - class_gaps(x, y, weights, classes)
        factorials = class_sums(x.having(log_factorials(x.data)), y, weights, classes)
        return Events(
            count * (count > 1e-12 * rows), class_sums(x, y, weights, classes), factorials
        )

    def busiest(self, stats: Events, most: int) -> np.ndarray:
        return largest(stats.total.sum(axis=0), most)

    def estimate(self, stats: Events, rule: Rule) -> Rates:
        """(Σx + λ) / (n + λ / the column's mean): λ more events, at the column's own rate."""
        mean = column_mean(stats)
        exposure = stats.count + rule.smoothing / mean
        known = np.where(exposure > 0, exposure, np.nan)
        return Rates(np.where(exposure > 0, (stats.total + rule.smoothing) / known, mean))

    def intervals(self, stats: Events, rule: Rule, level: float, wald: bool) -> dict[str, Interval]:
        """Garwood's (1936) exact interval."""
        tail, seen = (1 - level) / 2, stats.count > 0
        n = np.where(seen, stats.count, np.nan)
        lower = np.where(stats.total > 0, special.gammaincinv(stats.total, tail) / n, 0.0)
        upper = np.where(seen, special.gammaincinv(stats.total + 1, 1 - tail) / n, np.inf)
        rate, se = self.estimate(stats, rule).rate, np.sqrt(stats.total) / n
        return {"rate": Interval(rate, se, lower, upper, stats.total == 0)}

    def density(self, point: Rates) -> Scorer:
        intercepts = Intercepts(by_slot(-np.nan_to_num(point.rate)))
        return Sum([intercepts, Linear(by_slot(log_or_zero(point.rate)))])

    def common_terms(self, stats: Events, rule: Rule) -> list[Scorer]:
        """−log x! = −(log Γ(1 + x) − log Γ(1)), for each column that is not left out."""
        return [Rising(np.ones(stats.count.T.shape), None, -1.0 * self.in_use(stats, rule))]

    def simulate(
        self, point: Rates, y: np.ndarray, rng: np.random.Generator, like: Counts
    ) -> Counts:
        rates = np.minimum(np.nan_to_num(point.rate), 1e15)
        return Counts.of(np.where(np.isnan(like.dense()), np.nan, rng.poisson(rates[y])))

    def fixed_prior(self, stats: Events, prior: BlockPrior) -> Gamma:
        shape, rate = np.asarray(prior.shape, np.float64), np.asarray(prior.rate, np.float64)
        rate = np.where(np.isnan(rate), shape / column_mean(stats), rate)
        return Gamma(shape, in_all_or_none(rate) if shape.ndim else rate)

    def update(self, prior: Gamma, stats: Events) -> Gamma:
        return Gamma(prior.shape + stats.total, prior.rate + stats.count)

    def prior_weight(self, prior: Gamma, posterior: Gamma) -> dict[str, np.ndarray]:
        return {"rate": prior.rate / posterior.rate}

    def mode(self, posterior: Gamma) -> Rates:
        return Rates(np.maximum(posterior.shape - 1, 0) / posterior.rate)

    def marginals(self, posterior: Gamma) -> "dict[str, rv_frozen]":
        from scipy import stats

        return {"rate": stats.gamma(posterior.shape, 0, 1 / posterior.rate)}

    def draw(
        self, conjugate: Gamma, slots: np.ndarray, size: tuple[int, ...], rng: np.random.Generator
    ) -> Rates:
        shape, rate = at_slots(conjugate, slots)
        return Rates(rng.gamma(shape, size=size) / rate)

    def predictive(self, posterior: Gamma) -> Scorer:
        shape, rate = posterior
        slope, intercept = np.nan_to_num([-np.log1p(rate), -shape * np.log1p(1 / rate)])
        rising = Rising(by_slot(shape), by_slot(slope), 1.0 - np.isnan(rate[0]))
        return Sum([Intercepts(by_slot(intercept)), rising])

    def log_marginal(self, prior: Gamma, stats: Events) -> np.ndarray:
        cells = log_marginal(stats.total, stats.count, prior, SCIPY) - stats.log_factorials
        return np.nansum(cells, axis=0)

    def averaged(self, draws: Rates, slots: np.ndarray, rest: Gamma) -> Scorer:
        centre, scale = _centre_and_scale(draws.rate.mean(axis=0), draws.rate.var(axis=0))
        # In z = (x − centre) / scale, each draw's log density is a straight line.
        logs = np.log(np.maximum(draws.rate, 1e-300))
        line = [centre * logs - draws.rate, scale * logs]
        table = tabulated.averaged(slots, centre, scale, line, even=centre == 0)
        return with_rest(table, self.predictive(rest), slots, self.terms)

    def leave_one_out(self, x: Counts, y: np.ndarray, stats: Events, rule: Rule) -> np.ndarray:
        """The formulas above, on one set of statistics per row."""
        values = x.dense()[:, None, :]
        known = ~np.isnan(values)
        own = (y[:, None] == np.arange(len(stats.count)))[..., None] & known
        values = np.nan_to_num(values)
        rest = Events(stats.count - own, stats.total - own * values)
        if rule.kind != "predictive":
            if rule.kind == "mode":
                point = self.mode(self.posterior(rest, rule))
            else:
                point = self.estimate(rest, rule)
            terms = special.xlogy(values, point.rate) - point.rate
        elif rule.hyper is None:
            terms = log_predictive(values, self.posterior(rest, rule))
        else:
            terms = log_predictive(values, self.update(self.prior(stats, rule), rest))
        terms = np.where(known & ~np.isnan(terms), terms, 0.0)
        return np.where((rest.total != 0) & (rest.total < _CANCELS * stats.total), np.nan, terms)

    def learnt_prior(self, stats: Events, *hyper: np.ndarray) -> Gamma:
        shape, share = hyper
        return Gamma(shape, shape / (share * column_mean(stats)))

    def evidence_cells(self, stats: Events) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        expected = stats.count * column_mean(stats)
        used = expected > 0
        part = self.tied * expected / expected.sum(axis=0)  # of the column's rows
        return used.nonzero()[1], (stats.total[used], expected[used], part[used])

    @staticmethod
    def evidence(
        hyper: Sequence[np.ndarray], cells: Sequence[np.ndarray], xp: SimpleNamespace
    ) -> np.ndarray:
        (total, expected, _), (shape, share) = cells, hyper
        # Adding a constant keeps the sum small, and so its differences accurate.
        flat = total * xp.log(expected + 1) - xp.gammaln(total + 1)
        own = log_marginal(total, expected, Gamma(shape, shape / share), xp)
        return own + flat + restriction(hyper, cells, xp)

    def mixed(self, posteriors: Gamma) -> Scorer:
        middle = Gamma(*np.median(np.broadcast_arrays(*posteriors), axis=1))
        mean = middle.shape / middle.rate
        centre, scale = _centre_and_scale(mean, mean / middle.rate)
        ratio = tabulated.mixed(
            centre,
            scale,
            lambda x, each: log_predictive(np.maximum(x, 0), each),
            posteriors,
            middle,
        )
        return Sum([self.predictive(middle), ratio])


def _centre_and_scale(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a count, from its rate's. Small counts are centred on 0, their commonest value."""
    scale = np.sqrt(np.maximum(mean + variance, 1))
    return mean * (mean > 3 * scale), scale


@kernel
def _log_rising(shape: np.ndarray, x: np.ndarray) -> np.ndarray:
    """0 for a missing x."""
    out = np.empty(len(x))
    for at in range(len(x)):
        out[at] = log_rising(shape[at], x[at]) if x[at] > 0 else 0.0
    return out
