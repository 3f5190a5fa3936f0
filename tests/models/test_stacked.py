import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from bayescmp import (
    BayesianNB,
    CalibratedNB,
    Dataset,
    StackedNB,
    UserError,
    WeightedNB,
    compare,
    contributions,
    credible_intervals,
    explain,
    load,
    load_model,
    save_model,
)
from bayescmp.evaluation.gains import stack_gains
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.models.stack import student
from bayescmp.models.stack.student import ClassStudents


def parity(rows, seed=0):
    """The class is whether two columns agree, but for one row in twenty."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.choice(["u", "v"], (rows, 4)), columns=list("abcd"))
    return X, (X["a"] == X["b"]).to_numpy() ^ (rng.random(rows) < 0.05)


def correlated(rows, seed=0):
    """Ten columns share one source of noise, and the first alone is shifted."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    X = rng.normal(size=(rows, 10)) + 3 * rng.normal(size=(rows, 1))
    X[:, 0] += 2 * y
    return X, y


def mixed(rows, seed=0):
    rng = np.random.default_rng(seed)
    (X, y), numbers = parity(rows, seed), rng.normal(size=(rows, 2))
    X = X.assign(p=numbers[:, 0] + y, q=numbers.sum(axis=1))
    return X.mask(rng.random(X.shape) < 0.1 * y[:, None]), y


def loss(model, make, rows, **options):
    X, y = make(4000, seed=1, **options)
    return log_loss(y, model.fit(*make(rows, **options)).predict_proba(X))


def test_a_pair_of_columns_is_found_where_neither_says_anything():
    assert loss(WeightedNB(), parity, 600) > 0.68
    assert loss(model := StackedNB(), parity, 600) < stats.entropy([0.05, 0.95]) + 0.03
    assert model.weights_.query("term == 'pair'")["column"].tolist() == ["a × b"]


def test_covariance_reaches_the_loss_of_the_true_model():
    X, y = correlated(4000, seed=1)
    covariance = np.eye(10) + 9
    slope = np.linalg.solve(covariance, 2 * np.eye(10)[0])
    best = log_loss(y, stats.logistic.cdf(X @ slope - slope[0]))
    assert loss(StackedNB(), correlated, 1000) < best + 0.02
    assert loss(WeightedNB(), correlated, 1000) > best + 0.1


@pytest.mark.parametrize("make", [parity, correlated])
def test_the_gain_is_credited_to_the_kind_of_term_that_earns_it(make):
    source, other = ("pairs", "covariance") if make is parity else ("covariance", "pairs")
    validation = Validation(Dataset.from_arrays(*make(600)), Protocol(5))
    gains = stack_gains(StackedNB(), validation).set_index("source")
    assert gains.loc[source, "gain"] > max(0.1, gains.loc[other, "gain"])
    held = validation.predict(StackedNB())
    expected = log_loss(held.truth, np.exp(held.log_prob))
    assert gains["after"].iloc[-1] == pytest.approx(expected)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("removed", [1.0, 0.3])
def test_a_row_left_out_of_a_covariance_is_scored_as_scipy_scores_it(shared, removed, monkeypatch):
    monkeypatch.setattr(student, "_TOTAL_SHARE", 1.0)  # or the prior would depend on the row
    rng = np.random.default_rng(0)
    z, y, weights = rng.normal(size=(12, 4)), np.r_[np.arange(11) % 2, 2], np.ones(12)
    fitted = ClassStudents.fit(z, y, weights, 3, shared)
    found = fitted.held_out(z, y, np.full(12, removed))
    for row in range(12):
        rest = weights - removed * (np.arange(12) == row)
        counts = np.bincount(y, rest) + 1
        means = [rest * (y == k) @ z / counts[k] for k in range(3)]
        own = [
            (rest * (y == k) * z.T) @ z - counts[k] * np.outer(means[k], means[k]) for k in range(3)
        ]
        prior_rows = 1.5 if shared else 3
        pooled = sum(own) + prior_rows * np.eye(4)
        for k in range(3):
            scatter = pooled if shared else own[k] + 3 / 15 * pooled
            rows = rest.sum() + prior_rows if shared else counts[k] + 2
            shape = scatter / rows * (1 + 1 / counts[k])
            expected = stats.multivariate_t(means[k], shape, 8 if shared else rows).logpdf(z[row])
            assert found[row, k] - 2 * np.log(np.pi) == pytest.approx(expected)
    assert_allclose(fitted.log_densities(z), fitted.held_out(z, y, np.full(12, 1e-12)))


@pytest.mark.parametrize("model", [WeightedNB, StackedNB])
def test_a_few_telling_columns_are_found_among_very_many(model):
    rng = np.random.default_rng(0)
    y = np.arange(280) % 2
    X = rng.normal(size=(280, 20_000))
    X[:, :100] += 1.5 * y[:, None]
    ours = log_loss(y[80:], model().fit(X[:80], y[:80]).predict_proba(X[80:]))
    assert (
        ours
        < 0.1
        < log_loss(y[80:], LogisticRegression().fit(X[:80], y[:80]).predict_proba(X[80:]))
    )


@pytest.mark.parametrize("families", [None, "categorical"])
@pytest.mark.parametrize("columns", [60, 3000])
def test_many_columns_of_noise_teach_it_no_confidence(columns, families):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(480, columns)), np.arange(480) % 2
    model = StackedNB(families).fit(X[:80] * 1.0, y[:80])
    assert log_loss(y[80:], model.predict_proba(X[80:])) < np.log(2) + 0.08


@pytest.mark.parametrize("model", [WeightedNB, StackedNB])
def test_a_missing_cell_is_evidence_and_a_new_level_is_not(model):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = pd.DataFrame({"a": rng.choice(["u", "v"], 400), "b": rng.normal(size=400)})
    X.loc[rng.random(400) < 0.8 * y, "a"] = None
    asked = pd.DataFrame({"a": [None, "new", "u"], "b": [0, 0, np.nan]})
    missing, new, usual = model().fit(X, y).predict_proba(asked)[:, 1]
    assert missing > 0.95
    assert new < 0.5
    assert usual == pytest.approx(0.2 / 1.2, abs=0.06)


def test_a_row_of_gaps_is_not_counted_once_for_every_pair():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = pd.DataFrame((rng.normal(size=(400, 12)) + 2 * rng.normal(y)[:, None] > 1).astype(str))
    X.iloc[:4] = None  # two rows of each class, and then one more
    X.iloc[5] = None
    assert StackedNB().fit(X, y).predict_proba(X[:1])[0, 1] < 0.85


def test_weights_count_as_copies_and_order_and_units_do_not_count():
    X, y = mixed(300)
    copies = np.random.default_rng(0).integers(4, size=300)
    expected = StackedNB().fit(X, y, copies).predict_proba(X)
    rows = np.arange(300).repeat(copies)
    assert_allclose(StackedNB().fit(X.iloc[rows], y[rows]).predict_proba(X), expected, atol=1e-6)
    other = X.assign(p=X["p"] * 1e-8, q=X["q"] + 1e6).iloc[:, ::-1]
    expected = StackedNB().fit(X, y).predict_proba(X)
    assert_allclose(StackedNB().fit(other, y).predict_proba(other), expected, atol=1e-4)


def test_a_fold_is_fitted_as_its_rows_alone_would_be():
    X, y = mixed(200)
    X.loc[:5, "c"] = list("ABCDEF")  # levels that the training rows of some fold lack
    held = Validation(Dataset.from_arrays(X, y), Protocol(2)).predict(StackedNB())
    train, test = held.row[held.split == 1], held.row[held.split == 0]
    expected = StackedNB().fit(X.iloc[train], y[train]).predict_log_proba(X.iloc[test])
    assert_allclose(held.log_prob[held.split == 0], expected, atol=1e-6)


def test_it_is_saved_and_explained_with_all_its_terms(tmp_path):
    X, y = mixed(400)
    model = StackedNB().fit(X, y)
    save_model(model, tmp_path / "model.nc")
    assert_allclose(load_model(tmp_path / "model.nc").predict_proba(X), model.predict_proba(X))
    table = contributions(model, X)
    kinds = ["log_odds_(missing cells)", "log_odds_(pairs)", "log_odds_(covariance)"]
    assert list(table)[-3:] == kinds
    assert_allclose(table.iloc[:, 3:].sum(axis=1), table["log_odds"])
    logs = explain(model, X.iloc[[0]])["log_p_True"]
    assert logs.iloc[:-2].sum() == pytest.approx(logs.iloc[-2])
    with pytest.raises(UserError, match="tuned to predict"):
        credible_intervals(model, X)


def test_on_text_it_is_weighted():
    rng = np.random.default_rng(0)
    y = np.arange(100) % 2
    X = [" ".join(f"w{word}" for word in rng.integers(5 * k, 40, 8)) for k in y]
    assert_allclose(StackedNB().fit(X, y).predict_proba(X), WeightedNB().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("value", [1e300, -1e150, np.nan])
def test_a_wild_cell_still_gives_probabilities(value):
    iris = load("iris")
    row = iris.X.head(1).copy()
    row.iloc[0, 0] = value
    assert StackedNB().fit(iris).predict_proba(row).sum() == pytest.approx(1)


@pytest.mark.parametrize("model", [WeightedNB, CalibratedNB])
@pytest.mark.parametrize(
    ("make", "structure"),
    [(parity, "tan"), (parity, "aode"), (correlated, "lda"), (correlated, "qda")],
    ids=["tan", "aode", "lda", "qda"],
)
def test_a_structure_is_weighed_on_rows_that_it_has_not_seen(model, make, structure):
    plain = loss(BayesianNB("exact", structure=structure), make, 600)
    assert loss(model(structure=structure), make, 600) < plain + 0.03 < loss(model(), make, 600)
    (X, y), (X_test, y_test) = make(80), make(2000, seed=1)
    shuffled = model(structure=structure).fit(X, np.random.default_rng(0).permutation(y))
    assert log_loss(y_test, shuffled.predict_proba(X_test)) < np.log(2) + 0.06


def test_a_gap_that_training_never_showed_is_integrated_out():
    model, (X, y) = StackedNB().fit(*correlated(1000)), correlated(2000, seed=1)
    whole = log_loss(y, model.predict_proba(X))
    X[:, 1:4] = np.nan  # six other columns still show the noise that they share
    assert log_loss(y, model.predict_proba(X)) < whole + 0.04
    assert_allclose(model.predict_proba(np.full((1, 10), np.nan)), 0.5, atol=0.1)


@pytest.mark.parametrize("shared", [True, False])
def test_the_marginals_of_a_whole_row_are_its_densities(shared):
    z, y = np.random.default_rng(0).normal(size=(12, 4)), np.arange(12) % 3
    fitted, found = ClassStudents.fit(z, y, np.ones(12), 3, shared), np.zeros((12, 3))
    fitted.marginals().add(z, found)
    assert_allclose(found + 2 * np.log(np.pi), fitted.log_densities(z))


def test_copies_within_groups_do_not_shrink_the_error_of_a_gain():
    (X, y), groups = correlated(100), np.arange(100).repeat(16)
    once, copied = (
        stack_gains(StackedNB(), Validation(dataset, Protocol(5)))["se"].iloc[-1]
        for dataset in (
            Dataset.from_arrays(X, y),
            Dataset.from_arrays(X[groups], y[groups], groups=groups),
        )
    )
    assert copied > once / 2


def test_the_report_does_not_count_pairs_as_columns(tmp_path):
    compare(*parity(200), methods=["exact", "stacked"], folds=2).save(tmp_path / "out")
    text = (tmp_path / "out" / "report.html").read_text()
    assert "the weight of each column or set;" in text
    assert "gives a pair or a covariance 0" in text


@pytest.mark.parametrize("kind", [WeightedNB, StackedNB])
@pytest.mark.parametrize("spread", [0.0, 0.45])
def test_fractional_weights_and_missing_cells_together(kind, spread):
    penguins = load("penguins")
    weights = 0.5 + np.random.default_rng(0).uniform(-spread, spread, len(penguins.y))
    model = kind().fit(penguins.X, penguins.y, sample_weight=weights)
    assert np.isfinite(model.predict_proba(penguins.X)).all()
    assert model.score(penguins.X, penguins.y) > 0.97
