import numpy as np
import pandas as pd
import pytest

from bayescmp import Dataset, load
from bayescmp.evaluation.recovery import recovery


def test_coverage_of_one_in_ten_from_ten_rows():
    # One in 18, smoothed, is 0.1.
    X = pd.DataFrame({"x": ([1] + [0] * 17) * 2})
    dataset = Dataset.from_arrays(X, [0] * 18 + [1] * 18, "bernoulli")
    table = recovery(dataset, sizes=[10], repeats=100_000)
    fixed = table[table["truth"] == "fixed"].set_index("interval")
    expected = pd.Series({"wilson": 0.929809, "wald": 0.649687, "credible": 0.929809})
    assert ((fixed["coverage"] - expected).abs() < 3 * fixed["coverage_se"]).all()
    assert fixed["coverage_se"].max() < 0.002
    assert fixed["bias"].to_dict() == pytest.approx(
        {"wald": 0, "wilson": 0, "credible": 2 / 12 - 0.1}, abs=0.001
    )
    assert fixed["rmse"]["wald"] == pytest.approx(np.sqrt(0.1 * 0.9 / 10), rel=0.01)


@pytest.mark.parametrize("name", ["sim-mixed", "sim-multinomial", "coin"])
def test_credible_intervals_cover_their_level_when_the_truth_comes_from_the_prior(name):
    table = recovery(load(name), sizes=[3, 30], repeats=3000)
    rows = table[(table["truth"] == "prior") & (table["interval"] == "credible")]
    assert len(rows) >= 2
    assert ((rows["coverage"] - 0.95).abs() < 3.5 * rows["coverage_se"]).all()
    assert rows["coverage_se"].max() < 0.005


def test_exact_confidence_intervals_keep_their_promise_at_fixed_parameters():
    table = recovery(load("sim-mixed"), sizes=[4], repeats=3000, level=0.8)
    fixed = table[table["truth"] == "fixed"].set_index("interval")
    errors = (fixed["coverage"] - 0.8) / fixed["coverage_se"]
    assert errors[["t", "chi-square"]].abs().max() < 3.5
    assert np.min(errors["exact"]) > 0  # counts are discrete, so this one over-covers
    assert (fixed.loc[["chi-square"], "bias"] < 0).all()


def test_intervals_narrow_with_the_root_of_the_rows():
    table = recovery(load("sim-gaussian"), sizes=[100, 400], repeats=100)
    widths = (
        table[table["truth"] == "fixed"].groupby(["interval", "rows"])["width"].mean().unstack()
    )
    np.testing.assert_allclose(widths[100] / widths[400], 2, rtol=0.05)
