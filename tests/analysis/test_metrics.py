from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from bayescmp.analysis.classes import confusion, most_confused, recall
from bayescmp.analysis.curves import rejection, reliability
from bayescmp.analysis.estimate import wilson
from bayescmp.analysis.metrics import score
from bayescmp.analysis.scored import Scored


def scikit_learn(truth, log_prob):
    prob, predicted, labels = np.exp(log_prob), log_prob.argmax(axis=1), range(log_prob.shape[1])
    ranked = prob[:, 1] if len(labels) == 2 else prob
    return {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, ranked, multi_class="ovr"),
        "log_loss": -np.log(prob[np.arange(len(truth)), truth].clip(1e-15)).mean(),
        "brier": metrics.brier_score_loss(truth, prob, labels=labels),
    }


def table(scored):
    return score(scored).set_index("metric")


@given(st.integers(2, 5), st.integers(1, 3), st.booleans(), st.integers(0, 99))
def test_scores_equal_scikit_learns(predictions, classes, repeats, coarse, seed):
    scored = predictions(600, classes, 3, repeats, blur=1.0, seed=seed, coarse=coarse)
    parts = [scored.split == fold for fold in range(3 * repeats)]
    folds = pd.DataFrame([scikit_learn(scored.truth[at], scored.log_prob[at]) for at in parts])
    ours = table(scored).loc[folds.columns]
    np.testing.assert_allclose(ours["mean"], folds.mean(), rtol=1e-12)
    np.testing.assert_allclose(
        ours["se"], folds.std() * np.sqrt(1 / len(folds) + 1 / 2), atol=1e-12
    )


def test_unequal_folds_pool_their_rows(predictions):
    scored = predictions(17, folds=10, blur=1.0)
    expected = scikit_learn(scored.truth, scored.log_prob)
    for metric in "accuracy", "log_loss", "brier":
        assert table(scored)["mean"][metric] == pytest.approx(expected[metric], rel=1e-12)
    # Cochran's variance of a ratio, times Nadeau and Bengio's factor.
    right, sizes = np.bincount(scored.split, scored.correct), np.bincount(scored.split)
    variance = ((right - expected["accuracy"] * sizes) ** 2).sum() / (10 * 9 * 1.7**2)
    assert table(scored)["se"]["accuracy"] == pytest.approx(np.sqrt(variance * (1 + 10 / 9)))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("coarse", [False, True])
def test_one_split_equals_scikit_learn(predictions, classes, coarse):
    scored = predictions(classes=classes, folds=1, blur=1.0, coarse=coarse)
    expected = scikit_learn(scored.truth, scored.log_prob)
    assert table(scored)["mean"][list(expected)].to_dict() == pytest.approx(expected, rel=1e-12)


def test_many_large_folds_equal_scikit_learn(predictions):
    scored = predictions(20_000, classes=10, folds=4, repeats=2, blur=1.0)
    parts = [scored.split == fold for fold in range(8)]
    folds = pd.DataFrame([scikit_learn(scored.truth[at], scored.log_prob[at]) for at in parts])
    np.testing.assert_allclose(table(scored)["mean"][folds.columns], folds.mean(), rtol=1e-12)


def test_log_loss_equals_scikit_learns(predictions):
    scored = predictions(folds=1)
    expected = metrics.log_loss(scored.truth, np.exp(scored.log_prob))
    assert table(scored)["mean"]["log_loss"] == pytest.approx(expected)


def test_errors_from_rows_match_the_spread_over_samples(predictions):
    tables = [table(predictions(500, folds=1, blur=2.0, seed=seed)) for seed in range(200)]
    spread = pd.concat([each["mean"] for each in tables], axis=1).std(axis=1)
    claimed = pd.concat([each["se"] for each in tables], axis=1).mean(axis=1)
    np.testing.assert_allclose(claimed, spread, rtol=0.15)


def test_repeating_rows_does_not_shrink_their_error(predictions):
    once, thrice = predictions(folds=1), predictions(folds=1, repeats=3)
    np.testing.assert_allclose(table(thrice), table(once))


def test_rows_of_a_group_count_once(predictions):
    single = predictions(folds=1)
    twice = np.tile(np.arange(600), 2)
    log_prob, truth = single.log_prob[twice], single.truth[twice]
    doubled = Scored(log_prob, truth, np.arange(1200), 0 * twice, single.classes, group=twice)
    np.testing.assert_allclose(table(doubled), table(single))


def test_a_class_missing_from_some_folds_keeps_its_full_weight(predictions):
    scored = predictions(classes=4)
    truth = np.minimum(scored.truth, 2)
    truth[:2] = 3
    ours = table(replace(scored, truth=truth))
    pooled = scikit_learn(truth, scored.log_prob)
    for name in ("balanced_accuracy", "macro_f1"):
        assert ours["mean"][name] == pytest.approx(pooled[name])
    assert np.isfinite(ours).all(axis=None)


def test_folds_of_one_row_have_every_score(predictions):
    scored = predictions(12, classes=2, folds=12)
    expected = scikit_learn(scored.truth, scored.log_prob)
    assert table(scored)["mean"][list(expected)].to_dict() == pytest.approx(expected)


def test_impossible_rows_are_clipped_and_counted():
    log_prob = np.array([[0, -np.inf], [0, -np.inf], [-np.inf, 0], [-np.inf, 0]])
    truth, zeros = np.array([0, 1, 1, 1]), np.zeros(4, int)
    means = table(Scored(log_prob, truth, np.arange(4), zeros, np.array(["a", "b"])))["mean"]
    assert means["impossible_rows"] == 1
    assert means["log_loss"] == pytest.approx(-np.log(1e-15) / 4)


def test_reliability_and_calibration_error_follow_scikit_learn(predictions):
    scored = predictions(blur=2.0)
    accuracy, confidence = calibration_curve(
        scored.correct, scored.rows.confidence, n_bins=10, strategy="uniform"
    )
    curve = reliability(scored)
    np.testing.assert_allclose(curve[["accuracy", "confidence"]].T, [accuracy, confidence])
    error = np.average(np.abs(accuracy - confidence), weights=curve["rows"])
    assert table(scored)["mean"]["calibration_error"] == pytest.approx(error)


def test_confusion_and_recall_are_per_repeat(predictions):
    scored = predictions(repeats=2, blur=1.0)
    predicted = scored.log_prob.argmax(axis=1)
    np.testing.assert_array_equal(
        confusion(scored), metrics.confusion_matrix(scored.truth, predicted) / 2
    )
    expected = metrics.recall_score(scored.truth, predicted, average=None)
    np.testing.assert_allclose(recall(scored)["recall"], expected)
    assert recall(scored)["rows"].sum() == 600


def test_a_cut_confusion_matrix_keeps_each_row_whole(predictions):
    scored = predictions(2_000, classes=40, blur=1.0)
    whole = metrics.confusion_matrix(scored.truth, scored.log_prob.argmax(axis=1))
    kept = most_confused(scored, 30)
    errors = whole.sum(axis=0) + whole.sum(axis=1) - 2 * whole.diagonal()
    assert errors[kept].min() >= np.delete(errors, kept).max()
    cut = confusion(scored, kept).to_numpy()
    np.testing.assert_array_equal(cut[:, :-1], whole[np.ix_(kept, kept)])
    np.testing.assert_array_equal(cut.sum(axis=1), whole.sum(axis=1)[kept])


def test_wilson_equals_scipys():
    expected = stats.binomtest(49, 80).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson(49 / 80, 80), expected)


def test_rejection_keeps_the_surest_rows(predictions):
    scored = predictions()
    surest = np.argsort(-scored.log_prob.max(axis=1))[:300]
    curve = rejection(scored).set_index("declined")["accuracy"]
    assert curve[0.0] == pytest.approx(scored.correct.mean())
    assert curve[0.5] == pytest.approx(scored.correct[surest].mean())


def test_rejection_ignores_the_order_of_equally_sure_rows():
    log_prob, truth = np.log(np.tile([0.6, 0.4], (10, 1))), np.repeat([0, 1], 5)
    scored = Scored(log_prob, truth, np.arange(10), np.zeros(10, int), np.array(["a", "b"]))
    np.testing.assert_allclose(rejection(scored)["accuracy"], 0.5)


def test_predictions_survive_being_stored_as_arrays(predictions):
    scored = predictions(repeats=2)
    pd.testing.assert_frame_equal(score(Scored.from_arrays(scored.arrays())), score(scored))
