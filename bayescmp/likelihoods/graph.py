"""What PyMC derives from a declaration: densities, gradients, transforms and random draws."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from keyword import iskeyword
from pathlib import Path
from typing import cast

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.compile.mode import Mode
from pytensor.graph import (
    Constant,
    Variable,
    ancestors,
    graph_inputs,
    graph_replace,
    vectorize_graph,
)
from pytensor.tensor import TensorVariable

from bayescmp.compiled import source_digest
from bayescmp.errors import UserError
from bayescmp.likelihoods.declaration import ColumnSummary, Likelihood
from bayescmp.likelihoods.resizing import resized
from bayescmp.sampling import density

# Whole arrays go through NumPy at once, so compiling these would cost more than it saves.
_INTERPRETED = Mode("py", "fast_compile").including("local_remove_check_parameter")
_SOURCE = source_digest(Path(__file__))
_SCALARS = len(ColumnSummary._fields) - 1  # all but the cutpoints


class Graph:
    """Methods take a column's summary, and parameters as (parameters, points) arrays.

    *Free* values are the parameters as PyMC transforms them, to have no bounds.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.name = likelihood.name
        scalars = map(pt.dscalar, ColumnSummary._fields[:_SCALARS])
        self.column = ColumnSummary(*scalars, pt.dvector("cutpoints"))  # type: ignore[call-arg]
        self.model, self.value = _declared(likelihood, self.column)
        priors = self.model.free_RVs
        self.parameters = tuple(each.name for each in priors)
        self.bounded = np.array([self.model.rvs_to_transforms[rv] is not None for rv in priors])
        self.discrete = self.value.dtype.startswith(("int", "uint", "bool"))
        self._given, self._x = [pt.dscalar(name) for name in self.parameters], pt.dvector("x")
        self._draw = graph_replace(
            self.value, dict(zip(priors, self._given, strict=True)), strict=False
        )
        self._log_density = pm.logp(self._draw, self._x.astype(self.value.dtype))
        self.digest = _digest([self._log_density, self.model.logp()], likelihood.ranked)

    def log_density(self, column: ColumnSummary, given: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(points, values)"""
        return self._log_densities(*given, x, *column)[0]

    def constrained(self, column: ColumnSummary, free: np.ndarray) -> np.ndarray:
        return np.array(self._constrain(*free, *column))

    def start(self, column: ColumnSummary) -> np.ndarray:
        """The free values at which PyMC would start: central under the priors."""
        return np.nan_to_num(self._start(*column), posinf=0, neginf=0)

    def simulate(
        self, column: ColumnSummary, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """One value for each point."""
        values = dict(zip([*self._given, *self.column], [*given, *column], strict=True))
        known = {old: constant(new) for old, new in values.items()}
        with density.LOCK:
            draw = resized(self._draw, known, given.shape[1:])
            try:
                return pm.draw(draw, random_seed=rng, mode=_INTERPRETED)
            except NotImplementedError:
                raise UserError(f"The likelihood {self.name} has no random draws.") from None

    def draw_prior(
        self, column: ColumnSummary, size: tuple[int, ...], rng: np.random.Generator
    ) -> np.ndarray:
        """(parameters, *size)"""
        known = dict(zip(self.column, map(constant, column), strict=True))
        for prior in self.model.free_RVs:
            known[prior] = resized(prior, known, size)
        priors = [known[prior] for prior in self.model.free_RVs]
        with density.LOCK:
            return np.array(pm.draw(priors, random_seed=rng, mode=_INTERPRETED))

    @cached_property
    def signature(self) -> list[float]:
        """Some log densities, by which a saved model knows its likelihood under any PyMC."""
        column = ColumnSummary(1.5, 1.2, 1.0, 1.1, 0.0, 4.0, np.array([-0.5, 0.0, 0.7]))
        given = self.constrained(column, self.start(column)[:, None] + 0.25)
        logs = self.log_density(column, given, np.array([0.0, 0.5, 1.0, 3.0]))
        return np.nan_to_num(np.r_[given.ravel(), logs.ravel()]).tolist()

    @cached_property
    def _log_densities(self) -> Callable[..., list[np.ndarray]]:
        return self._over_points([self._log_density], self._given, self._x)

    @cached_property
    def _constrain(self) -> Callable[..., list[np.ndarray]]:
        values = self.model.replace_rvs_by_values(self.model.free_RVs)
        return self._over_points(values, self.model.value_vars)

    @cached_property
    def _start(self) -> Callable[..., list[np.ndarray]]:
        values = make_initial_point_expression(
            free_rvs=self.model.free_RVs,
            rvs_to_transforms=self.model.rvs_to_transforms,
            initval_strategies=self.model.rvs_to_initial_values,
            return_transformed=True,
        )
        own = {each.name: each for each in self.column}  # PyMC has copied them
        copies = {each: own[each.name] for each in graph_inputs(values) if each.name in own}
        return self._over_points(graph_replace(values, copies), [])

    def _over_points(
        self,
        outputs: Sequence[Variable],
        scalars: Sequence[Variable],
        *others: TensorVariable,
    ) -> Callable[..., list[np.ndarray]]:
        """A function of vectors in place of `scalars`, then of `others` and the column."""
        vectors = {each: pt.dvector() for each in scalars}
        inputs = [*vectors.values(), *others, *self.column]
        with density.LOCK:
            outputs = vectorize_graph(list(outputs), vectors) if vectors else list(outputs)
            function = pytensor.function(inputs, outputs, _INTERPRETED, on_unused_input="ignore")

        def call(*values: np.ndarray) -> list[np.ndarray]:
            with density.LOCK, np.errstate(all="ignore"):
                return function(*values)

        return call

    @cached_property
    def address(self) -> int:
        """Of the compiled log posterior of one class's column, whose data `pack` lays out."""
        return density.address((_SOURCE, self.digest), self._objective)

    def pack(
        self,
        column: ColumnSummary,
        points: tuple[np.ndarray, np.ndarray],
        origin: np.ndarray,
        axes: np.ndarray,
        prior: bool,
        jacobian: bool,
    ) -> np.ndarray:
        """For the density of z, where the free values are `origin` + `axes` @ z."""
        head = [prior, jacobian, len(points[0]), *column[:_SCALARS]]
        return np.concatenate([head, origin, axes.ravel(), *points, column.cutpoints])[None]

    def _objective(self, z: TensorVariable, data: TensorVariable) -> list[Variable]:
        size, row = len(self.parameters), data[0]
        numbers = (row[at] for at in range(3 + _SCALARS + size + size**2))
        with_prior, with_jacobian, count = next(numbers), next(numbers), next(numbers)
        summary = [next(numbers) for _ in range(_SCALARS)]
        origin = [next(numbers) for _ in range(size)]
        steps = [z[0, at] for at in range(size)]
        free = [each + sum(next(numbers) * step for step in steps) for each in origin]
        rest, count = row[3 + _SCALARS + size + size**2 :], count.astype("int64")
        x, weights, cutpoints = rest[:count], rest[count : 2 * count], rest[2 * count :]

        values = self.model.replace_rvs_by_values(self.model.free_RVs)
        given = dict(zip(self._given, values, strict=True)) | {self._x: x}
        logp = (weights * graph_replace(self._log_density, given, strict=False)).sum()
        prior = pt.switch(with_jacobian, self.model.logp(), self.model.logp(jacobian=False))
        declared = [*self.model.value_vars, *self.column]
        inputs = dict(zip(declared, [*free, *summary, cutpoints], strict=True))
        logp = graph_replace(logp + pt.switch(with_prior, prior, 0.0), inputs, strict=False)
        logp = density.stabilised(logp, "local_check_parameter_to_ninf_switch")
        return [logp, cast(TensorVariable, pt.grad(logp, z))[0]]


_graphs: dict[tuple[str, str], Graph] = {}


def graph_of(likelihood: Likelihood) -> Graph:
    """Declared afresh, since a function may read values that have changed."""
    with density.LOCK:
        graph = Graph(likelihood)
    return _graphs.setdefault((graph.name, graph.digest), graph)


def constant(values: object) -> TensorVariable:
    return pt.constant(np.asarray(values, np.float64))


def _declared(likelihood: Likelihood, column: ColumnSummary) -> tuple[pm.Model, TensorVariable]:
    subject = f"The likelihood {likelihood.name}"
    try:
        with pm.Model(model=None) as model:
            value = likelihood.declare(column)
        pm.logp(value, value.type(), warn_rvs=False)
    except Exception as error:
        raise UserError(
            f"{subject} must return a PyMC distribution, and read the column's summary with "
            f"pm.math, not NumPy. It gave {type(error).__name__}: {error}"
        ) from error
    if value in model.basic_RVs or model.observed_RVs or model.data_vars or value.ndim:
        raise UserError(f"{subject} must return one value's distribution, as pm.Normal.dist(...).")
    used = set(ancestors([value]))
    if not used.intersection(model.free_RVs):
        raise UserError(f'{subject} needs a parameter with a prior, as pm.Normal("mu", ...).')
    for each in model.free_RVs:
        if (
            each.ndim
            or each.dtype != "float64"
            or not each.name.isidentifier()
            or each.name[0] == "_"
            or iskeyword(each.name)
        ):
            raise UserError(
                f"{subject}: {each.name} must be one continuous number, named by a word."
            )
    return model, value


def _digest(graphs: list[TensorVariable], ranked: bool) -> str:
    digest = hashlib.sha256(f"{ranked} {pytensor.dprint(graphs, file='str')}".encode())
    for each in ancestors(graphs):
        if isinstance(each, Constant):  # which are cut short in print
            digest.update(repr(np.asarray(each.data).tolist()).encode())
    return digest.hexdigest()[:16]
