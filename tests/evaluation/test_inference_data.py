import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

from bayescmp import (
    BayesianNB,
    FrequentistNB,
    Prior,
    Text,
    UserError,
    explain,
    leave_one_out,
    load,
    to_arviz,
    with_log_likelihood,
)
from bayescmp.evaluation import inference_data

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

ROWS = 120
Y = np.arange(ROWS) % 2
FAMILIES = {"visits": "poisson", "flag": "bernoulli", "skewed": "binned", "note": "text"}
FAMILIES |= {"title": Text("bernoulli")}


@pytest.fixture(scope="module")
def X():
    rng, words = np.random.default_rng(0), ["aa", "bb", "cc"]
    X = pd.DataFrame(
        {
            "height": rng.normal(170 + 3 * Y, 4),
            "colour/hue": np.array(list("uvw"))[Y + (rng.random(ROWS) < 0.6)],
            "visits": rng.poisson(1 + Y),
            "flag": 3.0 * (rng.random(ROWS) < 0.3 + 0.3 * Y),
            "skewed": rng.exponential(1 + Y),
            "note": [" ".join(rng.choice(words, 4, p=[0.2 + k / 5, 0.5 - k / 5, 0.3])) for k in Y],
            "title": [" ".join(rng.choice(words, 2)) for _ in Y],
            "y": rng.normal(size=ROWS),
            "constant": 1.0,
        }
    )
    X.loc[::7, ["height", "colour/hue", "visits", "flag", "note", "title"]] = None
    return X


@pytest.fixture(scope="module", params=["exact", "pymc", "hierarchical", "given"])
def fitted(request, X):
    inference = "exact" if request.param == "given" else request.param
    model = BayesianNB(inference, families=FAMILIES, draws=200, chains=2, random_state=0).fit(X, Y)
    if request.param == "given":
        model = model.with_posterior(model.posterior_.isel(draw=slice(150)))
    return model, to_arviz(model, X, Y)


def test_the_posterior_is_the_models_and_the_log_prior_is_pymcs(fitted):
    model, tree = fitted
    xr.testing.assert_allclose(tree["posterior"].dataset, model.posterior_["posterior"].dataset)
    assert_log_prior_is_pymcs(model, tree)


def assert_log_prior_is_pymcs(model, tree):
    few = tree.isel(draw=slice(3))
    expected = pm.stats.compute_log_prior(
        few,
        model=model.model_,
        extend_inferencedata=False,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    xr.testing.assert_allclose(few["log_prior"].to_dataset(), expected)


def test_the_copies_resemble_the_rows_and_keep_their_gaps(fitted, X):
    observed, copies = (fitted[1][name] for name in ("observed_data", "posterior_predictive"))
    assert observed["height"].to_series().to_dict() == X["height"].dropna().to_dict()
    assert observed["colour_hue"].attrs["levels"] == ["u", "v", "w"]
    assert_allclose(observed["y_"], X["y"])
    assert "constant" not in observed
    assert (copies["note_aa"] + copies["note_bb"] + copies["note_cc"] == 4).all()
    for name, values in observed.data_vars.items():
        own = Y[values[values.dims[0]]] == 1
        if name != "y":
            mean, spread = values.to_numpy()[own].mean(), float(values.std())
            assert copies[name].to_numpy()[..., own].mean() == approx(mean, abs=0.25 * spread)


def test_arviz_plots_it(fitted):
    tree, one = fitted[1], {"var_names": ["poisson_rate"], "backend": "none"}
    assert "poisson_rate" in az.plot_prior_posterior(tree, **one).viz["dist"]
    assert "poisson_rate" in az.plot_psense_dist(tree, **one).viz["dist"]
    drawn = az.plot_ppc_dist(tree, num_samples=2, backend="none").viz["observed_dist"]
    assert set(drawn.data_vars) == set(tree["observed_data"].data_vars)


def test_loo_is_the_classifiers_and_compares_models(X):
    X, trees = X.drop(columns="skewed"), {}
    families = {name: family for name, family in FAMILIES.items() if name in X}
    for name, alpha in ("weak", 1), ("strong", 300):
        model = BayesianNB("exact", Prior(alpha), families=families, draws=500).fit(X, Y)
        trees[name] = to_arviz(model, X, Y)
        exact = leave_one_out(model, X, Y)[np.arange(ROWS), Y]
        found = az.loo(trees[name], pointwise=True)
        assert_allclose(found.elpd_i, exact, rtol=0.1, atol=0.02)
        assert found.elpd == approx(exact.sum(), abs=0.5)
    assert az.compare(trees).index[0] == "weak"


def test_power_scaling_gives_the_posteriors_of_scaled_counts_and_priors():
    X, y = pd.DataFrame({"side": list("hhhhhhhhtt" + "hhtt")}), [0] * 10 + [1] * 4
    tree = to_arviz(BayesianNB("exact", Prior(alpha=6)).fit(X, y), X, y)
    heads = tree["posterior"]["categorical_probability"].to_numpy()[..., 0, 0]
    for group, expected in ("log_likelihood", 18 / 27), ("log_prior", 16.5 / 27):
        logs = tree[group].dataset.to_stacked_array("term", ["chain", "draw"]).sum("term")
        assert np.average(heads, weights=np.exp(0.5 * logs)) == approx(expected, abs=0.005)
    assert (
        stats.kstest(
            tree["prior"]["categorical_probability"][0, :, 0, 0], stats.beta(6, 6).cdf
        ).pvalue
        > 0.001
    )
    assert tree["prior_predictive"]["side"].mean() == approx(0.5, abs=0.03)


def test_a_vocabulary_is_drawn_whole_and_thinned_to_fit(monkeypatch):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(0, 700, 60)) for _ in range(40)]
    model = BayesianNB("exact", class_prior="uniform").fit(texts, Y[:40])
    monkeypatch.setattr(inference_data, "MOST_VALUES", 600_000)
    tree = to_arviz(model, texts, Y[:40])
    shares = tree["posterior"]["multinomial_probability"]
    assert 100 <= shares.sizes["draw"] < 120
    assert_allclose(shares.sum("multinomial_level"), 1)
    distinct = [len(set(text.split())) for text in texts]
    assert tree["observed_data"]["x0_distinct"].to_numpy().tolist() == distinct
    monkeypatch.setattr(inference_data, "MOST_VALUES", 400_000)
    with pytest.raises(UserError, match="limited to 1,000 rows"):
        to_arviz(model, texts, Y[:40])


def test_a_vague_prior_gives_finite_draws():
    penguins = load("penguins")
    model = BayesianNB("exact", Prior(alpha=0.001, shape=0.001), draws=50).fit(penguins)
    tree = to_arviz(model, penguins)
    for group in tree.children.values():
        assert all(np.isfinite(each).all() for each in group.data_vars.values())


def test_a_learnt_priors_diagnostics_are_those_of_arvizs_summary(X):
    model = BayesianNB("hierarchical", draws=200, random_state=0).fit(X[["height"]], Y)
    summary = az.summary(model.posterior_, "_prior_", filter_vars="like", round_to="none")
    worst = summary["r_hat"].max(), summary["ess_bulk"].min(), summary["ess_tail"].min()
    found = model.diagnostics_
    assert (found.r_hat, found.ess_bulk, found.ess_tail) == approx(worst)


def test_families_with_no_conjugate_have_every_group():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "student": Y + rng.standard_t(4, ROWS),
            "negative_binomial": rng.negative_binomial(3, 0.5 - Y / 5),
            "ordinal": 10 * rng.binomial(3, 0.4 + Y / 5),
            "lognormal": rng.lognormal(Y),
        }
    )
    X = X.mask(rng.random(X.shape) < 0.1)
    model = BayesianNB(families={name: name for name in X}, draws=100, random_state=0).fit(X, Y)
    tree = to_arviz(model, X, Y)
    assert_log_prior_is_pymcs(model, tree)
    assert set(tree["prior"].data_vars) == set(tree["posterior"].data_vars)
    assert az.loo(tree).elpd == approx(az.loo(with_log_likelihood(model, X, Y)).elpd)
    for name in X:
        copies = tree["posterior_predictive"][name].to_numpy()
        assert copies.mean() == approx(X[name].mean(), abs=0.25 * X[name].std())
    table = explain(model, X.dropna().iloc[0])
    assert table["factor"][1:-2].tolist() == list(X)
    assert table["p_0"][:-2].prod() == approx(table["p_0"].iloc[-2], rel=1e-9, abs=0)


def test_other_models_and_other_rows_are_refused():
    iris = load("iris")
    with pytest.raises(UserError, match="takes a BayesianNB"):
        to_arviz(FrequentistNB().fit(iris), iris)
    with pytest.raises(UserError, match="the very rows"):
        to_arviz(BayesianNB("exact").fit(iris), iris.X[:100], iris.y[:100])


def test_aode_has_no_pointwise_log_likelihood():
    iris = load("iris")
    model = BayesianNB("exact", structure="aode", draws=50).fit(iris)
    assert "log_likelihood" not in to_arviz(model, iris).children
    with pytest.raises(UserError, match="leave_one_out"):
        with_log_likelihood(model, iris.X, iris.y)
