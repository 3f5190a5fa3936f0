import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.metrics import log_loss

from bayescmp import BayesianNB, Dataset, Text, WeightedNB, leave_one_out, load
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.families.base import SCIPY
from bayescmp.methods.table import METHODS
from bayescmp.models.hypermode import hyper_mode


def copies(rows, seed):
    """One informative column ten times over, and one other."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, rows)
    return np.c_[np.tile(rng.normal(y)[:, None], 10), rng.normal(y)], y


def test_copies_of_a_column_share_one_columns_weight():
    (X, y), (X_test, y_test) = copies(3000, 0), copies(3000, 1)
    model = WeightedNB().fit(X, y)
    weights = model.weights_.groupby("column")["weight"].sum()
    assert weights.drop("x10").sum() == pytest.approx(1, abs=0.2)
    assert weights["x10"] == pytest.approx(1, abs=0.2)
    best = log_loss(y_test, stats.logistic.cdf(X_test[:, 0] + X_test[:, 10] - 1))
    assert log_loss(y_test, model.predict_proba(X_test)) < best + 0.01
    assert log_loss(y_test, BayesianNB("exact").fit(X, y).predict_proba(X_test)) > 2 * best


def test_a_sample_of_rows_gives_much_the_same_weights(monkeypatch):
    X, y = copies(6000, 0)
    expected = WeightedNB().fit(X, y).predict_proba(X)
    monkeypatch.setattr("bayescmp.models.stack.term_table.MOST_HELD", 2**16)
    assert 0 < np.abs(WeightedNB().fit(X, y).predict_proba(X) - expected).mean() < 0.03


def test_batches_and_leave_one_out_equal_a_fit():
    X, y = copies(30, 0)
    whole = WeightedNB().fit(X[1:], y[1:])
    batched = WeightedNB().partial_fit(X[1:12], y[1:12]).partial_fit(X[12:], y[12:])
    assert_allclose(batched.predict_proba(X), whole.predict_proba(X))
    assert_allclose(leave_one_out(WeightedNB(), X, y)[0], whole.predict_log_proba(X[:1])[0])


@pytest.mark.parametrize("family", ["gaussian", "categorical", "poisson", "multinomial"])
def test_the_mode_of_the_hyperparameters_is_scipys(family):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 4
    X = rng.poisson(1 + y[:, None] * [1, 0.1], (60, 2))
    part = BayesianNB("exact", families=family).fit(X, y).fit_.parts[1]
    term, cells = part.family.evidence_cells(part.stats)
    cells = [each[term == 0] for each in cells]
    centre, spread = np.array([prior[1:] for prior in part.family.hyperpriors]).T

    def cost(hyper):
        return (
            -part.family.evidence(np.exp(hyper), cells, SCIPY).sum()
            - stats.norm(centre, spread).logpdf(hyper).sum()
        )

    found = hyper_mode(part.family, part.stats)[:, 0]
    assert_allclose(found, optimize.minimize(cost, centre).x, 0, 0.02)


@pytest.mark.parametrize("method", METHODS)
def test_with_shuffled_labels_no_method_beats_the_class_prior(method):
    rng = np.random.default_rng(0)
    data = load("sim-mixed", knobs={"rows": 240, "classes": 2})
    X = data.X.assign(
        words=[" ".join(f"w{n}" for n in rng.integers(0, 600, 8)) for _ in range(240)]
    )
    y = rng.permutation(np.arange(240) % 2)
    shuffled = Dataset(X, y, families={**data.families, "words": "text"})
    held = Validation(shuffled, Protocol(4)).predict(METHODS[method].estimator({"draws": 100}, 0))
    assert log_loss(held.truth, np.exp(held.log_prob)) > np.log(2) - 0.02
    assert (held.log_prob.argmax(axis=1) == held.truth).mean() < 0.5 + 3 * 0.5 / np.sqrt(240)


@pytest.mark.parametrize("family", ["multinomial", "bernoulli"])
def test_a_rare_class_of_documents_is_not_shrunk_into_the_common_one(family):
    rng = np.random.default_rng(0)
    y = (np.arange(1200) % 15 == 0).astype(int)
    words = rng.zipf(1.2, (1200, 60)) % 20_000
    words[y == 1, :20] = rng.integers(300, 320, (80, 20))
    X = pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words]})
    model = WeightedNB(Text(family)).fit(X[:600], y[:600])
    assert model.predict(X[600:])[y[600:] == 1].mean() > 0.6
