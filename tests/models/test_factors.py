"""`explain` and `predict_joint_log_proba`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse, special, stats
from sklearn import naive_bayes

from bayescmp import (
    BayesianNB,
    CalibratedNB,
    ComplementNB,
    FrequentistNB,
    Text,
    UserError,
    WeightedNB,
    explain,
    load,
)

MAIL = ["win a free prize", "free cash now now", "lunch at noon", "see you at lunch", "call now"]
KINDS = ["spam", "spam", "ham", "ham", "ham"]
FAMILIES = {"visits": "poisson", "flag": "bernoulli", "skewed": "binned", "note": "text"}
FAMILIES |= {"red": "multinomial", "blue": "multinomial", "title": Text("bernoulli")}


@pytest.fixture(scope="module")
def mixed():
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    words = np.array(["aa", "bb", "cc", "dd", "ee", "ff"])
    X = pd.DataFrame(
        {
            "height": rng.normal(170 + 3 * y, 4),
            "colour": np.array(list("uvw"))[(y + (rng.random(60) < 0.4)) % 3],
            "visits": rng.poisson(1 + 2 * y),
            "flag": 1.0 * (rng.random(60) < 0.2 + 0.3 * y),
            "red": rng.poisson(1 + y),
            "blue": rng.poisson(2, 60),
            "skewed": rng.exponential(1 + y),
            "note": [" ".join(rng.choice(words[k : k + 4], 5)) for k in y],
            "title": [" ".join(rng.choice(words[k : k + 4], 2)) for k in y],
            "constant": 1.0,
        }
    )
    return X, y


def logs(table):
    return table.filter(like="log_p_").to_numpy()


@pytest.mark.parametrize(
    "form",
    [
        lambda row: row,
        lambda row: row.iloc[0],
        lambda row: dict(row.iloc[0][::-1]),
        lambda row: row.iloc[0].tolist(),
        lambda row: row.to_numpy()[0],
    ],
)
def test_li_hangs_query_is_a_fifteenth_against_a_forty_fifth(form):
    data = load("li-hang", families="categorical")
    row = pd.DataFrame([[2, "S"]], columns=data.X.columns)
    table = explain(FrequentistNB().fit(data), form(row))
    assert table["p_-1"].tolist() == approx([6 / 15, 2 / 6, 3 / 6, 1 / 15, 0.75])
    assert table["p_1"].tolist() == approx([9 / 15, 3 / 9, 1 / 9, 1 / 45, 0.25])


@pytest.mark.parametrize(
    "model",
    [
        FrequentistNB(),
        FrequentistNB(1),
        CalibratedNB(),
        ComplementNB(),
        WeightedNB(),
        BayesianNB("map"),
        BayesianNB("exact"),
        BayesianNB("pymc", draws=100, random_state=0),
        BayesianNB("hierarchical", draws=100, random_state=0),
    ],
    ids=repr,
)
def test_the_factors_multiply_to_what_the_model_predicts(model, mixed):
    X, y = mixed
    model.set_params(families=FAMILIES).fit(X, y)
    odd = {"height": None, "colour": "new", "red": np.nan, "note": "aa zz aa ff", "title": None}
    for row in dict(X.iloc[1]), dict(X.iloc[2]) | odd, dict.fromkeys(X):
        table, frame = explain(model, row), pd.DataFrame([row])
        *factors, product, probability = logs(table)
        assert_allclose(np.sum(factors, axis=0), product, atol=1e-8)
        assert_allclose(product, model.predict_joint_log_proba(frame)[0])
        assert_allclose(probability, model.predict_log_proba(frame)[0])
        if np.isfinite(product).any():
            assert_allclose(product - special.logsumexp(product), probability, atol=1e-9)
        integrates = isinstance(model, WeightedNB) or getattr(model, "inference", "map") != "map"
        together = set(table.query("value == '(together)'")["factor"])
        assert together <= ({"note", "title", "2 multinomial columns"} if integrates else set())


def test_what_is_left_out_says_why(mixed):
    X, y = mixed
    row = dict(X.iloc[0]) | {"height": None, "colour": "new", "note": "zz aa", "title": None}
    table = explain(FrequentistNB(1, families=FAMILIES).fit(X, y), row).query("note != ''")
    assert table[["factor", "value", "note"]].to_numpy().tolist() == [
        ["height", "", "left out: missing"],
        ["colour", "new", "left out: not seen in training"],
        ["note", "zz", "left out: not seen in training"],
        ["title", "", "left out: missing"],
        ["constant", "1", "left out: training says nothing of it"],
    ]
    assert not logs(table).any()


def test_telling_words_come_first_and_a_long_document_keeps_its_logs():
    model = FrequentistNB(1).fit(MAIL, KINDS)
    table = explain(model, "Now: FREE prize, free")
    assert table["value"][1:4].tolist() == ["free", "prize", "now"]
    assert table["p_spam"][1] == approx((3 / 18) ** 2)  # 7 words in spam, and 11 in all
    long = explain(model, "free " * 5000)
    assert long["log_p_spam"].iloc[-2] == approx(np.log(3 / 7) + 5000 * np.log(3 / 18))


def test_the_remainder_of_an_integrated_document_is_that_of_polyas_urn():
    table = explain(BayesianNB("exact").fit(MAIL, KINDS), "free prize")
    assert table["value"][3] == "(together)"
    assert table["p_spam"][1:4].tolist() == approx([3 / 18, 2 / 18, 18 / 19])


def test_absent_words_count_under_bernoulli_and_may_rule_a_class_out():
    table = explain(FrequentistNB(families="bernoulli").fit(MAIL, KINDS), "now")
    assert table["value"][1:3].tolist() == ["now", "(absent)"]
    assert table["p_spam"][1:3].tolist() == approx([1 / 2, 0])  # every spam holds "free"
    assert table["p_ham"][1:3].tolist() == approx([1 / 3, (1 / 3) ** 2 * (2 / 3) ** 4])


@pytest.mark.parametrize("family", ["multinomial", "bernoulli", "poisson", "gaussian"])
def test_a_wide_sparse_row_factorises_with_no_remainder(family):
    X = sparse.csr_array(np.random.default_rng(0).poisson(0.1, (30, 600)))
    model = FrequentistNB(1, families=family, variance_smoothing=1).fit(X, np.arange(30) % 2)
    table = explain(model, X[3])
    assert "(together)" not in set(table["value"])
    assert_allclose(logs(table)[:-2].sum(axis=0), model.predict_joint_log_proba(X[[3]])[0])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1.0], "has 2 values"),
        ([[1.0, 2.0], [3.0, 4.0]], "one row, not 2"),
        (["tall", 1.0], "must hold numbers"),
        ([np.inf, 1.0], "infinity"),
    ],
)
def test_a_bad_row_is_refused(row, message):
    model = FrequentistNB().fit([[0.0, 1], [1, 3], [4, 5], [6, 8]], [0, 0, 1, 1])
    with pytest.raises(UserError, match=message):
        explain(model, row)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (FrequentistNB(), naive_bayes.GaussianNB(var_smoothing=0)),
        (FrequentistNB(1, 0, families="multinomial"), naive_bayes.MultinomialNB()),
        (FrequentistNB(1, 0, families="bernoulli"), naive_bayes.BernoulliNB()),
        (FrequentistNB(1, 0, families="categorical"), naive_bayes.CategoricalNB()),
        (ComplementNB(), naive_bayes.ComplementNB()),
    ],
)
def test_the_joint_is_scikit_learns(ours, theirs):
    X, y = np.random.default_rng(0).integers(0, 4, (80, 5)), np.arange(80) % 3
    expected = theirs.fit(X, y).predict_joint_log_proba(X)
    assert_allclose(ours.fit(X, y).predict_joint_log_proba(X), expected)


def test_the_joint_of_a_lognormal_is_a_density_of_the_value_itself():
    model = FrequentistNB(families="lognormal").fit(np.exp([[0], [2], [4], [6]]), [0, 0, 1, 1])
    expected = np.log(0.5) + stats.lognorm.logpdf(7.0, 1, scale=np.exp([1, 5]))
    assert_allclose(model.predict_joint_log_proba([[7.0]])[0], expected)


def test_the_joint_of_counts_has_their_factorials():
    X, y, new = [[1, 0], [3, 0], [8, 0]], [0, 0, 1], [[40, 5], [np.nan, 5]]
    prior = np.log([2 / 3, 1 / 3])
    joint = FrequentistNB(families="poisson").fit(X, y).predict_joint_log_proba(new)
    assert_allclose(joint, [prior + stats.poisson.logpmf(40, [2, 8]), prior])
    joint = BayesianNB("exact", families="poisson").fit(X, y).predict_joint_log_proba(new)
    rate = np.array([2, 1]) + 1 / 4
    expected = np.log([3 / 5, 2 / 5]) + stats.nbinom.logpmf(40, [5, 9], rate / (rate + 1))
    assert_allclose(joint[0], expected)
