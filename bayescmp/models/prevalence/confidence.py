"""The maximum-likelihood shares, with confidence intervals."""

import warnings

import numpy as np

from bayescmp.families.base import Rule
from bayescmp.families.prior import Prior
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit
from bayescmp.models.latent.fits import EMFit
from bayescmp.models.latent.identification import NotIdentified
from bayescmp.models.posterior import BayesianFit, ConjugateFit
from bayescmp.models.prevalence.likelihood import profile_interval
from bayescmp.models.prevalence.new_rows import NewRows
from bayescmp.models.summaries import tails
from bayescmp.sampling.sample import Sampling

_FLAT = (
    "These rows cannot tell every class from a mixture of the others, so other shares may fit them "
    "just as well. Read the intervals, and not the estimates."
)


def confidence_intervals(
    fit: Fit, design: Design, level: float, rng: np.random.Generator
) -> np.ndarray:
    """(3, classes) estimates, and the ends of the profile likelihood's interval, widened.

    The error of the fitted parameters is independent of the new rows', so the two reaches add in
    squares (Zou and Donner 2008). Of a class with no training rows nothing is known, and the
    others' shares are those without it.
    """
    known = fit.statistics.rows > 0
    new, ends = NewRows(fit, design, known, rng), np.array([[0.0], [1.0]])
    if known.sum() > 1 and len(new.table):
        if np.linalg.matrix_rank(new.table) < min(known.sum(), new.rows.counts.sum()):
            warnings.warn(_FLAT, NotIdentified, stacklevel=3)
        sampling = profile_interval(new.table, new.rows.counts, new.best, level) - new.best
        if isinstance(fit, BayesianFit) and fit.lacks_draws:
            tables = new.fitted_tables()
        else:
            tables = new.tables(new.points(_with_sampling_error(fit), new.draws))
        again = np.vstack(list(map(new.likeliest_under, tables)))
        # The longer tail serves for both, since the error also biases the estimate.
        training = np.abs(np.quantile(again, tails(level), axis=0) - new.best).max(axis=0)
        ends = new.best + np.hypot(sampling, training) * [[-1], [1]]
    values = np.tile([[0.0], [0.0], [1.0]], len(known))
    values[0, known], values[1:, known] = new.best, ends.clip(0, 1)
    return values


def _with_sampling_error(fit: Fit) -> BayesianFit:
    """Its draws spread as the estimates' confidence intervals do: those of Jeffreys, for counts."""
    priors = (Prior(alpha=rule.smoothing or 0.5, kappa=1e-3, shape=0.5) for rule in fit.rules)
    shared = fit.common_fields(rules=[Rule("predictive", prior=prior) for prior in priors])
    if isinstance(fit, EMFit):
        worth = _worth(fit)
        blocks = (
            part.conjugate.discounted(part.stats, worth) if part.is_conjugate else part.stats
            for part in fit.parts
        )
        shared["statistics"] = fit.statistics._replace(blocks=tuple(blocks))
    return ConjugateFit(**shared, sampling=Sampling(draws=1000, chains=4, seed=0))


def _worth(fit: EMFit) -> float:
    """What its rows are worth, in labelled ones, to the parameter that they say least of.

    With no standard errors to tell, only the labelled rows count.
    """
    if not (errors := fit.identification.se):
        rows = fit.statistics.rows.sum()
        return max(rows - fit.unlabelled_rows, 1) / rows
    worth = 1.0
    for part, observed in zip(fit.parts, errors, strict=True):
        complete = part.family.intervals(part.stats, Rule("estimate"), 0.95, False)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = (np.array([each.se for each in complete.values()]) / observed) ** 2
        worth = ratios[ratios > 0].min(initial=worth)
    return worth
