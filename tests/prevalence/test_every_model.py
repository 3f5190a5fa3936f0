"""`prevalence` and `with_class_prior` for each kind of fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from bayescmp import (
    BayesianNB,
    CalibratedNB,
    ComplementNB,
    FrequentistNB,
    StackedNB,
    UserError,
    WeightedNB,
    credible_intervals,
    load_model,
    prevalence,
    save_model,
    with_class_prior,
)
from bayescmp.models.prevalence import gibbs, new_rows

pytestmark = pytest.mark.filterwarnings("ignore:The new rows do not look like")

QUICK = {"draws": 200, "chains": 2, "random_state": 0}
MODELS = {
    "mle": FrequentistNB(),
    "calibrated": CalibratedNB(),
    "exact": BayesianNB("exact"),
    "fixed prior": BayesianNB("pymc", class_prior=[1, 0], **QUICK),
    "pymc": BayesianNB("pymc", **QUICK),
    "hierarchical": BayesianNB("hierarchical", **QUICK),
    "weighted": WeightedNB(),
    "stacked": StackedNB(),
    "kernel": FrequentistNB(families={"size": "kernel"}),
    "poisson": BayesianNB("map", families={"count": "poisson"}),
    "tan": BayesianNB("exact", structure="tan"),
    "aode": FrequentistNB(1, structure="aode"),
    "lda": BayesianNB("exact", structure="lda"),
    "qda": FrequentistNB(structure="qda"),
    "em": FrequentistNB(1, unlabelled="use"),
    "latent": BayesianNB("pymc", unlabelled="use", **QUICK),
}


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(new_rows, "_MOST_DRAWS", 100)
    monkeypatch.setattr(gibbs, "_MOST_WORK", 2**26)


def rows(first, second, seed):
    rng, y = np.random.default_rng(seed), np.repeat([0, 1], [first, second])
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(len(y)) < 0.1, np.nan, rng.normal(3 * y)),
            "count": rng.poisson(10 + 5 * y),
            "colour": np.where(rng.random(len(y)) < 0.3 + 0.4 * y, "red", "blue"),
        }
    )
    return X, np.array(["a", "b"], object)[y]


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_finds_new_shares_and_predicts_under_them(name, tmp_path):
    (X, y), (new, _), model = rows(60, 140, 0), rows(160, 40, 1), clone(MODELS[name])
    if model.uses_unlabelled:
        y[::2] = None
    save_model(model.fit(X, y), tmp_path / "model.nc")
    model = load_model(tmp_path / "model.nc")
    before, table = model.predict_proba(new), prevalence(model, new)
    label, estimate, lower, upper = table.iloc[0]
    assert label == "a" and table["estimate"].sum() == pytest.approx(1)
    assert estimate == pytest.approx(0.8, abs=0.1)
    assert 0.55 < lower < estimate - 0.04 < estimate + 0.04 < upper < 0.97

    moved = with_class_prior(model, table)
    odds = with_class_prior(model, "uniform").predict_proba(new) * table["estimate"].to_numpy()
    np.testing.assert_allclose(moved.predict_proba(new), odds / odds.sum(axis=1, keepdims=True))
    np.testing.assert_array_equal(model.predict_proba(new), before)
    if name != "stacked":
        own = model.parameters().query("family != 'class'").reset_index(drop=True)
        np.testing.assert_allclose(moved.parameters()["estimate"], own["estimate"], 0.05, 0.01)


@pytest.mark.parametrize("name", ["mle", "calibrated", "exact", "weighted"])
def test_a_new_prior_equals_a_fit_under_it(name):
    (X, y), model = rows(30, 70, 0), MODELS[name]
    moved = with_class_prior(clone(model).fit(X, y), {"b": 0.1, "a": 0.9})
    refitted = clone(model).set_params(class_prior=[0.9, 0.1]).fit(X, y)
    np.testing.assert_allclose(moved.predict_proba(X), refitted.predict_proba(X))
    if name == "exact":
        np.testing.assert_allclose(credible_intervals(moved, X), credible_intervals(refitted, X))


@pytest.mark.parametrize("name", ["calibrated", "exact"])
def test_empty_rows_say_nothing(name):
    model, new = clone(MODELS[name]).fit(*rows(30, 70, 0)), rows(9, 1, 1)[0]
    padded = new.reindex(range(40))
    pd.testing.assert_frame_equal(prevalence(model, padded), prevalence(model, new))
    nothing = prevalence(model, new[:0]).iloc[0, 1:].tolist()
    assert nothing == pytest.approx([0.5, 0.025, 0.975] if name == "exact" else [0.3, 0, 1])


@pytest.mark.parametrize("model", [FrequentistNB(1), BayesianNB("exact")], ids=["plain", "exact"])
def test_text(model):
    rng, words = np.random.default_rng(0), [f"w{at}" for at in range(300)]
    rates = rng.dirichlet(np.ones(300), 3)

    def texts(y):
        return [" ".join(rng.choice(words, 20, p=rates[k])) for k in y]

    model.fit(texts(y := np.arange(150) % 3), y)
    table = prevalence(model, texts(np.repeat([0, 1, 2], [140, 50, 10])))
    assert table["estimate"].tolist() == pytest.approx([0.7, 0.25, 0.05], abs=0.04)


def test_the_seed_alone_decides_the_draws():
    model, new = BayesianNB("exact").fit(*rows(10, 10, 0)), rows(9, 1, 1)[0]
    assert prevalence(model, new).equals(prevalence(model, new))
    assert not prevalence(model, new).equals(prevalence(model, new, seed=1))


def test_refusals():
    X, y = [[1, 2], [2, 1]], [0, 1]
    for ask in prevalence, with_class_prior:
        with pytest.raises(UserError, match="not likelihoods"):
            ask(ComplementNB().fit(X, y), X)
        with pytest.raises(UserError, match="not a GaussianNB"):
            ask(GaussianNB().fit(X, y), X)
    with pytest.raises(UserError, match="level"):
        prevalence(FrequentistNB().fit(X, y), X, level=95)
    with pytest.raises(UserError, match="sum to 1"):
        with_class_prior(FrequentistNB().fit(X, y), [0.5, 0.6])
