"""The PyMC model of a fit with unlabelled rows: that of its labelled rows, and a mixture."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescmp.errors import UserError
from bayescmp.families.base import Arrays, Family, at_slots
from bayescmp.families.bernoulli import Bernoulli
from bayescmp.families.discriminant import Discriminant
from bayescmp.families.gaussian import Gaussian
from bayescmp.families.part import Part
from bayescmp.families.poisson import Poisson
from bayescmp.families.prior import PriorArrays
from bayescmp.families.proportions import Proportions
from bayescmp.sampling.model import build


def build_mixture(
    parts: Sequence[Part],
    labelled: Sequence[Arrays],
    classes: np.ndarray,
    class_prior: np.ndarray | None,
    rows: Sequence[Arrays],
    counts: np.ndarray,
) -> pm.Model:
    """From each part's `labelled` statistics, and each block's of every distinct unlabelled row."""
    known = [_with_its_prior(*each) for each in zip(parts, labelled, strict=True)]
    with build(known, classes, hierarchical=False) as model:
        model.add_coord("pattern", np.arange(len(counts)))
        shares = model["class_probability"] if class_prior is None else class_prior
        joint = pt.log(shares) + pt.zeros((len(counts), 1))
        blocks = [part for part in parts if not part.is_label]
        for part, each in zip(blocks, rows, strict=True):
            if len(slots := part.listed_slots()):
                joint += log_likelihood(part.family, part.name, each, slots)
        mixture = pt.logsumexp(joint, axis=1)
        pm.CustomDist("unlabelled_counts", mixture, logp=pt.mul, observed=counts, dims="pattern")
    return model


def _with_its_prior(part: Part, labelled: Arrays) -> Part:
    """Unlabelled rows too have scaled the prior, and shown which levels there are."""
    if part.is_label:
        return part._replace(stats=labelled)
    fields = zip(part.family.prior_fields, part.prior(), strict=False)
    arrays = {name: np.broadcast_to(values, part.shape) for name, values in fields}
    prior = PriorArrays(part.family.in_use(part.stats, part.rule), **arrays)
    return part._replace(stats=labelled, rule=part.rule._replace(prior=prior))


@singledispatch
def log_likelihood(family: Family, name: str, rows: Any, slots: np.ndarray) -> pt.TensorVariable:
    """(rows, classes) under the current model's variables, less any constant."""
    raise UserError(f"The {family.name} family has no PyMC model with unlabelled rows.")


def _variable(name: str) -> Any:
    """(slots, classes)"""
    return pm.modelcontext(None)[name].T


@log_likelihood.register
def _levels(family: Proportions, name: str, rows: Any, slots: np.ndarray) -> pt.TensorVariable:
    counts, p = family.support(rows), _variable(f"{name}_probability")
    shown = pt.dot(counts[:, slots], pt.log(p))
    if isinstance(family, Bernoulli):
        return shown + pt.dot(counts[:, slots - 1], pt.log1p(-p))
    return shown


@log_likelihood.register
def _normals(family: Gaussian, name: str, rows: Any, slots: np.ndarray) -> pt.TensorVariable:
    known, x, _ = (each[..., None] for each in at_slots(rows, slots))
    mean, variance = (_variable(f"{name}_{field}") for field in family.parameters)
    return (known * pm.logp(pm.Normal.dist(mean, pt.sqrt(variance)), x)).sum(axis=1)


@log_likelihood.register
def _correlated(family: Discriminant, name: str, rows: Any, slots: np.ndarray) -> pt.TensorVariable:
    model, x = pm.modelcontext(None), rows.columns.mean[:, None, slots]
    covariance = pt.linalg.inv(model[f"{name}_precision"])
    return pm.logp(pm.MvNormal.dist(model[f"{name}_mean"], covariance), x)


@log_likelihood.register
def _events(family: Poisson, name: str, rows: Any, slots: np.ndarray) -> pt.TensorVariable:
    rate = _variable(f"{name}_rate")
    return pt.dot(rows.total[:, slots], pt.log(rate)) - pt.dot(rows.count[:, slots], rate)
