"""One class's values in one column: the maximum of their density, and its shape there."""

import ctypes
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from bayescmp.errors import UserError
from bayescmp.families.values import Points, points_of
from bayescmp.likelihoods.declaration import ColumnSummary
from bayescmp.likelihoods.graph import Graph
from bayescmp.sampling.density import C_SIGNATURE, Compiled

_REACH = 15.0  # how far a logarithm or logit may move from its start: a factor of three million
_FLAT = 10.0  # one with a larger standard error has no maximum to speak of
_FEWEST_POINTS = 32
# Nats by which fewer points may tilt the log posterior over ±2 sd: 0.02 sd of shift.
_FAITHFUL = 0.08


class Peak(NamedTuple):
    """A maximum, in free values."""

    at: np.ndarray
    precision: np.ndarray  # minus the Hessian
    unbounded: np.ndarray  # (parameters,) the density still rises at the limit of the search

    @property
    def covariance(self) -> np.ndarray:
        """NaN for a parameter with no proper maximum. The others' is given its value."""
        free = ~self.unbounded & (self.precision.diagonal() > 0)
        sd = self.precision.diagonal()[free] ** -0.5
        unit = np.outer(sd, sd)
        scaled = self.precision[np.ix_(free, free)] * unit
        covariance = np.full_like(self.precision, np.nan)
        if free.any() and np.linalg.eigvalsh(scaled)[0] > 1e-3:
            covariance[np.ix_(free, free)] = np.linalg.inv(scaled) * unit
        return covariance


@dataclass(frozen=True)
class Surface:
    """The likelihood alone, or with the `prior` and, for sampling, the transforms' `jacobian`."""

    graph: Graph
    column: ColumnSummary
    points: Points
    place: str  # names the column in messages
    prior: bool = False
    jacobian: bool = False

    def compiled(self, origin: np.ndarray, axes: np.ndarray) -> Compiled:
        """The density of z, where the free values are `origin` + `axes` @ z."""
        points = self.points
        if self.graph.discrete and (above := points.values % 1).any():  # they were condensed
            below = np.floor(points.values)
            shares = np.r_[1 - above, above] * np.tile(points.weights, 2)
            points = points_of(np.r_[below, below + 1], shares)
        data = self.graph.pack(self.column, points, origin, axes, self.prior, self.jacobian)
        return Compiled(self.graph.address, 1, len(origin), data)

    def peak(self, start: np.ndarray | None = None) -> Peak:
        centre, bounded = self.graph.start(self.column), self.graph.bounded
        reach = np.where(bounded, _REACH, np.inf)
        at, rows = centre if start is None else start, self.points.weights.sum() + 1
        units = self._units(at, rows)
        for _ in range(2):  # the second search is in units of the first one's curvature
            density = self.compiled(at, np.diag(units))
            found = optimize.minimize(
                _cost,
                np.zeros(len(at)),
                (density, rows),
                jac=True,
                method="L-BFGS-B",
                bounds=optimize.Bounds(
                    (centre - reach - at) / units, (centre + reach - at) / units
                ),
                options={"ftol": 1e-12, "gtol": 1e-7},
            )
            at = at + units * found.x
            precision = self._precision(at, units / np.sqrt(rows))
            curved = ~bounded & (precision.diagonal() > 0)
            units[curved] = np.sqrt(rows / precision.diagonal()[curved])
        flat = bounded & (precision.diagonal() < _FLAT**-2)
        return Peak(at, precision, flat | (np.abs(at - centre) > reach - 1e-6))

    def whitened(self) -> tuple[np.ndarray, np.ndarray, Compiled]:
        """The posterior in units in which it is about standard normal, on few enough points."""
        peak = self.peak()
        if peak.unbounded.any() and np.abs(self._slope(peak.at)[peak.unbounded]).max() > 0.1:
            name = self.graph.parameters[peak.unbounded.argmax()]
            raise UserError(
                f"The posterior of {name} has no bound in {self.place}, as happens when values are "
                f"tied. Give {name} a prior that vanishes there, such as an InverseGamma."
            )
        if np.isnan(covariance := peak.covariance).any():
            known = np.nan_to_num(covariance.diagonal(), nan=self._units(peak.at, 1.0) ** 2)
            covariance = np.diag(known)
        axes = np.linalg.cholesky(covariance)
        whole = self.compiled(peak.at, axes)
        probes = 2 * np.vstack([np.eye(len(axes)), -np.eye(len(axes))])
        heights, most = np.array([evaluate(whole, z)[0] for z in probes]), _FEWEST_POINTS
        while most < len(self.points.values):
            fewer = replace(self, points=self.points.condensed(most)).compiled(peak.at, axes)
            if np.ptp([evaluate(fewer, z)[0] for z in probes] - heights) < _FAITHFUL:
                return peak.at, axes, fewer
            most += most // 2
        return peak.at, axes, whole

    def _slope(self, at: np.ndarray) -> np.ndarray:
        return evaluate(self.compiled(at, np.eye(len(at))), np.zeros(len(at)))[1]

    def _units(self, at: np.ndarray, rows: float) -> np.ndarray:
        """Of 1, the column's spread and its inverse, the step that costs about a nat a row."""
        density, spread = self.compiled(at, np.eye(len(at))), self.column.spread
        if not np.isfinite(here := evaluate(density, np.zeros(len(at)))[0]):
            raise UserError(
                f"The {self.graph.name} likelihood cannot produce some values in {self.place}, "
                f"which run from {self.column.minimum:g} to {self.column.maximum:g}. If a "
                "parameter bounds its support, centre that one's prior where it covers them all."
            )
        units, choices = np.ones(len(at)), np.array([spread, 1, 1 / spread])
        for which in np.flatnonzero(~self.graph.bounded):
            steps = np.outer(choices, np.eye(len(at))[which])
            ends = [[evaluate(density, side * step)[0] for side in (1, -1)] for step in steps]
            change = np.abs(np.subtract(ends, here)).mean(axis=1) / rows
            misses = np.nan_to_num(np.abs(np.log(change + 1e-300)), nan=np.inf)
            units[which] = choices[misses.argmin()]
        return units

    def _precision(self, at: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """By differences of the gradient over half an sd, which also spans a Laplace's kinks."""
        for _ in range(3):
            density = self.compiled(at, np.diag(steps))
            slopes = [evaluate(density, -z)[1] - evaluate(density, z)[1] for z in np.eye(len(at))]
            scaled = np.nan_to_num(np.add(slopes, np.transpose(slopes)) / 4, posinf=0, neginf=0)
            precision = scaled / np.outer(steps, steps)
            steps = steps / 2 / np.sqrt(np.maximum(scaled.diagonal(), 1e-4))
            steps = np.where(self.graph.bounded, np.minimum(steps, 0.05), steps)
        return precision


def evaluate(density: Compiled, z: np.ndarray) -> tuple[float, np.ndarray]:
    """The log density and its gradient."""
    z, gradient, data = np.ascontiguousarray(z), np.empty(len(z)), density.data
    pointers = (ctypes.c_void_p(each.ctypes.data) for each in (z, gradient))
    value = C_SIGNATURE(density.address)(*pointers, 1, len(z), data.ctypes.data, *data.shape)
    return value, gradient


def _cost(z: np.ndarray, density: Compiled, rows: float) -> tuple[float, np.ndarray]:
    """Outside the support it is high but finite, so that the line search backs away."""
    value, gradient = evaluate(density, z)
    if np.isfinite(value) and np.isfinite(gradient).all():
        return -value / rows, -gradient / rows
    return 2 * abs(evaluate(density, np.zeros(len(z)))[0]) / rows + 1, np.zeros(len(z))
