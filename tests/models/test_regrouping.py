import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from bayescmp import CalibratedNB, Dataset, StackedNB, WeightedNB, compare

MODELS = [CalibratedNB, WeightedNB, StackedNB]


def subjects(count, columns=12, seed=0):
    y = np.arange(count) % 2
    return np.random.default_rng(seed).normal(size=(count, columns)) + 0.35 * y[:, None], y


def loss_on_new_subjects(model, columns=12):
    X, y = subjects(3000, columns, seed=1)
    return log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize("model", MODELS)
def test_repeated_measurements_of_one_subject_are_held_out_together(model):
    (X, y), groups = subjects(60, columns=30), np.arange(60).repeat(10)
    noisy = X[groups] + np.random.default_rng(2).normal(0, 0.1, (600, 30))
    once = loss_on_new_subjects(model().fit(X, y), 30)
    grouped = model().fit(Dataset.from_arrays(noisy, y[groups], groups=groups))
    assert loss_on_new_subjects(grouped, 30) < once + 0.08
    assert loss_on_new_subjects(model().fit(noisy, y[groups]), 30) > once + 0.05


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("copies", [2, 1000])
def test_copies_and_heavy_weights_add_no_confidence(model, copies):
    X, y = subjects(300)
    once = loss_on_new_subjects(model().fit(X, y))
    assert loss_on_new_subjects(model().fit(X, y, np.full(300, copies))) < once + 0.08


def test_copies_equal_weights_in_any_order():
    (X, y), rng = subjects(100), np.random.default_rng(0)
    weights = rng.integers(5, size=100)
    rows = rng.permutation(np.arange(100).repeat(weights))
    expected = StackedNB().fit(X, y, weights).predict_proba(X)
    assert_allclose(StackedNB().fit(X[rows], y[rows]).predict_proba(X), expected, atol=1e-6)


def test_a_comparison_passes_its_groups_on():
    (X, y), groups = subjects(100), np.arange(100).repeat(10)
    noisy = X[groups] + np.random.default_rng(2).normal(0, 0.1, (1000, 12))
    summary = compare(noisy, y[groups], groups=groups, methods=["stacked"], folds=4).summary
    assert summary.query("metric == 'log_loss'")["mean"].item() < np.log(2)
