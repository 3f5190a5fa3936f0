"""The answer never gives Bayes the credit for a structure, or for a fault in the test set."""

import numpy as np
import pandas as pd
import pytest

from bayescmp import Dataset, UserError, compare, load

LDA = {"method": "exact", "label": "lda", "structure": "lda"}


def test_the_opening_pair_and_the_steps_keep_to_one_structure(tmp_path):
    found = compare("breast-cancer", methods=["mle", "smoothed", "exact", LDA], analyses="scores")
    assert "Bayes (lda) predicts better" not in found.verdict
    assert "Bayes (lda) does best, under a different structure" in found.verdict
    report = found.save(tmp_path / "out").with_suffix(".md").read_text()
    [steps] = [line for line in report.splitlines() if line.startswith("Step by step")]
    assert "(exact against smoothed)" in steps and "lda" not in steps


def test_a_pair_that_differs_in_structure_is_said_to():
    verdict = compare("breast-cancer", methods=["mle", LDA], analyses="scores").verdict
    assert "The structure is lda for lda and naive for mle" in verdict


def test_a_swept_key_with_no_order_is_told_by_its_best_and_worst():
    grid = {"structure": ["naive", "tan", "qda"]}
    found = compare("wine", methods=["mle"], grid=grid, analyses="scores")
    losses = found.summary.query("metric == 'log_loss'").set_index("structure")["mean"]
    assert (losses.idxmin(), losses.idxmax()) == ("qda", "tan")
    assert "(qda) to" in found.verdict and "(tan)" in found.verdict


def test_test_labels_that_training_lacks_open_the_answer_or_are_refused():
    iris = load("iris")
    X, y = iris.X, pd.Series(iris.y)
    respelt = y.replace("setosa", "Iris-setosa")
    found = compare(X[::2], y[::2], ["mle", "exact"], test=(X[1::2], respelt[1::2]))
    assert found.verdict.startswith("25 of 75 test rows have a class that training lacks (Iris-s")
    assert "lacks" not in compare(X[::2], y[::2], ["mle"], test=(X[1::2], y[1::2])).verdict
    with pytest.raises(UserError, match="none of the training set's"):
        compare(X[::2], y[::2], ["mle"], test=(X[1::2], "x" + y[1::2]))


@pytest.mark.parametrize("shared", [0, 30])
def test_groups_on_both_sides_of_a_test_set_are_counted(shared):
    rng = np.random.default_rng(0)
    y = np.arange(100) % 2

    def part(groups):
        return Dataset.from_arrays(rng.normal(y, 1)[:, None], y, groups=groups)

    test = part(np.r_[np.arange(shared), np.arange(1000, 1100 - shared)])
    verdict = compare(part(np.arange(100)), methods=["mle", "exact"], test=test).verdict
    assert ("30 of 100 test rows belong to a group that was trained on" in verdict) == bool(shared)
    assert ("group" in verdict) == bool(shared)
