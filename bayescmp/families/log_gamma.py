"""log Γ and its differences for kernels, which cannot vectorise the C library's function.

    log Γ(z) = (z − ½) log z − z + ½ log 2π + 1/(12z) − 1/(360z³) + ...      (Stirling)

That is good to 1e-12 from z = 8 on. Below, Γ(z) = Γ(z + 8) / (z (z + 1) ... (z + 7)).
"""

import math

import numpy as np

from bayescmp.kernels import formula, log, log1p

_HALF_LOG_2PI = math.log(2 * math.pi) / 2
_FACTORS = 16  # this many factors between 1e-18 and 1e18 multiply without overflow


@formula
def _series(z: float) -> float:
    r = 1 / z
    u = r * r
    return r * (1 / 12 - u * (1 / 360 - u * (1 / 1260 - u * (1 / 1680 - u * (1 / 1188)))))


@formula
def _eight_factors(z: float) -> float:
    """z (z + 1) ... (z + 7), paired from the two ends."""
    ends = z * (z + 7)
    return ends * (ends + 6) * (ends + 10) * (ends + 12)


@formula
def log_gamma(z: float) -> float:
    factors, z = (_eight_factors(z), z + 8) if z < 8 else (1.0, z)
    return (z - 0.5) * log(z) - z + _HALF_LOG_2PI + _series(z) - log(factors)


@formula
def log_rising(a: float, x: float) -> float:
    """log Γ(a + x) − log Γ(a). The series are subtracted term by term, so nothing cancels."""
    ratio = _eight_factors(min(a + x, 1e30)) / _eight_factors(a)
    factors, z = (ratio, a + 8) if a < 8 else (1.0, a)
    leading = (z - 0.5) * log1p(x / z) + x * (log(z + x) - 1)
    return leading + (_series(z + x) - _series(z)) - log(factors)


@formula
def log_risings(a: np.ndarray, x: float, out: np.ndarray) -> None:
    """`log_rising` of each a. For a small whole x, that is the log of a short product."""
    if x > _FACTORS or int(x) != x:
        for k in range(len(a)):
            out[k] = log_rising(a[k], x)
        return
    for step in range(int(x)):
        for k in range(len(a)):
            out[k] = (a[k] + step) * (out[k] if step else 1.0)
    for k in range(len(a)):
        out[k] = log(out[k])
