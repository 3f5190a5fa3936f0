"""The log of a one-dimensional density that is a mean over draws, tabulated and then interpolated.

Averaging at every cell of the data would cost rows x classes x columns x draws. So the real line
is drawn into (−1, 1) by t = z / (3 + |z|), where z = (x − centre) / scale, and a log density f that
falls like |z|^growth is held as (f(x) − f(centre)) · (1 − |t|)^growth, which is bounded. That is
interpolated by parabolas, whose intervals are halved until they predict their own midpoints.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayescmp import threads
from bayescmp.data.counts import Counts
from bayescmp.families.base import Arrays, mapped
from bayescmp.kernels import exp, highest, kernel, summing_kernel

_WARP = 3.0
_FEWEST, _MOST = 9, 513  # points for each class and column
_TOLERANCE = 3e-3  # in nats near the centre, and relative further out; the last halving leaves less

type LogDensity = Callable[[np.ndarray, np.ndarray], np.ndarray]  # flat cells, (cells, points) z


class Tabulated(NamedTuple):
    """Σ over some columns of a tabulated log density."""

    columns: np.ndarray
    centre: np.ndarray  # (classes, columns)
    scale: np.ndarray  # (classes, columns); NaN for a column that is left out
    peak: np.ndarray  # (classes, columns) f(centre)
    values: np.ndarray  # (classes, columns, points), evenly from t = −edge to edge
    growth: int
    edge: float

    def add(self, x: np.ndarray | Counts, out: np.ndarray) -> None:
        picked = x.dense(self.columns) if isinstance(x, Counts) else x.take(self.columns, axis=1)
        _interpolate(picked, *self[1:], out)

    def scaled(self, weights: np.ndarray) -> "Tabulated":
        own = weights[self.columns]
        return self._replace(peak=self.peak * own, values=self.values * own[:, None])


def averaged(
    columns: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    coefficients: Sequence[np.ndarray],
    even: np.ndarray | None = None,
) -> Tabulated:
    """The log of the mean over draws of exp(a + b·z) or exp(a + b·z + c·z²).

    Each coefficient is (draws, classes, columns). Where `even`, z is never negative in the data.
    """
    a, b, *square = (np.ascontiguousarray(each.reshape(len(each), -1).T) for each in coefficients)
    c = square[0] if square else np.zeros_like(a)

    def log_density(cells: np.ndarray, z: np.ndarray) -> np.ndarray:
        z = z if even is None else np.where(even.ravel()[cells, None], np.abs(z), z)
        pieces = [slice(at, at + 8) for at in range(0, len(cells), 8)]
        logs = threads.spread(lambda some: _log_mean(a, b, c, cells[some], z[some]), pieces)
        return np.concatenate([z[:0], *logs])

    return _tabulate(columns, centre, scale, log_density, len(coefficients) - 1, 1 - 1e-9, _MOST)


def mixed[C: Arrays](
    centre: np.ndarray,
    scale: np.ndarray,
    log_predictive: Callable[[np.ndarray, C], np.ndarray],
    posteriors: C,
    middle: C,
) -> Tabulated:
    """The log of the mean of many posteriors' predictives, over that of a `middle` one.

    `log_predictive` takes (cells, points) values. Beyond 96 scales the ratio is held fixed.
    """

    def log_density(cells: np.ndarray, z: np.ndarray) -> np.ndarray:
        def at(posterior: C) -> np.ndarray:
            own = mapped(posterior, lambda each: each.ravel()[cells, None])
            return log_predictive(x, own)

        x = centre.ravel()[cells, None] + scale.ravel()[cells, None] * z
        draws, base = zip(*np.broadcast_arrays(*posteriors), strict=True), at(middle)
        ratios = (np.exp(np.minimum(at(type(middle)(*draw)) - base, 700)) for draw in draws)
        return np.log(np.maximum(sum(ratios) / len(posteriors[-1]), 1e-300))

    return _tabulate(np.arange(centre.shape[1]), centre, scale, log_density, 0, 32 / 33, 65)


def _tabulate(
    columns: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    log_density: LogDensity,
    growth: int,
    edge: float,
    most: int,
) -> Tabulated:
    rough = np.flatnonzero(~np.isnan(scale))  # the cells that still need more points
    peak, values = np.zeros((scale.size, 1)), np.zeros((scale.size, _FEWEST))
    peak[rough] = log_density(rough, peak[rough])

    def held(t: np.ndarray) -> np.ndarray:
        z = np.tile(_WARP * t / (1 - np.abs(t)), (len(rough), 1))
        return (log_density(rough, z) - peak[rough]) * (1 - np.abs(t)) ** growth

    values[rough] = held(np.linspace(-edge, edge, _FEWEST))
    while len(rough) and values.shape[1] < most:
        left, middle, right = values[:, :-2:2], values[:, 1::2], values[:, 2::2]
        finer = np.empty((len(values), 2 * values.shape[1] - 1))
        finer[:, ::2] = values
        finer[:, 1::4] = (3 * left + 6 * middle - right) / 8
        finer[:, 3::4] = (3 * right + 6 * middle - left) / 8
        t = np.linspace(-edge, edge, finer.shape[1])[1::2]
        found, guessed = held(t), finer[rough, 1::2]
        finer[rough, 1::2], values = found, finer
        allowed = _TOLERANCE * ((1 - np.abs(t)) ** growth + np.minimum(np.abs(found), 1))
        rough = rough[(np.abs(found - guessed) > allowed).any(axis=1)]
    values = values.reshape(*scale.shape, values.shape[1])
    return Tabulated(columns, centre, scale, peak.reshape(scale.shape), values, growth, edge)


@summing_kernel
def _log_mean(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, cells: np.ndarray, z: np.ndarray
) -> np.ndarray:
    out, logs = np.empty(z.shape), np.empty(a.shape[1])
    for i, cell in enumerate(cells):
        for point in range(z.shape[1]):
            at, total = z[i, point], 0.0
            for s in range(len(logs)):
                logs[s] = a[cell, s] + at * (b[cell, s] + at * c[cell, s])
            top = highest(logs)
            for s in range(len(logs)):
                total += exp(logs[s] - top)
            out[i, point] = top + np.log(total / len(logs))
    return out


@kernel
def _interpolate(
    x: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    peak: np.ndarray,
    values: np.ndarray,
    growth: int,
    edge: float,
    out: np.ndarray,
) -> None:
    parabolas = values.shape[2] // 2
    for k in range(len(centre)):
        for i in range(len(x)):
            total = 0.0
            for j in range(x.shape[1]):
                z = (x[i, j] - centre[k, j]) / (_WARP * scale[k, j])
                if z == z:
                    stretch = 1 + abs(z)  # 1 / (1 − |t|)
                    t = min(max(z / stretch, -edge), edge) if stretch < np.inf else edge
                    place = (t / edge + 1) * parabolas / 2
                    first = min(int(place), parabolas - 1)
                    u, at = 2 * (place - first) - 1, np.uint32(2 * first)
                    left, middle = values[k, j, at], values[k, j, at + np.uint32(1)]
                    right = values[k, j, at + np.uint32(2)]
                    held = middle + u * (right - left + u * (left + right - 2 * middle)) / 2
                    held *= (stretch if growth > 0 else 1.0) * (stretch if growth > 1 else 1.0)
                    total += peak[k, j] + held
            out[i, k] += total
