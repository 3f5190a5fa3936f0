import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from bayescmp import CalibratedNB, Dataset, StackedNB, WeightedNB, compare
from bayescmp.models.weighted import WeightedFit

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


@pytest.mark.parametrize("model", MODELS)
def test_balanced_weights_on_rows_of_levels_add_no_confidence(model):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(1300, 40)), rng.random(1300) < 0.1
    weights = np.where(y, 9.0, 1.0)
    fitted = model(families="categorical").fit(X[:300], y[:300], weights[:300])
    assert log_loss(y[300:], fitted.predict_proba(X[300:]), sample_weight=weights[300:]) < 0.85


@pytest.mark.parametrize("columns", [1, 8])
def test_rows_that_coincide_by_chance_are_not_copies(columns, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.3, (600, columns)), rng.integers(2, size=600)
    monkeypatch.delattr(WeightedFit, "rescaled")
    assert WeightedNB().fit(X, y).predict_proba(X).max() < 0.8


def test_the_columns_that_a_structure_chose_earn_no_weight_by_that():
    X, y = np.random.default_rng(0).normal(size=(360, 1500)), np.arange(360) % 2
    with pytest.warns(UserWarning, match="most telling"):
        model = WeightedNB(structure="aode").fit(X[:60], y[:60])
    assert log_loss(y[60:], model.predict_proba(X[60:])) < 0.75


@pytest.mark.parametrize("kind", [CalibratedNB, WeightedNB, StackedNB])
@pytest.mark.parametrize("weights", [[1 + 1e-9, 1 + 1e-9], [0.9, 1.15], [0.6, 1.4]])
def test_a_fractional_weight_leaves_no_part_of_a_row_in(kind, weights):
    rng = np.random.default_rng(0)
    y, X = rng.integers(0, 2, 2200), rng.integers(0, 30, (2200, 20))
    model = kind(families="categorical", class_prior="uniform")
    model.fit(X[:200], y[:200], sample_weight=np.take(weights, y[:200]))
    assert -model.predict_log_proba(X[200:])[np.arange(2000), y[200:]].mean() < 0.8


@pytest.mark.parametrize("kind", [CalibratedNB, WeightedNB])
def test_copied_documents_are_found(kind):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1200)
    texts = [" ".join(f"w{word}" for word in rng.integers(0, 2000, 20)) for _ in y]
    model = kind().fit(texts[:200] * 2, np.tile(y[:200], 2))
    assert -model.predict_log_proba(texts[200:])[np.arange(1000), y[200:]].mean() < 0.75
