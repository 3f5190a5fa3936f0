import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayescmp import (
    BayesianNB,
    FrequentistNB,
    UserError,
    WeightedNB,
    contributions,
    credible_intervals,
    load,
)
from bayescmp.methods.table import make_estimator
from bayescmp.models import draws


@pytest.fixture(scope="module")
def mixed():
    return load("sim-mixed", knobs={"rows": 150, "missing": 0.1})


def test_the_interval_of_a_coin_is_its_beta_posteriors():
    X, y = pd.DataFrame(index=range(30)), [0] * 21 + [1] * 9
    lower, upper = credible_intervals(BayesianNB("exact").fit(X, y), X[:1], level=0.8)
    assert [lower[0, 1], upper[0, 1]] == pytest.approx(stats.beta(10, 22).interval(0.8), abs=0.012)


def test_intervals_match_a_direct_simulation():
    X, y = [["u"]] * 12 + [["v"]] * 8, [0] * 9 + [1] * 3 + [0] * 2 + [1] * 6
    share, given_0, given_1 = np.random.default_rng(1).beta([12, 10, 4], [10, 3, 7], (10**5, 3)).T
    chance = share * given_0 / (share * given_0 + (1 - share) * given_1)
    lower, upper = credible_intervals(BayesianNB("exact").fit(X, y), [["u"]], level=0.9)
    assert [lower[0, 0], upper[0, 0]] == pytest.approx(np.quantile(chance, [0.05, 0.95]), abs=0.02)
    assert lower[0, 1] == pytest.approx(1 - upper[0, 0], abs=1e-6)


@pytest.mark.parametrize("most_held", [2**24, 2**11], ids=["draws kept", "drawn again"])
def test_a_rows_interval_depends_on_the_seed_but_not_on_other_rows(mixed, most_held, monkeypatch):
    monkeypatch.setattr(draws, "_MOST_HELD", most_held)
    model = BayesianNB("exact").fit(mixed)
    among_others = np.array(credible_intervals(model, mixed.X))[:, 40:42]
    np.testing.assert_allclose(credible_intervals(model, mixed.X[40:42]), among_others, rtol=1e-5)
    assert not np.allclose(credible_intervals(model, mixed.X[40:42], seed=1), among_others)


@pytest.mark.parametrize("method", ["exact", "map", "weighted"])
def test_with_many_rows_intervals_close_in_on_the_prediction(method):
    data = load("sim-mixed", knobs={"rows": 20_000, "correlation": 0.8})
    model = make_estimator(method).fit(data)
    prob, (lower, upper) = model.predict_proba(data.X[:50]), credible_intervals(model, data.X[:50])
    assert ((lower - 1e-4 < prob) & (prob < upper + 1e-4)).all()
    assert (upper - lower).mean() < 0.06  # the widest are from bins of some 300 rows


def test_a_point_estimate_has_no_credible_interval(mixed):
    with pytest.raises(UserError, match="posterior"):
        credible_intervals(FrequentistNB().fit(mixed), mixed)


@pytest.mark.parametrize("method", ["smoothed", "map", "exact", "weighted"])
def test_contributions_add_up_to_the_log_odds(mixed, method):
    model = make_estimator(method).fit(mixed)
    table, ordered = contributions(model, mixed), np.sort(model.predict_log_proba(mixed))
    assert np.array_equal(table["likeliest"], model.predict(mixed))
    np.testing.assert_allclose(table["log_odds"], ordered[:, -1] - ordered[:, -2])
    np.testing.assert_allclose(table.iloc[:, 3:].sum(axis=1), table["log_odds"], atol=1e-9)


@pytest.mark.parametrize("method", ["exact", "complement"])
def test_a_text_contributes_as_a_whole(method):
    X = pd.DataFrame({"text": ["aa bb", "aa cc", "cc dd dd"], "size": [1.0, 2.0, 4.0]})
    model = make_estimator(method).set_params(families={"text": "text"}).fit(X, [0, 0, 1])
    table = contributions(model, X)
    assert list(table.columns[4:]) == ["log_odds_text", "log_odds_size"]
    np.testing.assert_allclose(table.iloc[:, 3:].sum(axis=1), table["log_odds"])


def test_a_contribution_is_the_columns_own_log_likelihood_ratio():
    iris = load("iris")
    X, y = iris.X[::-1], iris.y[::-1]
    table = contributions(FrequentistNB().fit(X, y), X)
    assert table.index.equals(X.index)
    for name, column in X.items():
        mean, sd = column.groupby(y).mean(), column.groupby(y).std(ddof=0)
        first, second = (
            stats.norm.logpdf(column, mean[table[which]], sd[table[which]])
            for which in ("likeliest", "runner_up")
        )
        np.testing.assert_allclose(table[f"log_odds_{name}"], first - second, atol=1e-5)


def test_each_column_has_one_contribution_in_the_datas_order_and_none_when_missing():
    penguins = load("penguins")
    table = contributions(WeightedNB().fit(penguins), penguins)
    names = [*penguins.X, "(missing cells)"]
    assert list(table.columns[4:]) == [f"log_odds_{name}" for name in names]
    assert not table.iloc[:, 4:-1].to_numpy()[penguins.X.isna()].any()


def test_zero_probabilities_give_infinite_odds_and_an_impossible_row_only_the_prior():
    model = FrequentistNB().fit([["u", "s"], ["u", "s"], ["v", "t"]], ["a", "a", "b"])
    table = contributions(model, [["v", "t"], ["u", "t"]])
    assert table.iloc[0, 2:].tolist() == pytest.approx([np.inf, -np.log(2), np.inf, np.inf])
    assert table.iloc[1, 2:].tolist() == pytest.approx([np.log(2), np.log(2), 0, 0])


def test_a_very_wide_block_counts_as_one_column():
    X = np.random.default_rng(0).normal(size=(20, 600))
    table = contributions(BayesianNB("exact").fit(X, np.arange(20) % 2), X)
    np.testing.assert_allclose(table["log_odds_600 gaussian columns"], table["log_odds"])
