"""A declared likelihood of new values: at a point, and averaged over draws."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

type ColumnDensity = Callable[[np.ndarray], np.ndarray]  # (values,) to (..., values)

_AT_ONCE = 64  # values that are averaged over the draws together
_NODES = np.linspace(-1, 1, 5)
_QUARTIC = np.linalg.inv(np.vander(_NODES)).T  # from heights at the nodes to coefficients
_MISSES = np.array([[3, -8, 6, 0, -1], [-1, 0, 6, -8, 3]]).T / 8  # of a parabola, at two of them
_PANELS, _HALVINGS, _TOLERANCE = 8, 7, 0.01


class DensitySum(NamedTuple):
    """Σ over observed columns of a function that gives (classes, values) log densities."""

    densities: Sequence[ColumnDensity | None]  # None for a column that is left out
    weights: np.ndarray

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        for density, weight, values in zip(self.densities, self.weights, x.T, strict=True):
            if density and weight and (known := np.isfinite(values)).any():
                out[slice(None) if known.all() else known] += weight * density(values[known]).T
        out[np.isinf(x).any(axis=1)] = -np.inf  # which the predictor reports

    def scaled(self, weights: np.ndarray) -> "DensitySum":
        return DensitySum(self.densities, self.weights * weights)


class Average:
    """The log of one class's density averaged over draws, given their (draws, values) logs.

    Over the range of the training values it is interpolated by quartics, on panels that are halved
    until a parabola would nearly do. Any other value, and any count, is averaged when it is met.
    """

    def __init__(self, by_draw: ColumnDensity, edges: np.ndarray | None) -> None:
        self._by_draw, self._edges = by_draw, edges

    def __call__(self, x: np.ndarray) -> np.ndarray:
        logs = np.full(len(x), np.nan)
        if self._edges is not None:
            left, right, coefficients = self._panels
            panel = np.maximum(np.searchsorted(left, x, side="right") - 1, 0)
            u = 2 * (x - left[panel]) / (right - left)[panel] - 1
            interpolated = np.polyval(coefficients[panel].T, u.clip(-1, 1))
            logs = np.where(np.abs(u) <= 1, interpolated, np.nan)
        logs[np.isnan(logs)] = self._exact(x[np.isnan(logs)])
        return logs

    def _exact(self, x: np.ndarray) -> np.ndarray:
        distinct, which = np.unique_inverse(x)
        pieces = (distinct[at : at + _AT_ONCE] for at in range(0, len(distinct), _AT_ONCE))
        means = (
            special.logsumexp(logs, 0) - np.log(len(logs)) for logs in map(self._by_draw, pieces)
        )
        return np.concatenate([distinct[:0], *means])[which]

    @cached_property
    def _panels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ascending ends, and coefficients, which are NaN where no quartic is close."""
        assert self._edges is not None
        ends, kept, top = np.c_[self._edges[:-1], self._edges[1:]], [], -np.inf
        for halvings_left in reversed(range(_HALVINGS)):
            nodes = ends @ [(1 - _NODES) / 2, (1 + _NODES) / 2]
            f = self._exact(nodes.ravel()).reshape(nodes.shape)
            with np.errstate(invalid="ignore"):
                miss = np.abs(f @ _MISSES).max(axis=1)
                top = max(top, f.max())
                close = miss < _TOLERANCE * (1 + np.abs(top - f.max(axis=1)))
                done = close | np.isinf(f).all(axis=1) | (not halvings_left)
                kept.append(np.c_[ends, np.where(close[:, None], f @ _QUARTIC, np.nan)][done])
            if done.all():
                break
            ends = np.r_[nodes[~done][:, [0, 2]], nodes[~done][:, [2, 4]]]
        table = np.vstack(kept)
        table = table[table[:, 0].argsort()]
        return table[:, 0], table[:, 1], table[:, 2:]


def panel_edges(centre: float, scale: float, low: float, high: float) -> np.ndarray:
    """From `low` to `high`, closest around the centre."""
    first, last = np.arcsinh((np.array([low, high]) - centre) / scale)
    return centre + scale * np.sinh(np.linspace(first, last, _PANELS + 1))
