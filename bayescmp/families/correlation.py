"""The law of one correlation of an inverse Wishart matrix, as a SciPy distribution.

It is that of a sample correlation with ν degrees of freedom, from normal rows with correlation ρ
(Muirhead, "Aspects of Multivariate Statistical Theory", section 5.1). Its mean and variance are
hypergeometric. For the rest, Fisher's z = atanh r has a density all but proportional to

    cosh(z − atanh ρ)^(1/2 − ν) · cosh(z)^(1/2)

Expanding the last factor about atanh ρ makes tanh(z − atanh ρ) a Beta on (−1, 1). That is exact
where ρ is 0 or ±1.
"""

import numpy as np
from scipy import special, stats

_MANY = 60  # degrees of freedom, from which the moments follow their expansions


class _SampleCorrelation(stats.rv_continuous):
    def _argcheck(self, rho: np.ndarray, dof: np.ndarray) -> np.ndarray:
        return (np.abs(rho) < 1) & (dof > 1)

    def _ppf(self, q: np.ndarray, rho: np.ndarray, dof: np.ndarray) -> np.ndarray:
        return _shifted(2 * special.betaincinv(*_shapes(rho, dof), q) - 1, rho)

    def _cdf(self, r: np.ndarray, rho: np.ndarray, dof: np.ndarray) -> np.ndarray:
        return special.betainc(*_shapes(rho, dof), (1 + _shifted(r, -rho)) / 2)

    def _logpdf(self, r: np.ndarray, rho: np.ndarray, dof: np.ndarray) -> np.ndarray:
        slope = (1 - rho**2) / (1 - rho * r) ** 2
        return stats.beta.logpdf(_shifted(r, -rho), *_shapes(rho, dof), -1, 2) + np.log(slope)

    def _pdf(self, r: np.ndarray, rho: np.ndarray, dof: np.ndarray) -> np.ndarray:
        return np.exp(self._logpdf(r, rho, dof))

    def _stats(self, rho: np.ndarray, dof: np.ndarray) -> tuple[np.ndarray | None, ...]:
        rest, few = 1 - rho**2, np.minimum(dof, _MANY)
        square = np.where(exact := (dof < _MANY) & (rest > 1e-5), rho**2, 0.0)
        gain = special.poch(few / 2, 0.5) ** 2 * 2 / few
        first = gain * rho * special.hyp2f1(0.5, 0.5, few / 2 + 1, square)
        second = 1 - (1 - 1 / few) * rest * special.hyp2f1(1, 1, few / 2 + 1, square)
        mean = np.where(exact, first, rho * (1 - rest / (2 * dof)))
        variance = np.where(exact, second - first**2, rest**2 / dof * (1 + 5.5 * rho**2 / dof))
        return mean, variance, None, None


def _shifted(r: np.ndarray, by: np.ndarray) -> np.ndarray:
    """tanh(atanh r + atanh by)."""
    return (r + by) / (1 + r * by)


def _shapes(rho: np.ndarray, dof: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half = (dof - 1) / 2 + rho**2 / 4
    return half + rho / 4, half - rho / 4


sample_correlation = _SampleCorrelation(a=-1, b=1, name="sample_correlation")
