"""The multivariate normal and Student t densities, with missing cells integrated out.

With q = (x − mean)ᵀ scale⁻¹ (x − mean) over the d cells that a row has,

    normal   −(d·log 2π + log|scale| + q) / 2
    t        log Γ((ν + d)/2) − log Γ(ν/2) − (d·log νπ + log|scale| + (ν + d)·log(1 + q/ν)) / 2

since a marginal of either just drops the other rows and columns of the scale.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescmp.data.columns import chunks
from bayescmp.families.scatter import diagonal, outer
from bayescmp.kernels import formula, kernel, log1p, summing_kernel

LEAST_PIVOT = 1e-15  # of a column's variance: what rounding can leave of it, given the others
_SMALL = 16  # columns, which are not worth halving
_FURTHEST = 1e150  # from the centre; a square beyond it would overflow


def cholesky(scale: np.ndarray) -> np.ndarray:
    """Lower factors, also of matrices that rounding has left just short of positive definite."""
    try:
        return np.linalg.cholesky(scale)
    except np.linalg.LinAlgError:
        units = outer(np.sqrt(diagonal(scale)))
        lowest = np.linalg.eigvalsh(scale / units)[..., :1, None]
        lift = np.maximum(100 * LEAST_PIVOT * scale.shape[-1] - lowest, 0.0)
        return np.linalg.cholesky(scale + lift * units * np.eye(scale.shape[-1]))


def inverse_of_lower(factors: np.ndarray) -> np.ndarray:
    """By halves, with a fraction of the work of a general inverse."""
    width, half = factors.shape[-1], factors.shape[-1] // 2
    if width <= _SMALL:
        return np.linalg.inv(factors.mT).mT  # an upper triangle is solved with no pivoting
    inverse = np.zeros(factors.shape)
    inverse[..., :half, :half] = first = inverse_of_lower(factors[..., :half, :half])
    inverse[..., half:, half:] = second = inverse_of_lower(factors[..., half:, half:])
    inverse[..., half:, :half] = -second @ factors[..., half:, :half] @ first
    return inverse


@dataclass(frozen=True, eq=False)
class Elliptical:
    """A scorer with one term. Classes that share a scale matrix are a *group*, and are adjacent."""

    used: np.ndarray  # (columns,) their places in x
    centre: np.ndarray  # (columns,) taken from x first, so that an offset costs no digits
    mean: np.ndarray  # (classes, columns) less the centre
    scale: np.ndarray  # (groups, columns, columns)
    whiten: np.ndarray  # the same shape: x @ whiten has the identity for its scale
    stretch: np.ndarray  # (classes,) each class's multiple of its group's scale
    dof: np.ndarray  # (classes,) infinite for the normal
    peaks: np.ndarray  # (classes, columns + 1) the constant for each d
    weight: float = 1.0

    @classmethod
    def of(
        cls,
        mean: np.ndarray,
        scale: np.ndarray,
        dof: np.ndarray | float = np.inf,
        stretch: np.ndarray | float = 1.0,
    ) -> "Elliptical":
        """From (classes, columns) means and (groups, columns, columns) scales: 1 group if shared.

        A column with NaN on the diagonal is left out.
        """
        used = np.flatnonzero(~np.isnan(diagonal(scale)).any(axis=0))
        if len(used) < mean.shape[1]:
            mean, scale = mean.take(used, 1), scale.take(used, 1).take(used, 2)
        dof, stretch = np.zeros(len(mean)) + dof, np.zeros(len(mean)) + stretch
        half, before = dof[:, None] / 2, np.arange(len(used)) / 2
        # Each further cell's share of the Gammas, which is 1 in the normal's limit.
        finite = np.where(half < np.inf, half, 1.0)
        gains = np.where(half < np.inf, special.poch(finite + before, 0.5) / np.sqrt(finite), 1.0)
        peaks = np.zeros((len(mean), len(used) + 1))
        peaks[:, 1:] = np.log(gains / np.sqrt(2 * np.pi * stretch[:, None])).cumsum(axis=1)
        whiten = inverse_of_lower(cholesky(scale)).mT
        centre = np.sort(mean, axis=0)[len(mean) // 2]
        scale, whiten = np.ascontiguousarray(scale), np.ascontiguousarray(whiten)
        return cls(used, centre, mean - centre, scale, whiten, stretch, dof, peaks)

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        if self.weight and len(self.used):
            self.add_centred(*centred(x, self.used, self.centre), out)

    def add_centred(self, z: np.ndarray, gaps: np.ndarray, out: np.ndarray) -> None:
        """From what `centred` gives."""
        groups, width = self.scale.shape[:2]
        mean = self.mean.reshape(groups, -1, width)
        distance, log_det = np.empty((2, len(self.mean), len(z)))
        each, holed = mean.shape[1], np.flatnonzero(gaps.any(axis=1)) if gaps.size else gaps[:0]
        for some in chunks(groups, z.size + width**2):
            whiten, own = self.whiten[some], slice(some.start * each, some.stop * each)
            white, white_mean = z @ whiten, mean[some] @ whiten
            whole = -2 * np.log(diagonal(whiten)).sum(axis=1)
            log_det[own] = whole.repeat(each)[:, None]
            _distances(white, white_mean, distance[own])
            if len(holed):
                given = z, mean[some], self.scale[some], white, white_mean, whiten
                _marginals(holed, gaps, *given, whiten @ whiten.mT, distance[own], log_det[own])
        cells = width - gaps.sum(axis=1) if gaps.size else np.full(len(z), width)
        shape = self.stretch, self.dof, self.peaks, self.weight
        _add_densities(distance, log_det, cells, *shape, out)

    def scaled(self, weights: np.ndarray) -> "Elliptical":
        return replace(self, weight=self.weight * float(weights[0]))


class Discriminants(NamedTuple):
    """Normal densities with one covariance, less the quadratic that all classes have in common.

    What is left is linear in x. A row with a missing cell has its whole density.
    """

    whole: Elliptical
    slope: np.ndarray  # (columns, classes)
    intercept: np.ndarray  # (classes,)

    @classmethod
    def of(cls, whole: Elliptical) -> "Discriminants":
        white = whole.mean @ whole.whiten[0]
        return cls(whole, whole.whiten[0] @ white.T, -(white**2).sum(axis=1) / 2)

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        if not self.whole.weight:
            return
        z, gaps = centred(x, self.whole.used, self.whole.centre)
        scores = z @ self.slope
        scores += self.intercept
        if gaps.size:
            rows = np.flatnonzero(gaps.any(axis=1) | np.isnan(scores[:, 0]))
            own = np.zeros_like(scores[rows])
            self.whole.add_centred(z[rows], gaps[rows], own)
            scores[rows] = own
        out += scores

    def scaled(self, weights: np.ndarray) -> "Discriminants":
        weight = float(weights[0])
        whole = self.whole.scaled(weights)
        return Discriminants(whole, self.slope * weight, self.intercept * weight)


class CommonQuadratic(NamedTuple):
    """What `Discriminants` leaves out: in a complete row, the density of a class at the centre."""

    at_centre: Elliptical

    @classmethod
    def of(cls, whole: Elliptical) -> "CommonQuadratic":
        return cls(replace(whole, mean=np.zeros_like(whole.mean)))

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        complete = ~np.isnan(x[:, self.at_centre.used]).any(axis=1)
        self.at_centre.add(np.where(complete[:, None], x, np.nan), out)

    def scaled(self, weights: np.ndarray) -> "CommonQuadratic":
        return CommonQuadratic(self.at_centre.scaled(weights))


@kernel
def centred(x: np.ndarray, used: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x − centre, 0 if missing and NaN if too far; and the missing cells, if any is either."""
    z, odd = np.empty((len(x), len(used))), 0
    for i in range(len(x)):
        if len(used) == x.shape[1]:
            for j in range(len(used)):
                z[i, j] = x[i, j] - centre[j]
        else:
            for j in range(len(used)):
                z[i, j] = x[i, used[j]] - centre[j]
        for j in range(len(used)):
            odd += not abs(z[i, j]) < _FURTHEST
    gaps = np.empty((len(x) if odd else 0, len(used)), np.bool_)
    for i in range(len(gaps)):
        for j in range(len(used)):
            value = z[i, j]
            gaps[i, j] = value != value
            z[i, j] = value if abs(value) < _FURTHEST else (0.0 if value != value else np.nan)
    return z, gaps


@summing_kernel
def _distances(white: np.ndarray, mean: np.ndarray, out: np.ndarray) -> None:
    """out[class, row] = q, from (groups, rows, columns) and (groups, their classes, columns)."""
    for g in range(len(mean)):
        for i in range(white.shape[1]):
            for k in range(mean.shape[1]):
                total = 0.0
                for j in range(mean.shape[2]):
                    total += (white[g, i, j] - mean[g, k, j]) ** 2
                out[g * mean.shape[1] + k, i] = total


@summing_kernel
def _marginals(
    rows: np.ndarray,
    gaps: np.ndarray,
    z: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    white: np.ndarray,
    white_mean: np.ndarray,
    whiten: np.ndarray,
    precision: np.ndarray,
    distance: np.ndarray,
    log_det: np.ndarray,
) -> None:
    """Correct q and log|scale| in `rows`, by factorising the smaller of two blocks.

    One is the scale of the known cells. The other is the precision of the missing ones: q is least
    where they take their conditional means, and |scale of the known| = |scale| · |that precision|.
    """
    each, width = mean.shape[1:]
    factor, cells = np.empty((width, width)), np.empty(width, np.uint64)
    solved, rest = np.empty(width), np.empty(width)
    for g in range(len(mean)):
        for i in rows:
            missing = size = np.int64(0)  # a literal would have `_factorise` compiled twice
            for j in range(width):
                missing += gaps[i, j]
            few_known = 2 * missing > width
            for j in range(width):
                cells[size] = j
                size += gaps[i, j] != few_known
            block = _factorise(scale[g] if few_known else precision[g], cells, size, factor)
            for k in range(each):
                at, total = g * each + k, 0.0
                for j in range(0 if few_known else width):
                    rest[j] = white[g, i, j] - white_mean[g, k, j]
                for a in range(size):
                    value = z[i, cells[a]] - mean[g, k, cells[a]] if few_known else 0.0
                    for j in range(0 if few_known else width):
                        value += whiten[g, cells[a], j] * rest[j]
                    for b in range(a):
                        value -= factor[a, b] * solved[b]
                    solved[a] = value * factor[a, a]
                    total += solved[a] ** 2
                if few_known:
                    distance[at, i], log_det[at, i] = total, block
                    continue
                # q less `total` would cancel digits, so the cells are moved and q is summed again.
                for a in range(size - 1, -1, -1):
                    move = solved[a] * factor[a, a]
                    for b in range(a):
                        solved[b] -= factor[a, b] * move
                    for j in range(width):
                        rest[j] -= whiten[g, cells[a], j] * move
                total = 0.0
                for j in range(width):
                    total += rest[j] ** 2
                distance[at, i], log_det[at, i] = total, log_det[at, i] + block


@summing_kernel
def _factorise(matrix: np.ndarray, cells: np.ndarray, size: np.int64, factor: np.ndarray) -> float:
    """A block's log determinant. `factor` gets its Cholesky factor, with the diagonal inverted."""
    log_det = 0.0
    for a in range(size):
        for b in range(a + 1):
            value = whole = matrix[cells[a], cells[b]]
            for c in range(b):
                value -= factor[a, c] * factor[b, c]
            if b < a:
                factor[a, b] = value * factor[b, b]
            else:
                pivot = max(value, LEAST_PIVOT * whole)
                factor[a, a], log_det = pivot**-0.5, log_det + np.log(pivot)
    return log_det


@formula
def _fall(q: float, cells: int, dof: float) -> float:
    return q if dof == np.inf else (dof + cells) * log1p(q / dof)


@kernel
def _add_densities(
    distance: np.ndarray,
    log_det: np.ndarray,
    cells: np.ndarray,
    stretch: np.ndarray,
    dof: np.ndarray,
    peaks: np.ndarray,
    weight: float,
    out: np.ndarray,
) -> None:
    for k in range(len(distance)):
        falls, shrink, own = distance[k], 1 / stretch[k], dof[k]
        for i in range(len(cells)):
            falls[i] = _fall(falls[i] * shrink, cells[i], own) + log_det[k, i]
    for i in range(len(cells)):
        for k in range(len(distance)):
            fall = distance[k, i]
            out[i, k] += weight * (peaks[k, cells[i]] - fall / 2) if fall < np.inf else -np.inf
