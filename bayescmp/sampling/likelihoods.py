"""Each conjugate pair as PyMC variables, with the likelihood written on the statistics.

A likelihood lays its blocks out as flat vectors of cells, so a model has at most four random
variables however many columns there are. A slot that one fold leaves out keeps its cell, with a
harmless prior and no data, so that every fold has the same shape and shares one compilation.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pymc as pm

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

    def _flat(self, used: np.ndarray, **cells: tuple[Any, float]) -> Cells:
        """Each cell's value, or its stand-in where not `used`."""
        return {name: np.where(used, *pair).ravel() for name, pair in cells.items()}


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

        self.first = np.diff(simplex, prepend=-1) != 0
        self.broken = later(np.ones_like(alpha))[0] > 0  # the last level just takes what is left
        self.active, self.free = alpha[0, slots] > 0, (alpha[0, slots] > 0) & (later(alpha)[0] > 0)
        self.classes, some = len(counts), (slice(None), self.broken)
        self.cells = self._flat(
            np.tile(self.free[self.broken], (self.classes, 1)),
            alpha=(alpha[:, slots][some], 3.0),
            beta=(later(alpha)[some], 3.0),
            successes=(counts[:, slots][some], 0.0),
            failures=(later(counts)[some], 0.0),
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
        sticks = np.ascontiguousarray(values[0]).reshape(len(values[0]) * self.classes, -1)
        shares = _break(sticks, self.first, self.broken, self.free, self.active)
        return proportions.Point(shares.reshape(len(values[0]), self.classes, -1))

    @property
    def least_shape(self) -> float:
        alpha, beta, successes, failures = self.cells.values()
        return np.minimum(alpha + successes, beta + failures).min(initial=np.inf)


@kernel
def _break(sticks: np.ndarray, first: Any, broken: Any, free: Any, active: Any) -> np.ndarray:
    shares = np.empty((len(sticks), len(first)))
    for row in range(len(sticks)):
        left, cell = 1.0, 0
        for slot in range(len(first)):
            left = 1.0 if first[slot] else left
            share = sticks[row, cell] if free[slot] else 1.0 * active[slot]
            shares[row, slot] = left * share if active[slot] else np.nan
            left, cell = left * (1 - share), cell + broken[slot]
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
            type(each)(*(field[..., slots] for field in each))
            for each in (part.prior(), part.stats, part.posterior())
        )
        self.centre, self.unit, self.kappa = (
            after.mean,
            np.sqrt(after.rate / after.shape),
            after.kappa,
        )
        self.cells = self._flat(
            ~np.isnan(self.unit),
            mean=((prior.mean - self.centre) / self.unit, 0.0),
            kappa=(prior.kappa, 1.0),
            shape=(prior.shape, 3.0),
            rate=(prior.rate / self.unit**2, 3.0),
            n=(own.count, 0.0),
            sample_mean=((own.mean - self.centre) / self.unit * (own.count > 0), 0.0),
            squares=(own.squares / self.unit**2, 0.0),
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
        tau, offset = (each.reshape(len(each), *self.unit.shape) for each in values)
        variance = self.unit**2 / np.maximum(tau, 1e-100)
        return gaussian.Point(self.centre + offset * np.sqrt(variance / self.kappa), variance)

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
        self.cells = self._flat(
            ~np.isnan(self.unit),
            shape=(prior.shape, 3.0),
            rate=(prior.rate[:, slots] * self.unit, 3.0),
            events=(part.stats.total[:, slots], 0.0),
            exposure=(part.stats.count[:, slots] * self.unit, 0.0),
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
        return poisson.Point(values[0].reshape(len(values[0]), *self.unit.shape) * self.unit)

    @property
    def least_shape(self) -> float:
        return (self.cells["shape"] + self.cells["events"]).min(initial=np.inf)


LIKELIHOODS: dict[type, type[Likelihood]] = {
    proportions.Dirichlet: Sticks,
    gaussian.NormalGamma: Bells,
    poisson.Gamma: Rates,
}
