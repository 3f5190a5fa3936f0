"""A fit as an ordinary PyMC model, in the data's units.

The observed variables are the sufficient statistics, under their sampling distributions. The
posterior is therefore that of a model with one observed value per row, at no cost per row.
"""

from collections.abc import Callable, Sequence
from functools import singledispatch
from types import SimpleNamespace
from typing import cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescmp.errors import UserError
from bayescmp.families import gaussian, poisson
from bayescmp.families.base import Arrays, Family, Learnable, at_slots, learnable
from bayescmp.families.bernoulli import Bernoulli
from bayescmp.families.categorical import Categorical, Label, LevelCounts
from bayescmp.families.conditional import Conditional
from bayescmp.families.discriminant import Discriminant
from bayescmp.families.gaussian import Gaussian, Moments
from bayescmp.families.multinomial import Multinomial
from bayescmp.families.part import Part
from bayescmp.families.poisson import Events, Poisson
from bayescmp.sampling.covariances import declare_covariance
from bayescmp.sampling.variables import (
    Axis,
    axis_of,
    column_axes,
    hyper_axis,
    precision_name,
    table_axes,
)

PYTENSOR = SimpleNamespace(log=pt.log, gammaln=pt.gammaln)

type Hyper = list[np.ndarray]  # variables that stand for arrays; none where the prior is fixed


def build(parts: Sequence[Part], classes: np.ndarray, hierarchical: bool) -> pm.Model:
    with pm.Model(coords={"class": classes}, model=None) as model:
        for part in parts:
            hyper = _hyperpriors(part) if hierarchical and not part.is_label else []
            if len((axis := axis_of(part, classes)).slots):
                declare(part.family, part, axis, hyper)
    return model


@singledispatch
def declare(family: Family, part: Part, axis: Axis, hyper: Hyper) -> None:
    """Add one part's priors and likelihood to the current model."""
    raise UserError(f"The {family.name} family has no PyMC model.")


@declare.register
def _gaussian(family: Gaussian, part: Part, axis: Axis, hyper: Hyper) -> None:
    stats, dims = cast(Moments, at_slots(part.stats, axis.slots)), dims_of(axis)
    (n, sample_mean, squares), name = stats, part.name
    mean, kappa, shape, rate = _column_prior(part, axis, hyper)
    mean_name, variance_name = (f"{name}_{field}" for field in family.point._fields)
    tau = pm.Gamma(precision_name(part), alpha=shape, beta=rate, dims=dims)
    mu = pm.Normal(mean_name, mu=mean, tau=kappa * tau, dims=dims)
    pm.Deterministic(variance_name, 1 / tau, dims=dims)
    _restrict(part, hyper, gaussian.restriction)
    _observe(pm.Normal, f"{name}_sample_mean", sample_mean, n > 0, dims, mu=mu, tau=n * tau)
    spread = (n > 1) & (squares > 0)
    _observe(pm.Gamma, f"{name}_squares", squares, spread, dims, alpha=(n - 1) / 2, beta=tau / 2)
    # Equal values have a likelihood, but their sum of squares lies outside the Gamma's support.
    if (equal := ~spread & (n > 0) & ((n != 1) | (squares > 0))).any():
        pm.Potential(f"{name}_ties", (equal * ((n - 1) * pt.log(tau) - squares * tau) / 2).sum())


declare.register(Discriminant, declare_covariance)


@declare.register
def _poisson(family: Poisson, part: Part, axis: Axis, hyper: Hyper) -> None:
    stats, dims = cast(Events, at_slots(part.stats, axis.slots)), dims_of(axis)
    alpha, beta = _column_prior(part, axis, hyper)
    rate = pm.Gamma(f"{part.name}_rate", alpha=alpha, beta=beta, dims=dims)
    _restrict(part, hyper, poisson.restriction)
    total = _whole(f"{part.name}_total", stats.total, rate)
    _observe(pm.Poisson, f"{part.name}_total", total, stats.count > 0, dims, mu=stats.count * rate)


@declare.register
def _bernoulli(family: Bernoulli, part: Part, axis: Axis, hyper: Hyper) -> None:
    alpha, counts, dims = (
        _concentration(part, hyper),
        part.family.support(part.stats),
        dims_of(axis),
    )
    shapes = alpha[..., axis.slots], alpha[..., axis.slots - 1]
    p = pm.Beta(f"{part.name}_probability", *shapes, dims=dims)
    present = _whole(f"{part.name}_present", counts[:, axis.slots], p)
    absent = _whole(f"{part.name}_absent", counts[:, axis.slots - 1], 1 - p)
    pm.Binomial(f"{part.name}_counts", n=present + absent, p=p, observed=present, dims=dims)


@declare.register
def _multinomial(family: Multinomial | Label, part: Part, axis: Axis, hyper: Hyper) -> None:
    name, alpha = f"{part.name}_probability", _concentration(part, hyper)
    theta = _dirichlet(name, part, axis, alpha)
    if len(axis.slots) == 1:
        pm.Deterministic(name, theta, dims=dims_of(axis))


@declare.register
def _categorical(family: Categorical, part: Part, axis: Axis, hyper: Hyper) -> None:
    alpha = _concentration(part, hyper)
    columns = [_dirichlet(name, part, levels, alpha) for name, levels in column_axes(part)]
    pm.Deterministic(f"{part.name}_probability", pt.concatenate(columns, -1), dims=dims_of(axis))


@declare.register
def _tables(family: Conditional, part: Part, axis: Axis, hyper: Hyper) -> None:
    alpha = _concentration(part, hyper)
    columns = [
        _dirichlet(name, part, levels, alpha, given).reshape((part.shape[0], -1))
        for name, given, levels in table_axes(part)
    ]
    pm.Deterministic(f"{part.name}_probability", pt.concatenate(columns, -1), dims=dims_of(axis))
    # A child's parentless table is no parameter here, but its counts still speak of its prior.
    own = LevelCounts(family.stats.counts)
    levels = np.setdiff1d(family.level[axis.slots], family.level[family.parent_level < 0])
    if hyper and len(levels):
        shares = family.naive.learnt_prior(own, *hyper).concentration[levels]
        member = 1.0 * (family.column_of[levels, None] == np.unique(family.column_of[levels]))
        each, whole = (
            (pt.gammaln(a + n) - pt.gammaln(a)).sum()
            for a, n in [(shares, own[0][:, levels]), (shares @ member, own[0][:, levels] @ member)]
        )
        pm.Potential(f"{part.name}_parentless_counts", each - whole)


def _dirichlet(
    name: str, part: Part, axis: Axis, alpha: np.ndarray, given: Axis | None = None
) -> pt.TensorVariable:
    """One simplex and its counts. A lone level is certain, and needs no variable."""
    counts = part.family.support(part.stats)[:, axis.slots]
    counts = counts[0] if part.is_label else counts
    if len(axis.labels) == 1:
        return pt.ones(counts.shape)
    observed, dims = name.replace("_probability", "_counts", 1), dims_of(axis)
    dims = (*dims_of(given), dims[-1]) if given else dims
    theta = pm.Dirichlet(name, alpha[..., axis.slots], dims=dims)
    counts = _whole(observed, counts, theta)
    pm.Multinomial(observed, n=counts.sum(axis=-1), p=theta, observed=counts, dims=dims)
    return theta


def _hyperpriors(part: Part) -> Hyper:
    names, axis = hyper_axis(part)
    pm.modelcontext(None).add_coord(axis.name, axis.labels)
    pairs = zip(names, learnable(part.family).hyperpriors, strict=True)
    hyper = [pm.LogNormal(name, each.centre, each.spread, dims=axis.name) for name, each in pairs]
    return [each[0] for each in hyper] if part.family.tied else hyper


def _restrict(part: Part, hyper: Hyper, restriction: Callable[..., np.ndarray]) -> None:
    if hyper and part.family.tied:
        cells = learnable(part.family).evidence_cells(part.stats)[1]
        pm.Potential(f"{part.name}_restriction", restriction(hyper, cells, PYTENSOR).sum())


def _column_prior(part: Part, axis: Axis, hyper: Hyper) -> Arrays:
    """Of the columns in use alone: another's NaN would reach the hyperparameters' gradient."""
    if not hyper:
        return at_slots(part.prior(), axis.slots)
    family = learnable(part.family)
    own = hyper if family.tied else [each[axis.slots] for each in hyper]
    return family.learnt_prior(at_slots(part.stats, axis.slots), *own)


def _concentration(part: Part, hyper: Hyper) -> np.ndarray:
    family = cast(Learnable, part.family)
    return (family.learnt_prior(part.stats, *hyper) if hyper else part.prior())[0]


def dims_of(axis: Axis) -> tuple[str, ...]:
    if axis.name == "class":
        return ("class",)
    pm.modelcontext(None).add_coord(axis.name, axis.labels)
    return "class", axis.name


def _whole(name: str, counts: np.ndarray, mean: pt.TensorVariable) -> np.ndarray:
    """The whole part of counts. Any fraction, as weights or tf-idf give, counts as a potential."""
    whole = np.floor(counts + 1e-9)
    if np.abs(counts - whole).max() > 1e-9:
        pm.Potential(f"fractional_{name}", ((counts - whole) * pt.log(mean)).sum())
    return whole.astype(np.int64)


def _observe(
    distribution: type[pm.Distribution],
    name: str,
    values: np.ndarray,
    known: np.ndarray,
    dims: tuple[str, ...],
    **parameters: pt.TensorVariable | np.ndarray,
) -> None:
    """A (classes, columns) statistic. If only some cells are `known`, it is a list of those."""
    if known.all():
        distribution(name, **parameters, observed=values, dims=dims)
    elif known.any():
        model, cells = pm.modelcontext(None), known.nonzero()
        classes, columns = (
            np.array(model.coords[dim])[at] for dim, at in zip(dims, cells, strict=True)
        )
        model.add_coord(f"{name}_cell", list(map("{}, {}".format, classes, columns)))
        picked = {key: each[cells] for key, each in parameters.items()}
        distribution(name, **picked, observed=values[cells], dims=f"{name}_cell")
