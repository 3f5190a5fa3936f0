"""The model of `covariances.py` as a `Form`, in coordinates that take its funnels away.

In units where the posterior's Ψ is the identity and its centre 0, the precision is A·Aᵀ for a lower
triangular A, and each mean is A⁻ᵀ·z / √(kappa + n). For any point t,

    (μ − t)ᵀ A·Aᵀ (μ − t) = |z / √(kappa + n) − Aᵀ·t|²

so the prior and the likelihood are quadratic forms in A and z, and powers of A's diagonal.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from bayescmp.families.discriminant import Discriminant
from bayescmp.families.elliptical import cholesky
from bayescmp.families.part import Part
from bayescmp.families.scatter import Scatter, as_complete, by_group, diagonal
from bayescmp.families.wishart import (
    MultivariateNormal,
    NormalInverseWishart,
    from_bartlett,
    is_even,
)
from bayescmp.sampling.factors import Form


class Bartlett(Form):
    """Its variable holds each group's A above that group's z, and its cells are pairs of entries.

    A's diagonal is sampled as the log of its ratio to √ν.
    """

    variables = ("entry",)
    indices = ("first", "second")

    def __init__(self, part: Part) -> None:
        self.part, self.shared = part, cast(Discriminant, part.family).shared
        whole = cast(NormalInverseWishart, part.posterior())
        self.columns, self.after = whole.used, whole.at(whole.used)
        (groups, width), classes = self.after.rate.shape, part.shape[0]
        self.used = np.tile(np.tri(width + classes // groups, width, dtype=bool), (groups, 1, 1))
        self.size = int(self.used.sum())
        self.unit = np.sqrt(2 * whole.joint_shape + width - 1)
        # With missing cells the posterior is not of this form, and only direct draws follow it.
        even = is_even(self.after.kappa) and is_even(self.after.shape)
        self.least_shape = self.after.shape.min(initial=np.inf) if even else 0.0

    @cached_property
    def cells(self) -> dict[str, np.ndarray]:  # type: ignore[override]
        names = "first", "second", "first_is_log", "second_is_log", "product", "power"
        return dict(zip(names, map(np.concatenate, zip(*self._terms(), strict=True)), strict=True))

    def _terms(self) -> Iterator[tuple[np.ndarray, ...]]:
        """Of each column of each group's entries. Products that round to nothing are dropped."""
        prior = cast(NormalInverseWishart, self.part.prior()).at(self.columns)
        n, means, scatter = as_complete(cast(Scatter, self.part.stats), self.shared)
        means, scatter = means[:, self.columns], scatter[:, self.columns[:, None], self.columns]
        whiten = np.linalg.inv(cholesky(self.after.scale))
        spread, width = whiten @ (prior.scale + scatter) @ whiten.mT, len(self.columns)
        dof = 2 * prior.shape[:, 0] + width - 1 + by_group(n, self.shared)
        places = self.used.cumsum().reshape(self.used.shape) - 1
        for g, own in enumerate(np.split(np.arange(len(n)), len(spread))):
            form = np.pad(spread[g], (0, len(own)))
            for centre, weight in (prior.mean, prior.kappa[:, 0]), (means, n):
                white = (centre - self.after.mean)[own] @ whiten[g].T
                rows = np.hstack([-white, np.diag(self.after.kappa[own, 0] ** -0.5)])
                form += rows.T * weight[own] @ rows
            form = np.round(np.triu(form) + np.triu(form, 1), 6)
            for c in range(width):
                a, b = form[c:, c:].nonzero()
                product = form[c + a, c + b] * self.unit[g, 0] ** (1.0 * (a == 0) + (b == 0))
                at, power = places[g, c:, c], (b == 0) * (dof[g] - c)
                yield at[a], at[b], 1.0 * (a == 0), 1.0 * (b == 0), product, power

    @staticmethod
    def declare(dim: str, **cells: TensorVariable) -> None:
        entry = pm.Flat("entry", dims=dim)

        def value(which: str) -> TensorVariable:
            own, is_log = entry[cells[which]], cells[f"{which}_is_log"]
            return pm.math.exp(own * is_log) * (is_log + own * (1 - is_log))

        quadratic = cells["product"] * value("first") * value("second")
        pm.Potential("density", (cells["power"] * entry[cells["first"]] - quadratic / 2).sum())

    def point(self, *values: np.ndarray) -> MultivariateNormal:
        entries, width = np.nan_to_num(self.unfold(values[0])), len(self.columns)
        bartlett, z = entries[..., :width, :], entries[..., width:, :]
        diagonal(bartlett)[:] = np.exp(diagonal(bartlett)) * self.unit
        z = z.reshape(len(z), *self.after.mean.shape)
        own = from_bartlett(self.after, self.after.shape[:, :1], bartlett, z)
        point = []
        for name, drawn in own._asdict().items():
            count = len(self.part.family.extent(name, self.part.stats).listed)
            point.append(np.full((*drawn.shape[:2], count), np.nan))
            point[-1][..., self.part.family.places(name, self.columns)] = drawn
        return MultivariateNormal(*point)
