"""What a user's classifier sees of a frame that was passed to `compare`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from bayescmp import UserError, compare, load

Y = np.repeat([0, 1], 150)
NOISE = np.random.default_rng(0).normal(size=300)


def accuracy(*arguments, **settings):
    return compare(*arguments, **settings).summary.query("metric == 'accuracy'")["mean"].iloc[0]


@pytest.mark.parametrize("leak", [{"n": np.arange(300)}, {"patient_id": 7 * np.arange(300) + 900}])
def test_the_answer_warns_of_a_column_that_only_it_got(leak):
    frame, methods = pd.DataFrame({**leak, "noise": NOISE + Y}), {"mine": DecisionTreeClassifier()}
    warning = f"mine got your whole frame, with the column {next(iter(leak))}"
    assert warning in compare(frame, Y, methods | {"exact": "exact"}).verdict
    assert "whole frame" not in compare(frame, Y, methods, drop=list(leak)).verdict
    assert "whole frame" not in compare(frame, Y, ["exact", "logistic"]).verdict


def test_a_copy_of_the_target_cannot_give_it_the_label():
    frame, tree = pd.DataFrame({"outcome": Y, "noise": NOISE}), [DecisionTreeClassifier()]
    assert accuracy(frame, Y, tree) < 0.65
    assert accuracy(frame, Y, tree, keep=["outcome"]) > 0.95
    assert frame.iloc[:, 0].nunique() > 1  # the user's own frame is untouched


def test_a_test_frame_holds_the_copy_of_the_target_at_the_same_value():
    frame = pd.DataFrame({"outcome": Y, "signal": NOISE + Y})
    test = frame[1::2], Y[1::2]
    found = compare(frame[::2], Y[::2], [LogisticRegression()], test=test).scores
    blank = frame.assign(outcome=0)
    expected = LogisticRegression().fit(blank[::2], Y[::2]).predict_log_proba(blank[1::2])
    np.testing.assert_allclose(found.log_prob("LogisticRegression"), expected, atol=1e-9)
    seen = make_pipeline(FunctionTransformer(check_constant), GaussianNB())
    assert accuracy(frame[::2], Y[::2], [seen], test=test) > 0.5


def check_constant(rows):
    assert (rows["outcome"] == 0).all()
    return rows


def test_the_other_columns_keep_their_positions():
    frame = pd.DataFrame({"outcome": Y, "signal": NOISE + 8 * Y, "noise": NOISE[::-1]})
    second = make_pipeline(make_column_transformer(("passthrough", [1])), GaussianNB())
    assert accuracy(frame, Y, [second]) > 0.99


def test_a_test_frame_is_matched_by_name():
    iris = load("iris")
    X, y = iris.X, iris.y
    shuffled = X[1::2].iloc[:, ::-1].rename(columns=str.upper).assign(extra=1.0)
    expected = GaussianNB().fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    assert accuracy(X[::2], y[::2], [GaussianNB()], test=[shuffled, y[1::2]]) == expected
    with pytest.raises(UserError, match=r"as a pair \(X, y\)"):
        compare(X, y, ["mle"], test=X)
