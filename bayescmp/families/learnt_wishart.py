"""A Normal-inverse-Wishart prior whose strength and scale are learnt.

    Ψ = 2 · shape · variance_share · T

The target T has the variances within the classes. Where each class has its own covariance, T has
their pooled correlations too, so that qda is drawn towards lda, as lda is towards no correlation.
kappa is set by moments: with it fixed, the evidence is a sum over the eigenvalues of one matrix.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from bayescmp.families import gaussian
from bayescmp.families.base import Hyperprior
from bayescmp.families.elliptical import cholesky
from bayescmp.families.scatter import (
    Scatter,
    as_complete,
    by_group,
    correlation_of,
    diagonal,
    outer,
)
from bayescmp.families.wishart import NormalInverseWishart

HYPERPRIORS = Hyperprior("shape", 1.5, 2.0), Hyperprior("variance_share", 0.0, 1.5)
_MOST_CELLS = 4096  # groups x columns; of more, groups of evenly spaced sizes stand for them all


class PriorTarget(NamedTuple):
    unit: NormalInverseWishart  # the prior at a shape and a share of 1
    rows: float  # that it was estimated from

    def at(self, columns: np.ndarray) -> "PriorTarget":
        return PriorTarget(self.unit.at(columns), self.rows)


def target(stats: Scatter, shared: bool) -> PriorTarget:
    column = gaussian.pooled(stats.columns)
    spread = gaussian.column_variance(column)
    counts, means, (within,) = as_complete(stats, shared=True)
    used, dof = np.flatnonzero(~np.isnan(spread)), np.maximum(counts - 1, 0).sum()
    variance = (diagonal(within) + spread) / (dof + 1)
    # Correlations from few rows fit those rows too well, so they are shrunk by a row per column.
    correlation = correlation_of(within * dof + np.diag(variance * (dof + 1) * len(used)))[None]
    gaps = ((means - column.mean) / np.sqrt(variance))[counts > 0][:, used]
    white = np.linalg.solve(cholesky(correlation[0][used[:, None], used]), gaps.T)
    # A class's mean lies 1/kappa + 1/n variances from the centre, in each direction.
    noise = (1 / counts[counts > 0]).mean() if len(gaps) else 1.0
    excess = (white**2).sum() / max(white.size - len(used), 1) - noise
    kappa = 1 / max(excess, noise / np.sqrt(max(white.size, 1)))
    ones = np.ones((1 if shared else len(counts), len(spread)))
    unit = NormalInverseWishart(
        np.tile(column.mean, (len(counts), 1)),
        np.full(means.shape, kappa),
        ones,
        ones * variance,
        np.eye(len(spread))[None] if shared else correlation,
    )
    return PriorTarget(unit, dof + 1)


def _worth(shape: np.ndarray, rows: np.ndarray | float) -> np.ndarray:
    """The prior's shape: worth one row, and at most as many more as its target rests on."""
    return 0.5 + shape / (1 + 2 * shape / rows)


def prior(target: PriorTarget, shape: np.ndarray, share: np.ndarray) -> NormalInverseWishart:
    """From arrays or PyMC variables."""
    unit, shape = target.unit, _worth(shape, target.rows)
    return unit._replace(shape=shape * unit.shape, rate=shape * share * unit.rate)


def cells(stats: Scatter, shared: bool) -> tuple[np.ndarray, ...]:
    """For each group and each eigenvalue, relative to T, of what the rows add to Ψ."""
    unit, rows = target(stats, shared)
    used, (counts, means, matrices) = unit.used, as_complete(stats, shared)
    shift = np.sqrt(unit.kappa * counts[:, None] / (unit.kappa + counts[:, None]))
    shift *= means - unit.mean
    added = matrices + (shift.T @ shift if shared else outer(shift))
    unit, counts = unit.at(used), by_group(counts, shared)
    whiten = np.linalg.inv(cholesky(unit.correlation[0])) / np.sqrt(unit.rate[0])
    groups = np.flatnonzero(counts)
    groups = groups[np.argsort(-counts[groups], kind="stable")]
    groups = groups[:: len(groups) * len(used) // _MOST_CELLS + 1]
    values = np.linalg.eigvalsh(whiten @ added[groups][:, used[:, None], used] @ whiten.T)
    arrays = np.maximum(values, 0), np.arange(len(used)), len(used), counts[groups, None], rows
    return tuple(1.0 * each.ravel() for each in np.broadcast_arrays(*arrays))


def evidence(
    hyper: Sequence[np.ndarray], cells: Sequence[np.ndarray], xp: SimpleNamespace
) -> np.ndarray:
    """One term each of log Γₚ(ν/2) and of ν/2 · log|Ψ|, after the rows less before them."""
    value, rank, width, count, rows = cells
    shape = _worth(hyper[0], rows)
    scale, half = 2 * shape * hyper[1], shape + (width - 1) / 2
    gammas = xp.gammaln(shape + (rank + count) / 2) - xp.gammaln(shape + rank / 2)
    return gammas + half * xp.log(scale) - (half + count / 2) * xp.log(scale + value)
