"""Worked examples from textbooks, and inputs on which naive Bayes tools commonly go wrong."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse, stats

from bayescmp import BayesianNB, FrequentistNB, Prior, UserError, load

NAN = np.nan
MLE, LAPLACE, EXACT = (
    FrequentistNB,
    lambda **k: FrequentistNB(1, **k),
    lambda **k: BayesianNB("exact", **k),
)


def first(model, X, y, query):
    """The probability of the first class."""
    return model.fit(X, list(y)).predict_proba(query)[0, 0]


def digits(value):
    return approx(value, abs=6e-7)


@pytest.mark.parametrize(
    ("model", "expected"),
    [(MLE(), 0.75), (LAPLACE(), 28 / 43), (EXACT(), 28 / 43), (LAPLACE(class_smoothing=0), 0.64)],
)
def test_li_hang(model, expected):
    X = list(map(list, zip([1] * 5 + [2] * 5 + [3] * 5, "SMMSSSMMLLLMMLL", strict=True)))
    y = [-1, -1, 1, 1, -1, -1, -1, 1, 1, 1, 1, 1, 1, 1, -1]
    assert first(model.set_params(families="categorical"), X, y, [[2, "S"]]) == approx(expected)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (MLE(), [0.057324, 0, 0.942676]),
        (MLE(ddof=1), [0.197816, 0, 0.802184]),
        (EXACT(prior=Prior(mean=0.5, kappa=1, shape=1, rate=0.01)), [0.441323, 0.061780, 0.496897]),
    ],
)
def test_six_points(model, expected):
    X = [[0.8, 0.8], [0.9, 0.9], [0.2, 0.2], [0.1, 0.1], [0.1, 0.9], [0.2, 0.8]]
    assert model.fit(X, [1, 1, 2, 2, 3, 3]).predict_proba([[0.49, 0.7]])[0] == digits(expected)


def coin(model, heads, tosses, **options):
    X = (np.arange(tosses) < heads)[:, None] * 1.0
    table = model.set_params(families="bernoulli").fit(X, [0] * tosses).parameters(**options)
    return table.query("family == 'bernoulli'")[["estimate", "lower", "upper"]].to_numpy()[0]


def test_coin_intervals():
    assert coin(MLE(), 49, 80, proportions="wald") == digits([0.6125, 0.505744, 0.719256])
    assert coin(MLE(), 49, 80) == digits([0.6125, 0.502937, 0.711754])
    assert coin(EXACT(), 49, 80) == digits([0.609756, 0.502575, 0.711864])
    assert coin(MLE(), 2, 2, proportions="wald") == digits([1, 1, 1])
    assert coin(MLE(), 2, 2) == digits([1, 0.342380, 1])
    assert coin(EXACT(), 2, 2) == digits([0.75, 0.292402, 0.991596])
    assert coin(MLE(), 2, 3)[0] == approx(2 / 3)


def test_gaussian_and_poisson_intervals_are_scipys():
    x = np.array([3.0, 0, 4, 1, 5, 9, 2])
    table = MLE(families={1: "poisson"}).fit(np.c_[x, x], [0] * 7).parameters(0.9)
    bounds = table.set_index("parameter")[["lower", "upper"]]
    assert list(bounds.loc["mean"]) == approx(stats.ttest_1samp(x, 0).confidence_interval(0.9))
    assert list(bounds.loc["variance"]) == approx(7 * x.var() / stats.chi2(6).ppf([0.95, 0.05]))
    assert stats.poisson(7 * bounds.loc["rate", "lower"]).sf(23) == approx(0.05)
    assert stats.poisson(7 * bounds.loc["rate", "upper"]).cdf(24) == approx(0.05)


@pytest.mark.parametrize(
    ("model", "expected"), [(LAPLACE(), [0.076420, 0.906064]), (EXACT(), [0.076061, 0.905917])]
)
def test_harringtons_posts(model, expected):
    X, queries = np.zeros((6, 32)), np.zeros((2, 32))
    X[0, :6], X[3, :6] = [1, 3, 1, 0, 0, 19], [0, 0, 0, 3, 1, 15]
    X[1, 6:], X[4, 6:] = 1e-12, 1e-12
    queries[0, :3], queries[1, 3:5] = 1, 1
    model.fit(sparse.csr_array(X), [0, 0, 0, 1, 1, 1])
    assert model.predict_proba(queries)[:, 1] == digits(expected)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (LAPLACE(class_smoothing=0, families="multinomial"), 0.689759),
        (LAPLACE(class_smoothing=0, families="bernoulli"), 0.191067),
        (EXACT(families="multinomial"), 0.512545),
    ],
)
def test_manning(model, expected):
    X = [[2, 1, 0, 0, 0, 0], [2, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 1, 1]]
    assert first(model, X, "aaab", [[3, 0, 0, 0, 1, 1]]) == digits(expected)


@pytest.mark.parametrize("name", ["watermelon3_gbk.csv", "watermelon3_utf8_bom.csv"])
def test_watermelons(public_data, name):
    melons = load(public_data / "textbook" / name, "好瓜")
    assert MLE(ddof=1).fit(melons).predict_proba(melons)[0, 1] == digits(0.998692)


def test_tennis(public_data):
    days = load(public_data / "textbook" / "weather.nominal.arff")
    query = pd.DataFrame([["sunny", "cool", "high", "TRUE"]], columns=days.X.columns)
    assert MLE().fit(days).predict_proba(query)[0, 0] == digits(0.795417)


def test_normal_gamma_predictive_density():
    model = EXACT(prior=Prior(mean=0, kappa=1, shape=1, rate=1)).fit([[-1.0], [1.0]], [0, 0])
    joint = model.fit_.predictor.joint([np.zeros((1, 1))], np.empty((1, 1)))
    assert np.exp(joint.item()) == digits(0.324760)


def test_an_unseen_level_is_skipped_unless_declared():
    assert first(MLE(), [["u"], ["u"], ["v"]], "AAB", [["w"]]) == approx(2 / 3)
    declared = pd.DataFrame({"x": pd.Categorical(list("uuv"), categories=list("uvw"))})
    query = pd.DataFrame({"x": ["w"]})
    assert first(LAPLACE(class_smoothing=0), declared, "AAB", query) == approx(8 / 13)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_zero_times_log_zero_is_zero(form):
    model = MLE(families="multinomial")
    assert first(model, form([[2, 0], [1, 1]]), "AB", form([[1, 0]])) == approx(2 / 3)


@pytest.mark.parametrize("change", [lambda x: x, lambda x: x * 1e-8, lambda x: x + 1e9])
def test_a_wide_column_does_not_drown_a_narrow_one(change):
    X = np.c_[change(np.array([0.0, 2, 4, 6])), [-1e6, 1e6] * 2]
    assert first(MLE(), X, "AABB", [[change(2.0), 0]]) == approx(0.98201, abs=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "categorical", "bernoulli", "poisson", "binned"])
def test_a_constant_column_says_nothing(family):
    assert first(MLE(families=family), [[5], [5], [5]], "AAB", [[5]]) == approx(2 / 3)


@pytest.mark.parametrize(
    "family", ["gaussian", "categorical", "bernoulli", "poisson", "binned", "multinomial"]
)
def test_a_missing_value_is_left_out(family):
    assert first(MLE(families=family), [[0], [2], [NAN], [4], [6]], "AAABB", [[NAN]]) == approx(0.6)


def test_two_thousand_columns_do_not_underflow():
    X = np.repeat([1, 1, 1, 0, 0, 1, 1, 0, 0, 0], 2000).reshape(10, 2000)
    query = [np.arange(2000) < 1001]
    assert first(MLE(families="bernoulli"), X, "AAAAABBBBB", query) == approx(9 / 13)


def test_columns_are_matched_by_name():
    X, query = pd.DataFrame({"a": [3, 0], "b": [0, 3]}), pd.DataFrame({"b": [0], "a": [1]})
    assert first(LAPLACE(families="multinomial"), X, "AB", query) == approx(0.8)
    with pytest.raises(UserError, match="absent: b"):
        first(MLE(), X, "AB", query.rename(columns={"b": "c"}))


def test_a_row_that_no_class_can_produce_gets_the_class_prior():
    model = MLE().fit([["u", "p"], ["u", "p"], ["v", "q"]], list("AAB"))
    assert model.predict_proba([["u", "q"], ["u", "p"]]) == approx(
        np.array([[2 / 3, 1 / 3], [1, 0]])
    )


def test_priors_that_sum_to_one_only_on_paper():
    assert first(MLE(class_prior=[0.7, 0.2, 0.1]), [[1.0]] * 3, "ABC", [[1.0]]) == approx(0.7)
    with pytest.raises(UserError, match="sum to 1"):
        first(MLE(class_prior=[0.7, 0.2, 0.2]), [[1.0]] * 3, "ABC", [[1.0]])


def test_a_class_with_no_rows_is_impossible_under_mle():
    model = MLE().partial_fit([[0.0], [2.0]], ["a", "c"], classes=["a", "b", "c"])
    assert model.predict_proba([[1.0]])[0] == approx([0.5, 0, 0.5])


def test_labels_out_of_order():
    model = MLE().fit([["u"], ["u"], ["v"]], list("zza"))
    assert list(model.classes_) == ["a", "z"]
    assert list(model.predict([["u"], ["v"]])) == ["z", "a"]


def test_one_huge_outlier_leaves_the_other_classes_alone():
    X = np.r_[0, 2, 4, 6, 10, 1e9][:, None]
    assert first(MLE(), X, "AABBCC", [[2.0]]) == approx(0.98201, abs=1e-5)
