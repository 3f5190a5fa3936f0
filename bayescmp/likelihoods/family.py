"""A declared likelihood as a family. Each class's model of each column is fitted on its own."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import special

from bayescmp.data.encoding import Numbers
from bayescmp.errors import UserError
from bayescmp.families.base import Arrays, Interval, Rule, Scorer
from bayescmp.families.values import Points, ValueCounts, points_of
from bayescmp.likelihoods.counted import NORMAL_IQR, Counted
from bayescmp.likelihoods.declaration import ColumnSummary, Likelihood, make_point
from bayescmp.likelihoods.graph import Graph, graph_of
from bayescmp.likelihoods.scorers import Average, ColumnDensity, DensitySum, panel_edges
from bayescmp.likelihoods.surface import Peak, Surface
from bayescmp.sampling import nuts
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.sample import Sample, Sampling

MOST_RANKS = 100
_CELLS_AT_ONCE = 40  # in one run of NUTS, whose step must suit the hardest of them
_BORROWED_POINTS = 256  # that stand for the whole column in each class


class Declared(Counted[Arrays]):
    """Its methods other than `statistics` and `merge` are for the family that `bound` returns."""

    def __init__(self, encoding: Numbers, likelihood: Likelihood) -> None:
        super().__init__(encoding)
        self.likelihood, self.name = likelihood, likelihood.name
        self.columns: dict[int, tuple[ColumnSummary, np.ndarray]] = {}  # in use, with their values

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.likelihood)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "graph"}

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.graph.parameters

    @property
    def interval_names(self) -> dict[str, tuple[str, ...]]:  # type: ignore[override]
        return dict.fromkeys(self.parameters, ("wald",))

    @property
    def has_gaps(self) -> bool:
        return self.graph.discrete or self.likelihood.ranked

    def having(self, encoding: Numbers) -> Self:
        other = copy(self)
        other.encoding, other.graph = encoding, self.graph
        return other

    def impossible(self, values: np.ndarray) -> np.ndarray:
        wrong = super().impossible(values)
        if self.graph.discrete and not self.likelihood.ranked:
            return wrong | (np.floor(values) < values)
        return wrong

    def bound(self, stats: ValueCounts) -> Self:
        other = self.having(self.encoding)
        pooled = enumerate(map(stats.column, range(self.terms)))
        other.columns = {
            j: (self._summary(j, each), each.values) for j, each in pooled if len(each.values) > 1
        }
        return other

    def in_use(self, stats: ValueCounts, rule: Rule) -> np.ndarray:
        return np.isin(np.arange(self.terms), list(self.columns))

    def estimate(self, stats: ValueCounts, rule: Rule) -> Arrays:
        return self._at_peaks(stats, self._likeliest(stats, rule))

    def intervals(
        self, stats: ValueCounts, rule: Rule, level: float, wald: bool
    ) -> dict[str, Interval]:
        """Wald's, from the observed information of the free values, and so within the bounds."""
        size, reach = len(self.parameters), special.ndtri(0.5 + level / 2)
        table = np.full((len(Interval._fields) - 1, size, *stats.count.shape), np.nan)
        for k, j, peak in self._likeliest(stats, rule._replace(variance_smoothing=0.0)):
            sd = np.sqrt(peak.covariance.diagonal()) if stats.count[k, j] else np.full(size, np.nan)
            steps = np.nan_to_num(np.outer([0, -1e-3, 1e-3, -reach, reach], sd))
            steps[3:, np.isnan(sd)] = [[-np.inf], [np.inf]]
            moved = (
                np.where(np.eye(size, dtype=bool), peak.at + each, peak.at).T for each in steps
            )
            at, below, above, *ends = (
                self.graph.constrained(self.columns[j][0], each).diagonal() for each in moved
            )
            se = np.where(np.isnan(sd), np.nan, np.abs(above - below) / 2e-3)
            table[:, :, k, j] = at, se, *np.sort(ends, axis=0)
        if rule.variance_smoothing:
            table[0] = list(self.estimate(stats, rule))
        return {
            name: Interval(*table[:, at], np.isnan(table[1, at]))  # type: ignore[call-arg]
            for at, name in enumerate(self.parameters)
        }

    def as_point(self, values: np.ndarray) -> Arrays:
        return make_point(**dict(zip(self.parameters, values, strict=True)))

    def mode(self, stats: ValueCounts) -> Arrays:
        cells = self._cells(stats)
        return self._at_peaks(stats, ((k, j, replace(c, prior=True).peak()) for k, j, c in cells))

    def sample(self, stats: ValueCounts, sampling: Sampling) -> Sample:
        self.check_room(stats, sampling)
        cells = [(k, j, replace(c, prior=True, jacobian=True)) for k, j, c in self._cells(stats)]
        values = np.full((len(self.parameters), sampling.total, *stats.count.shape), np.nan)
        statistics = {"diverging": np.zeros(sampling.total, bool)}
        for start in range(0, len(cells), _CELLS_AT_ONCE):
            some = cells[start : start + _CELLS_AT_ONCE]
            own = sampling._replace(seed=(sampling.seed + start) % 2**63)
            run = _sample([cell for _, _, cell in some], own)
            for (k, j, _), draws in zip(some, run.points, strict=True):
                values[:, :, k, j] = list(draws)
            diverging = statistics["diverging"] | run.statistics["diverging"]
            statistics = run.statistics | {"diverging": diverging}
        point = self.as_point(values)
        diagnostics = diagnose("nuts" if cells else "direct", [point], statistics, sampling.chains)
        return Sample([np.arange(self.terms)], [point], [None], statistics, diagnostics)

    def prior_draws(
        self, stats: ValueCounts, draws: int, rng: np.random.Generator
    ) -> Arrays | None:
        if self.graph.model.potentials:  # which drawing would ignore
            return None
        values = np.full((len(self.parameters), draws, *stats.count.shape), np.nan)
        for j, (column, _) in self.columns.items():
            values[..., j] = self.graph.draw_prior(column, values.shape[1:3], rng)
        return self.as_point(values)

    def density(self, point: Arrays) -> Scorer:
        values = np.array(list(point))
        return self._scorer(
            lambda j, column: partial(self.graph.log_density, column, values[..., j])
        )

    def averaged(self, stats: ValueCounts, draws: Arrays) -> Scorer:
        def of_column(j: int, column: ColumnSummary) -> ColumnDensity:
            averages = []
            for k in range(len(stats.count)):
                given = np.array([each[:, k, j] for each in draws])
                edges = None if self.graph.discrete else _edges(stats.cell(k, j), column)
                averages.append(Average(partial(self.graph.log_density, column, given), edges))
            return lambda x: np.array([average(x) for average in averages])

        return self._scorer(of_column)

    def simulate(
        self, point: Arrays, y: np.ndarray, rng: np.random.Generator, like: np.ndarray
    ) -> np.ndarray:
        x = np.full(like.shape, np.nan)
        for j, (column, distinct) in self.columns.items():
            drawn = self.graph.simulate(column, np.array([each[y, j] for each in point]), rng)
            x[:, j] = distinct[drawn] if self.likelihood.ranked else drawn
        return np.where(np.isnan(like), np.nan, x)

    def read(self, j: int, values: np.ndarray) -> np.ndarray:
        """As the declaration sees them. A rank that training did not show is missing."""
        if not self.likelihood.ranked:
            return values
        distinct = self.columns[j][1]
        ranks = np.searchsorted(distinct, values).clip(max=len(distinct) - 1)
        return np.where(distinct[ranks] == values, ranks, np.nan)

    def _summary(self, j: int, points: Points) -> ColumnSummary:
        cutpoints = np.empty(0)
        if self.likelihood.ranked:
            if len(points.values) > MOST_RANKS:
                raise UserError(
                    f"Column {self.encoding.names[j]!r} has over {MOST_RANKS} distinct values, the "
                    f"limit for the {self.name} family. Try binned."
                )
            points = points._replace(values=np.arange(len(points.values), dtype=float))
            cutpoints = special.ndtri(points.weights.cumsum()[:-1] / points.weights.sum())
        mean = np.average(points.values, weights=points.weights)
        sd = np.sqrt(np.average((points.values - mean) ** 2, weights=points.weights))
        lower, median, upper = points.quantile([0.25, 0.5, 0.75])
        spread = (upper - lower) / NORMAL_IQR or sd
        return ColumnSummary(
            mean, sd, median, spread, points.values[0], points.values[-1], cutpoints
        )

    def _cells(self, stats: ValueCounts, borrowed: float = 0) -> Iterator[tuple[int, int, Surface]]:
        """With `borrowed` more rows in each class, spread as the whole column is."""
        for j, (column, _) in self.columns.items():
            place = f"column {self.encoding.names[j]!r}"
            pooled = stats.column(j).condensed(_BORROWED_POINTS) if borrowed else None
            for k in range(len(stats.count)):
                values, weights = stats.cell(k, j)
                if pooled is not None:
                    shares = pooled.weights / pooled.weights.sum()
                    values = np.r_[values, pooled.values]
                    weights = np.r_[weights, borrowed * shares]
                points = points_of(self.read(j, values), weights)
                yield k, j, Surface(self.graph, column, points, place)

    def _likeliest(self, stats: ValueCounts, rule: Rule) -> Iterator[tuple[int, int, Peak]]:
        """A class with no value takes the whole column's estimate."""
        for k, j, cell in self._cells(stats, rule.variance_smoothing):
            if not len(cell.points.values):
                whole = stats.column(j)
                cell = replace(cell, points=whole._replace(values=self.read(j, whole.values)))
            yield k, j, cell.peak()

    def _at_peaks(self, stats: ValueCounts, peaks: Iterator[tuple[int, int, Peak]]) -> Arrays:
        values = np.full((len(self.parameters), *stats.count.shape), np.nan)
        for k, j, peak in peaks:
            values[:, k, j] = peak.at
        for j, (column, _) in self.columns.items():
            values[..., j] = self.graph.constrained(column, values[..., j])
        return self.as_point(values)

    def _scorer(self, of_column: Callable[[int, ColumnSummary], ColumnDensity]) -> Scorer:
        def checked(j: int, density: ColumnDensity, values: np.ndarray) -> np.ndarray:
            self.check(j, values)
            if not self.graph.discrete:
                return density(values)
            distinct, which = np.unique_inverse(values)
            seen = self.read(j, distinct)
            return np.where(np.isnan(seen), 0.0, density(np.nan_to_num(seen)))[:, which]

        used = {j: partial(checked, j, of_column(j, each)) for j, (each, _) in self.columns.items()}
        return DensitySum([used.get(j) for j in range(self.terms)], np.ones(self.terms))


def _sample(cells: list[Surface], sampling: Sampling) -> Sample:
    """With one point for each cell: its (parameters, draws)."""
    origins, axes, densities = zip(*(cell.whitened() for cell in cells), strict=True)

    def attempt(effort: nuts.Effort) -> Sample:
        draws, statistics = nuts.sample(densities, sampling, effort)
        points: list[Any] = [
            cell.graph.constrained(cell.column, origin[:, None] + matrix @ z[0].T)
            for cell, origin, matrix, z in zip(cells, origins, axes, draws, strict=True)
        ]
        diagnostics = diagnose("nuts", points, statistics, sampling.chains)
        return Sample((), points, (), statistics, diagnostics)

    return nuts.patiently(attempt)


def _edges(own: Points, column: ColumnSummary) -> np.ndarray:
    centre, scale = column.median, column.spread
    if len(own.values) > 1:
        lower, centre, upper = own.quantile([0.1, 0.5, 0.9])
        scale = (upper - lower) / 2 or scale
    return panel_edges(centre, scale, column.minimum, column.maximum)
