import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.naive_bayes import MultinomialNB

from bayescmp import UserError, load
from bayescmp.data.catalog import BUILT_IN, SIMULATORS

SHAPES = {
    "iris": (150, 4, 3),
    "wine": (178, 13, 3),
    "breast-cancer": (569, 30, 2),
    "digits": (1797, 64, 10),
    "penguins": (344, 7, 3),
    "coin": (80, 0, 2),
    "li-hang": (15, 2, 2),
    "six-points": (6, 2, 3),
    "manning": (4, 6, 2),
    "abusive-words": (40, 1, 2),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_sets_have_their_known_size(name):
    dataset = load(name)
    assert (*dataset.X.shape, len(dataset.class_counts())) == SHAPES[name]
    assert not dataset.notes


def test_the_worked_examples_give_the_books_answers():
    li = load("li-hang")
    joints = (li.X == ["2", "S"]).groupby(li.y).mean().prod(axis=1) * li.class_counts() / 15
    np.testing.assert_allclose(joints, [1 / 15, 1 / 45])
    manning = load("manning")
    model = MultinomialNB().fit(manning.X.to_numpy(), manning.y)
    assert model.predict_proba([[3, 0, 0, 0, 1, 1]])[0, 1] == pytest.approx(0.689759, abs=1e-6)
    assert load("coin").class_counts()["heads"] == 49


@pytest.mark.parametrize("correlation", [0, 0.6])
@pytest.mark.parametrize("name", SIMULATORS)
def test_simulated_rows_have_the_stated_parameters(name, correlation):
    knobs = {"rows": 40_000, "columns": 4, "imbalance": 2, "correlation": correlation}
    dataset = load(name, knobs=knobs)
    by_class = dict(list(dataset.X.groupby(dataset.y)))
    for column, parameter, level, label, value in dataset.truth.to_numpy():
        rows = by_class[label]
        if column == "class":
            found = len(rows) / 40_000
        elif parameter == "variance":
            found = rows[column].var()
        elif name == "sim-multinomial":
            found = rows[column].sum() / rows.to_numpy().sum()
        else:
            found = (rows[column] if pd.isna(level) else rows[column] == level).mean()
        error = 0.02 if parameter == "probability" else 0.08
        assert found == pytest.approx(value, abs=error), (column, parameter)


def test_each_knob_does_what_it_says():
    def first_class(name="sim-gaussian", **knobs):
        dataset = load(name, knobs={"rows": 20_000, **knobs})
        return dataset.X[dataset.y == "c1"]

    assert first_class(correlation=0.5).corr().iloc[0, 1] == pytest.approx(0.5, abs=0.04)
    assert first_class(missing=0.2).isna().to_numpy().mean() == pytest.approx(0.2, abs=0.01)
    assert len(first_class(classes=2, imbalance=9)) == pytest.approx(18_000, rel=0.01)
    assert stats.t.fit(first_class(tails=0.25)["x1"])[0] == pytest.approx(4, abs=0.6)
    counts = first_class("sim-poisson", tails=0.5)["x1"]
    assert counts.var() == pytest.approx(counts.mean() + counts.mean() ** 2, rel=0.15)


def test_the_seed_fixes_the_rows_and_the_truth_is_the_same_at_any_size():
    first, again, larger, other = (
        load("sim-mixed", knobs=knobs) for knobs in ({}, {}, {"rows": 900}, {"seed": 1})
    )
    assert first.digest == again.digest != other.digest
    assert first.truth.equals(larger.truth)
    assert not first.truth.equals(other.truth)


@pytest.mark.parametrize("knobs", [{"row": 5}, {"rows": 2.5}, {"tails": "x"}, {"rows": 10**9}])
def test_bad_knobs_are_refused(knobs):
    with pytest.raises(UserError):
        load("sim-gaussian", knobs=knobs)
