from unittest.mock import Mock

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

from bayescmp import BayesianNB, Prior, load
from bayescmp.sampling import nuts
from bayescmp.sampling.diagnostics import convergence


@pytest.fixture(scope="module", params=[9, 300])
def fits(request, every_family):
    X, y, families = every_family(request.param)
    return [
        BayesianNB(how, families=families, random_state=0).fit(X, y) for how in ("pymc", "exact")
    ]


def test_nuts_predicts_as_the_closed_form_does_but_from_its_draws(fits, every_family):
    X = every_family(200, seed=1)[0]
    sampled, exact = (model.predict_proba(X) for model in fits)
    assert 1e-5 < np.abs(sampled - exact).mean() < 0.005
    assert fits[0].diagnostics_.sampler == "nuts"
    assert not fits[0].diagnostics_.problems
    assert fits[0].predict_proba(X[:2]).shape == (2, 3)


def test_every_marginal_of_the_draws_is_the_exact_one(fits):
    fit = fits[0].fit_
    for part, point in zip(fit.parts, fit.sample.points, strict=True):
        for name, marginal in part.family.marginals(part.posterior()).items():
            uniform = marginal.cdf(getattr(point, name))
            assert_allclose(uniform.mean(axis=0), 0.5, 0, 4.5 * np.sqrt(1 / 12 / 2000))
            assert_allclose(uniform.std(axis=0), np.sqrt(1 / 12), 0.06)


def test_arviz_reads_the_posterior_and_agrees_with_the_diagnostics(fits):
    summary = az.summary(fits[0].posterior_, round_to="none")
    assert {"gaussian_mean[b, height]", "categorical_probability[a, colour/hue=u]"} <= set(
        summary.index
    )
    found = fits[0].diagnostics_
    assert found.r_hat == approx(summary["r_hat"].max(), abs=1e-5)
    assert found.ess_bulk == approx(summary["ess_bulk"].min())
    assert found.ess_tail == approx(summary["ess_tail"].min())
    assert az.plot_forest(fits[0].posterior_, var_names=["poisson_rate"], backend="none").viz


@pytest.mark.parametrize("stickiness", [-0.5, 0.0, 0.9, 0.999])
@pytest.mark.parametrize("length", [500, 251])
def test_diagnostics_of_sticky_chains_are_arvizs(stickiness, length):
    draws = np.random.default_rng(0).normal(size=(4, length))
    for at in range(1, length):
        draws[:, at] += stickiness * draws[:, at - 1]
    summary = az.summary(az.from_dict({"posterior": {"x": draws}}), round_to="none")
    expected = summary[["r_hat", "ess_bulk", "ess_tail"]].to_numpy()
    assert convergence(draws.reshape(-1, 1), 4) == approx(expected)


def test_too_few_draws_fail_the_checks():
    model = BayesianNB(draws=20, random_state=0).fit(load("iris"))
    assert any("ESS" in problem for problem in model.diagnostics_.problems)


def test_a_seed_fixes_the_result_whatever_the_threads(monkeypatch):
    def predict(seed):
        return BayesianNB(draws=200, random_state=seed).fit(iris).predict_proba(iris)

    iris = load("iris")
    first = predict(1)
    monkeypatch.setattr("bayescmp.threads._limit", 1)
    assert (predict(1) == first).all()
    assert (predict(2) != first).any()


@pytest.mark.parametrize(("alpha", "sampler"), [(0.5, "nuts"), (0.001, "direct")])
def test_small_concentrations(alpha, sampler):
    X = pd.DataFrame({"x": pd.Categorical(["u", "u"], categories=list("uvw"))})
    model = BayesianNB(prior=Prior(alpha=alpha), random_state=0).fit(X, [0, 0])
    means = model.posterior_.posterior["categorical_probability"].values.mean(axis=(0, 1, 2))
    assert means == approx((np.array([2, 0, 0]) + alpha) / (2 + 3 * alpha), abs=0.015)
    assert model.diagnostics_.sampler == sampler


def test_hierarchical_dirichlet_equals_quadrature():
    counts = np.array([[6, 1, 0], [1, 2, 3]])
    X = np.concatenate([np.repeat([0, 1, 2], row) for row in counts])[:, None]
    y = np.repeat([0, 1], counts.sum(axis=1))
    model = BayesianNB("hierarchical", None, "uniform", "categorical", random_state=0).fit(X, y)
    logs = np.linspace(-8, 8, 801)
    alpha = np.exp(logs)[:, None] * 3 * (counts.sum(axis=0) + 1) / (counts.sum() + 3)
    evidence = sum(stats.dirichlet_multinomial.logpmf(row, alpha, row.sum()) for row in counts)
    weights = special.softmax(evidence + stats.norm(0, 1.5).logpdf(logs))
    given = alpha[:, None] + counts
    predictive = np.einsum("g,gkl->lk", weights, given / given.sum(axis=2, keepdims=True))
    expected = predictive / predictive.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba([[0], [1], [2]]), expected, 0, 0.012)
    drawn = np.log(model.posterior_.posterior["categorical_prior_concentration"])
    assert float(drawn.mean()) == approx(weights @ logs, abs=0.1)


def test_hierarchical_gaussian_equals_quadrature():
    groups = np.array([0.1, 0.9, 0.4]), np.array([1.0, 3.1, 2.2, 1.7])
    x, y = np.concatenate(groups), np.repeat([0, 1], [3, 4])
    model = BayesianNB("hierarchical", None, "uniform", random_state=0).fit(x[:, None], y)
    rounding, z = (np.ptp(x) / 6) ** 2 / 12, np.linspace(-4.5, 4.5, 31)
    z = np.array(np.meshgrid(z, z, z)).reshape(3, -1)
    kappa, shape, share = np.exp([1.5 * z[0], 0.7 + z[1], -0.5 + 1.5 * z[2]])
    rate = shape * share * (x.var() + rounding)

    def log_evidence(values, blurred):
        n = len(values)
        squares = n * values.var() + blurred * rounding
        after = rate + squares / 2 + kappa * n * (values.mean() - x.mean()) ** 2 / (2 * (kappa + n))
        gammas = special.gammaln(shape + n / 2) - special.gammaln(shape)
        return (
            gammas
            + shape * np.log(rate)
            - (shape + n / 2) * np.log(after)
            + np.log(kappa / (kappa + n)) / 2
        )

    weights = special.softmax(sum(log_evidence(g, len(g)) for g in groups) - (z**2).sum(axis=0) / 2)
    for query in 0.5, 1.2, 6.0:
        joint = [
            weights @ np.exp(log_evidence(np.r_[g, query], len(g)) - log_evidence(g, len(g)))
            for g in groups
        ]
        assert model.predict_proba([[query]])[0] == approx(joint / np.sum(joint), abs=0.02)


def test_hierarchical_survives_a_column_that_is_constant_within_a_class():
    X, y = np.c_[[0] * 30 + [0, 1, 2] * 10], np.repeat([0, 1], 30)
    model = BayesianNB("hierarchical", random_state=0).fit(X, y)
    assert not model.diagnostics_.problems
    assert 0.05 < model.predict_proba([[0]])[0, 1] < 0.4


@pytest.mark.parametrize("shape", ["mixed", "text"])
def test_hierarchical_runs_on_every_family(shape, every_family):
    X, y, families = every_family(90) if shape == "mixed" else (load("abusive-words"), None, None)
    model = BayesianNB("hierarchical", families=families, random_state=0)
    table = model.fit(X, y).parameters()
    assert not model.diagnostics_.problems
    assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()
    assert model.score(X, X.y if y is None else y) > 0.7


def test_arviz_reads_levels_whose_labels_would_coincide():
    X = pd.DataFrame({"a=b": ["c", "d"], "a": ["b=c", "e"]})
    posterior = BayesianNB("exact", draws=50).fit(X, [0, 1]).posterior_
    assert len(az.summary(posterior, ["class_probability", "categorical_probability"])) == 2 + 2 * 4


@pytest.mark.parametrize(
    ("raised", "seen", "cancelled"),
    [
        (KeyboardInterrupt, KeyboardInterrupt, True),
        (type("PanicException", (BaseException,), {}), RuntimeError, False),
    ],
)
def test_ctrl_c_stops_the_chains_and_a_panic_is_an_error(raised, seen, cancelled, monkeypatch):
    running = Mock(wait=Mock(side_effect=raised))
    monkeypatch.setattr(nuts.nutpie, "sample", lambda *_, **__: running)
    with pytest.raises(seen):
        BayesianNB().fit([["u"], ["v"]], [0, 1])
    assert running.cancel.called == cancelled
