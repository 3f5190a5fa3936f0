"""Maximum likelihood for means and a covariance, which the classes may share.

    Σ = (scatter + v · the columns' variances) / (n − ddof for each class in it + v)

Its diagonal follows the formulas of `gaussian.py`.
"""

import numpy as np
from scipy import special

from bayescmp.families import gaussian
from bayescmp.families.base import Interval, Rule
from bayescmp.families.gaussian import FLOOR, Moments, Normal
from bayescmp.families.scatter import (
    NEGLIGIBLE,
    Scatter,
    by_group,
    correlation_of,
    is_definite,
    outer,
    scatter_matrices,
)
from bayescmp.families.wishart import MultivariateNormal, pairs


def estimate(stats: Scatter, rule: Rule, shared: bool) -> tuple[np.ndarray, np.ndarray]:
    """The means and the covariances. A class with no values takes the columns' own, unjoined."""
    own, added = stats.columns, float(rule.variance_smoothing)
    column = gaussian.pooled(own)
    group = Moments(by_group(own.count, shared), column.mean, by_group(own.squares, shared))
    _, variance = gaussian.estimate(
        group, column, rule.ddof * by_group(own.count > 0, shared), added
    )
    spread = gaussian.column_variance(column)
    correlation = correlation_of(scatter_matrices(stats, shared) + np.diag(added * spread))
    return np.where(own.count > 0, own.mean, column.mean), _regular(correlation, variance, spread)


def _regular(correlation: np.ndarray, variance: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The covariances, where a direction with no variance gets `FLOOR` of the columns' `spread`."""
    covariance = correlation * outer(np.sqrt(variance))
    if not is_definite(correlation):
        values, vectors = np.linalg.eigh(correlation)
        flat, units = values < NEGLIGIBLE * values[:, -1:], np.sqrt(spread)
        for at in np.flatnonzero(flat.any(axis=1)):
            stretch = np.nan_to_num(units / np.sqrt(variance[at]))[:, None]
            basis = np.linalg.qr(stretch * vectors[at][:, flat[at]])[0]
            covariance[at] += FLOOR * outer(units) * (basis @ basis.T)
    return covariance


def intervals(stats: Scatter, rule: Rule, shared: bool, level: float) -> dict[str, Interval]:
    """A correlation's is Fisher's: atanh r is normal, with variance 1 / (dof − 2)."""
    point, own = MultivariateNormal.of(*estimate(stats, rule, shared)), stats.columns
    dof = by_group(np.maximum(own.count - 1, 0), shared)
    floored = (by_group(own.count, shared) > 0) & (rule.variance_smoothing == 0)
    own = own._replace(squares=by_group(own.squares, shared))
    mean, variance = gaussian.intervals(Normal(*point[:2]), own, dof, level, floored)

    i, j = pairs(dof.shape[1])
    dof = by_group(np.maximum(stats.rows_with(i, j) - 1, 0), shared)
    r = correlation_of(scatter_matrices(stats, shared))[:, i, j].clip(-1, 1)
    undefined = variance.degenerate[:, i] | variance.degenerate[:, j] | (dof <= 0)
    error = np.where((dof > 2) & ~undefined, dof - 2, np.nan) ** -0.5
    reach = np.tanh(special.ndtri((1 + level) / 2) * error)
    lower = np.nan_to_num((r - reach) / (1 - r * reach), nan=-1.0)
    upper = np.nan_to_num((r + reach) / (1 + r * reach), nan=1.0)
    degenerate = undefined | (np.abs(r) > 1 - NEGLIGIBLE)
    correlation = Interval(point.correlation, (1 - r**2) * error, lower, upper, degenerate)
    return {"mean": mean, "variance": variance, "correlation": correlation}
