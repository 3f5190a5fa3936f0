"""The sums of `kernel.py`, at a cost per value that does not grow with the number of sources.

Sources within half a bandwidth are gathered into two Gauss points, and a window of those is added
up. Where that would lose digits, in a tail or beside a value that is left out, the nearest sources
are added as they are, in logarithms.
"""

import numpy as np

from bayescmp.families.values import gauss_points
from bayescmp.kernels import exp, formula, kernel, summing_kernel

_GATHERED, _WINDOW, _TAIL = 0.5, 7.0, 3.0  # in bandwidths
_NEGLIGIBLE = 30.0  # nats below the nearest source
_CANCELS = 0.1  # of a sum, when one of its terms is taken out
_FURTHEST = 1e150  # bandwidths, which can still be squared
_LOG_ROOT_2PI = float(np.log(2 * np.pi) / 2)


@kernel
def gathered(xs: np.ndarray, ws: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Ascending distinct values, with at most two points for each run of this `width`."""
    values, weights, start, used = np.empty(len(xs)), np.empty(len(xs)), 0, 0
    for stop in range(1, len(xs) + 1):
        # The margin keeps a change of units from moving evenly spaced values between runs.
        if stop == len(xs) or xs[stop] - xs[start] > width * (1 + 1e-4):
            used += gauss_points(xs[start:stop], ws[start:stop], values[used:], weights[used:])
            start = stop
    return values[:used], weights[:used]


@summing_kernel
def _window(xs: np.ndarray, ws: np.ndarray, x: float, h: float) -> float:
    """Σ w · exp(−u²/2), where u = (x − source) / h."""
    total, inverse = 0.0, 1 / h
    for at in range(len(xs)):
        u = (x - xs[at]) * inverse
        total += ws[at] * exp(-0.5 * u * u)
    return total


@formula
def _log_nearest(
    xs: np.ndarray, ws: np.ndarray, x: float, h: float, below: int, above: int
) -> float:
    """The log of that sum over the sources from `below` downwards and from `above` upwards."""
    gap = min(x - xs[below] if below >= 0 else np.inf, xs[above] - x if above < len(xs) else np.inf)
    least, total = 0.5 * min(gap / h, _FURTHEST) ** 2, 0.0
    for start, stop, step in ((below, -1, -1), (above, len(xs), 1)):
        for at in range(start, stop, step):
            fall = 0.5 * min(abs(x - xs[at]) / h, _FURTHEST) ** 2
            if fall > least + _NEGLIGIBLE:
                break
            total += ws[at] * np.exp(least - max(fall, least))
    return np.log(total) - least


@kernel
def log_densities(
    xs: np.ndarray, ws: np.ndarray, bandwidths: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """(bandwidths, x) log p(x | h), from ascending sources `xs` with weights `ws`."""
    out, above = np.empty((len(bandwidths), len(x))), np.searchsorted(xs, x)
    for b, h in enumerate(bandwidths):
        values, weights = gathered(xs, ws, _GATHERED * h)
        scale = np.log(ws.sum()) + np.log(h) + _LOG_ROOT_2PI
        for i in range(len(x)):
            left, right = xs[max(above[i] - 1, 0)], xs[min(above[i], len(xs) - 1)]
            if min(abs(x[i] - left), abs(x[i] - right)) >= _TAIL * h:
                out[b, i] = _log_nearest(xs, ws, x[i], h, above[i] - 1, above[i]) - scale
                continue
            low = np.searchsorted(values, x[i] - _WINDOW * h)
            high = np.searchsorted(values, x[i] + _WINDOW * h, side="right")
            out[b, i] = np.log(_window(values[low:high], weights[low:high], x[i], h)) - scale
    return out


@kernel
def left_out_likelihoods(
    xs: np.ndarray, ws: np.ndarray, scored: np.ndarray, bandwidths: np.ndarray
) -> np.ndarray:
    """(bandwidths,) Σ w · log p(x | h, the others) over the `scored` sources, less a constant.

    One copy of a value is left out, or all of it if it weighs less than that.
    """
    out = np.zeros(len(bandwidths))
    for b, h in enumerate(bandwidths):
        values, weights = gathered(xs, ws, _GATHERED * h)
        low, high, log_h = 0, 0, np.log(h)
        for i in range(len(xs)):
            if not scored[i]:
                continue
            while low < len(values) and values[low] < xs[i] - _WINDOW * h:
                low += 1
            while high < len(values) and values[high] <= xs[i] + _WINDOW * h:
                high += 1
            own, whole = min(ws[i], 1.0), _window(values[low:high], weights[low:high], xs[i], h)
            if whole - own > _CANCELS * whole:
                others = np.log(whole - own)
            else:
                others = np.logaddexp(
                    np.log(ws[i] - own), _log_nearest(xs, ws, xs[i], h, i - 1, i + 1)
                )
            out[b] += ws[i] * (others - log_h)
    return out
