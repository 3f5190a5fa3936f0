"""A fitted model under other class shares, with nothing fitted or sampled again."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescmp.errors import UserError
from bayescmp.models.base import NaiveBayes
from bayescmp.models.fit import Fit
from bayescmp.models.labels import ClassShares, fixed_prior
from bayescmp.models.latent.fits import EMFit, IncompleteFit
from bayescmp.models.posterior import DrawnFit


def with_class_prior[M: NaiveBayes](model: M, class_prior: ClassShares | pd.DataFrame) -> M:
    """A fitted copy that predicts for a population with these class shares.

    They are "uniform", probabilities by class or in the order of `classes_`, or the table that
    `prevalence` gives.

    >>> from bayescmp import FrequentistNB
    >>> model = FrequentistNB().fit([["u"], ["u"], ["u"], ["v"]], ["a", "a", "b", "b"])
    >>> with_class_prior(model, {"a": 0.2, "b": 0.8}).predict_proba([["u"]]).round(3)
    array([[0.333, 0.667]])
    """
    fit = likelihood_fit(model)
    if isinstance(class_prior, pd.DataFrame) and {"class", "estimate"} <= set(class_prior):
        class_prior = class_prior.set_index("class")["estimate"]
    if (shares := fixed_prior(class_prior, fit.schema.classes)) is None:
        raise UserError('Give the new class prior: "uniform", or a probability for each class.')
    other = copy(model).adopt(with_shares(fit, shares))
    other._rows = model._rows
    other.class_prior = dict(zip(fit.schema.classes.tolist(), shares.tolist(), strict=True))
    return other


def likelihood_fit(model: NaiveBayes) -> Fit:
    """The model's fit, if its scores stand for p(x | class)."""
    if not isinstance(model, NaiveBayes):
        raise UserError(f"This takes one of bayescmp's models, not a {type(model).__name__}.")
    if any(rule.kind == "complement" for rule in model.fitted.rules):
        raise UserError(
            "The complement method's scores are not likelihoods, so class shares can be neither "
            "estimated from them nor applied to them. Fit another method, such as calibrated."
        )
    return model.fitted


def with_shares(fit: Fit, shares: np.ndarray) -> Fit:
    """A fixed class prior takes the label out of the parts, and out of all that lists them."""
    first = fit.first_block
    if isinstance(fit, IncompleteFit):
        fit = fit.without_rows()
    if isinstance(fit, DrawnFit):
        sample = fit.run
        slots, points, hyper = sample.slots[first:], sample.points[first:], sample.hyper[first:]
        fit = replace(fit, given=sample._replace(slots=slots, points=points, hyper=hyper))
    elif isinstance(fit, EMFit):
        found = fit.identification
        found = found._replace(
            arbitrary=found.arbitrary[first:],
            centres=found.centres[first:],
            se=found.se and found.se[first:],
        )
        fit = replace(fit, found=found)
    return replace(fit, class_prior=shares)
