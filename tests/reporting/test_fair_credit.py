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


def report_of(comparison, folder):
    return comparison.save(folder / "out").with_suffix(".md").read_text()


def test_a_pair_that_differs_in_class_prior_is_said_to(tmp_path):
    uniform = {"method": "mle", "label": "ml", "class_prior": "uniform"}
    found = compare("breast-cancer", methods=[uniform, "exact"], analyses="scores")
    assert "The class prior is learnt for exact and uniform for ml" in found.verdict
    assert "Step by step" not in report_of(found, tmp_path)
    shared = compare("breast-cancer", methods=["mle", "exact"], class_prior="uniform")
    assert "class prior is" not in shared.verdict


def test_a_tuned_structure_is_called_so():
    tuned = {"method": "exact", "label": "best", "tune": {"structure": ["naive", "lda"]}}
    verdict = compare("iris", methods=["mle", tuned], folds=3, analyses="scores").verdict
    assert "The structure is tuned for best and naive for mle" in verdict


def test_running_smoothed_does_not_hide_that_weights_calibrate():
    verdict = compare("breast-cancer", methods=["mle", "smoothed", "weighted"]).verdict
    assert "calibrat" in verdict


def test_the_parameters_say_whose_prior_they_are_under(tmp_path):
    mine = {"method": "exact", "label": "mine", "prior": {"kappa": 5}}
    found = compare("iris", methods=["mle", mine], analyses="parameters")
    assert report_of(found, tmp_path).count("the study's prior, not that of mine") == 2


@pytest.mark.parametrize(
    ("grid", "said", "unsaid"),
    [
        ({"folds": [3, 10]}, "at folds = 3, the first tried", "lowest together"),
        ({"train_size": [10, 100]}, "answer is given at train\\_size = 10,", "up to 100 rows"),
    ],
)
def test_the_methods_paragraph_says_where_a_sweep_is_answered(tmp_path, grid, said, unsaid):
    compare("wine", methods=["mle", "exact"], grid=grid, analyses="scores").save(tmp_path / "out")
    paragraph = (tmp_path / "out/tables/methods-paragraph.tex").read_text()
    assert said in paragraph and unsaid not in paragraph
