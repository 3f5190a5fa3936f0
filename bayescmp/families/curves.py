"""Averages of a one-dimensional density over draws, tabulated once and then interpolated.

Averaging at every cell would cost rows x classes x columns x draws. The log of the average is
smooth and close to a known closed form, so their difference is computed at 65 points per class and
column, densest near the centre, and interpolated to about 1e-3.
"""

from typing import Any, NamedTuple

import numpy as np

from bayescmp import threads
from bayescmp.data.counts import Counts
from bayescmp.kernels import exp, kernel, summing_kernel

_HALF, _WARP = 32, 3.0
_STEPS = np.arange(-_HALF, _HALF + 1) / (_HALF + 1)
GRID = _WARP * _STEPS / (1 - np.abs(_STEPS))  # standardised values, out to ±96
NEAR = np.abs(GRID) < 7  # beyond this a handful of draws carry the whole average


class Curves(NamedTuple):
    """A correction to a closed-form scorer, as a function of (x − centre) / scale."""

    columns: np.ndarray  # those corrected
    centre: np.ndarray  # (classes, columns)
    scale: np.ndarray  # (classes, columns)
    values: np.ndarray  # (classes, columns, grid)

    def add(self, x: Any, out: np.ndarray) -> None:
        picked = x.dense(self.columns) if isinstance(x, Counts) else x.take(self.columns, axis=1)
        _interpolate(picked, self.centre, self.scale, self.values, out)

    def scaled(self, weights: np.ndarray) -> "Curves":
        return self._replace(values=self.values * weights[self.columns, None])


def averaged(
    powers: tuple[Any, Any, Any], at: np.ndarray, closed: np.ndarray, noise: float
) -> np.ndarray:
    """(classes, columns, grid) log mean over draws of f(at) − `closed`, and 0 where too noisy.

    log f(t) = powers[0] + powers[1]·t + powers[2]·t², each (draws, classes, columns). `at` and
    `closed` are (classes, columns, the NEAR points).
    """
    shape = closed.shape
    a, b, c = (np.ascontiguousarray(each.reshape(len(each), -1).T) for each in powers)
    at, closed = (
        np.broadcast_to(each, shape).reshape(-1, shape[-1]).copy() for each in (at, closed)
    )
    near = np.zeros(closed.shape)

    def average(cells: slice) -> None:
        _average(a[cells], b[cells], c[cells], at[cells], closed[cells], noise, near[cells])

    list(threads.spread(average, [slice(start, start + 8) for start in range(0, len(near), 8)]))
    values = np.zeros((*shape[:-1], len(GRID)))
    values[..., NEAR] = near.reshape(shape)
    return values


def mixed(log_density: Any, posteriors: Any, closed: np.ndarray) -> np.ndarray:
    """log mean of exp(log_density(posterior)) over the leading axis, less `closed`."""
    draws = zip(*np.broadcast_arrays(*posteriors), strict=True)
    ratios = (
        np.exp(np.minimum(log_density(type(posteriors)(*draw)) - closed, 700)) for draw in draws
    )
    return np.log(np.maximum(sum(ratios) / len(posteriors[-1]), 1e-300))


@summing_kernel
def _average(a: Any, b: Any, c: Any, at: Any, closed: Any, noise: float, out: np.ndarray) -> None:
    draws = a.shape[1]
    for cell in range(len(out)):
        for point in range(out.shape[1]):
            t, base, total, squares = at[cell, point], closed[cell, point], 0.0, 0.0
            for s in range(draws):
                ratio = exp(min(a[cell, s] + t * (b[cell, s] + t * c[cell, s]) - base, 300.0))
                total += ratio
                squares += ratio * ratio
            # The true mean of the ratios is 1, so this is their variation about it.
            if total > 0 and (squares - 2 * total) / draws + 1 <= noise**2 and 2 * total > draws:
                out[cell, point] = np.log(total / draws)


@kernel
def _interpolate(x: Any, centre: Any, scale: Any, values: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(centre)):
        for i in range(len(x)):
            total = 0.0
            for j in range(x.shape[1]):
                distance = x[i, j] - centre[k, j]
                step = distance / (_WARP * scale[k, j] + abs(distance))
                if step == step:
                    place = min(max(step * (_HALF + 1) + _HALF, 0.0), 2 * _HALF - 1e-9)
                    left = np.uint32(place)
                    low, high = values[k, j, left], values[k, j, left + np.uint32(1)]
                    total += low + (place - left) * (high - low)
            out[i, k] += total
