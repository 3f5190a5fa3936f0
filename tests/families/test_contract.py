"""What must hold for every family in the registry, under every closed-form method."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

from bayescmp import BayesianNB, ComplementNB, FrequentistNB, Prior, Text, leave_one_out
from bayescmp.families.registry import FAMILIES

MODELS = {
    "mle": FrequentistNB(),
    "smoothed": FrequentistNB(0.5, ddof=1),
    "map": BayesianNB("map", Prior(alpha=2.0, shape=2.0)),
    "map-on-the-boundary": BayesianNB("map", Prior(alpha=0.5)),
    "exact": BayesianNB("exact"),
    "exact-fixed": BayesianNB("exact", Prior(0.3, 2.0, 1.0, 2.0, 3.0, 4.0), "uniform"),
}
every_family = pytest.mark.parametrize("family", FAMILIES)
every_model = pytest.mark.parametrize("name", MODELS)


def seeds(test):
    return settings(max_examples=8)(given(seed=st.integers(0, 10_000))(test))


def table(seed, family, rows=14, missing=0.15):
    """Small counts suit every family, and are full of ties, empty cells and constant columns."""
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, 2, rng.integers(0, 3, rows - 3)]
    X = rng.poisson(rng.gamma(0.7, 2, (3, 4))[y]).astype(float)
    X[rng.random(X.shape) < missing] = np.nan
    return X + (family == "lognormal"), y


def model(name, family):
    return clone(MODELS[name]).set_params(families=family)


def refitted(estimator, X, y):
    def without(row):
        others = np.arange(len(y)) != row
        fitted = clone(estimator).partial_fit(X[others], y[others], classes=np.unique(y))
        return fitted.predict_log_proba(X[~others])[0]

    return np.array([without(row) for row in range(len(y))])


@every_family
@every_model
@seeds
def test_leave_one_out_equals_a_refit(family, name, seed):
    X, y = table(seed, family)
    estimator = model(name, family)
    assert_allclose(leave_one_out(estimator, X, y), refitted(estimator, X, y), 1e-6, 1e-8)


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "poisson", "multinomial"])
@every_model
def test_leave_one_out_survives_an_outlier(family, name):
    X, y = table(0, family, rows=30, missing=0)
    X += np.random.default_rng(0).random(X.shape)
    X[5, 1] = 1e9
    estimator = model(name, family)
    assert_allclose(leave_one_out(estimator, X, y), refitted(estimator, X, y), 1e-6, 1e-8)


def documents(seed, rows=12):
    rng = np.random.default_rng(seed)
    words = [" ".join(f"w{n}" for n in rng.zipf(1.6, rng.integers(0, 6))) for _ in range(rows)]
    return pd.DataFrame({"text": [*words[1:], None]}), np.arange(rows) % 3


@pytest.mark.parametrize(
    "text", [Text(), Text(min_df=2), Text("bernoulli"), Text("bernoulli", min_df=2)]
)
@pytest.mark.parametrize("name", ["mle", "smoothed", "exact"])
@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_forgets_the_rows_own_words(text, name, seed):
    X, y = documents(seed)
    assert_allclose(
        leave_one_out(model(name, text), X, y), refitted(model(name, text), X, y), 0, 1e-8
    )


@seeds
def test_leave_one_out_of_the_complement_rule(seed):
    X, y = table(seed, "multinomial")
    assert_allclose(leave_one_out(ComplementNB(), X, y), refitted(ComplementNB(), X, y), 0, 1e-8)


@every_family
@every_model
@seeds
def test_batches_equal_one_fit(family, name, seed):
    X, y = table(seed, family)
    batched = model(name, family)
    for rows in np.array_split(np.arange(len(y))[::-1], 5):
        batched.partial_fit(X[rows], y[rows])
    whole = model(name, family).fit(X, y)
    assert_allclose(batched.predict_proba(X + 1), whole.predict_proba(X + 1), 0, 1e-6)
    pd.testing.assert_frame_equal(batched.parameters(), whole.parameters())


@pytest.mark.parametrize("text", [Text(min_df=2), Text("bernoulli")])
def test_batches_of_text_grow_the_vocabulary(text):
    X, y = documents(0)
    batched = model("exact", text).partial_fit(X[:4], y[:4]).partial_fit(X[4:], y[4:])
    assert_allclose(batched.predict_proba(X), model("exact", text).fit(X, y).predict_proba(X))


@every_family
@every_model
@seeds
def test_a_weight_is_a_number_of_copies(family, name, seed):
    X, y = table(seed, family)
    copies = np.r_[1, 1, 1, np.random.default_rng(seed).integers(0, 4, len(y) - 3)]
    weighted = model(name, family).fit(X, y, sample_weight=copies)
    repeated = model(name, family).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), 0, 1e-6)


def split_entries(X):
    """CSR in which each cell is stored twice, as halves."""
    matrix = sparse.csr_array(X)
    return sparse.csr_array(
        (matrix.data.repeat(2) / 2, matrix.indices.repeat(2), 2 * matrix.indptr), X.shape
    )


@every_family
@every_model
@pytest.mark.parametrize(
    "form",
    [
        sparse.csr_matrix,
        sparse.coo_array,
        split_entries,
        np.asfortranarray,
        np.float32,
        lambda X: pd.DataFrame(X).astype("Float64"),
        lambda X: __import__("polars").DataFrame(X).fill_nan(None),
    ],
)
def test_every_form_of_input_gives_the_same(family, name, form):
    X, y = table(1, family, rows=40)
    expected = model(name, family).fit(X, y).predict_proba(X)
    assert_allclose(model(name, family).fit(form(X), y).predict_proba(form(X)), expected, 0, 1e-9)


@every_family
def test_chunks_and_threads_do_not_change_the_answer(family, monkeypatch):
    X, y = table(2, family, rows=300)
    expected = model("exact", family).fit(X, y).predict_proba(X)
    monkeypatch.setattr("bayescmp.data.columns.CHUNK_CELLS", 64)
    assert_allclose(model("exact", family).fit(X, y).predict_proba(X), expected, 0, 1e-10)


@every_family
def test_the_marginal_likelihood_is_the_product_of_predictives(family):
    """p(D + row) / p(D), normalised over the row's class, is the posterior predictive."""
    X, y = table(3, family, rows=60, missing=0)
    estimator = BayesianNB("exact", Prior(0.7, 2.0, 1.0, 2.0, 3.0, 4.0), families=family)
    if family == "binned":
        X = X.clip(0, 1)  # so that one more row cannot move an edge
    more = np.r_[X, X[:1]]
    evidence = [clone(estimator).fit(more, np.r_[y, k]).log_marginal_likelihood() for k in range(3)]
    expected = estimator.fit(X, y).predict_log_proba(X[:1])[0]
    assert_allclose(evidence - np.logaddexp.reduce(evidence), expected, 0, 1e-9)


@every_family
def test_draws_follow_the_marginals_and_simulated_rows_follow_the_point(family):
    X, y = table(4, family, rows=4000, missing=0)
    fitted, rng = model("exact", family).fit(X, y), np.random.default_rng(0)
    part = fitted.fit_.parts[1]
    posterior = part.posterior()
    drawn = part.draw(posterior, 400, rng)
    points = [type(drawn)(*fields) for fields in zip(*drawn, strict=True)]
    for name, marginal in part.family.marginals(posterior).items():
        error = np.mean([getattr(point, name) for point in points], axis=0) - marginal.mean()
        assert np.nanmax(np.abs(error) / (marginal.std() / 20 + 1e-9)) < 4.5
    rows = part.family.simulate(points[0], y, rng, fitted.encode(X).readers[0](slice(None)))
    stats = part.family.statistics(rows, y.astype(np.int32), np.ones(len(y)), 3)
    for found, true in zip(part.family.estimate(stats, part.rule), points[0], strict=True):
        assert_allclose(np.nan_to_num(found), np.nan_to_num(true), 0.15, 0.1)
