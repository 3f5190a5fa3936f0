from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayescmp.analysis.agreement import coinciding, disagreements, distances
from bayescmp.analysis.elpd import compare_elpd, total_elpd
from bayescmp.analysis.gaps import correlated_t_test, gaps
from bayescmp.analysis.metrics import log_losses
from bayescmp.analysis.ranks import friedman, signed_rank_test, signed_ranks
from bayescmp.errors import UserError


@pytest.fixture(scope="module")
def benavoli(public_data):
    """Accuracies of nbc and of aode, each (54 sets, 100 folds)."""
    scores = {}
    for line in (public_data / "scores/benavoli-accuracies.txt").read_text().splitlines():
        if len(words := line.split()) == 1:
            rows = scores[words[0]] = []
        elif words:
            rows.append([float(word) / 100 for word in words[-100:]])
    return np.array(scores["nbc"]), np.array(scores["aode"])


@pytest.mark.parametrize(
    ("position", "expected"),
    [(0, (0, 0.04571, 0.95429)), (1, (0.00931, 0.90873, 0.08196)), (13, (0, 1, 0))],
)
def test_correlated_t_test_gives_benavolis_figures(benavoli, position, expected):
    nbc, aode = benavoli
    found = correlated_t_test(nbc[position], aode[position], rope=0.01, runs=10)
    assert found == pytest.approx(expected, abs=5e-6)


def test_signed_rank_test_gives_benavolis_figures(benavoli):
    nbc, aode = benavoli
    found = signed_rank_test(nbc.mean(axis=1), aode.mean(axis=1), rope=0.01)
    assert found == pytest.approx((0, 0.125, 0.875), abs=0.01)
    assert signed_rank_test(nbc, aode, rope=0.01) == pytest.approx(found)


@given(st.integers(0, 999), st.sampled_from([0, 0.01, 0.5]))
def test_swapping_the_methods_swaps_the_answer(seed, rope):
    a, b = np.random.default_rng(seed).random((2, 6))
    for test in (correlated_t_test, signed_rank_test):
        assert sum(test(a, b, rope)) == pytest.approx(1)
        assert test(a, b, rope) == pytest.approx(test(b, a, rope)[::-1], abs=1e-4)


@pytest.mark.parametrize("test", [correlated_t_test, signed_rank_test])
@pytest.mark.parametrize(
    ("a", "b", "rope", "cause"),
    [
        ([1, 2], [1], 0, "paired"),
        ([], [], 0, "paired"),
        ([1, np.nan], [1, 2], 0, "finite"),
        ([1, 2], [1, 2], -1, "rope"),
    ],
)
def test_bad_scores_are_refused(test, a, b, rope, cause):
    with pytest.raises(UserError, match=cause):
        test(a, b, rope)


def test_runs_must_divide_the_scores():
    with pytest.raises(UserError, match="2 run"):
        correlated_t_test([1, 2, 3, 4, 5], [1, 2, 3, 4, 6], runs=2)


def test_friedman_equals_scipys_with_ties():
    scores = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (14, 4)) + np.array([0, 0, 1, 2]))
    found, expected = friedman(scores), stats.friedmanchisquare(*scores.T.to_numpy())
    assert (found.statistic, found.p_value) == pytest.approx(expected)
    assert found.mean_ranks.index[0] == 3
    critical = stats.studentized_range.ppf(0.95, 4, np.inf) * np.sqrt(4 * 5 / (12 * 14))
    assert found.critical_difference == pytest.approx(critical, rel=1e-4)


def test_rounding_error_decides_no_rank():
    scores = pd.DataFrame({"a": [0.3, 0.6, 0.9], "b": np.array([0.3, 0.6, 0.9]) + 1e-15})
    assert friedman(scores).p_value == 1


def test_signed_ranks_leave_out_datasets_that_failed():
    scores = pd.DataFrame({"a": [0.9] * 9 + [np.nan], "b": [0.7] * 10})
    assert signed_ranks(scores)["p_better"].item() > 0.99


def test_gaps_agree_with_the_exported_test(predictions):
    a, b = predictions(repeats=2, blur=0.3), predictions(repeats=2, blur=0.5)
    gains = [-log_losses(each).reshape(10, -1).mean(axis=1) for each in (a, b)]
    gap = gaps({"a": a, "b": b}).iloc[0]
    expected = correlated_t_test(*gains, runs=2)
    assert (gap.p_better, gap.p_equivalent, gap.p_worse) == pytest.approx(expected)
    uncorrected = stats.ttest_rel(*gains).statistic
    assert gap.p_value == pytest.approx(2 * stats.t.sf(abs(uncorrected) / np.sqrt(3.5), 9))


def test_one_split_is_a_paired_t_test_on_rows(predictions):
    a, b = predictions(folds=1), predictions(folds=1, blur=0.3)
    expected = stats.ttest_rel(log_losses(a), log_losses(b))
    gap = gaps({"a": a, "b": b}).iloc[0]
    assert gap.p_value == pytest.approx(expected.pvalue)
    assert (gap.lower, gap.upper) == pytest.approx(expected.confidence_interval())


def test_a_tie_on_a_few_rows_is_not_equivalence(predictions):
    a, b = predictions(12, folds=2), predictions(12, folds=2, blur=0.001)
    assert gaps({"a": a, "b": b}).set_index("metric").outcome["accuracy"] == "unclear"


def test_methods_on_other_splits_are_refused(predictions):
    with pytest.raises(UserError, match="same splits"):
        gaps({"a": predictions(), "b": predictions(seed=1)})


def test_agreement_between_methods(predictions):
    a = predictions()
    runs = {"a": a, "b": predictions(blur=1.0), "c": replace(a, log_prob=a.log_prob + 1e-13)}
    assert coinciding(runs) == [("a", "c")]
    assert (distances(runs)["largest"] < 1e-9).tolist() == [False, True, False]
    apart = np.abs(np.exp(a.rows.log_truth) - np.exp(runs["b"].rows.log_truth))
    worst = disagreements(runs).iloc[0]
    assert (worst["row"], worst["spread"]) == pytest.approx((a.row[apart.argmax()], apart.max()))


def test_elpd_differences_are_paired():
    values = -np.random.default_rng(0).exponential(size=50)
    table = compare_elpd({"worse": values - 0.1, "best": values})
    assert table["method"].tolist() == ["best", "worse"]
    assert table.loc[1, ["difference", "difference_se"]].tolist() == pytest.approx([-5, 0])
    assert total_elpd(values) == pytest.approx((values.sum(), 50 * stats.sem(values)))


def test_two_rows_settle_nothing(predictions):
    good = predictions(2, folds=2)
    bad = replace(good, log_prob=np.log(np.where(np.eye(3)[good.truth], 0.02, 0.49)))
    good = replace(good, log_prob=np.log(np.where(np.eye(3)[good.truth], 0.98, 0.01)))
    assert set(gaps({"a": good, "b": bad})["outcome"]) == {"unclear"}


def test_no_method_is_better_while_the_interval_holds_zero(predictions):
    pairs = (
        {"a": predictions(60, seed=seed), "b": predictions(60, blur=1.5, seed=seed)}
        for seed in range(40)
    )
    table = pd.concat(map(gaps, pairs))
    borderline = table[(table["p_better"] >= 0.95) & (table["lower"] * table["upper"] <= 0)]
    assert len(borderline) and set(borderline["outcome"]) == {"unclear"}
