import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest

from bayescmp import BayesianNB, Dataset, FrequentistNB, Prior, UserError, leave_one_out, load
from bayescmp.evaluation.pointwise import with_log_likelihood
from bayescmp.evaluation.sampler import against_exact, calibrate, rank_histograms
from bayescmp.sampling import factors

# One shape of model, and so one compilation, serves every test that samples.
SMALL = load("sim-mixed", knobs={"rows": 60, "columns": 4, "classes": 2})


@pytest.fixture(scope="module")
def sampled():
    return BayesianNB("pymc", Prior(mean=0, rate=1), random_state=0).fit(SMALL)


def loo(model, dataset):
    with warnings.catch_warnings(action="ignore"):  # of high Pareto k
        return az.loo(with_log_likelihood(model, dataset, dataset.y), pointwise=True)


def test_psis_estimates_the_exact_leave_one_out_probability_of_the_class(sampled):
    codes = np.searchsorted(sampled.classes_, SMALL.y)
    exact = leave_one_out(sampled, SMALL)[np.arange(60), codes]
    in_sample = sampled.predict_log_proba(SMALL)[np.arange(60), codes]
    found = loo(sampled, SMALL)
    assert in_sample.sum() - exact.sum() > 2
    assert found.elpd == pytest.approx(exact.sum(), abs=0.3)
    assert np.abs(found.elpd_i - exact).mean() < 0.01


def test_arviz_compares_fits(sampled):
    stubborn = BayesianNB("exact", Prior(alpha=1e3, kappa=1e3, shape=1e3), random_state=0).fit(
        SMALL
    )
    models = {"stubborn": stubborn, "sampled": sampled}
    trees = {name: with_log_likelihood(model, SMALL.X, SMALL.y) for name, model in models.items()}
    with warnings.catch_warnings(action="ignore"):
        assert az.compare(trees).index.tolist() == ["sampled", "stubborn"]


def test_rows_that_are_certain_do_not_break_psis():
    x = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [1e3]], 200, axis=0)
    dataset = Dataset.from_arrays(x, np.repeat([0, 1], 200))
    found = loo(BayesianNB("exact", Prior(rate=1), draws=100, random_state=0).fit(dataset), dataset)
    assert found.elpd == pytest.approx(0, abs=1e-3)
    assert found.pareto_k.max() < 0.7


def test_a_model_without_draws_or_with_other_classes_is_refused(sampled):
    with pytest.raises(UserError, match="leave_one_out"):
        with_log_likelihood(FrequentistNB().fit(SMALL), SMALL.X, SMALL.y)
    with pytest.raises(UserError, match="classes"):
        with_log_likelihood(sampled, SMALL.X, ["other"] * 60)


def test_sampled_moments_are_within_monte_carlo_error_of_the_exact(sampled):
    table = against_exact(sampled)
    np.testing.assert_allclose(table["mean"], sampled.parameters()["estimate"])
    assert table["z"].abs().max() < 4
    np.testing.assert_allclose(table["sd"], table["exact_sd"], rtol=0.1)


def test_ranks_are_level_until_a_chain_sticks(sampled):
    table = rank_histograms(sampled)
    assert table["count"].between(20, 85).all()
    assert (table["expected"] == 50).all()
    stuck = BayesianNB("exact", random_state=0).fit(SMALL)
    stuck.fitted.sample.points[1].mean[:1000, 1, 0] += 100
    worst = rank_histograms(stuck, most=1)
    assert worst["name"][0] == f"mean({SMALL.X.columns[0]} | {stuck.classes_[1]})"
    assert worst["count"][:20].tolist() == [0] * 15 + [200] * 5


def test_the_sampler_passes_simulation_based_calibration():
    tests, histograms = calibrate(SMALL, repeats=120)
    assert len(tests) == len(BayesianNB("exact").fit(SMALL).parameters())
    assert tests["p_value"].min() * len(tests) > 0.01
    assert (histograms.groupby("name")["count"].sum() == 120).all()


def test_a_likelihood_that_counts_each_row_four_times_fails_it(monkeypatch):
    declare = factors.StickBreaking.declare

    def overcount(dim, successes, failures, **prior):
        declare(dim, successes=4 * successes, failures=4 * failures, **prior)

    monkeypatch.setattr(factors.StickBreaking, "declare", staticmethod(overcount))
    dataset = Dataset.from_arrays(pd.DataFrame({"x": list("uvuv")}), [0, 0, 1, 1])
    tests, _ = calibrate(dataset, repeats=120)
    assert tests["p_value"].min() * len(tests) < 1e-4
