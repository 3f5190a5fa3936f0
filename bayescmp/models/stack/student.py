"""Each class as a multivariate Student's t, with its density of a training row that is left out.

The columns are standardised. A class's mean is shrunk to 0 by one row. The scatter that the classes
share is shrunk to its diagonal, and a class's own scatter to the shared one: these are the
predictives of Normal-inverse-Wishart priors.

A row r in class c takes g·uu' off each scatter that holds it, where u is its distance from the mean
and g = r·n / (n − r). Sherman and Morrison's formula then gives the density with no refit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescmp.families.elliptical import Elliptical, cholesky, inverse_of_lower

_SHARED_DOF = 8.0  # a shared covariance meets rare levels, so its tails are heavy
_TOTAL_SHARE = 0.1  # of the diagonal prior, from the column's whole variance; it keeps that above 0


class ClassStudents(NamedTuple):
    counts: np.ndarray  # (classes,) rows, with the prior's one
    means: np.ndarray  # (classes, columns)
    whitening: np.ndarray  # (1 or classes, columns, columns) inverse Cholesky factors of scatters
    rows: np.ndarray  # (1 or classes,) in each scatter, with the prior's
    borrowed: float  # the share of the shared scatter that is in a class's; 0 if there is only that

    @classmethod
    def fit(
        cls, z: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int, shared: bool
    ) -> "ClassStudents":
        width, member = z.shape[1], [np.flatnonzero(y == k) for k in range(classes)]
        counts = np.bincount(y, weights, classes) + 1
        means = np.array([weights[rows] @ z[rows] for rows in member]) / counts[:, None]
        gaps = (z - means[y]) * np.sqrt(weights)[:, None]
        scatter, total = gaps.T @ gaps + means.T @ means, weights.sum()
        prior_rows = 1 + width / (8 if shared else 2)
        variances = (1 - _TOTAL_SHARE) * scatter.diagonal() / total + _TOTAL_SHARE
        scatter[np.diag_indices(width)] += prior_rows * variances
        total += prior_rows
        if shared:
            return cls(counts, means, _whitening(scatter)[None], np.array([total]), 0.0)
        borrowed = (2 + width / 4) / total
        whitening = [
            _whitening(gaps[rows].T @ gaps[rows] + np.outer(mean, mean) + borrowed * scatter)
            for rows, mean in zip(member, means, strict=True)
        ]
        return cls(counts, means, np.array(whitening), borrowed * total + counts - 1, borrowed)

    def log_densities(self, z: np.ndarray) -> np.ndarray:
        """(rows, classes)"""
        distances = np.empty((len(z), len(self.means)))
        for classes, rows, means in self._whitened(z):
            squares = _squares(rows)[:, None] + _squares(means[classes])
            distances[:, classes] = squares - 2 * rows @ means[classes].T
        return self._log_t(distances, 0.0, self.rows, self.counts)

    def marginals(self) -> Elliptical:
        """The same densities, for rows with missing cells."""
        factors, stretch = inverse_of_lower(self.whitening), (1 + 1 / self.counts) / self.rows
        dof = self.rows if self.borrowed else _SHARED_DOF
        return Elliptical.of(self.means, factors @ factors.mT, dof, stretch)

    def held_out(self, z: np.ndarray, y: np.ndarray, removed: np.ndarray) -> np.ndarray:
        """The same for training rows, each with a weight of `removed` left out."""
        own = (y[:, None] == np.arange(len(self.means))) * removed[:, None]
        uu, uv, vv = np.empty((3, *own.shape))  # with v the row's distance from each class's mean
        for classes, rows, means in self._whitened(z):
            u, others = rows - means[y], means[classes]
            uu[:, classes] = _squares(u)[:, None]
            uv[:, classes] = np.einsum("ij,ij->i", u, rows)[:, None] - u @ others.T
            vv[:, classes] = _squares(rows)[:, None] + _squares(others) - 2 * rows @ others.T
        counts = self.counts - own
        stretch = self.counts / counts  # the mean of its class moves away from the row
        gain = removed * stretch[np.arange(len(y)), y]
        gain = gain[:, None] * (self.borrowed + (own > 0) if self.borrowed else 1.0)
        left = np.maximum(1 - gain * uu, 1e-12)  # of the scatter's determinant
        distances = stretch**2 * (vv + gain * uv**2 / left)
        rows = self.rows - (own if self.borrowed else removed[:, None])
        return self._log_t(distances, np.log(left), rows, counts)

    def _whitened(self, z: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For each scatter: the classes that have it, and the rows and all the means under it."""
        for k, whitening in enumerate(self.whitening):
            classes = slice(k, k + 1) if self.borrowed else slice(None)
            yield classes, z @ whitening.T, self.means @ whitening.T

    def _log_t(
        self,
        distances: np.ndarray,
        log_left: np.ndarray | float,
        rows: np.ndarray,
        counts: np.ndarray,
    ) -> np.ndarray:
        """From squared distances under the scatter. A term that all classes share is left out."""
        width, dof = self.means.shape[1], rows if self.borrowed else _SHARED_DOF
        spread = dof * (1 + 1 / counts) / rows
        log_root = np.log(np.einsum("kii->ki", self.whitening)).sum(axis=1) - log_left / 2
        gammas = special.gammaln((dof + width) / 2) - special.gammaln(dof / 2)
        tail = (dof + width) * np.log1p(np.maximum(distances, 0) / spread)
        return gammas + log_root - (width * np.log(spread) + tail) / 2


def _whitening(scatter: np.ndarray) -> np.ndarray:
    return inverse_of_lower(cholesky(scatter))


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
