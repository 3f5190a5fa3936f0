"""A Gaussian class that shrinks onto a few values has a likelihood as high as it likes."""

import numpy as np

from bayescmp.families.base import Arrays
from bayescmp.families.gaussian import FLOOR, Moments, column_variance, pooled
from bayescmp.families.scatter import Scatter, outer
from bayescmp.families.wishart import MultivariateNormal

_FEW_ROWS, _NARROW = 5, 1e-3  # a class with fewer rows, and less of the variance, is a spike


def floored(stats: Arrays) -> Arrays:
    """A fixed floor under each variance bounds the likelihood, and EM still climbs it."""
    if not isinstance(stats, Moments):
        return stats
    floor = FLOOR * stats.count * column_variance(pooled(stats))
    return stats._replace(squares=np.fmax(stats.squares, floor))


def is_spike(stats: Arrays, point: Arrays) -> bool:
    """Of one part: whether a variance is at its floor, or is narrow and rests on a few rows."""
    if isinstance(stats, Moments):
        rows, shares = stats.count, point[1] / column_variance(pooled(stats))
    elif isinstance(stats, Scatter) and isinstance(point, MultivariateNormal):
        spread = column_variance(pooled(stats.columns))
        used = np.flatnonzero(spread > 0)
        scaled = (point.covariance / outer(np.sqrt(spread)))[:, used[:, None], used]
        rows, shares = stats.columns.count[:, used] - len(used), np.linalg.eigvalsh(scaled)
    else:
        return False
    return bool((shares < np.where(rows < _FEW_ROWS, _NARROW, 2 * FLOOR)).any())
