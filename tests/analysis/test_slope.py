from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, log_softmax, logit

from bayescmp.analysis.slope import calibration_slope


def regression(odds, outcome):
    """The slope at which the likelihood's gradient is 0."""
    X = np.column_stack([np.ones(len(odds)), odds])
    return optimize.root(lambda beta: (outcome - expit(X @ beta)) @ X, [0, 0]).x[1]


@pytest.mark.parametrize("classes", [2, 4])
def test_it_is_a_logistic_regressions_with_the_jackknifes_error(predictions, classes):
    run = predictions(rows=200, classes=classes, blur=1.0)
    prob = np.exp(run.log_prob)
    odds = logit(prob[:, 1] if classes == 2 else prob.max(axis=1))
    outcome = run.truth == (1 if classes == 2 else prob.argmax(axis=1))
    without = [regression(np.delete(odds, row), np.delete(outcome, row)) for row in range(200)]
    slope = calibration_slope(run)
    assert slope.mean == pytest.approx(regression(odds, outcome))
    assert slope.se == pytest.approx(np.std(without) * np.sqrt(199), rel=0.1)


def test_doubled_log_odds_give_a_half(predictions):
    run = predictions(rows=20_000, classes=2)
    slope = calibration_slope(replace(run, log_prob=log_softmax(2 * run.log_prob, axis=1)))
    assert slope.mean == pytest.approx(0.5, abs=3 * slope.se)


def test_a_sample_of_the_probabilities_changes_nothing(predictions):
    run, sample = predictions(classes=12, coarse=True), np.arange(0, 600, 7)
    bounded = replace(run, log_prob=run.log_prob[sample], sample=sample, summaries=run.rows)
    assert calibration_slope(bounded) == calibration_slope(run)


def test_there_is_none_for_perfect_or_constant_predictions(predictions):
    run = predictions(classes=2)
    perfect = replace(run, truth=run.log_prob.argmax(axis=1))
    constant = replace(run, log_prob=np.log([[0.7, 0.3]] * 600))
    assert np.isnan([calibration_slope(perfect).mean, calibration_slope(constant).mean]).all()
