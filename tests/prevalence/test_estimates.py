"""Maximum-likelihood shares and their confidence intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.naive_bayes import GaussianNB

from bayescmp import CalibratedNB, FrequentistNB, prevalence
from bayescmp.models.prevalence import new_rows
from bayescmp.models.prevalence.likelihood import (
    likeliest,
    likeliest_of_each,
    log_likelihood,
    profile_interval,
)


def overlapping(y, rng):
    return rng.normal(np.column_stack([y, y % 2]), 1.0)


def saerens(prob, trained):
    shares = trained
    for _ in range(5_000):
        adjusted = prob * shares / trained
        shares = (adjusted / adjusted.sum(axis=1, keepdims=True)).mean(axis=0)
    return shares


def of_a_test(positive, negative, trained=10**6):
    """Its sensitivity is 0.9, and its specificity 0.8."""
    weights = trained * np.array([0.9, 0.1, 0.2, 0.8])
    model = FrequentistNB().fit([["+"], ["-"]] * 2, ["sick", "sick", "well", "well"], weights)
    return prevalence(model, [["+"]] * positive + [["-"]] * negative).iloc[0, 1:].tolist()


@pytest.mark.parametrize("model", [FrequentistNB(), CalibratedNB()], ids=["mle", "calibrated"])
def test_the_estimate_is_that_of_the_usual_em(model):
    rng = np.random.default_rng(0)
    X = overlapping(y := rng.choice(3, 300, p=[0.2, 0.2, 0.6]), rng)
    new = overlapping(rng.choice(3, 400, p=[0.6, 0.3, 0.1]), rng)
    table, trained = prevalence(model.fit(X, y), new), np.bincount(y) / 300
    if isinstance(model, CalibratedNB):
        expected = saerens(model.predict_proba(new), (300 * trained + 1) / 303)
    else:
        expected = saerens(GaussianNB(var_smoothing=0).fit(X, y).predict_proba(new), trained)
    assert list(table) == ["class", "estimate", "lower", "upper"]
    np.testing.assert_allclose(table["estimate"], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_no_other_shares_are_likelier(seed):
    rng = np.random.default_rng(seed)
    classes, rows = rng.integers(2, 12), rng.integers(1, 60)
    table = rng.random((rows, classes)) ** rng.choice([0.01, 1, 30])
    counts = rng.integers(1, 10 ** rng.integers(1, 6), rows)
    best = likeliest(table, counts, np.full(classes, 1 / classes))
    assert best.min() >= 0 and best.sum() == pytest.approx(1)
    assert ((counts / (table @ best)) @ table).max() / counts.sum() < 1 + 1e-6  # Kuhn and Tucker


def test_the_profile_falls_by_the_chi_square_quantile_at_each_end():
    rng = np.random.default_rng(0)
    x = rng.normal(1.5 * rng.choice(3, 500))
    table, counts = stats.norm.pdf(x[:, None], [0, 1.5, 3]), np.ones(500)
    best = likeliest(table, counts, np.full(3, 1 / 3))
    for end in profile_interval(table, counts, best, 0.9)[:, 1]:
        found = optimize.minimize_scalar(
            lambda first, end=end: -np.log(table @ [first, end, 1 - first - end]).sum(),
            bounds=(0, 1 - end),
        )
        fall = log_likelihood(table, counts, best) + found.fun
        assert 2 * fall == pytest.approx(stats.chi2.ppf(0.9, 1), abs=0.02)


def test_one_test_gives_rogan_and_gladens_estimate_and_variance():
    estimate, lower, upper = of_a_test(4_100, 5_900, trained=2_000)
    variance = 0.41 * 0.59 / 10_000 + (0.3**2 * 0.9 * 0.1 + 0.7**2 * 0.8 * 0.2) / 2_000
    assert estimate == pytest.approx(0.3)
    assert (upper - lower) / 2 == pytest.approx(1.96 * np.sqrt(variance) / 0.7, rel=0.1)


def test_at_the_boundary_the_interval_has_width():
    estimate, lower, upper = of_a_test(15, 85)
    fall = np.subtract(*stats.binom.logpmf(15, 100, [0.2, 0.2 + 0.7 * upper]))
    assert (estimate, lower) == (0, 0)
    assert fall == pytest.approx(1.92, abs=0.02)


def test_columns_that_say_nothing_leave_the_training_shares():
    model = FrequentistNB().fit([["u"], ["v"]] * 4, [0] * 6 + [1] * 2)
    with pytest.warns(UserWarning, match="other shares"):
        table = prevalence(model, [["u"]] * 30 + [["v"]] * 20)
    np.testing.assert_allclose(table.iloc[:, 1:], [[0.75, 0, 1], [0.25, 0, 1]], atol=1e-6)


def test_impossible_rows_are_left_out():
    model = FrequentistNB().fit([["u", "u"], ["v", "v"]] * 50, [0, 1] * 50)
    possible = [["u", "u"]] * 3 + [["v", "v"]]
    with pytest.warns(UserWarning, match="leave out 2 rows"):
        table = prevalence(model, possible + [["u", "v"]] * 2)
    pd.testing.assert_frame_equal(table, prevalence(model, possible))
    assert table["estimate"].tolist() == pytest.approx([0.75, 0.25])


def test_nothing_is_known_of_a_class_with_no_training_rows():
    rng = np.random.default_rng(0)
    X, new = overlapping(y := np.arange(100) % 2, rng), overlapping(np.arange(80) % 4 // 3, rng)
    table = prevalence(FrequentistNB().partial_fit(X, y, classes=[0, 1, 2]), new)
    assert table.iloc[2].tolist() == [2, 0, 0, 1]
    np.testing.assert_allclose(table[:2], prevalence(FrequentistNB().fit(X, y), new), atol=0.05)


def test_a_few_weighted_rows_stand_for_many(monkeypatch):
    rng = np.random.default_rng(0)
    model = FrequentistNB().fit(2 * overlapping(y := np.arange(30_000) % 3, rng), y)
    new = 2 * overlapping(rng.choice(3, 4_000, p=[0.8, 0.17, 0.03]), rng)
    monkeypatch.setattr(new_rows, "_MOST_DRAWS", 200)
    every = prevalence(model, new)
    monkeypatch.setattr(new_rows, "MOST_REVISITED", 600)
    few = prevalence(model, new)
    np.testing.assert_allclose(few["estimate"], every["estimate"])
    np.testing.assert_allclose(few, every, atol=0.003)
    monkeypatch.setattr(new_rows, "MOST_HELD", 3_000)
    with pytest.warns(UserWarning, match="a random"):
        sampled = prevalence(model, new)
    assert (sampled["upper"] - sampled["lower"] > 1.3 * (every["upper"] - every["lower"])).all()


@pytest.mark.parametrize("noise", [0.02, 0.5, 30])
@pytest.mark.parametrize("start", [[0.2, 0.3, 0.5], [0.0, 0.5, 0.5]])
def test_many_tables_at_once_reach_the_maxima_of_each_alone(noise, start):
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(3, 40)) + noise * rng.normal(size=(30, 3, 40))
    tables, counts = np.exp(logs - logs.max(axis=1, keepdims=True)), rng.integers(1, 9, 40) * 1.0
    found = likeliest_of_each(tables, counts, np.array(start), 0.01)
    assert found.sum(axis=1) == pytest.approx(1) and found.min() >= 0
    for table, shares in zip(tables.mT, found, strict=True):
        top = log_likelihood(table, counts, likeliest(table, counts, np.full(3, 1 / 3)))
        assert log_likelihood(table, counts, shares) > top - 0.011
