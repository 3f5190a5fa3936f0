"""Each exponential family as free values, row features and coefficients, for `summed_out.py`."""

from abc import ABC, abstractmethod
from typing import Any, cast

import numpy as np

from bayescmp.families.base import Arrays
from bayescmp.families.gaussian import Gaussian, Moments, Normal, NormalGamma
from bayescmp.families.part import Part
from bayescmp.families.poisson import Events, Gamma, Rates
from bayescmp.families.proportions import Dirichlet, Shares
from bayescmp.sampling.factors import StickBreaking


class Chart(ABC):
    """A part's free values. Arrays are (..., cells), with one for each of a cell's terms."""

    @abstractmethod
    def __init__(self, part: Part) -> None:
        """The part's statistics are those expected near a mode of the posterior."""

    @abstractmethod
    def features(self, rows: Any) -> list[np.ndarray]:
        """T, from each row's statistics."""

    @abstractmethod
    def coefficients(self, conjugate: Any) -> list[np.ndarray]:
        """a, with the Jacobian, and then any constants that the kernel needs."""

    @abstractmethod
    def free(self, point: Any) -> list[np.ndarray]: ...

    @abstractmethod
    def point(self, *values: np.ndarray) -> Arrays:
        """From (draws, classes, cells)."""


class Sticks(Chart):
    """u = logit s, for each level's share s of what is left. η = log s, log(1 − s)."""

    def __init__(self, part: Part) -> None:
        self.family, self.form = part.family, StickBreaking(part)
        simplex = cast(Any, part.family).simplex
        self.last = np.searchsorted(simplex, simplex, side="right") - 1

    def _own_and_later(self, values: np.ndarray) -> list[np.ndarray]:
        values = np.where(self.form.active, np.atleast_2d(values), 0.0)
        running = values.cumsum(axis=1)
        return [each[:, self.form.free] for each in (values, running[:, self.last] - running)]

    def features(self, rows: Arrays) -> list[np.ndarray]:
        return self._own_and_later(self.family.support(rows))

    def coefficients(self, conjugate: Dirichlet) -> list[np.ndarray]:
        return self._own_and_later(conjugate.concentration)

    def free(self, point: Shares) -> list[np.ndarray]:
        own, later = np.log(np.maximum(self._own_and_later(point.probability), 1e-12))
        return [own - later]

    def point(self, *values: np.ndarray) -> Shares:
        return self.form.point(values[0].reshape(len(values[0]), -1))


class Normals(Chart):
    """u = log τ and z = (μ − centre)·√τ, in the column's own units. T = 1, x, x²."""

    def __init__(self, part: Part) -> None:
        self.family, after = cast(Gaussian, part.family), cast(NormalGamma, part.posterior())
        self.used = ~np.isnan(after.rate[0])
        mean, _, shape, rate = (each[:, self.used] for each in np.broadcast_arrays(*after))
        self.origin, self.unit = mean.mean(axis=0), np.sqrt((rate / shape).mean(axis=0))
        self.centre = np.round((mean - self.origin) / self.unit, 9)

    def _standard(self, values: np.ndarray) -> np.ndarray:
        return (values[:, self.used] - self.origin) / self.unit

    def features(self, rows: Moments) -> list[np.ndarray]:
        known, x = rows.count[:, self.used], self._standard(rows.mean)
        return [known, known * x, known * x * x]

    def coefficients(self, conjugate: NormalGamma) -> list[np.ndarray]:
        kappa, shape, rate = (each[:, self.used] for each in conjugate[1:])
        mean = self._standard(conjugate.mean)
        squares = 2 * rate / self.unit**2 + kappa * mean**2
        return [kappa, kappa * mean, squares, shape - kappa / 2, self.centre]

    def free(self, point: Normal) -> list[np.ndarray]:
        tau = self.unit**2 / point[1][:, self.used]
        return [np.log(tau), (self._standard(point[0]) - self.centre) * np.sqrt(tau)]

    def point(self, *values: np.ndarray) -> Normal:
        sd = np.exp(-values[0] / 2)
        mean = self.origin + self.unit * (self.centre + values[1] * sd)
        return self.family.point(*(_among(self.used, it) for it in (mean, (self.unit * sd) ** 2)))


class LogRates(Chart):
    """u = log λ. T = x, 1 and η = log λ, −λ."""

    def __init__(self, part: Part) -> None:
        self.used = ~np.isnan(cast(Gamma, part.posterior()).rate[0])

    def features(self, rows: Events) -> list[np.ndarray]:
        return [rows.total[:, self.used], rows.count[:, self.used]]

    def coefficients(self, conjugate: Gamma) -> list[np.ndarray]:
        return [each[:, self.used] for each in conjugate]

    def free(self, point: Rates) -> list[np.ndarray]:
        return [np.log(np.maximum(point.rate[:, self.used], 1e-12))]

    def point(self, *values: np.ndarray) -> Rates:
        return Rates(_among(self.used, np.exp(values[0])))


def _among(used: np.ndarray, values: np.ndarray) -> np.ndarray:
    whole = np.full((*values.shape[:-1], len(used)), np.nan)
    whole[..., used] = values
    return whole


CHARTS: dict[type, type[Chart]] = {Dirichlet: Sticks, NormalGamma: Normals, Gamma: LogRates}
