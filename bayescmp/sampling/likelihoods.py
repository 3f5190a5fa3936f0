"""Each conjugate pair as PyMC variables, with the likelihood written on the statistics.

A likelihood lays its blocks out as flat vectors of cells, so a model has at most four random
variables however many classes and columns there are.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from scipy import special

from bayescmp.families import gaussian, poisson, proportions
from bayescmp.families.base import Part
from bayescmp.kernels import kernel

type Cells = dict[str, np.ndarray]


class Likelihood(ABC):
    """Some slots of one part, as cells in class-major order."""

    variables: ClassVar[tuple[str, ...]]  # the names of the free random variables
    cells: Cells  # the prior's parameters and the statistics

    def __init__(self, part: Part, slots: np.ndarray) -> None:
        self.part, self.slots = part, slots

    @staticmethod
    @abstractmethod
    def declare(dim: str, **cells: Any) -> None:
        """Add the priors and the likelihood to the current model."""

    @staticmethod
    @abstractmethod
    def conjugate(size: tuple[int, int], **cells: Any) -> list[Any]:
        """The posterior of each variable, as a distribution to draw from directly."""

    @abstractmethod
    def point(self, *values: np.ndarray) -> Any:
        """The family's point, (draws, classes, slots), from each variable's (draws, cells)."""

    @property
    @abstractmethod
    def least_shape(self) -> float:
        """The smallest Beta or Gamma shape in the posterior."""

    @staticmethod
    @abstractmethod
    def constrain(*values: np.ndarray) -> list[np.ndarray]:
        """Undo PyMC's default transform of each variable."""

    def lay_out(self, used: np.ndarray, **cells: Any) -> None:
        """Keep the `used` of the (classes, slots) cells."""
        self.used, self.size = used, int(used.sum())
        self.cells = {name: np.broadcast_to(each, used.shape)[used] for name, each in cells.items()}

    def unfold(self, values: np.ndarray) -> np.ndarray:
        """(draws, cells) as (draws, classes, slots), with NaN in the cells not used."""
        if self.used.all():
            return values.reshape(len(values), *self.used.shape)
        unfolded = np.full((len(values), *self.used.shape), np.nan)
        unfolded[:, self.used] = values
        return unfolded


class Sticks(Likelihood):
    """A Dirichlet as independent Betas: each level's share of what earlier levels have left.

    That is the same prior exactly, for any number of levels, and its posterior stays independent,
    which is the geometry that NUTS does best on.
    """

    variables = ("stick",)

    def __init__(self, part: Part, slots: np.ndarray) -> None:
        super().__init__(part, slots)
        family: Any = part.family
        alpha = part.prior().concentration[None]
        counts = family.support(part.stats) * (alpha > 0)
        simplex = np.arange(len(family.sizes)).repeat(family.sizes)[slots]
        last = np.searchsorted(simplex, simplex, side="right") - 1
        undrawn = np.ones(alpha.shape[1])
        undrawn[slots] = 0

        def later(values: np.ndarray) -> np.ndarray:
            running = values[:, slots].cumsum(axis=1)
            rest = np.broadcast_to(family.totals(values * undrawn), values.shape)[:, slots]
            return running[:, last] - running + rest

        self.first, self.active = np.diff(simplex, prepend=-1) != 0, alpha[0, slots] > 0
        self.free = self.active & (later(alpha)[0] > 0)  # the last level just takes what is left
        self.lay_out(
            np.tile(self.free, (len(counts), 1)),
            alpha=alpha[:, slots],
            beta=later(alpha),
            successes=counts[:, slots],
            failures=later(counts),
        )

    @staticmethod
    def declare(dim: str, **cells: Any) -> None:
        stick = pm.Beta("stick", cells["alpha"], cells["beta"], dims=dim)
        hits = cells["successes"] * pm.math.log(stick) + cells["failures"] * pm.math.log1p(-stick)
        pm.Potential("counts", hits.sum())

    @staticmethod
    def conjugate(size: tuple[int, int], **cells: Any) -> list[Any]:
        alpha, beta = cells["alpha"] + cells["successes"], cells["beta"] + cells["failures"]
        return [pm.Beta.dist(alpha, beta, size=size)]

    def point(self, *values: np.ndarray) -> proportions.Point:
        shape = len(values[0]), *self.used.shape
        sticks = np.ascontiguousarray(values[0]).reshape(shape[0] * shape[1], self.free.sum())
        return proportions.Point(_break(sticks, self.first, self.free, self.active).reshape(shape))

    @staticmethod
    def constrain(*values: np.ndarray) -> list[np.ndarray]:
        return [special.expit(values[0])]

    @property
    def least_shape(self) -> float:
        alpha, beta, successes, failures = self.cells.values()
        return np.minimum(alpha + successes, beta + failures).min(initial=np.inf)


@kernel
def _break(sticks: np.ndarray, first: Any, free: Any, active: Any) -> np.ndarray:
    shares = np.empty((len(sticks), len(first)))
    for row in range(len(sticks)):
        left, cell = 1.0, 0
        for slot in range(len(first)):
            left = 1.0 if first[slot] else left
            share = sticks[row, cell] if free[slot] else 1.0 * active[slot]
            shares[row, slot] = left * share if active[slot] else np.nan
            left, cell = left * (1 - share), cell + free[slot]
    return shares


class Bells(Likelihood):
    """Normal-Gamma, in units of each class's own spread about a centre.

    The mean is sampled as `offset` = (μ − centre)·√(τ·(kappa + n)). That is an affine change of
    the prior Normal(mean, 1/(kappa·τ)), which takes the funnel between μ and τ away.
    """

    variables = ("precision", "offset")

    def __init__(self, part: Part, slots: np.ndarray) -> None:
        super().__init__(part, slots)
        prior, own, after = (
            type(each)(*(field[..., slots] if np.ndim(field) else field for field in each))
            for each in (part.prior(), part.stats, part.posterior())
        )
        self.centre, self.unit, self.kappa = (
            after.mean,
            np.sqrt(after.rate / after.shape),
            after.kappa,
        )
        self.lay_out(
            ~np.isnan(self.unit),
            mean=np.round((prior.mean - self.centre) / self.unit, 9),
            kappa=prior.kappa,
            shape=prior.shape,
            rate=prior.rate / self.unit**2,
            n=own.count,
            sample_mean=np.round((own.mean - self.centre) / self.unit * (own.count > 0), 9),
            squares=own.squares / self.unit**2,
        )

    @staticmethod
    def declare(dim: str, **cells: Any) -> None:
        n, kappa = cells["n"], cells["kappa"]
        tau = pm.Gamma("precision", cells["shape"], cells["rate"], dims=dim)
        stretch = pm.math.sqrt(tau * (kappa + n))
        offset = pm.Normal("offset", cells["mean"] * stretch, pm.math.sqrt(1 + n / kappa), dims=dim)
        misfit = cells["squares"] + n * (cells["sample_mean"] - offset / stretch) ** 2
        pm.Potential("values", (n * pm.math.log(tau) - tau * misfit).sum() / 2)

    @staticmethod
    def conjugate(size: tuple[int, int], **cells: Any) -> list[Any]:
        shape = cells["shape"] + cells["n"] / 2  # in these units the posterior's rate is the same
        return [pm.Gamma.dist(shape, shape, size=size), pm.Normal.dist(size=size)]

    def point(self, *values: np.ndarray) -> gaussian.Point:
        tau, offset = map(self.unfold, values)
        variance = self.unit**2 / np.maximum(tau, 1e-100)
        return gaussian.Point(self.centre + offset * np.sqrt(variance / self.kappa), variance)

    @staticmethod
    def constrain(*values: np.ndarray) -> list[np.ndarray]:
        return [np.exp(values[0]), values[1]]

    @property
    def least_shape(self) -> float:
        return (self.cells["shape"] + self.cells["n"] / 2).min(initial=np.inf)


class Rates(Likelihood):
    """Gamma-Poisson, in units of each class's own rate."""

    variables = ("intensity",)

    def __init__(self, part: Part, slots: np.ndarray) -> None:
        super().__init__(part, slots)
        prior, after = part.prior(), part.posterior()
        self.unit = (after.shape / after.rate)[:, slots]
        self.lay_out(
            ~np.isnan(self.unit),
            shape=prior.shape,
            rate=prior.rate[:, slots] * self.unit,
            events=part.stats.total[:, slots],
            exposure=part.stats.count[:, slots] * self.unit,
        )

    @staticmethod
    def declare(dim: str, **cells: Any) -> None:
        rate = pm.Gamma("intensity", cells["shape"], cells["rate"], dims=dim)
        pm.Potential(
            "events", (cells["events"] * pm.math.log(rate) - cells["exposure"] * rate).sum()
        )

    @staticmethod
    def conjugate(size: tuple[int, int], **cells: Any) -> list[Any]:
        shape, rate = cells["shape"] + cells["events"], cells["rate"] + cells["exposure"]
        return [pm.Gamma.dist(shape, rate, size=size)]

    def point(self, *values: np.ndarray) -> poisson.Point:
        return poisson.Point(self.unfold(values[0]) * self.unit)

    @staticmethod
    def constrain(*values: np.ndarray) -> list[np.ndarray]:
        return [np.exp(values[0])]

    @property
    def least_shape(self) -> float:
        return (self.cells["shape"] + self.cells["events"]).min(initial=np.inf)


LIKELIHOODS: dict[type, type[Likelihood]] = {
    proportions.Dirichlet: Sticks,
    gaussian.NormalGamma: Bells,
    poisson.Gamma: Rates,
}
