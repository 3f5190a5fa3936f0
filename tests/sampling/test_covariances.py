"""Draws of a covariance follow the exact posterior, and predict as it does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

from bayescmp import BayesianNB, Prior, UserError, credible_intervals, to_arviz
from bayescmp.evaluation.sampler import against_exact
from bayescmp.families import wishart
from bayescmp.families.base import SCIPY
from bayescmp.sampling import sample

both = pytest.mark.parametrize("structure", ["lda", "qda"])
PRIOR = Prior(mean=1.0, kappa=3.0, shape=1.6, rate=2.0)


def rows(count=45, width=3, missing=0.0, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % 5 % 3
    X = (rng.normal(size=(count, width)) + 0.5 * y[:, None]).cumsum(axis=1)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def fitted(structure, data, inference="pymc", prior=PRIOR, **settings):
    return BayesianNB(inference, prior, random_state=0, structure=structure, **settings).fit(*data)


@both
@pytest.mark.parametrize(("missing", "sampler"), [(0.0, "nuts"), (0.2, "direct")])
def test_pymc_agrees_with_exact(structure, missing, sampler):
    (X, y), new = rows(missing=missing), rows(100, 4, missing=0.2, seed=1)[0]
    data = np.c_[X, np.ones(len(y))], y  # the last column is left out
    model = fitted(structure, data, prior=Prior(kappa=3.0, shape=1.6))
    assert (model.diagnostics_.sampler, model.diagnostics_.problems) == (sampler, [])
    table = against_exact(model)
    assert table.z.abs().max() < 4
    assert_allclose(table.sd, table.exact_sd, rtol=0.2)
    gap = model.predict_proba(new) - fitted(structure, data, "exact", model.prior).predict_proba(
        new
    )
    assert 1e-5 < np.abs(gap).mean() < (0.005 if missing else 0.003)
    lower, upper = credible_intervals(model, new)
    assert ((lower <= model.predict_proba(new)) & (model.predict_proba(new) <= upper)).all()


@both
def test_one_given_draw_predicts_as_its_normal_densities(structure):
    model, new = fitted(structure, rows(), "exact", class_prior="uniform"), rows(5, seed=1)[0]
    draw = model.posterior_.posterior.to_dataset().isel(chain=[1], draw=[7])
    precision = np.broadcast_to(draw.gaussian_precision[0, 0], (3, 3, 3))
    expected = [
        stats.multivariate_normal.logpdf(new, mean, np.linalg.inv(own)) - np.log(3)
        for mean, own in zip(draw.gaussian_mean.values[0, 0], precision, strict=True)
    ]
    shuffled = draw.isel(gaussian_column=[2, 0, 1], gaussian_pair=[1, 0, 2])
    assert_allclose(model.with_posterior(shuffled).predict_joint_log_proba(new).T, expected)
    with pytest.raises(UserError, match="make no covariance"):
        model.with_posterior(draw.assign(gaussian_correlation=draw.gaussian_correlation + 2))
    with pytest.raises(UserError, match="needs gaussian_correlation"):
        model.with_posterior(draw.drop_vars("gaussian_correlation"))


@both
def test_columns_too_many_to_draw_are_integrated_given_the_others(structure, monkeypatch):
    monkeypatch.setattr(sample, "MOST_VALUES", 4000 * 30)
    data, new = rows(60, 6), rows(50, 6, missing=0.1, seed=1)[0]
    model, exact = fitted(structure, data), fitted(structure, data, "exact")
    assert 0.3 < model.diagnostics_.undrawn_share < 0.9
    assert 1e-5 < np.abs(model.predict_proba(new) - exact.predict_proba(new)).mean() < 0.003
    point = model.fitted.points(np.arange(4000), np.random.default_rng(0))[1]
    marginals = exact.fitted.parts[1].conjugate.marginals(exact.fitted.parts[1].posterior())
    for name, draws in point._asdict().items():
        assert np.abs((draws.mean(0) - marginals[name].mean()) / draws.std(0)).max() < 0.08
        assert_allclose(draws.std(0), marginals[name].std(), rtol=0.15)


@both
@pytest.mark.parametrize("count", [45, 8], ids=["regular", "singular"])
def test_the_pymc_model_has_the_posterior_of_one_observation_for_each_row(structure, count):
    X, y = rows(count, 4)
    model = fitted(structure, (X, y), "exact", class_prior="uniform", draws=4, chains=1)
    pymc, posterior = model.model_, model.posterior_.posterior
    assert {each.name for each in pymc.free_RVs + pymc.deterministics} == set(posterior)
    assert all(pymc.named_vars_to_dims[k] == each.dims[2:] for k, each in posterior.items())
    logp, gaps = pymc.compile_logp(jacobian=False, mode="FAST_COMPILE"), []
    transform = pymc.rvs_to_transforms[pymc["gaussian_precision"]]
    for mean, precision in zip(
        posterior.gaussian_mean.values[0], posterior.gaussian_precision.values[0], strict=True
    ):
        matrices = precision.reshape(-1, 4, 4)
        total = sum(stats.wishart.logpdf(each, 2 * 1.6 + 3, np.eye(4) / 4) for each in matrices)
        for k in range(3):
            covariance = np.linalg.inv(matrices[k % len(matrices)])
            total += stats.multivariate_normal.logpdf(mean[k], np.ones(4), covariance / 3)
            total += stats.multivariate_normal.logpdf(X[y == k], mean[k], covariance).sum()
        values = mean, transform.forward(precision).eval(mode="FAST_COMPILE")
        names = "gaussian_mean", pymc.rvs_to_values[pymc["gaussian_precision"]].name
        gaps.append(logp(dict(zip(names, values, strict=True))) - total)
    assert np.ptp(gaps) < 1e-8


@both
def test_a_learnt_priors_evidence_is_its_marginal_likelihood(structure):
    part = fitted(structure, rows(), "hierarchical", draws=50, chains=1).fitted.parts[1]
    family, gaps = part.family, []
    cells = family.evidence_cells(part.stats)[1]
    for hyper in np.array([[0.3, 1.0], [5.0, 0.2], [40.0, 3.0]]):
        prior = part.given(np.log(hyper)[:, None]).prior()
        evidence = family.evidence(hyper, cells, SCIPY).sum()
        gaps.append(evidence - family.log_marginal(prior, part.stats))
    assert np.ptp(gaps) < 1e-8


def test_hierarchical_qda_pools_covariances_only_if_they_are_alike():
    (X, y), strengths = rows(150, 4), []
    turned = np.where((y == 0)[:, None], X * [1, -1, 1, -1], X)
    for data in X, turned:
        model = fitted("qda", (data, y), "hierarchical")
        assert not model.diagnostics_.problems
        strengths.append(model.posterior_.posterior.gaussian_prior_shape.median())
    assert strengths[0] > 10 * strengths[1]


@both
def test_simulated_rows_have_the_points_covariance(structure):
    part = fitted(structure, rows(), "map").fitted.parts[1]
    y, like = np.arange(30_000) % 3, np.zeros((30_000, 3))
    x = part.family.simulate(point := part.mode(), y, np.random.default_rng(0), like)
    found = wishart.MultivariateNormal.of(x[y == 2].mean(0), np.cov(x[y == 2].T))
    for own, expected in zip(found, point, strict=True):
        assert_allclose(own, expected[-1], rtol=0.05, atol=0.03)


def test_the_log_prior_is_scipys_and_too_vague_a_prior_is_refused():
    X, y = rows(width=2)
    tree = to_arviz(fitted("qda", (X, y), "exact", draws=50, chains=2), X, y)
    matrix = tree.posterior.gaussian_precision.values[0, 0, 1]
    expected = stats.wishart.logpdf(matrix, 2 * 1.6 + 1, np.eye(2) / 4)
    assert_allclose(tree.log_prior.gaussian_precision[0, 0, 1], expected)
    with pytest.raises(UserError, match="so vague"):
        to_arviz(fitted("qda", (X, y), "exact", Prior(shape=1e-3), draws=50, chains=2), X, y)


@both
@pytest.mark.parametrize("inference", ["exact", "hierarchical"])
def test_to_arviz_has_every_group(structure, inference):
    X, y = rows(width=2, missing=0.05)
    model = fitted(structure, (X, y), inference, None, draws=50, chains=2)
    tree = to_arviz(model, X, y)
    assert len(tree.children) == 8
    assert np.isfinite(tree.log_prior.gaussian_precision).all()
    assert set(tree.posterior_predictive) == {"y", "x0", "x1"}
    again = clone(model).fit(X, y).with_posterior(tree)
    assert np.abs(again.predict_proba(X) - model.predict_proba(X)).mean() < 0.02
