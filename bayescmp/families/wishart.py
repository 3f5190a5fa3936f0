"""The Normal-inverse-Wishart distribution of p means and their covariance Σ.

    Σ ~ InverseWishart(ν = 2·shape + p − 1, Ψ)      μ | Σ ~ Normal(mean, Σ / kappa)

Ψ is held as its correlations, and as `rate`, half of its diagonal. Any subset of the columns then
has the same form with the same numbers, and one column is the Normal-Gamma of `gaussian.py`
(Murphy 2007, "Conjugate Bayesian analysis of the Gaussian distribution", section 9).

A *group* is the classes that share one Σ: each class alone, or all of them.

Missing cells leave each column a kappa and a shape of its own. Its mean and variance keep their
exact posterior given that column, and what joins the columns takes the average shape.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from bayescmp.data.columns import chunks
from bayescmp.families.elliptical import Elliptical, cholesky, inverse_of_lower
from bayescmp.families.gaussian import NormalGamma
from bayescmp.families.scatter import (
    Scatter,
    by_group,
    correlation_of,
    diagonal,
    outer,
    scatter_matrices,
)

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen


class MultivariateNormal(NamedTuple):
    mean: np.ndarray  # (..., classes, columns)
    variance: np.ndarray  # (..., groups, columns); NaN for a column that is left out
    correlation: np.ndarray  # (..., groups, pairs) in the order of `pairs`

    @classmethod
    def of(cls, mean: np.ndarray, covariance: np.ndarray) -> "MultivariateNormal":
        variance = diagonal(covariance).copy()
        (i, j), sd = pairs(mean.shape[-1]), np.sqrt(variance)
        return cls(mean, variance, covariance[..., i, j] / (sd[..., i] * sd[..., j]))

    @property
    def covariance(self) -> np.ndarray:
        (i, j), matrices = pairs(self.mean.shape[-1]), outer(np.sqrt(self.variance))
        matrices[..., j, i] = matrices[..., i, j] = matrices[..., i, j] * self.correlation
        return matrices


class NormalInverseWishart(NamedTuple):
    mean: np.ndarray  # (..., classes, columns), as is kappa
    kappa: np.ndarray
    shape: np.ndarray  # (..., groups, columns), as is rate
    rate: np.ndarray  # NaN for a column that is left out
    correlation: np.ndarray  # (..., groups or 1, columns, columns)

    @property
    def scale(self) -> np.ndarray:
        """Ψ."""
        return self.correlation * outer(np.sqrt(2 * self.rate))

    @property
    def by_column(self) -> NormalGamma:
        return NormalGamma(self.mean, self.kappa, self.shape, self.rate)

    @property
    def used(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.rate[(0,) * (self.rate.ndim - 1)]))

    @property
    def joint_shape(self) -> np.ndarray:
        """(..., groups, 1) the average over the columns in use."""
        if not len(used := self.used):
            return np.ones((*self.shape.shape[:-1], 1))
        return self.shape[..., used].mean(axis=-1, keepdims=True)

    def at(self, columns: np.ndarray) -> "NormalInverseWishart":
        """The marginal distribution of these columns' parameters."""
        mean, kappa, shape, rate = (each[..., columns] for each in self.by_column)
        correlation = self.correlation[..., columns[:, None], columns]
        return NormalInverseWishart(mean, kappa, shape, rate, correlation)


@lru_cache(8)
def pairs(columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's first and second column: (0, 1), (0, 2), (1, 2), (0, 3) and so on."""
    second, first = np.tril_indices(columns, -1)
    return first, second


def in_groups(values: np.ndarray, groups: int) -> np.ndarray:
    """(..., classes, columns) as (..., groups, their classes, columns)."""
    *before, classes, width = values.shape
    return values.reshape(*before, groups, classes // groups, width)


def is_even(values: np.ndarray) -> bool:
    """Whether they are the same along the last axis."""
    return bool((np.abs(values - values[..., :1]) <= 1e-9 * values).all())


def update(prior: NormalInverseWishart, stats: Scatter, shared: bool) -> NormalInverseWishart:
    """Ψ gains each class's scatter, and kappa·n/(kappa + n) · (x̄ − mean)(x̄ − mean)ᵀ."""
    own = stats.columns
    kappa, gap = prior.kappa + own.count, own.mean - prior.mean
    shift = np.sqrt(prior.kappa * own.count / kappa) * gap
    moved = (shift.mT @ shift)[..., None, :, :] if shared else outer(shift)
    scale = prior.scale + (scatter_matrices(stats, shared) + moved)
    shape = prior.shape + by_group(own.count, shared) / 2
    mean = prior.mean + own.count / kappa * gap
    return NormalInverseWishart(mean, kappa, shape, diagonal(scale) / 2, correlation_of(scale))


def mode(posterior: NormalInverseWishart) -> MultivariateNormal:
    """The joint mode of the means and Σ⁻¹: Ψ / (ν − p − 1 + the group's classes)."""
    shape = posterior.shape - 1 + posterior.mean.shape[-2] / posterior.rate.shape[-2] / 2
    variance = posterior.rate / np.where(shape > 0, shape, posterior.shape)
    return MultivariateNormal.of(posterior.mean, posterior.correlation * outer(np.sqrt(variance)))


def predictive(posterior: NormalInverseWishart, columns: np.ndarray | None = None) -> Elliptical:
    """Student's t with ν − p + 1 degrees of freedom and scale Ψ·(1 + 1/kappa) / (ν − p + 1)."""
    variance, stretch = posterior.rate / posterior.shape, 1 + 1 / posterior.kappa
    if columns is not None:
        variance = np.where(np.isin(np.arange(variance.shape[1]), columns), variance, np.nan)
    stretch = stretch[:, posterior.used if len(posterior.used) else [0]]
    scale = posterior.correlation * outer(np.sqrt(variance))
    if not is_even(stretch):  # two columns' means have the covariance Σᵢⱼ / √(kappaᵢ · kappaⱼ)
        scale, stretch = scale * (1 + outer(posterior.kappa**-0.5)), np.ones((1, 1))
    return Elliptical.of(posterior.mean, scale, 2 * posterior.joint_shape[:, 0], stretch[:, 0])


def log_normaliser(conjugate: NormalInverseWishart) -> float:
    """The marginal likelihood is the posterior's over the prior's, times π^(−cells/2)."""
    conjugate = conjugate.at(conjugate.used)
    width, shape = conjugate.rate.shape[-1], conjugate.shape
    log_det = np.linalg.slogdet(conjugate.correlation)[1] + np.log(2 * conjugate.rate).sum(axis=1)
    gammas = special.gammaln(shape + np.arange(width) / 2).sum()
    powers = (shape[:, :1] + (width - 1) / 2) * log_det[:, None]
    return float(gammas - powers.sum() - np.log(conjugate.kappa).sum() / 2)


def log_density(prior: NormalInverseWishart, point: MultivariateNormal) -> np.ndarray:
    """Of the means and Σ⁻¹, up to a constant. Any leading axes of the point are kept."""
    used, groups = prior.used, point.variance.shape[-2]
    own, covariance = prior.at(used), point.covariance[..., used[:, None], used]
    gaps = in_groups(np.sqrt(own.kappa) * (point.mean[..., used] - own.mean), groups)
    root = cholesky(covariance)
    whiten, log_det = inverse_of_lower(root), 2 * np.log(diagonal(root)).sum(axis=-1)
    misfit = (whiten @ (own.scale + gaps.mT @ gaps) * whiten).sum(axis=(-2, -1))
    power = prior.joint_shape[..., 0] - 1 + gaps.shape[-2] / 2
    return -(power * log_det + misfit / 2).sum(axis=-1)


def correlation_marginal(conjugate: NormalInverseWishart) -> "rv_frozen":
    from bayescmp.families.correlation import sample_correlation  # SciPy's stats load slowly

    (i, j), unused = pairs(conjugate.rate.shape[-1]), np.isnan(conjugate.rate)
    rho = conjugate.correlation[..., i, j].clip(-1 + 1e-12, 1 - 1e-12)
    rho = np.where(unused[..., i] | unused[..., j], np.nan, rho)
    return sample_correlation(rho, 2 * conjugate.joint_shape + 1)


def draw(
    conjugate: NormalInverseWishart,
    columns: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> MultivariateNormal:
    """By Bartlett's decomposition: a Wishart matrix is A·Aᵀ for a triangular, independent A."""
    shape, own, width = conjugate.joint_shape, conjugate.at(columns), len(columns)
    if own.rate.ndim == 2 and len(pieces := chunks(draws, len(shape) * width**2 / 4)) > 1:
        each = [draw(conjugate, columns, some.stop - some.start, rng) for some in pieces]
        return MultivariateNormal(*map(np.concatenate, zip(*each, strict=True)))
    groups, (i, j) = (draws, shape.shape[-2]), pairs(width)
    bartlett = np.zeros((*groups, width, width))
    bartlett[..., j, i] = rng.standard_normal((*groups, len(i)))
    halves = rng.gamma(shape + np.arange(width)[::-1] / 2, size=(*groups, width))
    diagonal(bartlett)[:] = np.sqrt(2 * np.maximum(halves, 1e-100))
    z = rng.standard_normal((draws, own.mean.shape[-2], width))
    return from_bartlett(own, shape, bartlett, z)


def from_bartlett(
    conjugate: NormalInverseWishart, shape: np.ndarray, bartlett: np.ndarray, z: np.ndarray
) -> MultivariateNormal:
    """With Ψ = C·Cᵀ and B = C·A⁻ᵀ: Σ = B·Bᵀ, and μ = mean + B·z / √kappa."""
    root = cholesky(conjugate.correlation) @ inverse_of_lower(bartlett).mT
    lengths = (root**2).sum(axis=-1)
    root, gamma = root / np.sqrt(lengths)[..., None], 0.5 / lengths  # each is Gamma(shape, 1)
    if (np.abs(conjugate.shape - shape) > 1e-9 * shape).any():
        quantile = special.gammainc(shape, gamma).clip(0, 1 - 1e-16)
        gamma = special.gammaincinv(conjugate.shape, quantile)  # under the column's own shape
    variance = conjugate.rate / np.maximum(gamma, 1e-100)
    steps = (in_groups(z, root.shape[-3]) @ root.mT).reshape(z.shape)
    mean = conjugate.mean + steps * np.sqrt(variance / conjugate.kappa)
    return MultivariateNormal.of(mean, root @ root.mT * outer(np.sqrt(variance)))


def with_margin(
    point: MultivariateNormal, known: MultivariateNormal, columns: np.ndarray
) -> MultivariateNormal:
    """`known` for these columns, and `point` for the distribution of the others given them."""
    unused = np.isnan(point.variance)
    whole, margin = np.nan_to_num(point.covariance), np.nan_to_num(known.covariance)
    old = whole[..., columns[:, None], columns]
    spare = unused[..., columns, None] * np.eye(len(columns))
    slopes = np.linalg.solve(old + spare, whole[..., columns, :])
    moved = np.nan_to_num(known.mean - point.mean[..., columns])
    steps = in_groups(moved, old.shape[-3]) @ slopes
    whole += slopes.mT @ (margin - old) @ slopes
    diagonal(whole)[unused] = np.nan
    return MultivariateNormal.of(point.mean + steps.reshape(point.mean.shape), whole)
