"""What a rule adds to the log-likelihood that it maximises: the log of a conjugate prior.

Smoothing is the mode under an improper prior, so one formula serves both schools.
"""

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from bayescmp.families import wishart
from bayescmp.families.base import Arrays, Family, Rule
from bayescmp.families.discriminant import Discriminant
from bayescmp.families.gaussian import Gaussian, Moments, NormalGamma, column_variance, pooled
from bayescmp.families.poisson import Events, Gamma, Poisson, column_mean
from bayescmp.families.proportions import Dirichlet, Proportions
from bayescmp.families.scatter import Scatter
from bayescmp.families.scorers import evaluate, log_or_zero
from bayescmp.families.values import ValueCounts
from bayescmp.families.wishart import NormalInverseWishart
from bayescmp.likelihoods.counted import Counted


@singledispatch
def smoothing_prior(family: Family, stats: Arrays, rule: Rule) -> Arrays | None:
    """The prior whose posterior mode is the rule's estimate. None where that is the MLE."""
    return None


@smoothing_prior.register
def _added_counts(family: Proportions, stats: tuple, rule: Rule) -> Dirichlet | None:
    return Dirichlet((1 + rule.smoothing) * family.active(stats)) if rule.smoothing else None


@smoothing_prior.register
def _added_rows(family: Gaussian, stats: Moments, rule: Rule) -> NormalGamma:
    rate = rule.variance_smoothing * column_variance(pooled(stats)) / 2
    shape = np.asarray((rule.variance_smoothing - rule.ddof + 1) / 2)
    return NormalGamma(np.zeros(()), np.zeros(()), shape, rate)


@smoothing_prior.register
def _added_events(family: Poisson, stats: Events, rule: Rule) -> Gamma:
    return Gamma(np.asarray(1 + rule.smoothing), rule.smoothing / column_mean(stats))


@smoothing_prior.register
def _added_scatter(family: Discriminant, stats: Scatter, rule: Rule) -> NormalInverseWishart:
    classes, width = stats.columns.count.shape
    rate = rule.variance_smoothing * column_variance(pooled(stats.columns))[None] / 2
    members = classes if family.shared else 1
    shape = np.full(rate.shape, 1 + (rule.variance_smoothing - members * (rule.ddof + 1)) / 2)
    zeros = np.zeros((classes, width))
    return NormalInverseWishart(zeros, zeros, shape, rate, np.eye(width)[None])


class Borrowed(NamedTuple):
    """Rows that every class also counts, spread as the whole columns are. Each has one cell."""

    family: Family
    x: np.ndarray
    weights: np.ndarray


@smoothing_prior.register
def _borrowed_rows(family: Counted, stats: ValueCounts, rule: Rule) -> Borrowed | None:
    if not (rule.variance_smoothing and len(used := np.flatnonzero(family.in_use(stats, rule)))):
        return None
    columns = list(map(stats.column, used.tolist()))
    columns = columns if family.has_gaps else [each.condensed(256) for each in columns]
    x = [
        np.where(np.arange(family.terms) == j, it.values[:, None], np.nan)
        for j, it in zip(used, columns, strict=True)
    ]
    shares = np.concatenate([each.weights / each.weights.sum() for each in columns])
    return Borrowed(family, np.vstack(x), rule.variance_smoothing * shares)


@singledispatch
def log_prior(prior: Arrays | None, point: Arrays) -> np.ndarray:
    """Of a point, or of each of its draws, less a constant. Its maximum is the family's `mode`."""
    assert prior is None, f"{type(prior).__name__} has no density here"
    return np.zeros(())


@log_prior.register
def _dirichlet(prior: Dirichlet, point: tuple) -> np.ndarray:
    power, logs = prior.concentration - 1, _logs(point[0])
    if power.ndim == 1 and power.all():  # a vocabulary's, which is worth a matrix product
        return (logs @ power).sum(axis=-1)
    return _total(power * np.where(power == 0, 0.0, logs))


@log_prior.register
def _normal_gamma(prior: NormalGamma, point: tuple) -> np.ndarray:
    mean, variance = point
    rate = prior.rate + prior.kappa * (mean - prior.mean) ** 2 / 2
    return _total((0.5 - prior.shape) * np.log(variance) - rate / variance)


@log_prior.register
def _gamma(prior: Gamma, point: tuple) -> np.ndarray:
    logs = np.where(prior.shape == 1, 0.0, _logs(point[0]))
    return _total((prior.shape - 1) * logs - prior.rate * point[0])


@log_prior.register
def _likelihood(prior: Borrowed, point: tuple) -> np.ndarray:
    logs = evaluate(prior.family.density(point), prior.x, (len(prior.x), len(point[0])))
    return (prior.weights @ logs).sum()


log_prior.register(NormalInverseWishart, wishart.log_density)


def _logs(values: np.ndarray) -> np.ndarray:
    return log_or_zero(values.reshape(1, -1)).reshape(values.shape)


def _total(cells: np.ndarray) -> np.ndarray:
    """Over classes and slots, but for those left out."""
    return np.nansum(cells, axis=(-2, -1))


@singledispatch
def of_logs(prior: Arrays) -> Arrays:
    """Times the Jacobian of its positive parameters' logarithms. This one always has a mode."""
    return prior


@of_logs.register
def _one_more_of_each(prior: Dirichlet) -> Dirichlet:
    return Dirichlet(prior.concentration + (prior.concentration > 0))


@of_logs.register
def _one_more_shape(prior: NormalGamma | NormalInverseWishart | Gamma) -> Arrays:
    return prior._replace(shape=prior.shape + 1)


@singledispatch
def is_bounded(prior: Arrays) -> bool:
    """Whether its density has a highest value, however few rows a class is left with."""
    return True


@is_bounded.register
def _at_least_one(prior: Dirichlet | Gamma) -> bool:
    return not ((prior[0] > 0) & (prior[0] < 1)).any()
