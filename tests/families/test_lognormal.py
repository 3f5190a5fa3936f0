"""The lognormal family is the Gaussian one on logarithms, with a density in the column's units."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayescmp import BayesianNB, FrequentistNB, compare, load, load_model, save_model
from bayescmp.errors import UserError
from bayescmp.methods.table import make_estimator

RNG = np.random.default_rng(0)
Y = np.arange(60) % 2
X = pd.DataFrame(RNG.lognormal(Y[:, None] - 2.0, 0.8, (60, 2)), columns=["dose", "price"])


def fitted(method, family="lognormal", X=X):
    return make_estimator(method, {"draws": 200}).set_params(families=family).fit(X, Y)


def test_the_mle_and_its_density_are_scipys():
    model = fitted("mle", X=X[["dose"]])
    found = model.parameters().set_index(["parameter", "class"])["estimate"]
    joint = model.predict_joint_log_proba(X[["dose"]])
    for k in (0, 1):
        sd, _, median = stats.lognorm.fit(X["dose"][k == Y], floc=0)
        assert_allclose(found["mean_of_log", k], np.log(median))
        assert_allclose(found["variance_of_log", k], sd**2)
        assert_allclose(joint[:, k], stats.lognorm.logpdf(X["dose"], sd, 0, median) + np.log(0.5))


@pytest.mark.parametrize(
    "method", ["mle", "smoothed", "calibrated", "map", "exact", "pymc", "hierarchical", "weighted"]
)
def test_it_equals_logging_by_hand_and_survives_saving(method, tmp_path):
    save_model(fitted(method), tmp_path / "model.nc")
    expected = fitted(method, "gaussian", np.log(X)).predict_proba(np.log(X))
    assert_allclose(load_model(tmp_path / "model.nc").predict_proba(X), expected, 0, 1e-6)


def test_the_marginal_likelihood_is_of_x_itself():
    of_logs = fitted("exact", "gaussian", np.log(X)).log_marginal_likelihood()
    assert_allclose(fitted("exact").log_marginal_likelihood(), of_logs - np.log(X).sum(axis=None))


def test_the_pymc_model_and_the_draws_name_the_scale():
    model = fitted("exact")
    names = {f"lognormal_{each}_of_log" for each in ("mean", "variance", "precision")}
    assert names <= set(model.model_.named_vars) & set(model.posterior_["posterior"].data_vars)
    again = model.with_posterior(model.posterior_)
    assert_allclose(again.predict_proba(X), model.predict_proba(X), atol=0.02)


@pytest.mark.parametrize("value", [0.0, -1.0, np.inf])
def test_a_value_with_no_logarithm_is_refused_by_column(value):
    wrong = X.assign(price=np.r_[value, X["price"][1:]])
    with pytest.raises(UserError, match="Column 'price' holds"):
        FrequentistNB(families="lognormal").fit(wrong, Y)
    with pytest.raises(UserError, match="Column 'price' holds"):
        BayesianNB("exact", families="lognormal").fit(X, Y).predict(wrong)


def test_every_analysis_of_the_parameters_takes_it():
    analyses = ["parameters", "checks", "regions"]
    results = compare(X, Y, ["mle", "exact"], families="lognormal", folds=3, analyses=analyses)
    assert "mean_of_log(dose | 0)" in set(results.table("parameters")["name"])
    assert results.table("checks")["p_value"].min() > 0.01
    assert results.table("regions")["x"].min() > 0


def test_on_hepatitis_it_matches_logging_the_laboratory_values(public_data):
    path, labs = public_data / "uci" / "hepatitis.arff", ["BILIRUBIN", "ALK_PHOSPHATE", "SGOT"]
    plain, declared = load(path), load(path, families=dict.fromkeys(labs, "lognormal"))
    by_hand = replace(plain, X=plain.X.assign(**np.log(plain.X[labs].astype(float))))
    scores = [compare(each, methods=["exact"]).summary for each in (plain, declared, by_hand)]
    losses = [each.set_index("metric")["mean"]["log_loss"] for each in scores]
    assert losses[1] == pytest.approx(losses[2])
    assert losses[1] < losses[0] - 0.05


def test_a_file_read_in_chunks_scores_the_same(tmp_path):
    X.assign(kind=Y).to_csv(path := tmp_path / "rows.csv", index=False)
    shared = {"methods": ["mle", "exact"], "target": "kind", "families": "lognormal"}
    streamed, whole = (compare(path, stream=each, **shared).summary for each in (True, False))
    assert_allclose(streamed["mean"], whole["mean"])
