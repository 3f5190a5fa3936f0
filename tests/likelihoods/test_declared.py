"""One declaration gives both schools. All in one file, so that each likelihood compiles once."""

import pickle
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.base import clone

from bayescmp import (
    BayesianNB,
    FrequentistNB,
    Likelihood,
    UserError,
    WeightedNB,
    compare,
    load_model,
    save_model,
)
from bayescmp.families import values
from bayescmp.likelihoods import surface
from bayescmp.likelihoods.declaration import ColumnSummary
from bayescmp.likelihoods.family import Declared
from bayescmp.sampling import nuts


@Likelihood
def laplace(column):
    mu = pm.Normal("mu", column.median, 3 * column.spread)
    return pm.Laplace.dist(mu, pm.HalfNormal("b", column.spread))


def rows(family, count=300, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    if family == "negative_binomial":
        return rng.negative_binomial(3, 0.3 + 0.2 * y)[:, None] * 1.0, y
    if family == "ordinal":
        return np.digitize(rng.normal(y, 1 + y / 2), [-1, 0, 0.5, 2])[:, None] * 10.0, y
    return (2 * y + rng.standard_t(4, count))[:, None], y


def table(model, k=0):
    listed = model.parameters()
    return listed[(listed["family"] != "class") & (listed["class"] == k)].set_index("parameter")


def test_the_mles_are_scipys():
    X, y = rows("student")
    found = table(FrequentistNB(families="student").fit(X, y))["estimate"]
    assert_allclose(found[["nu", "mu", "sigma"]], stats.t.fit(X[y == 0]), 1e-3, 1e-4)
    found = table(FrequentistNB(families=laplace).fit(X[:-2], y[:-2]))["estimate"]
    assert_allclose(found[["mu", "b"]], stats.laplace.fit(X[:-2:2]), 1e-3, 1e-3)

    X, y = rows("negative_binomial")
    mu, alpha = table(FrequentistNB(families="negative_binomial").fit(X, y))["estimate"]
    own = X[y == 0, 0]
    best = optimize.minimize_scalar(
        lambda a: -stats.nbinom(a, a / (a + own.mean())).logpmf(own).sum(), bounds=(0.1, 50)
    )
    assert_allclose([mu, alpha], [own.mean(), best.x], 1e-4)

    X, y = rows("ordinal")
    model = FrequentistNB(families="ordinal").fit(X, y)
    ranks = (X[:, 0] // 10).astype(int)
    cuts = special.ndtri(np.r_[0, np.bincount(ranks).cumsum()] / len(y))
    censored = stats.CensoredData.interval_censored(cuts[ranks[::2]], cuts[ranks[::2] + 1])
    assert_allclose(table(model)["estimate"], stats.norm.fit(censored), 0, 1e-3)
    assert_allclose(model.predict_proba([[5], [np.nan]]), 0.5)  # a level that training never showed


def test_standard_errors_are_those_of_the_observed_information():
    X, y = rows("negative_binomial")
    mu = table(FrequentistNB(families="negative_binomial").fit(X, y))
    mean, alpha = mu["estimate"]
    se = np.sqrt((mean + mean**2 / alpha) / 150)
    assert mu.loc["mu", "se"] == pytest.approx(se, rel=2e-3)
    ends = mean * np.exp(stats.norm.interval(0.95, scale=se / mean))
    assert_allclose(mu.loc["mu", ["lower", "upper"]].astype(float), ends, 1e-3)


def test_the_posterior_is_that_of_a_per_row_model_and_of_its_own_model():
    X, y = rows("student", 60)
    fitted = BayesianNB(families="student", class_prior="uniform", random_state=0).fit(X, y)
    lower, median, upper = np.quantile(X, [0.25, 0.5, 0.75], method="hazen")
    spread = (upper - lower) / 1.349
    with pm.Model() as per_row:
        mu = pm.StudentT("student_mu", nu=3, mu=median, sigma=2.5 * spread, shape=(2, 1))
        sigma = pm.InverseGamma("student_sigma", 2, spread, shape=(2, 1))
        nu = pm.Gamma("student_nu", 2, 0.1, shape=(2, 1))
        pm.StudentT("x", nu=nu[y], mu=mu[y], sigma=sigma[y], observed=X)
        theirs = pm.sample(1500, tune=500, chains=2, random_seed=0, progressbar=False)
    a, b = (az.summary(each, round_to="none").to_numpy() for each in (theirs, fitted.posterior_))
    assert (np.abs(a[:, 0] - b[:, 0]) < 4 * np.hypot(a[:, -2], b[:, -2])).all()
    assert_allclose(a[:, 1], b[:, 1], 0.1)
    point = {name: each + 0.3 for name, each in per_row.initial_point().items()}
    logps = [each.compile_logp(mode="FAST_COMPILE")(point) for each in (per_row, fitted.model_)]
    assert logps[0] == pytest.approx(logps[1])


@pytest.mark.parametrize("family", ["student", laplace], ids=["smooth", "kinked"])
@pytest.mark.parametrize("count", [6, 3000])
def test_predictions_are_the_average_over_the_draws_even_corrupted_ones(family, count):
    X, y = rows("student", count)
    model = BayesianNB(families=family, class_prior="uniform", draws=100, random_state=0).fit(X, y)
    tree, name = model.posterior_, getattr(family, "name", family)
    tree.posterior[f"{name}_mu"].values[:, :, 0] += 3
    draws = [each.values.reshape(-1, 2) for each in tree.posterior.data_vars.values()]
    kind = stats.t(draws[2], *draws[:2]) if family == "student" else stats.laplace(*draws)
    x = np.linspace(-20, 20, 401)[:, None]
    expected = special.softmax(special.logsumexp(kind.logpdf(x[..., None]), axis=1), axis=1)
    assert_allclose(model.with_posterior(tree).predict_proba(x), expected, 0, 4e-3)
    assert np.abs(model.predict_proba(x) - expected).max() > 0.2


def least_p_value(family, monkeypatch, wrong=False):
    """Simulation-based calibration. Each class is a repeat, under a column held fixed."""
    cuts, repeats, rng = np.array([-1, -0.2, 0.3, 1.2]), 160, np.random.default_rng(0)
    fixed = ColumnSummary(4.0, 1.0, 0.0, 1.0, -50.0, 50.0, cuts)
    monkeypatch.setattr(Declared, "_summary", lambda *_: fixed)
    monkeypatch.setattr(nuts, "EFFORTS", nuts.EFFORTS[:1])
    y = np.arange(repeats).repeat(12)
    if family == "student":
        priors = stats.t(3, 0, 2.5), stats.invgamma(2), stats.gamma(2, scale=10)
        truth = mu, sigma, nu = [each.rvs(repeats, rng) for each in priors]
        noise = rng.laplace(size=len(y)) ** 3 if wrong else rng.standard_t(nu[y])
        x = mu[y] + sigma[y] * noise
    elif family == "negative_binomial":
        truth = mu, alpha = rng.lognormal([[np.log(4)], [1]], 1.5, (2, repeats))
        x = rng.negative_binomial(alpha[y], (alpha / (alpha + mu))[y])
    else:
        truth = mu, sigma = rng.normal(0, 1.5, repeats), rng.lognormal(-0.2, 0.4, repeats)
        x = np.digitize(rng.normal(mu[y], sigma[y]), cuts)
    model = BayesianNB("map", None, "uniform", family, draws=99 * 4, chains=1).fit(x[:, None], y)
    draws = model.posterior_.posterior.data_vars.values()
    ranks = [(a.values[0, ::4, :, 0] < b).sum(axis=0) for a, b in zip(draws, truth, strict=True)]
    return min(stats.chisquare(np.bincount(each // 10, minlength=10)).pvalue for each in ranks)


@pytest.mark.parametrize("family", ["student", "negative_binomial", "ordinal"])
def test_simulation_based_calibration_passes(family, monkeypatch):
    assert least_p_value(family, monkeypatch) > 1e-3


def test_it_fails_for_a_wrong_likelihood(monkeypatch):
    assert least_p_value("student", monkeypatch, wrong=True) < 1e-6


@pytest.mark.parametrize("family", ["student", laplace], ids=["smooth", "kinked"])
def test_condensing_the_rows_moves_no_posterior_mean_by_a_tenth_of_its_sd(family, monkeypatch):
    def posterior():
        """By importance sampling on fixed points, so that no Monte Carlo error hides the gap."""
        part = FrequentistNB(families=family).fit(X, y).fitted.parts[1]
        own = next(part.family._cells(part.stats))[2]
        origin, axes, density = replace(own, prior=True, jacobian=True).whitened()
        logs = [
            surface.evaluate(density, each)[0] + each @ each / 2 for each in z[:, : len(origin)]
        ]
        free = origin + z[:, : len(origin)] @ axes.T
        return special.softmax(logs) @ free, free.std(axis=0), density.data.size

    X, y = rows("student", 60_000)
    z = stats.qmc.MultivariateNormalQMC(np.zeros(3), rng=0).random(256)
    mean, sd, held = posterior()
    monkeypatch.setattr(values, "MOST_POINTS", 10**6)
    monkeypatch.setattr(surface, "_FAITHFUL", 0)
    exact, _, every = posterior()
    assert held < every / 7
    assert (np.abs(mean - exact) < sd / 10).all()


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e7, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    X, y = rows("student", 80)
    for model, tolerance in [(FrequentistNB(), 1e-4), (BayesianNB(random_state=0), 0.015)]:
        fits = (clone(model).set_params(families="student") for _ in range(2))
        a, b = (
            m.fit(x, y).predict_proba(x) for m, x in zip(fits, [X, X * scale + shift], strict=True)
        )
        assert_allclose(a, b, 0, tolerance)


@pytest.mark.parametrize("family", ["student", "negative_binomial", "ordinal"])
def test_ties_a_constant_class_and_an_empty_one_give_finite_answers(family):
    x = np.r_[[3] * 30, [0] * 25, 1, 2, 5, 9, 3, 7, np.nan, np.nan]
    X, y = np.c_[x, np.ones(len(x))], np.repeat([0, 1, 2, 3], [30, 30, 1, 2])
    sampled = BayesianNB(families=family, random_state=0)
    for model in FrequentistNB(families=family), BayesianNB("map", families=family), sampled:
        prob = model.fit(X, y).predict_proba([[3, 1], [0, 1], [9, 2]])
        assert np.isfinite(prob).all()
        assert prob.argmax(axis=1)[:2].tolist() == [0, 1]
    assert table(FrequentistNB(families=family).fit(X, y))["degenerate"].any()
    assert sampled.diagnostics_.r_hat < 1.05


def test_an_improper_posterior_and_impossible_values_are_named():
    X, y = pd.DataFrame({"dose": [3.0] * 9 + [1, 2, 4]}), [0] * 9 + [1] * 3
    with pytest.raises(UserError, match=r"posterior of b has no bound in column 'dose'"):
        BayesianNB(families=laplace).fit(X, y)
    for wrong, message in (X / 2, "'dose' holds 1.5"), (X - 2, "cannot produce .* 'dose'"):
        with pytest.raises(UserError, match=message):
            FrequentistNB(families="negative_binomial").fit(wrong, y)
    with pytest.raises(UserError, match="no known order"):
        FrequentistNB(families="ordinal").fit(X.astype(str), y)
    for model in BayesianNB("exact"), BayesianNB("hierarchical"), WeightedNB():
        with pytest.raises(UserError, match="student family has"):
            model.set_params(families="student").fit(X, y)


def test_batches_weights_and_folds_equal_one_fit():
    X, y = rows("student", 60)
    X = pd.DataFrame({"x": X[:, 0], "grade": pd.Categorical(list("cab") * 20, list("cba"))})
    model = FrequentistNB(1, families={"x": "student", "grade": "ordinal"}, variance_smoothing=1)
    twice = clone(model).partial_fit(X, y).partial_fit(X[:9], y[:9]).partial_fit(X[9:], y[9:])
    weighed = clone(model).fit(X, y, np.full(60, 2))
    assert_allclose(twice.predict_proba(X), weighed.predict_proba(X), 0, 1e-6)
    found = compare(X[["x"]].to_numpy(), y, ["mle"], folds=3, families="student").log_prob("mle")
    tested = found[found["split"] == 0]
    train = np.setdiff1d(range(60), tested["row"])
    refit = FrequentistNB(families="student").fit(X[["x"]].iloc[train], y[train])
    assert_allclose(tested, refit.predict_log_proba(X[["x"]].iloc[tested["row"]]), 0, 1e-6)


def test_a_saved_model_holds_no_code_and_asks_for_its_likelihood(tmp_path):
    X, y = rows("student", 40)
    X = np.c_[X, X]
    model = BayesianNB(families={0: laplace, 1: "student"}, draws=50, random_state=0).fit(X, y)
    save_model(model, path := tmp_path / "model.nc")
    for again in load_model(path, [laplace]), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(again.predict_proba(X), model.predict_proba(X))
    with pytest.raises(UserError, match="laplace is not in its file"):
        load_model(path)

    def other(column):
        return pm.Normal.dist(pm.Normal("mu"), pm.HalfNormal("b"))

    other.__name__ = "laplace"
    with pytest.raises(UserError, match="not the one that the model was fitted with"):
        load_model(path, [Likelihood(other)])


def test_a_likelihoods_key_follows_what_it_computes():
    def scaled(column):
        return pm.Normal.dist(pm.Normal("mu", 0, width))

    likelihood, width = Likelihood(scaled), 1.0
    first = repr(likelihood)
    assert repr(likelihood) == first
    width = 1.0 + 1e-12
    assert repr(likelihood) != first


def nothing(column):
    pm.Normal("mu")


def named(column):
    return pm.Normal("x", pm.Normal("mu"))


def fixed(column):
    return pm.Normal.dist()


def vector(column):
    return pm.Normal.dist(pm.Normal("mu", shape=2).sum())


def branching(column):
    return pm.Normal.dist(pm.Normal("mu", float(column.mean)))


@pytest.mark.parametrize("declare", [nothing, named, fixed, vector, branching, lambda column: 1])
def test_a_wrong_declaration_is_explained(declare):
    with pytest.raises(UserError, match=r"[Ll]ikelihood"):
        FrequentistNB(families=Likelihood(declare)).fit([[0.0], [1.0]], [0, 1])


def test_distributions_that_pymc_composes_have_a_model_and_draws():
    @Likelihood
    def inflated(column):
        mu = pm.HalfStudentT("mu", 3, column.mean)
        return pm.ZeroInflatedPoisson.dist(psi=pm.Beta("psi", 2, 2), mu=mu)

    X, y = rows("negative_binomial", 4000)
    fitted = BayesianNB("map", families=inflated).fit(X, y)
    part = fitted.fitted.parts[1]
    mu, psi = point = part.mode()
    copies = part.family.simulate(point, y, np.random.default_rng(0), X)
    assert_allclose([copies[y == k].mean() for k in (0, 1)], (mu * psi).ravel(), 0.05)
    model, values = fitted.model_, {"inflated_mu_log__": np.log(mu)}
    values["inflated_psi_logodds__"] = special.logit(psi)
    logp = model.compile_logp(model["inflated_values_x0"], mode="FAST_COMPILE")
    rowwise = psi[y] * stats.poisson(mu[y]).pmf(X) + (1 - psi[y]) * (X == 0)
    assert logp(model.initial_point() | values) == pytest.approx(np.log(rowwise).sum())
