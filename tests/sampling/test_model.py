"""`model_` is an ordinary PyMC model, and the compile-once sampler draws from its posterior."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayescmp import BayesianNB, Prior

DRAWS = ["chain", "draw"]
INTERPRETED = {"mode": "FAST_COMPILE"}


@pytest.fixture(scope="module", params=["pymc", "hierarchical"])
def fitted(request, every_family):
    X, y, families = every_family(30)
    return BayesianNB(request.param, families=families, random_state=0).fit(X, y)


def test_the_model_and_its_draws_have_the_same_names_and_labels(fitted):
    model, posterior = fitted.model_, fitted.posterior_.posterior
    assert {each.name for each in model.free_RVs + model.deterministics} == set(posterior)
    for name, draws in posterior.items():
        assert model.named_vars_to_dims[name] == draws.dims[2:]
        assert all(list(model.coords[dim]) == list(draws[dim].values) for dim in draws.dims[2:])
    kinds = {each.name: each.owner.op.name for each in model.free_RVs}
    assert kinds["class_probability"] == kinds["categorical_probability_colour_hue"] == "dirichlet"
    assert (kinds["gaussian_mean"], kinds["gaussian_precision"]) == ("normal", "gamma")
    assert not model.potentials


def test_pymcs_own_sampler_on_the_model_agrees_with_the_accelerator(fitted, every_family):
    options = {"chains": 2, "target_accept": 0.9, "random_seed": 0, "progressbar": False}
    theirs = pm.sample(3000, tune=500, model=fitted.model_, **options)
    # By quantiles, since a hyperparameter's mean hangs on a few draws.
    quantiles = fitted.posterior_.posterior.to_dataset().quantile([0.1, 0.5, 0.9], DRAWS)
    misses = (theirs.posterior.to_dataset() < quantiles).mean(DRAWS) - quantiles["quantile"]
    misses = np.abs(np.hstack([each.values.ravel() for each in misses.data_vars.values()]))
    assert misses.max() < 0.07
    assert misses.mean() < 0.012
    X = every_family(100, seed=1)[0]
    gap = fitted.with_posterior(theirs).predict_proba(X) - fitted.predict_proba(X)
    assert 1e-5 < np.abs(gap).mean() < 0.01


def test_predictive_sampling_and_the_log_prior_work(every_family):
    X, y, families = every_family(600)
    fitted = BayesianNB("exact", Prior(shape=3), families=families, draws=100).fit(X, y)
    tree, options = fitted.posterior_, {"random_seed": 0, "compile_kwargs": INTERPRETED}
    with fitted.model_ as model:
        before = pm.sample_prior_predictive(100, **options)
        after = pm.sample_posterior_predictive(tree, progressbar=False, **options)
        pm.stats.compute_log_prior(tree, progressbar=False, compile_kwargs=INTERPRETED)
    observed = {each.name for each in model.observed_RVs}
    assert set(before.prior_predictive) == set(after.posterior_predictive) == observed
    assert len(observed) == 8
    means = X.groupby(y)["height"].mean()
    assert_allclose(after.observed_data["gaussian_sample_mean"][:, 0], means)
    copies = after.posterior_predictive["gaussian_sample_mean"].values.reshape(-1, 3)
    assert_allclose(copies.mean(axis=0), means, atol=0.15)
    prior = stats.gamma(3, scale=1 / (1.5 * X["height"].var(ddof=0)))
    assert_allclose(
        tree.log_prior["gaussian_precision"], prior.logpdf(tree.posterior["gaussian_precision"])
    )


@pytest.mark.parametrize("weights", [np.ones(8), np.linspace(0.3, 2.5, 8)])
def test_its_density_is_that_of_one_observed_value_per_row(weights):
    """Class 1 has equal values, class 2 has one and class 3 has none."""
    y = np.array([0, 0, 0, 0, 1, 1, 2, 3])
    x, level = np.array([0.3, 1.9, -0.4, 1.1, 2, 2, 5, np.nan]), np.arange(8) % 3
    X = pd.DataFrame({"x": x, "n": level * 2, "level": level.astype(str), "lone": "u"})
    prior = Prior(0.7, 2, mean=1, kappa=2, shape=3, rate=4)
    model = BayesianNB("exact", prior, families={"n": "poisson"}).fit(X, y, weights).model_
    model = pm.model.transform.conditioning.remove_value_transforms(model)
    logp, rng = model.compile_logp(mode="FAST_COMPILE"), np.random.default_rng(0)

    def gap():
        mu, (tau, rate) = rng.normal(size=4), rng.gamma(2, size=(2, 4))
        shares, theta = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(3), 4)
        rows = np.nan_to_num(stats.norm(mu[y], tau[y] ** -0.5).logpdf(x))
        rows += stats.poisson(rate[y]).logpmf(X["n"]) + np.log(shares[y] * theta[y, level])
        priors = stats.gamma(3, scale=1 / 4).logpdf([tau, rate]).sum()
        priors += stats.norm(1, (2 * tau) ** -0.5).logpdf(mu).sum()
        priors += stats.dirichlet([2] * 4).logpdf(shares)
        priors += stats.dirichlet([0.7] * 3).logpdf(theta.T).sum()
        point = {"class_probability": shares, "categorical_probability_level": theta}
        columns = {"gaussian_mean": mu, "gaussian_precision": tau, "poisson_rate": rate}
        point |= {name: each[:, None] for name, each in columns.items()}
        return logp(point) - priors - weights @ rows

    assert_allclose([gap(), gap()], gap(), atol=1e-6)


def test_no_column_name_makes_pymc_hide_a_variable():
    names = ["rate (%)", "a/b", "a_b", "a b", "%", "?"]
    X = pd.DataFrame({name: list("uvuv") for name in names})
    fitted = BayesianNB("exact", draws=4).fit(X, list("aabb"))
    with fitted.model_:
        before = pm.sample_prior_predictive(2, compile_kwargs=INTERPRETED)
    assert set(before.prior) == set(fitted.posterior_.posterior)
    assert len(before.prior_predictive) == len(names) + 1
