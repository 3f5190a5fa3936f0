"""A sampled parameter is predicted from its draws and nothing else."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special, stats

from bayescmp import BayesianNB, UserError, credible_intervals, load, load_model, save_model


def flat(tree, name):
    values = tree.posterior[name].values
    return values.reshape(-1, *values.shape[2:])


def plain_average(family, tree, X):
    """Class probabilities by brute force, each term averaged over the draws on its own."""
    x = X[:, None, None, :]
    if family == "gaussian":
        sd = np.sqrt(flat(tree, "gaussian_variance"))
        logs = stats.norm(flat(tree, "gaussian_mean"), sd).logpdf(x)
    elif family == "poisson":
        logs = stats.poisson(flat(tree, "poisson_rate")).logpmf(x)
    elif family == "bernoulli":
        logs = stats.bernoulli(flat(tree, "bernoulli_probability")).logpmf(x > 0)
    elif family == "multinomial":
        logs = (x * np.log(flat(tree, "multinomial_probability"))).sum(axis=-1, keepdims=True)
    else:  # levels and bins alike: three in each column
        theta = flat(tree, f"{family}_probability")
        logs = np.log(theta[..., (X + 3 * np.arange(3)).astype(int)]).transpose(2, 0, 1, 3)
    terms = special.logsumexp(logs, axis=1).sum(axis=-1)
    return special.softmax(terms + np.log(flat(tree, "class_probability").mean(axis=0)), axis=1)


def corrupted(tree, name, change):
    tree = tree.copy(deep=True)
    tree.posterior[name].values[:] = change(tree.posterior[name].values.copy())
    return tree


def swapped(values):
    return values[:, :, ::-1]


@pytest.mark.parametrize(
    ("family", "name", "change"),
    [
        ("gaussian", "gaussian_mean", lambda mean: mean + np.array([[2], [0]])),
        ("gaussian", "gaussian_variance", lambda variance: variance * [[9], [1]]),
        ("gaussian", "class_probability", lambda shares: np.broadcast_to([0.9, 0.1], shares.shape)),
        ("poisson", "poisson_rate", swapped),
        ("bernoulli", "bernoulli_probability", swapped),
        ("categorical", "categorical_probability", swapped),
        ("binned", "binned_probability", swapped),
        ("multinomial", "multinomial_probability", swapped),
    ],
)
def test_predictions_follow_corrupted_draws(family, name, change):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = rng.binomial(2, np.array([[0.3, 0.7, 0.5], [0.7, 0.3, 0.5]])[y]) * 1.0
    model = BayesianNB(families=family, draws=130, random_state=0).fit(X, y)
    own, wrong = model.posterior_, corrupted(model.posterior_, name, change)
    found = model.with_posterior(wrong).predict_proba(X)
    assert_allclose(found, plain_average(family, wrong, X), atol=3e-3)
    assert_allclose(model.predict_proba(X), plain_average(family, own, X), atol=3e-3)
    assert np.abs(found - model.predict_proba(X)).mean() > 0.05


@pytest.mark.parametrize("rows", [2, 6, 60, 6000])
@pytest.mark.parametrize(
    ("family", "centre"), [("gaussian", 1e6), ("poisson", 0.3), ("poisson", 400)]
)
def test_the_table_follows_the_average_far_into_the_tails(family, centre, rows):
    rng, y = np.random.default_rng(rows), np.arange(rows) % 2
    X = rng.poisson(centre * (1 + y / np.sqrt(centre)))[:, None] + (np.arange(rows)[:, None] == 0)
    model = BayesianNB(class_prior="uniform", families=family, random_state=0).fit(X, y)
    steps = np.sinh(np.linspace(-6, 6, 60))[:, None] * np.sqrt(centre)
    x = np.maximum(np.round(centre + steps), 0)[:, None, None]
    if family == "gaussian":
        sd = np.sqrt(flat(model.posterior_, "gaussian_variance"))
        logs = stats.norm(flat(model.posterior_, "gaussian_mean"), sd).logpdf(x)
    else:
        logs = stats.poisson(flat(model.posterior_, "poisson_rate")).logpmf(x)
    logs = special.logsumexp(logs, axis=1)[..., 0]
    found = np.subtract(*model.predict_log_proba(x[:, 0, 0]).T)
    allowed = 5e-3 * (1 + (logs.max(axis=0) - logs).sum(axis=1))
    assert (np.abs(found - np.subtract(*logs.T)) < allowed).all()


def test_intervals_parameters_and_a_saved_model_follow_them_too(tmp_path):
    iris = load("iris")
    model = BayesianNB("exact", draws=200).fit(iris)
    wrong = model.with_posterior(corrupted(model.posterior_, "gaussian_mean", swapped))
    save_model(wrong, tmp_path / "model.nc")
    loaded = load_model(tmp_path / "model.nc")
    assert loaded.score(iris, iris.y) == wrong.score(iris, iris.y) < 0.4 < model.score(iris, iris.y)
    assert credible_intervals(loaded, iris.X[:1])[1][0, 0] < 0.01
    means = loaded.parameters().query("parameter == 'mean'")["estimate"]
    assert means.iloc[0] == pytest.approx(iris.X.iloc[100:, 0].mean(), abs=0.03)
    assert loaded.diagnostics_.sampler == "given"


def test_draws_are_matched_by_label_and_a_stranger_is_refused():
    penguins = load("penguins")
    model = BayesianNB(draws=50, random_state=0).fit(penguins)
    draws = model.posterior_.posterior.to_dataset()
    backwards = draws.isel({dim: slice(None, None, -1) for dim in list(draws.dims)[2:]})
    again = model.with_posterior(backwards.transpose())
    assert_allclose(again.predict_proba(penguins), model.predict_proba(penguins), atol=1e-9)
    for tree, message in [
        (draws.drop_vars("gaussian_variance"), "needs the variable gaussian_variance"),
        (draws.isel({"class": [0, 1]}), "every class"),
        (draws.assign_coords(gaussian_column=list("abcde")), "not this model's: a, b"),
        (draws.assign(gaussian_variance=-draws["gaussian_variance"]), "out of its range"),
        (draws.assign(class_probability=100 * draws["class_probability"]), "out of its range"),
        ({"posterior": 1}, "Give a DataTree"),
    ]:
        with pytest.raises(UserError, match=message):
            model.with_posterior(tree)


@pytest.mark.parametrize("family", ["multinomial", "bernoulli", "poisson"])
def test_of_a_vocabulary_the_busiest_words_are_drawn_and_the_rest_is_reported(family):
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    busy = rng.poisson(0.3 + np.eye(3)[y])
    X = sparse.hstack([busy, sparse.random_array((600, 20_000), density=0.001, rng=0).ceil()])
    X = X.tocsr()
    sampled, exact = (
        BayesianNB(how, families=family, random_state=0).fit(X[:500], y[:500])
        for how in ("pymc", "exact")
    )
    assert np.abs(sampled.predict_proba(X[500:]) - exact.predict_proba(X[500:])).mean() < 0.01
    [name] = set(sampled.posterior_.posterior) - {"class_probability"}
    drawn, every = sampled.posterior_.posterior[name][0, 0].size + 3, len(exact.parameters())
    assert sampled.diagnostics_.undrawn_share == pytest.approx(1 - drawn / every)
    assert f"{1 - drawn / every:.1%}" in sampled.diagnostics_.closed_form
    wrong = sampled.with_posterior(corrupted(sampled.posterior_, name, swapped))
    assert wrong.score(X[500:], y[500:]) < sampled.score(X[500:], y[500:]) - 0.1


def test_a_column_of_very_many_levels_is_drawn_in_part():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"code": rng.zipf(1.1, 9000).astype(str)}), np.arange(9000) % 2
    sampled, exact = (BayesianNB(how, random_state=0).fit(X, y) for how in ("pymc", "exact"))
    assert 0.3 < sampled.diagnostics_.undrawn_share < 0.9
    assert_allclose(sampled.predict_proba(X), exact.predict_proba(X), atol=0.025)
