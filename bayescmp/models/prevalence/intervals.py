"""What each school makes of the new rows: (3, classes) estimates, lower ends and upper ends."""

import warnings
from dataclasses import fields

import numpy as np

from bayescmp.families.base import Rule
from bayescmp.families.prior import Prior
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit
from bayescmp.models.posterior import BayesianFit, ConjugateFit
from bayescmp.models.prevalence.gibbs import ShareChains, can_learn
from bayescmp.models.prevalence.likelihood import profile_interval
from bayescmp.models.prevalence.moves import move_shares, partners_of
from bayescmp.models.prevalence.new_rows import MOST_REVISITED, NewRows
from bayescmp.models.summaries import tails
from bayescmp.sampling.sample import Sampling

# The chains need about as many steps as there are new rows for each training row.
_LEAST_TEACHING, _TEACHING_PER_ROW = 2_000, 20
_SWEEPS = 8  # from the likeliest shares to a draw of them
_PRIOR_DRAWS = 100_000
_TOO_FEW = 100  # effective draws


def confidence_interval(
    fit: Fit, design: Design, level: float, rng: np.random.Generator
) -> np.ndarray:
    """The profile-likelihood interval, widened by the error of the fitted parameters.

    The two errors are independent, so their reaches add in squares (Zou and Donner 2008). Of a
    class with no training rows nothing is known, and the others' shares are those without it.
    """
    known = fit.statistics.rows > 0
    new = NewRows(fit, _with_sampling_error(fit), design, known, rng)
    ends = np.array([[0.0], [1.0]])
    if known.sum() > 1 and new.rows.design.rows:
        sampling = profile_interval(new.table, new.rows.counts, new.best, level) - new.best
        again = np.vstack([shares for _, shares in new.at_each(new.points())])
        # The longer tail serves for both, since the error also biases the estimate.
        training = np.abs(np.quantile(again, tails(level), axis=0) - new.best).max(axis=0)
        ends = new.best + np.hypot(sampling, training) * [[-1], [1]]
    values = np.tile([[0.0], [0.0], [1.0]], len(known))
    values[0, known], values[1:, known] = new.best, ends.clip(0, 1)
    return values


def _with_sampling_error(fit: Fit) -> BayesianFit:
    """Its draws spread as the estimates' confidence intervals do: those of Jeffreys, for counts."""
    priors = (Prior(alpha=rule.smoothing or 0.5, kappa=1e-3, shape=0.5) for rule in fit.rules)
    shared = {each.name: getattr(fit, each.name) for each in fields(Fit)}
    shared["rules"] = [Rule("predictive", prior=prior) for prior in priors]
    return ConjugateFit(**shared, sampling=Sampling(draws=1000, chains=4, seed=0))


def credible_interval(
    fit: BayesianFit, design: Design, level: float, rng: np.random.Generator
) -> np.ndarray:
    """The posterior mean, and the equal-tailed interval."""
    new = NewRows(fit, fit, design, np.ones(len(fit.schema.classes), bool), rng)
    if fit.parts and design.rows:
        draws = _posterior(fit, new, rng)
    else:
        draws = rng.dirichlet(np.ones(len(new.best)), _PRIOR_DRAWS)
    return np.vstack([draws.mean(axis=0), np.quantile(draws, tails(level), axis=0)])


def _posterior(fit: BayesianFit, new: NewRows, rng: np.random.Generator) -> np.ndarray:
    """(draws, classes) shares. It is the full posterior where every new row teaches the parameters.

    Else they learn from some of the rows, or none, and the shares are drawn given each draw of them
    and all the rows: a cut posterior (Plummer 2015).
    """
    partners, points = partners_of(new.table, new.rows.counts), new.points()
    if can_learn(fit):
        most = max(_LEAST_TEACHING, _TEACHING_PER_ROW * fit.statistics.rows.sum())
        if new.every.design.rows > MOST_REVISITED:
            most = min(most, MOST_REVISITED)
        teaching = new.every.sampled(most, rng)
        chains = ShareChains(fit, teaching.held(), new.best, partners, rng)
        draws, effective = chains.settle()
        if effective < _TOO_FEW:
            warnings.warn(
                f"The chains for the class shares mixed slowly, with {effective:.0f} effective "
                "draws, so the intervals are rough. Another seed shows how rough.",
                stacklevel=4,
            )
        if teaching is new.every:
            return draws
        points = chains.points(new.draws)
    drawn = []
    for tables, shares in new.at_each(points):
        move_shares(tables, new.rows.counts, shares, partners, _SWEEPS * (len(partners) - 1), rng)
        drawn.append(shares)
    return np.vstack(drawn)
