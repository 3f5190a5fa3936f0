"""The model of `model.py` in the form that compiles once and that NUTS does best on.

Each form is a change of variables, which leaves the posterior as it is. It lays its part out as
flat vectors of cells, so that one compiled factor serves any number of classes and columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, cast

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import special

from bayescmp.families.base import Arrays
from bayescmp.families.gaussian import Gaussian, Moments, Normal, NormalGamma
from bayescmp.families.part import Part
from bayescmp.families.poisson import Events, Gamma, Rates
from bayescmp.families.proportions import Dirichlet, Proportions, Shares
from bayescmp.kernels import kernel
from bayescmp.sampling.density import Factor


class Form(ABC):
    """One part, as cells in class-major order."""

    variables: ClassVar[tuple[str, ...]]  # the names of the free random variables
    indices: ClassVar[tuple[str, ...]] = ()  # the cells' fields that are places in the variables
    least_shape: float  # the smallest Beta or Gamma shape in the posterior

    @abstractmethod
    def __init__(self, part: Part) -> None: ...

    @staticmethod
    @abstractmethod
    def declare(dim: str, **cells: TensorVariable) -> None:
        """Add the priors and the likelihood to the current model."""

    @abstractmethod
    def point(self, *values: np.ndarray) -> Arrays:
        """(draws, classes, slots) from each variable's (draws, cells), as PyMC transforms it."""

    def lay_out(self, used: np.ndarray, shapes: np.ndarray, **cells: np.ndarray) -> None:
        """Keep the `used` of the (classes, slots) cells."""
        self.used, self.size = used, int(used.sum())
        self.least_shape = shapes[used].min(initial=np.inf)
        self.cells = {name: np.broadcast_to(each, used.shape)[used] for name, each in cells.items()}

    def unfold(self, values: np.ndarray) -> np.ndarray:
        """(draws, cells) as (draws, classes, slots), with NaN in the cells not used."""
        unfolded = np.full((len(values), *self.used.shape), np.nan)
        unfolded[:, self.used] = values
        return unfolded


def joined(forms: Sequence[Form]) -> Factor:
    """One factor for the cells of several parts of the same form."""
    first = forms[0]
    data = {name: np.concatenate([each.cells[name] for each in forms]) for name in first.cells}
    size = sum(each.size for each in forms)
    for name in first.indices:
        starts = np.cumsum([0] + [each.size for each in forms[:-1]])
        data[name] = data[name] + starts.repeat([len(each.cells[name]) for each in forms])
    return Factor(first.declare, (first.declare,), first.variables, size, data)


class StickBreaking(Form):
    """A Dirichlet as independent Betas: each level's share of what earlier levels have left."""

    variables = ("share",)

    def __init__(self, part: Part) -> None:
        family = cast(Proportions, part.family)
        alpha = np.atleast_2d(cast(Dirichlet, part.prior()).concentration)
        counts = family.support(part.stats) * (alpha > 0)
        after = cast(Dirichlet, part.posterior()).concentration
        last = np.searchsorted(family.simplex, family.simplex, side="right") - 1

        def later(values: np.ndarray) -> np.ndarray:
            running = values.cumsum(axis=1)
            return running[:, last] - running

        self.first, self.active = np.diff(family.simplex, prepend=-1) != 0, alpha[0] > 0
        self.free = self.active & (later(alpha)[0] > 0)  # the last level just takes what is left
        self.lay_out(
            np.tile(self.free, (len(counts), 1)),
            np.minimum(after, later(after)),
            alpha=alpha,
            beta=later(alpha),
            successes=counts,
            failures=later(counts),
        )

    @staticmethod
    def declare(dim: str, **cells: TensorVariable) -> None:
        share = pm.Beta("share", cells["alpha"], cells["beta"], dims=dim)
        hits = cells["successes"] * pm.math.log(share) + cells["failures"] * pm.math.log1p(-share)
        pm.Potential("counts", hits.sum())

    def point(self, *values: np.ndarray) -> Shares:
        shape = len(values[0]), *self.used.shape
        shares = np.ascontiguousarray(special.expit(values[0]))
        shares = shares.reshape(shape[0] * shape[1], self.free.sum())
        return Shares(_break(shares, self.first, self.free, self.active).reshape(shape))


@kernel
def _break(
    shares: np.ndarray, first: np.ndarray, free: np.ndarray, active: np.ndarray
) -> np.ndarray:
    pieces = np.empty((len(shares), len(first)))
    for row in range(len(shares)):
        left, cell = 1.0, 0
        for slot in range(len(first)):
            left = 1.0 if first[slot] else left
            share = shares[row, cell] if free[slot] else 1.0 * active[slot]
            pieces[row, slot] = left * share if active[slot] else np.nan
            left, cell = left * (1 - share), cell + free[slot]
    return pieces


class NonCentredNormal(Form):
    """Normal-Gamma, in units of each class's own spread about a centre.

    The mean is sampled as z = (μ − centre)·√(τ·(kappa + n)). That is an affine change of the prior
    Normal(mean, 1/(kappa·τ)), which takes the funnel between μ and τ away.
    """

    variables = ("precision", "z")

    def __init__(self, part: Part) -> None:
        prior, own = cast(NormalGamma, part.prior()), cast(Moments, part.stats)
        after = cast(NormalGamma, part.posterior())
        self.family = cast(Gaussian, part.family)
        self.centre, self.kappa = after.mean, after.kappa
        self.unit = np.sqrt(after.rate / after.shape)
        self.lay_out(
            ~np.isnan(self.unit),
            after.shape,
            mean=np.round((prior.mean - self.centre) / self.unit, 9),
            kappa=prior.kappa,
            shape=prior.shape,
            rate=prior.rate / self.unit**2,
            n=own.count,
            sample_mean=np.round((own.mean - self.centre) / self.unit * (own.count > 0), 9),
            squares=own.squares / self.unit**2,
        )

    @staticmethod
    def declare(dim: str, **cells: TensorVariable) -> None:
        n, kappa = cells["n"], cells["kappa"]
        tau = pm.Gamma("precision", cells["shape"], cells["rate"], dims=dim)
        stretch = pm.math.sqrt(tau * (kappa + n))
        z = pm.Normal("z", cells["mean"] * stretch, pm.math.sqrt(1 + n / kappa), dims=dim)
        misfit = cells["squares"] + n * (cells["sample_mean"] - z / stretch) ** 2
        pm.Potential("values", (n * pm.math.log(tau) - tau * misfit).sum() / 2)

    def point(self, *values: np.ndarray) -> Normal:
        log_tau, z = map(self.unfold, values)
        variance = self.unit**2 / np.maximum(np.exp(log_tau), 1e-100)
        return self.family.point(self.centre + z * np.sqrt(variance / self.kappa), variance)


class ScaledRate(Form):
    """Gamma-Poisson, in units of each class's own rate."""

    variables = ("scaled_rate",)

    def __init__(self, part: Part) -> None:
        prior, own = cast(Gamma, part.prior()), cast(Events, part.stats)
        after = cast(Gamma, part.posterior())
        self.unit = after.shape / after.rate
        self.lay_out(
            ~np.isnan(self.unit),
            after.shape,
            shape=prior.shape,
            rate=prior.rate * self.unit,
            events=own.total,
            exposure=own.count * self.unit,
        )

    @staticmethod
    def declare(dim: str, **cells: TensorVariable) -> None:
        rate = pm.Gamma("scaled_rate", cells["shape"], cells["rate"], dims=dim)
        events = cells["events"] * pm.math.log(rate) - cells["exposure"] * rate
        pm.Potential("likelihood", events.sum())

    def point(self, *values: np.ndarray) -> Rates:
        return Rates(np.exp(self.unfold(values[0])) * self.unit)


FORMS: dict[type, type[Form]] = {
    Dirichlet: StickBreaking,
    NormalGamma: NonCentredNormal,
    Gamma: ScaledRate,
}
