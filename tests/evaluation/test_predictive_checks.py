import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayescmp import Dataset, Prior, load
from bayescmp.evaluation.checks import predictive_checks


@pytest.mark.parametrize("name", ["sim-mixed", "sim-multinomial"])
def test_data_from_the_model_pass(name):
    table = predictive_checks(load(name, knobs={"missing": 0.1 * (name == "sim-mixed")}))
    assert len(table) > 30
    assert (table["p_value"] < 0.05).mean() < 0.08


def test_skewed_and_overdispersed_columns_are_caught():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"fine": rng.normal(size=400), "skewed": rng.lognormal(size=400)})
    X["bursty"], y = rng.negative_binomial(1, 0.2, 400), np.arange(400) % 2
    table = predictive_checks(Dataset.from_arrays(X, y, {"bursty": "poisson"}))
    assert table["p_value"].is_monotonic_increasing
    checks = table[table["class"] == "0"].set_index(["column", "statistic"]).sort_index()
    failed = set(checks.index[checks["p_value"] < 0.02])
    assert failed >= {("skewed", "skewness"), ("bursty", "sd"), ("bursty", "zeros")}
    assert "fine" not in dict(failed)
    assert checks["observed"]["skewed", "skewness"] == pytest.approx(stats.skew(X["skewed"][::2]))


def test_a_prior_at_odds_with_the_data_shows_in_the_prior_range_alone():
    table = predictive_checks(load("iris"), Prior(mean=50, kappa=0.01, shape=5, rate=0.05))
    means = table[table["statistic"] == "mean"]
    assert (means["observed"] < means["prior_lower"]).all()
    assert means["observed"].between(means["posterior_lower"], means["posterior_upper"]).all()


def test_binned_and_constant_columns_and_no_columns_are_handled():
    X = pd.DataFrame({"x": np.arange(40.0) ** 2, "same": 1.0, "half": [1, np.nan, 2, np.nan] * 10})
    table = predictive_checks(Dataset.from_arrays(X, np.arange(40) % 2, {"x": "binned"}))
    assert set(table["column"] + table["class"]) == {"x0", "x1", "half0"}
    assert predictive_checks(load("coin")).empty
