"""Rows with no label: against a PyMC mixture over every row, and EM over scikit-learn."""

import time
from collections.abc import Iterator

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from scipy import sparse, special
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from bayescmp import BayesianNB, FrequentistNB, load
from bayescmp.sampling import nuts
from benchmarks.timing import Result, public_data, seconds

LABELS = 100


def binary_rows(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Eight tests of two classes. All but the first labels are NaN."""
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(rows) < 0.3)
    rates = np.array([rng.uniform(0.1, 0.4, 8), rng.uniform(0.6, 0.9, 8)])
    return 1.0 * (rng.random((rows, 8)) < rates[y]), np.where(np.arange(rows) < LABELS, y, np.nan)


def per_row_mixture(X: np.ndarray, y: np.ndarray) -> pm.Model:
    """The same posterior. The class is summed out, and one matrix product scores every row."""
    known = y[:LABELS].astype(int)
    with pm.Model() as model:
        shares, p = pm.Dirichlet("shares", np.ones(2)), pm.Beta("p", 1, 1, shape=(2, 8))
        pm.Categorical("y", shares, observed=known)
        pm.Bernoulli("x", p[known], observed=X[:LABELS])
        joint = pm.math.dot(pm.math.logit(p), X[LABELS:].T.copy())
        joint += (pm.math.log(shares) + pm.math.log1p(-p).sum(axis=1))[:, None]
        pm.Potential("others", pm.math.logaddexp(joint[0], joint[1]).sum())
    return model


def sampling() -> Result:
    """Theirs is timed once compiled, and starts from the labelled rows' estimates."""
    X, y = binary_rows(100_000)
    model = BayesianNB(families="bernoulli", unlabelled="use", random_state=0)
    ours = seconds(lambda: model.fit(X, y)) / model.diagnostics_.ess_bulk
    start = {"p": np.array([(X[y == k].sum(0) + 1) / ((y == k).sum() + 2) for k in (0, 1)])}
    compiled = nutpie.compile_pymc_model(per_row_mixture(X, y), initial_points=start)
    began = time.perf_counter()
    trace = nutpie.sample(
        compiled, draws=1000, tune=nuts.EFFORTS[0].tune, chains=4, seed=0, progress_bar=False
    )
    theirs = time.perf_counter() - began
    theirs /= min(float(each.min()) for each in az.ess(trace).data_vars.values())
    work = "1,000 effective draws; 100,000 rows of 8 binary columns, 100 of them labelled"
    return Result(work, "per-row PyMC mixture, nutpie", 1000 * ours, 1000 * theirs)


def em_over_sklearn(X: sparse.csr_array, y: np.ndarray, steps: int) -> MultinomialNB:
    """Each unlabelled row stands once in every class, weighted by its probability."""
    known, classes = ~np.isnan(y), int(np.nanmax(y)) + 1
    hidden, counts = X[~known], np.bincount(y[known].astype(int))
    stacked = sparse.vstack([X[known], *[hidden] * classes]).tocsr()
    labels = np.r_[y[known], np.arange(classes).repeat(hidden.shape[0])]
    model = MultinomialNB().fit(X[known], y[known])
    for _ in range(steps):
        chances = special.softmax(model.predict_joint_log_proba(hidden), axis=1)
        model = MultinomialNB().fit(
            stacked, labels, np.r_[np.ones(counts.sum()), chances.T.ravel()]
        )
    return model


def em(X: sparse.csr_array, labels: np.ndarray) -> Result:
    codes = np.unique_inverse(labels).inverse_indices
    order = np.random.default_rng(0).permutation(len(codes))
    firsts = order[np.unique(codes[order], return_index=True)[1]]  # so that each class has a label
    shown = np.r_[firsts, order[~np.isin(order, firsts)]][:LABELS]
    y = np.where(np.isin(np.arange(len(codes)), shown), codes, np.nan)
    model = FrequentistNB(1, class_smoothing=0, unlabelled="use")
    ours, steps = seconds(lambda: model.fit(X, y)), len(model.log_likelihoods_)
    theirs = seconds(lambda: em_over_sklearn(X, y, steps))
    assert np.allclose(
        model.predict_proba(X), em_over_sklearn(X, y, steps).predict_proba(X), 0, 1e-6
    )
    work = f"{steps} steps of EM on R8: {X.shape[0]:,} documents, {LABELS} of them labelled"
    return Result(work, "the same loop over MultinomialNB", ours, theirs)


def run() -> Iterator[Result]:
    yield sampling()
    if folder := public_data():
        data = load(folder / "text" / "r8-train-all-terms.txt")
        words = CountVectorizer(dtype=np.float64).fit_transform(data.X.iloc[:, 0])
        yield em(sparse.csr_array(words), np.asarray(data.y))
