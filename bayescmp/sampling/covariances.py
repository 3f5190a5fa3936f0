"""Discriminant analysis in PyMC: a Wishart precision and multivariate normal means.

A class's sample mean is Normal(μ, Σ/n), and its scatter Wishart(n − 1, Σ). With missing cells those
are the statistics of `as_complete`.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform

from bayescmp.families import learnt_wishart
from bayescmp.families.discriminant import Discriminant
from bayescmp.families.part import Part
from bayescmp.families.scatter import Scatter, as_complete, by_group, diagonal, is_definite
from bayescmp.families.wishart import NormalInverseWishart, pairs
from bayescmp.sampling.variables import Axis, other_axis, parameter_axis, precision_name

type _Tensor = pt.TensorVariable


def declare_covariance(
    family: Discriminant, part: Part, axis: Axis, hyper: Sequence[np.ndarray]
) -> None:
    model, name, shared = pm.modelcontext(None), part.name, family.shared
    other, pair = other_axis(part, axis), parameter_axis(part, "correlation", axis)[0]
    for each in (axis, other):
        model.add_coord(each.name, each.labels)
    prior, width = _prior(part, axis, hyper, shared), len(axis.slots)
    group, own = ((), 0) if shared else (("class",), slice(None))  # lda has no axis of groups
    square, by_class = (*group, axis.name, other.name), ("class", axis.name)

    root = np.linalg.cholesky(np.linalg.inv(prior.correlation[0]))
    root = (root * (2 * prior.rate[..., None]) ** -0.5)[own]
    precision = _wishart(precision_name(part), 2 * prior.shape[own, 0] + width - 1, root, square)
    covariance = cast(_Tensor, pt.linalg.inv(precision))
    # Not by `tau`, with which PyMC's density is wrong for more than one matrix.
    spread = covariance / prior.kappa[:, :1, None]
    mean = pm.MvNormal(f"{name}_mean", prior.mean, spread, dims=by_class)
    variance = pt.diagonal(covariance, axis1=-2, axis2=-1)
    pm.Deterministic(f"{name}_variance", variance, dims=square[:-1])
    if width > 1:
        model.add_coord(pair.name, pair.labels)
        i, j = pairs(width)
        correlation = covariance[..., i, j] / pt.sqrt(variance[..., i] * variance[..., j])
        pm.Deterministic(f"{name}_correlation", correlation, dims=(*group, pair.name))

    n, sample_mean, scatter = as_complete(cast(Scatter, part.stats), shared)
    sample_mean, scatter = sample_mean[:, axis.slots], scatter[:, axis.slots[:, None], axis.slots]
    spread, seen = covariance / np.where(n > 0, n, 1)[:, None, None], np.flatnonzero(n)
    if len(seen) < len(n):
        by_class = f"{name}_seen_class", axis.name
        model.add_coord(by_class[0], np.array(model.coords["class"])[seen])
        mean, spread, sample_mean = mean[seen], spread[seen], sample_mean[seen]
    if len(seen):
        pm.MvNormal(f"{name}_sample_mean", mean, spread, observed=sample_mean, dims=by_class)
    dof, scatter = by_group(n - (n > 0), shared)[own], scatter[own]
    if is_definite(scatter) and (diagonal(scatter) > 0).all() and (dof > width - 1).all():
        _wishart(f"{name}_scatter", dof, pt.linalg.cholesky(covariance), square, scatter)
    else:  # it has a likelihood, but lies outside the Wishart's support
        log_det, misfit = _log_det(pt.linalg.cholesky(precision)), (scatter * precision).sum()
        pm.Potential(f"{name}_singular_scatter", ((dof * log_det).sum() - misfit) / 2)


def _prior(
    part: Part, axis: Axis, hyper: Sequence[np.ndarray], shared: bool
) -> NormalInverseWishart:
    """Of the columns in use alone: another's NaN would reach the hyperparameters' gradient."""
    if not hyper:
        return cast(NormalInverseWishart, part.prior()).at(axis.slots)
    target = learnt_wishart.target(cast(Scatter, part.stats), shared).at(axis.slots)
    return learnt_wishart.prior(target, *(each[0] for each in hyper))


def _log_det(factor: _Tensor) -> _Tensor:
    """Of the matrices that have this Cholesky factor."""
    return 2 * pt.log(pt.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


def _wishart(
    name: str,
    dof: np.ndarray | _Tensor,
    root: np.ndarray | _Tensor,
    dims: tuple[str, ...],
    observed: np.ndarray | None = None,
) -> _Tensor:
    """`pm.Wishart`, which takes only one whole number for `dof`, or else the same for any."""
    if not isinstance(dof, pt.TensorVariable) and (dof == (whole := int(dof.max()))).all():
        return pm.Wishart(name, whole, scale_chol=root, dims=dims, observed=observed)
    width = len(pm.modelcontext(None).coords[dims[-1]])

    def bartlett(dof: _Tensor, root: _Tensor, size: _Tensor) -> _Tensor:
        shape = tuple(root.shape)
        chi = pt.sqrt(pm.ChiSquared.dist(dof[..., None] - np.arange(width), shape=shape[:-1]))
        below = np.tri(width, k=-1) * pm.Normal.dist(shape=shape)
        factor = root @ (below + chi[..., None] * np.eye(width))
        return factor @ factor.mT

    def logp(value: _Tensor, dof: _Tensor, root: _Tensor) -> _Tensor:
        factor = pt.linalg.cholesky(value)
        trace = (pt.linalg.solve_triangular(root, factor, lower=True) ** 2).sum(axis=(-2, -1))
        gammas = pt.gammaln((dof[..., None] - np.arange(width)) / 2).sum(axis=-1)
        gammas += width * (width - 1) / 4 * np.log(np.pi)
        powers = (dof - width - 1) * _log_det(factor) - dof * (_log_det(root) + width * np.log(2))
        return (powers - trace) / 2 - gammas

    return pm.CustomDist(
        name,
        dof,
        root,
        dist=bartlett,
        logp=logp,
        support_point=lambda rv, size, dof, root: dof[..., None, None] * (root @ root.mT),
        signature="(),(p,p)->(p,p)",
        class_name="Wishart",
        dims=dims,
        observed=observed,
        **({} if observed is not None else {"default_transform": CholeskyCovTransform(n=width)}),
    )
