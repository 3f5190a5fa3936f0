"""The mergeable statistics of numeric columns taken together.

With missing cells, each pair of columns is summarised over the rows that have both: available-case
analysis (Little and Rubin, "Statistical Analysis with Missing Data", section 3.4). No row is
dropped, and each column keeps the mean and the variance that it has alone.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bayescmp.families import gaussian
from bayescmp.families.gaussian import Moments
from bayescmp.kernels import kernel

NEGLIGIBLE = 1e-11  # a smaller share of a sum of squares is the error of rounding


class Scatter(NamedTuple):
    """[class, i, j] is over the rows that have columns i and j.

    With no missing cell the first three do not depend on j, and their last axis has length 1.
    """

    count: np.ndarray  # type: ignore[assignment]
    mean: np.ndarray  # of column i
    squares: np.ndarray  # Σ(xᵢ − mean)²
    products: np.ndarray  # Σ(xᵢ − its mean)(xⱼ − its mean)

    @property
    def complete(self) -> bool:
        return self.count.shape[-1] == 1

    @property
    def columns(self) -> Moments:
        """(classes, columns) each column's own moments."""
        own = (each[..., 0] if self.complete else diagonal(each) for each in self[:3])
        return Moments(*map(np.array, own))

    def rows_with(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(classes, ...) the count of each of these pairs of columns."""
        return np.broadcast_to(self.count, self.products.shape)[:, first, second]

    def at(self, columns: np.ndarray) -> "Scatter":
        others = np.zeros(1, int) if self.complete else columns
        count, mean, squares = (each[:, columns[:, None], others] for each in self[:3])
        return Scatter(count, mean, squares, self.products[:, columns[:, None], columns])


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A view, which can be written to."""
    return np.einsum("...ii->...i", matrices)


def outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., :, None] * vectors[..., None, :]


def by_group(values: np.ndarray, shared: bool) -> np.ndarray:
    """(classes, ...) summed over the classes, if they share a covariance."""
    return values.sum(axis=0, keepdims=True) if shared else values


def correlation_of(matrices: np.ndarray) -> np.ndarray:
    """A column with no spread is uncorrelated with the others."""
    spread = diagonal(matrices)
    varies = spread > np.finfo(np.float64).tiny  # one over any less would overflow
    units = outer(np.where(varies, spread, np.inf) ** -0.5)
    correlation = np.multiply(matrices, units, out=units, where=units > 0)
    diagonal(correlation)[:] = 1.0
    return correlation


def is_definite(matrices: np.ndarray, margin: float = NEGLIGIBLE) -> bool:
    """Whether all their correlations' eigenvalues are over `margin` for each column."""
    width = matrices.shape[-1]
    try:
        np.linalg.cholesky(correlation_of(matrices) - margin * width * np.eye(width))
    except np.linalg.LinAlgError:
        return False
    return True


def scatter_of(x: np.ndarray, y: np.ndarray, weights: np.ndarray, moments: Moments) -> Scatter:
    """Of rows `x` with class codes `y`, given their `Gaussian.statistics`."""
    classes, width = moments.mean.shape
    centred, roots, bounds, gaps = _by_class(x, y, weights, moments.mean)
    runs = [(k, slice(*ends)) for k, ends in enumerate(pairwise(bounds)) if ends[0] < ends[1]]

    def crossed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        sums = np.zeros((classes, width, width))
        for k, rows in runs:
            np.matmul(a[rows].T, b[rows], out=sums[k])
        return sums

    if not gaps:
        products = crossed(centred, centred)
        squares = diagonal(products)[..., None].copy()
        return Scatter(moments.count[..., None], moments.mean[..., None], squares, products)
    known = ~np.isnan(centred)
    centred, present = np.where(known, centred, 0.0), known * roots[:, None]
    count, sums = crossed(present, present), crossed(centred, present)
    shift = sums / np.where(count > 0, count, 1.0)
    squares = np.maximum(crossed(centred**2, 1.0 * known) - shift * sums, 0.0)
    products = crossed(centred, centred) - shift * sums.mT
    return Scatter(count, moments.mean[..., None] + shift, squares, products)


def merge(a: Scatter, b: Scatter) -> Scatter:
    """Chan, Golub and LeVeque's pairwise update, which holds for products as for squares."""
    both, gap = gaussian.merge(Moments(*a[:3]), Moments(*b[:3])), b.mean - a.mean
    weight = a.count * b.count / np.where(both.count > 0, both.count, 1.0)
    return Scatter(*both, a.products + b.products + weight * gap * gap.mT)


def scatter_matrices(stats: Scatter, pooled: bool = False) -> np.ndarray:
    """(classes, columns, columns) Σ(x − mean)(x − mean)ᵀ, or their one sum if `pooled`.

    They are positive semi-definite, with each column's own sum of squares on the diagonal.
    """
    total = partial(by_group, shared=pooled)
    if stats.complete:
        return total(stats.products)
    own = stats.columns
    shift = stats.mean - own.mean[..., None]
    filled = total(stats.products + stats.count * shift * shift.mT)
    count, squares, spread = total(own.count), total(stats.squares), total(own.squares)
    either = (count[..., None] + count[:, None] - total(stats.count)).max(axis=(1, 2))
    diagonal(filled)[:] = spread * either[:, None] / np.where(count > 0, count, 1.0)
    filled = correlation_of(filled)
    # Two rows always lie on a line, and each further class brings a mean of its own.
    free = total(np.maximum(stats.count - 1, 0))
    varies = (squares > NEGLIGIBLE * spread[..., None]) & (free > 1)
    roots = np.sqrt(np.where(varies, squares, 1.0))
    paired = np.where(varies & varies.mT, total(stats.products) / roots / roots.mT, filled)
    rows = varies.sum(axis=(1, 2)) / (varies / np.maximum(free, 1)).sum(axis=(1, 2)).clip(1e-300)
    error = np.sqrt(spread.shape[1] / np.maximum(rows, spread.shape[1]))
    return _reconciled(paired, filled, error) * outer(np.sqrt(spread))


def as_complete(stats: Scatter, shared: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (classes,) counts, the means and the scatter matrices of complete rows like these.

    They are as many as a column has values on average. One with fewer is filled at its estimates.
    """
    own = stats.columns
    column = gaussian.pooled(own)
    spread = gaussian.column_variance(column)
    varies = ~np.isnan(spread)
    rows = own.count[:, varies if varies.any() else [0]].mean(axis=1)
    count, squares = by_group(own.count, shared), by_group(own.squares, shared)
    lacking = by_group(rows, shared)[:, None] - count
    squares = squares * (1 + np.minimum(lacking, 0) / np.where(count > 0, count, 1.0))
    squares += np.maximum(lacking, 0) * (squares + np.where(varies, spread, 0.0)) / (count + 2)
    matrices = correlation_of(scatter_matrices(stats, shared)) * outer(np.sqrt(squares))
    return rows, np.where(own.count > 0, own.mean, column.mean), matrices


def _reconciled(paired: np.ndarray, filled: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Correlations from different rows may contradict each other, or nearly so by chance.

    Those of rows `filled` in from each column's own normal never do, though they are too weak.
    Relative to them, the eigenvalues of `paired` are raised to at least their sampling `error`.
    """
    values, vectors = np.linalg.eigh(filled)
    values = np.where(values > NEGLIGIBLE, values, 0.0)[:, None]
    whiten = vectors / np.sqrt(np.where(values > 0, values, np.inf))
    ratios, turn = np.linalg.eigh(whiten.mT @ paired @ whiten)
    root = (vectors * np.sqrt(values)) @ turn * np.sqrt(np.maximum(ratios, error[:, None]))[:, None]
    return correlation_of(root @ root.mT)


@kernel
def _by_class(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """√weight · (x − mean) and √weight in order of class, the bounds, and whether any is NaN."""
    bounds = np.zeros(len(mean) + 1, np.intp)
    for i in range(len(y)):
        bounds[y[i] + 1] += weights[i] > 0
    bounds = bounds.cumsum()
    centred, roots = np.empty((bounds[-1], x.shape[1])), np.empty(bounds[-1])
    places, gaps = bounds.copy(), 0
    for i in range(len(y)):
        if weights[i] > 0:
            k = np.uint32(y[i])
            at, root = np.uint64(places[k]), np.sqrt(weights[i])
            places[k] += 1
            roots[at] = root
            for j in range(x.shape[1]):
                centred[at, j] = root * (x[i, j] - mean[k, j])
                gaps += x[i, j] != x[i, j]
    return centred, roots, bounds, gaps > 0
