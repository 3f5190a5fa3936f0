"""The class shares of new rows, where each class looks as it did in training."""

from collections.abc import Sized
from typing import TypeGuard

import numpy as np
import pandas as pd

from bayescmp import threads
from bayescmp.data.dataset import Dataset
from bayescmp.errors import UserError, check_number
from bayescmp.models.base import NaiveBayes
from bayescmp.models.class_prior import likelihood_fit, with_shares
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit
from bayescmp.models.posterior import BayesianFit
from bayescmp.models.prevalence.confidence import confidence_intervals
from bayescmp.models.prevalence.credible import credible_intervals
from bayescmp.models.summaries import tails


def prevalence(model: NaiveBayes, X: object, level: float = 0.95, seed: int = 0) -> pd.DataFrame:
    """Each class's share of the population that the rows of X come from, with an interval.

    A frequentist model gives the maximum-likelihood shares and confidence intervals. A Bayesian one
    gives posterior means and equal-tailed credible intervals, under a uniform prior. Both allow for
    the error of the fitted parameters, and both assume that the model is right.

    >>> from bayescmp import FrequentistNB
    >>> tests = [["+"]] * 900 + [["-"]] * 100 + [["+"]] * 200 + [["-"]] * 800
    >>> model = FrequentistNB().fit(tests, ["sick"] * 1000 + ["well"] * 1000)
    >>> prevalence(model, [["+"]] * 410 + [["-"]] * 590).round(2)
      class  estimate  lower  upper
    0  sick       0.3   0.25   0.35
    1  well       0.7   0.65   0.75
    """
    fit = likelihood_fit(model)
    if model.identified_ is False:
        raise UserError(f"This model cannot estimate class shares. {model.identification_}")
    tails(level)
    check_number("seed", seed, 0, 2**63)
    classes = fit.schema.classes
    design = Design(fit.schema, [], 0, 0) if _is_empty(X) else model.encode(X)
    # Under equal shares the joint is the likelihood, with any class offsets in it.
    fit = with_shares(fit, np.full(len(classes), 1 / len(classes)))
    rng = np.random.default_rng(int(seed))
    with threads.serial_blas():
        if len(classes) == 1:
            estimate, lower, upper = np.ones((3, 1))
        elif has_posterior(fit):
            estimate, lower, upper = credible_intervals(fit, design, level, rng)
        else:
            estimate, lower, upper = confidence_intervals(fit, design, level, rng)
    return pd.DataFrame({"class": classes, "estimate": estimate, "lower": lower, "upper": upper})


def has_posterior(fit: Fit) -> TypeGuard[BayesianFit]:
    """Whether its intervals are credible ones."""
    return isinstance(fit, BayesianFit) and not fit.lacks_draws


def _is_empty(X: object) -> bool:
    shape = getattr(X.X if isinstance(X, Dataset) else X, "shape", ())
    return shape[0] == 0 if shape else isinstance(X, Sized) and not len(X)
