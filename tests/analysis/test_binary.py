from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from bayescmp.analysis.binary import binary_scores, operating_points, positive_class
from bayescmp.errors import UserError


def reference(run, at, rows=slice(None)):
    actual, called = run.truth[rows] == at, run.log_prob[rows].argmax(axis=1) == at
    (tn, fp), (fn, tp) = np.bincount(2 * actual + called, minlength=4).reshape(2, 2)
    area = metrics.average_precision_score(actual, np.exp(run.log_prob[rows, at]))
    return [area, tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)]


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("at", [0, 1])
def test_a_test_set_has_scikit_learns_scores_and_the_jackknifes_errors(predictions, coarse, at):
    run = predictions(rows=300, classes=2, folds=1, coarse=coarse)
    table = binary_scores(run, f"c{at}")
    np.testing.assert_allclose(table["mean"], reference(run, at))
    without = [reference(run, at, np.arange(300) != row) for row in range(300)]
    np.testing.assert_allclose(table["se"], np.std(without, axis=0) * np.sqrt(299), rtol=0.03)


def test_average_precision_is_a_mean_over_folds_and_the_shares_are_pooled(predictions):
    run = predictions(classes=2, repeats=2)
    table = binary_scores(run, "c1")
    areas = [reference(run, 1, run.split == fold)[0] for fold in range(10)]
    np.testing.assert_allclose(table["mean"], [np.mean(areas), *reference(run, 1)[1:]])
    assert table["se"][0] == pytest.approx(np.std(areas, ddof=1) * np.sqrt(1 / 10 + 1 / 4))
    once = binary_scores(predictions(classes=2), "c1")
    np.testing.assert_allclose(table["se"][1:], once["se"][1:])  # repeats bring no new rows


@pytest.mark.parametrize("coarse", [False, True])
def test_the_curves_are_scikit_learns(predictions, coarse):
    run = predictions(classes=2, coarse=coarse)
    points, given = operating_points(run, "c0"), (run.truth == 0, np.exp(run.log_prob[:, 0]))
    false, true, _ = metrics.roc_curve(*given, drop_intermediate=False)
    precision = metrics.precision_recall_curve(*given)[0]
    np.testing.assert_allclose(points.T, [false[1:], true[1:], precision[-2::-1]])


def test_a_method_that_never_calls_a_row_positive_has_no_ppv(predictions):
    run = replace(predictions(classes=2), log_prob=np.log([[0.7, 0.3]] * 600))
    scores = binary_scores(run, "c1").set_index("metric")["mean"]
    assert (scores["sensitivity"], scores["specificity"], np.isnan(scores["ppv"])) == (0, 1, True)


@pytest.mark.parametrize(
    ("common", "rare", "name", "expected"),
    [
        ("good", "bad", None, "bad"),
        ("1", "2", None, "2"),
        ("1", "0", None, "1"),
        ("+1", "-1", None, "+1"),
        ("tested_positive", "tested_negative", None, "tested_positive"),
        ("Yes", "No", None, "Yes"),
        ("1.0", "2.0", 1, "1.0"),
        ("true", "false", False, "false"),
        ("a", "A", "A", "A"),
    ],
)
def test_which_class_is_positive(predictions, common, rare, name, expected):
    for classes, truth in ([common, rare], [0, 0, 1]), ([rare, common], [1, 1, 0]):
        run = replace(predictions(), classes=np.array(classes), truth=np.array(truth))
        assert classes[positive_class(run, name)] == expected


def test_an_unknown_class_and_a_third_class_are_refused(predictions):
    with pytest.raises(UserError, match="one of the classes"):
        binary_scores(predictions(classes=2), "c7")
    with pytest.raises(UserError, match="there are 3"):
        binary_scores(predictions())
