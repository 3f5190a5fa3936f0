"""Twins, columns that give the class away, and families that do not fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bayescmp import Dataset
from bayescmp.evaluation.giveaways import giveaways
from bayescmp.evaluation.misfit import INSTEAD, misfits
from bayescmp.evaluation.narrowing import used_columns
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.twins import kinds_of_row, twins, with_copies_grouped
from bayescmp.evaluation.validation import Validation


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def labelled(X, **more):
    return Dataset.from_arrays(X, np.arange(X.shape[0]) % 2, **more)


def found(dataset, test=None, **protocol):
    return twins(Validation(dataset, Protocol(**protocol), test))


@pytest.mark.parametrize("protocol", [{}, {"folds": "loo"}, {"holdout": 0.3}, {"repeats": 2}])
def test_twins_are_counted_as_a_plain_search_counts_them(rng, protocol):
    X = pd.DataFrame(rng.choice([0, 1, np.nan], (60, 4)))
    validation = Validation(labelled(X), Protocol(**protocol))
    texts, listed = np.array(list(map(str, X.to_numpy()))), validation.schedule.listed
    splits = listed.row if protocol.get("folds") else listed.split
    first = slice(len(listed.row) // listed.repeats)
    expected = [
        texts[row] in np.delete(texts, listed.row[splits == split])
        for row, split in zip(listed.row[first], splits[first], strict=True)
    ]
    assert twins(validation)[:2] == (len(expected), sum(expected))


@pytest.mark.parametrize("kind", ["independent", "dependent", "one-hot", "sparse"])
def test_twins_by_chance_raise_no_alarm(rng, kind):
    X = pd.DataFrame(rng.integers(0, 3, (500, 5)))
    if kind == "dependent":  # two parties, whose members seldom break ranks
        X = pd.DataFrame((rng.random((500, 16)) < 0.1) ^ (rng.random((500, 1)) < 0.5))
    elif kind != "independent":
        X = pd.get_dummies(X.astype(str))
    result = found(labelled(sparse.csr_array(X.to_numpy(float)) if kind == "sparse" else X))
    assert result.twinned > 100 and result.beyond_chance < 0.03 * result.tested


@pytest.mark.parametrize("kind", ["numbers", "sparse", "text"])
def test_some_copied_rows_are_beyond_chance(rng, kind):
    X = rng.integers(0, 9, (200, 12))[[*range(200), *range(30)]]
    texts = pd.DataFrame({"t": [" ".join(f"w{at}x{x}" for at, x in enumerate(row)) for row in X]})
    dataset = {
        "numbers": labelled(X),
        "sparse": labelled(sparse.csr_array(X)),
        "text": labelled(texts, families="text"),
    }[kind]
    result = found(dataset)
    assert 45 < result.beyond_chance == result.twinned <= 60


def test_a_doubled_file_is_caught_even_where_rows_have_near_twins(rng):
    X = np.unique(rng.integers(0, 3, (400, 5)), axis=0)
    assert found(labelled(np.vstack([X, X]))).beyond_chance > 1.5 * len(X)


def test_a_test_set_is_searched_too(rng):
    X = rng.normal(size=(60, 6))
    assert found(labelled(X[:50]), labelled(X[40:])) == (20, 10, 10)


def test_grouped_copies_have_no_twins_and_given_groups_stay_whole(rng):
    X, given = rng.normal(size=(20, 3)).repeat(3, axis=0), np.arange(60) // 2
    grouped = with_copies_grouped(labelled(X, groups=given))
    np.testing.assert_array_equal(pd.factorize(grouped.groups)[0], np.arange(60) // 6)
    assert found(grouped).twinned == 0


def test_cells_that_cannot_be_hashed_are_still_compared():
    assert kinds_of_row(labelled(pd.DataFrame({"a": [[1], [2], [1], [3]]}))).tolist() == [
        0,
        1,
        0,
        2,
    ]


def leaks(X, y):
    dataset = Dataset.from_arrays(X, y)
    return dict(giveaways(dataset, used_columns(dataset)))


@pytest.mark.parametrize("kind", ["number", "level", "missing"])
def test_a_column_that_gives_the_class_away_is_named(rng, kind):
    y = rng.integers(0, 2, 400)
    told = y ^ (np.arange(400) < 4)
    X = pd.DataFrame(rng.normal(size=(400, 5)) + y[:, None]).add_prefix("x")
    X["leak"] = {
        "number": told + rng.random(400) / 2,
        "level": np.char.add(np.array(["p", "q"])[told], rng.choice(["1", "2"], 400)),
        "missing": np.where(told, rng.random(400), np.nan),
    }[kind]
    assert leaks(X, y) == {"leak": pytest.approx(0.99, abs=0.011)}


def test_a_leak_of_a_rare_class_is_found_and_rarity_alone_is_none(rng):
    y = np.arange(5000) < 50
    X = pd.DataFrame({"noise": rng.normal(size=5000), "leak": y + rng.random(5000) / 2})
    assert list(leaks(X, y)) == ["leak"]


def test_wide_noise_gives_nothing_away(rng):
    assert leaks(rng.normal(size=(12, 5000)), np.arange(12) % 2) == {}


def unfit(X, y, families=None):
    dataset = Dataset.from_arrays(X, y, families)
    return misfits(dataset, used_columns(dataset))


def test_a_rejected_family_is_named_only_where_another_predicts_better(rng):
    y = np.arange(600) % 2
    skewed, normal = np.exp(2 * rng.normal(size=600) + 4 * y), rng.normal(size=600) + y
    table = unfit(pd.DataFrame({"skewed": skewed, "normal": normal}), y)
    assert table["column"].tolist() == ["skewed"] and table["instead"][0] in INSTEAD["gaussian"]
    harmless = pd.DataFrame({"skewed": rng.exponential(size=600), "normal": normal})
    assert unfit(harmless, y).empty


def test_overdispersed_counts_reject_poisson(rng):
    y = np.arange(600) % 2
    X = pd.DataFrame({"visits": rng.negative_binomial(1, np.where(y, 0.02, 0.1))})
    (row,) = unfit(X, y, "poisson").itertuples()
    assert row.family == "poisson" and "negative_binomial" in (row.instead, row.untried)
