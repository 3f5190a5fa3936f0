"""The mode of a block's hyperparameters, by Newton's method on all its columns at once."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bayescmp.families.base import SCIPY, Arrays, Learnable

_STEP = 1e-2  # of the finite differences, in log hyperparameters
_LONGEST = 1.5  # a Newton step is cut to this length
_CLOSE_ENOUGH = 0.03  # the last step; what remains after it is about its square
_MOST_STEPS = 25


def hyper_mode(family: Learnable, stats: Arrays) -> np.ndarray:
    """(hyperpriors, sets) the log hyperparameters at which their posterior is highest."""
    return laplace(family, *family.cells_by_set(stats))[0].T


def laplace(
    family: Learnable, set_of: np.ndarray, cells: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """(sets, hyperpriors) that mode, and for each set a root of the inverse curvature there."""
    sets = family.hyper_sets
    centre, spread = np.array([(prior.centre, prior.spread) for prior in family.hyperpriors]).T
    size, unit = len(centre), np.eye(len(centre))
    pairs = list(combinations(range(size), 2))
    probes = _STEP * np.array(
        [np.zeros(size), *unit, *-unit, *(unit[a] + unit[b] for a, b in pairs)]
    )
    bins = (set_of + sets * np.arange(len(probes))[:, None]).ravel()
    hyper = np.tile(centre, (sets, 1))
    for _ in range(_MOST_STEPS):
        values = np.exp(hyper.T[:, None] + probes.T[..., None])
        values = values if sets == 1 else values.take(set_of, axis=-1)
        evidence = family.evidence(list(values), cells, SCIPY)
        f = np.bincount(bins, evidence.ravel(), sets * len(probes)).reshape(-1, sets)
        here, up, down, both = f[0], f[1 : 1 + size], f[1 + size : 1 + 2 * size], f[1 + 2 * size :]
        gradient = (up - down).T / (2 * _STEP) - (hyper - centre) / spread**2
        curvature = unit * ((2 * here - up - down).T / _STEP**2 + spread**-2)[:, None]
        for (a, b), corner in zip(pairs, both, strict=True):
            curvature[:, a, b] = curvature[:, b, a] = (up[a] + up[b] - here - corner) / _STEP**2
        # Absolute eigenvalues make the step go uphill even where the surface is not concave.
        values, vectors = np.linalg.eigh(curvature)
        values = np.maximum(np.abs(values), 0.1)
        along = np.einsum("sab,sa->sb", vectors, gradient) / values
        step = np.einsum("sab,sb->sa", vectors, np.clip(along, -_LONGEST, _LONGEST))
        hyper += step
        if np.abs(step).max() < _CLOSE_ENOUGH:
            break
    return hyper, vectors / np.sqrt(values)[:, None]
