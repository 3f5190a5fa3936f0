"""A Gaussian kernel estimate for each class and column (John and Langley 1995).

    p(x | class) = Σᵢ wᵢ · Normal(x; xᵢ, h²) / n       over the class's values xᵢ, with n = Σᵢ wᵢ
    L(h) = Πᵢ p(xᵢ | h, the values unlike xᵢ) ^ wᵢ     the leave-one-out likelihood (Duin 1976)
    log h ~ Normal(log(spread · n^−⅕), 1)              for h ≥ floor

The estimate of the bandwidth h maximises L, and its posterior is the prior times L (Brewer 2000).
That has one dimension, so it is tabulated on a grid, and drawn from without a Markov chain.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from bayescmp.data.encoding import Numbers
from bayescmp.errors import UserError
from bayescmp.families.base import Interval, Rule, Scorer
from bayescmp.families.values import MOST_POINTS, Points, ValueCounts, points_of
from bayescmp.likelihoods.counted import NORMAL_IQR, Counted
from bayescmp.likelihoods.kernel_sums import gathered, left_out_likelihoods, log_densities
from bayescmp.likelihoods.scorers import DensitySum
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.sample import Sample, Sampling

PRIOR_SD = 1.0  # of log h
_OUTLYING = 10  # L skips a lone value this many interquartile ranges from any other
_RESOLVED = 256  # a class's values may have been condensed, so no more are told apart than this
_KNOTS, _FINE = 33, 513  # points at which a curve is computed, and at which its spline is read
_ZOOMS = 8
_DROP = 16.0  # nats below a curve's top, past which it needs no spline
_ALIKE = 0.125  # draws of log h within this of one another are averaged by two Gauss points


class Bandwidths(NamedTuple):
    bandwidth: np.ndarray


class Curve(NamedTuple):
    """A log density or log-likelihood over ascending log h, less its maximum."""

    log_h: np.ndarray
    height: np.ndarray

    @property
    def peak(self) -> float:
        return float(self.log_h[self.height.argmax()])

    def within(self, drop: float) -> np.ndarray:
        """The least and the greatest log h whose height is within `drop` of the top."""
        first, last = np.flatnonzero(self.height >= -drop)[[0, -1]]
        rising, falling = [max(first - 1, 0), first], [min(last + 1, len(self.height) - 1), last]
        ends = [np.interp(-drop, self.height[at], self.log_h[at]) for at in (rising, falling)]
        return np.array([ends[0], ends[1] if self.height[-1] < -drop else np.inf])

    def quantile(self, shares: np.ndarray) -> np.ndarray:
        density = np.exp(self.height)
        mass = np.r_[0, np.cumsum(np.diff(self.log_h) * (density[1:] + density[:-1]))]
        return np.interp(shares * mass[-1], mass, self.log_h)


def traced(height: Callable[[np.ndarray], np.ndarray], low: float, high: float) -> Curve:
    """Close in on all that is within `_DROP` of the top, and pass a spline through that part."""
    from scipy.interpolate import CubicSpline

    outer = np.empty((2, 0))
    for zooms_left in reversed(range(_ZOOMS)):
        knots = np.linspace(low, high, _KNOTS)
        heights = height(knots)
        near = np.flatnonzero(heights >= heights.max() - _DROP)
        first, last = max(near[0] - 1, 0), min(near[-1] + 1, _KNOTS - 1)
        if last - first > 0.75 * _KNOTS or not zooms_left:
            break
        outer = np.c_[outer, np.delete([knots, heights], slice(first, last + 1), axis=1)]
        low, high = knots[first], knots[last]
    fine = np.linspace(low, high, _FINE)
    log_h, heights = np.c_[outer, np.array([fine, CubicSpline(knots, heights)(fine)])]
    order = log_h.argsort()
    return Curve(log_h[order], heights[order] - heights.max())


class KernelCell(NamedTuple):
    """One class's values in one column."""

    sources: Points  # the whole column's, if the class has none
    left_out: np.ndarray  # the weight that each leaves out with it; 0 if it is no factor of L
    floor: float  # of h: the values say nothing of a finer scale than their rounding
    spread: float  # the column's: an sd, as its quartiles imply
    centre: float  # the prior's median before the floor: Scott's rule, on the whole column

    def log_likelihood(self, log_h: np.ndarray) -> np.ndarray:
        return left_out_likelihoods(*self.sources, self.left_out, np.exp(log_h))

    def log_prior(self, log_h: np.ndarray) -> np.ndarray:
        return -(((log_h - np.log(self.centre)) / PRIOR_SD) ** 2) / 2

    def log_posterior(self, log_h: np.ndarray) -> np.ndarray:
        return self.log_likelihood(log_h) + self.log_prior(log_h)

    def curve(self, height: Callable[[np.ndarray], np.ndarray]) -> Curve:
        widest = max(np.ptp(self.sources.values), self.centre, self.floor)
        return traced(height, np.log(self.floor), np.log(widest) + 5 * PRIOR_SD)

    def mode(self) -> float:
        """Of the density of h, which is that of log h over h."""
        return np.exp(self.curve(lambda log_h: self.log_posterior(log_h) - log_h).peak)

    def interval(self, level: float) -> tuple[float, float, float, float, bool]:
        """The fields of an `Interval`, from the likelihood ratio."""
        if not self.left_out.any():
            return max(self.centre, self.floor), np.nan, self.floor, np.inf, True
        curve = self.curve(self.log_likelihood)
        lower, upper = np.exp(curve.within(special.chdtri(1, 1 - level) / 2))
        h, at_floor = np.exp(curve.peak), curve.peak == curve.log_h[0]
        return h, np.nan if at_floor else h * np.ptp(curve.within(0.5)) / 2, lower, upper, at_floor


def kernel_cells(stats: ValueCounts) -> Iterator[tuple[int, int, KernelCell]]:
    """Each class and column. A constant or empty column says nothing, and has none."""
    for j in range(stats.count.shape[1]):
        if len((column := stats.column(j)).values) < 2:
            continue
        # Of the distinct values, so that neither a heavy tie nor an outlier decides them.
        rounding = np.median(np.diff(column.values))
        quartiles = np.ptp(np.quantile(column.values, [0.25, 0.75]))
        for k, count in enumerate(stats.count[:, j]):
            own = stats.cell(k, j) if count else column
            gaps = np.diff(own.values)
            nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
            is_factor = (nearest < _OUTLYING * quartiles) & (count > 0)
            left_out = np.where(is_factor, _ties(own.weights), 0.0)
            resolved = np.median(gaps) * len(gaps) / _RESOLVED if len(gaps) > 8 else 0.0
            floor, spread = max(rounding / 2, resolved), quartiles / NORMAL_IQR
            yield k, j, KernelCell(own, left_out, floor, spread, spread * max(count, 1) ** -0.2)


def _ties(weights: np.ndarray) -> np.ndarray:
    """How much of each point's weight is one value. Ties that stayed in would send h to 0.

    All of it, unless there are so many points that each may have been condensed from several.
    """
    neighbours = max(np.median(weights) - 1, 0) if len(weights) > MOST_POINTS // 4 else 0
    return np.maximum(weights - neighbours, np.minimum(weights, 1))


class Kernel(Counted[Bandwidths]):
    """`density`, `averaged` and `simulate` are for the family that `bound` returns."""

    name = "kernel"
    interval_names: ClassVar = {"bandwidth": ("likelihood ratio",)}

    def __init__(self, encoding: Numbers) -> None:
        super().__init__(encoding)
        self.sources: dict[int, list[Points]] = {}  # of each column in use, by class

    def bound(self, stats: ValueCounts) -> Self:
        other = self.having(self.encoding)
        for _, j, cell in kernel_cells(stats):
            other.sources.setdefault(j, []).append(cell.sources)
        return other

    def in_use(self, stats: ValueCounts, rule: Rule) -> np.ndarray:
        return np.array([len(stats.column(j).values) > 1 for j in range(self.terms)])

    def estimate(self, stats: ValueCounts, rule: Rule) -> Bandwidths:
        return Bandwidths(self.intervals(stats, rule, 0.95, False)["bandwidth"].estimate)

    def intervals(
        self, stats: ValueCounts, rule: Rule, level: float, wald: bool
    ) -> dict[str, Interval]:
        """With v = `variance_smoothing`, the estimate is √((n·h² + v·spread²) / (n + v))."""
        table = np.full((len(Interval._fields), *stats.count.shape), np.nan)
        for k, j, cell in kernel_cells(stats):
            h, *rest = cell.interval(level)
            if added := rule.variance_smoothing:
                share = added / (stats.count[k, j] + added)
                h = max(np.sqrt((1 - share) * h**2 + share * cell.spread**2), cell.floor)
            table[:, k, j] = h, *rest
        h, se, lower, upper, degenerate = table
        return {"bandwidth": Interval(h, se, lower, upper, degenerate != 0)}

    def as_point(self, values: np.ndarray) -> Bandwidths:
        if (values <= 0).any():
            raise UserError("A kernel's bandwidth has draws that are out of its range.")
        return Bandwidths(*values)

    def mode(self, stats: ValueCounts) -> Bandwidths:
        h = np.full(stats.count.shape, np.nan)
        for k, j, cell in kernel_cells(stats):
            h[k, j] = cell.mode()
        return Bandwidths(h)

    def sample(self, stats: ValueCounts, sampling: Sampling) -> Sample:
        self.check_room(stats, sampling)
        rng = np.random.default_rng(sampling.seed)
        point = _drawn(stats, sampling.total, rng, KernelCell.log_posterior)
        statistics = {"diverging": np.zeros(sampling.total, bool)}
        diagnostics = diagnose("grid", [point], statistics, sampling.chains)
        return Sample([np.arange(self.terms)], [point], [None], statistics, diagnostics)

    def prior_draws(self, stats: ValueCounts, draws: int, rng: np.random.Generator) -> Bandwidths:
        return _drawn(stats, draws, rng, KernelCell.log_prior)

    def density(self, point: Bandwidths) -> Scorer:
        """The point may hold several draws, each of every class in turn."""

        def of_column(j: int, x: np.ndarray) -> np.ndarray:
            logs, classes = np.empty((len(point.bandwidth), len(x))), len(self.sources[j])
            for k, sources in enumerate(self.sources[j]):
                logs[k::classes] = log_densities(*sources, point.bandwidth[k::classes, j].copy(), x)
            return logs

        return self._scorer(of_column)

    def averaged(self, stats: ValueCounts, draws: Bandwidths) -> Scorer:
        nodes = {j: list(map(_nodes, draws.bandwidth[..., j].T)) for j in self.sources}

        def of_column(j: int, x: np.ndarray) -> np.ndarray:
            pairs = zip(self.sources[j], nodes[j], strict=True)
            logs = (log_densities(*own, h, x) + np.log(share)[:, None] for own, (h, share) in pairs)
            return np.array([np.logaddexp.reduce(each) for each in logs])

        return self._scorer(of_column)

    def simulate(
        self, point: Bandwidths, y: np.ndarray, rng: np.random.Generator, like: np.ndarray
    ) -> np.ndarray:
        x = np.full(like.shape, np.nan)
        for j, classes in self.sources.items():
            for k, (values, weights) in enumerate(classes):
                rows = np.flatnonzero(y % len(classes) == k)
                centres = rng.choice(values, len(rows), p=weights / weights.sum())
                x[rows, j] = rng.normal(centres, point.bandwidth[y[rows], j])
        return np.where(np.isnan(like), np.nan, x)

    def _scorer(self, of_column: Callable[[int, np.ndarray], np.ndarray]) -> Scorer:
        def once_each(j: int, x: np.ndarray) -> np.ndarray:
            distinct, which = np.unique_inverse(x)
            return of_column(j, distinct)[:, which]

        used = [partial(once_each, j) if j in self.sources else None for j in range(self.terms)]
        return DensitySum(used, np.ones(self.terms))


def _drawn(
    stats: ValueCounts,
    draws: int,
    rng: np.random.Generator,
    height: Callable[[KernelCell, np.ndarray], np.ndarray],
) -> Bandwidths:
    """Independent draws from each cell's density of log h, by inverting its distribution."""
    h = np.full((draws, *stats.count.shape), np.nan)
    for k, j, cell in kernel_cells(stats):
        h[:, k, j] = np.exp(cell.curve(partial(height, cell)).quantile(rng.random(draws)))
    return Bandwidths(h)


def _nodes(draws: np.ndarray) -> Points:
    """A few bandwidths that stand for these draws, with their shares."""
    shares = np.full(len(draws), 1 / len(draws))
    log_h, weights = gathered(*points_of(np.log(draws), shares), _ALIKE)
    return Points(np.exp(log_h), weights)
