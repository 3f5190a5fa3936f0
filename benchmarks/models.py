"""Fitting and predicting at the headline sizes, and the memory that they take."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

from bayescmp import BayesianNB, FrequentistNB
from bayescmp.methods.table import make_estimator
from benchmarks import inputs
from benchmarks.timing import Result, seconds


def _race(title, data, peer, contenders) -> Iterator[Result]:
    (X, y), name = data, type(peer).__name__
    fit, predict = seconds(partial(peer.fit, X, y)), seconds(partial(peer.predict_proba, X))
    for method, model in contenders.items():
        ours = seconds(partial(model.fit, X, y))
        yield Result(f"{title}: `{method}` fit", name, ours, fit)
        ours = seconds(partial(model.predict_proba, X))
        yield Result(f"{title}: `{method}` predict_proba", name, ours, predict)
    tracemalloc.start()
    output = model.fit(X, y).predict_proba(X)
    extra = tracemalloc.get_traced_memory()[1] - output.nbytes
    tracemalloc.stop()
    size = X.nbytes if hasattr(X, "nbytes") else X.data.nbytes + X.indices.nbytes
    yield Result(f"{title}: extra memory", "the input's size", extra / 1e6, size / 1e6, "MB")


def _dense_counts() -> Iterator[Result]:
    for rows, columns, classes in (150, 4, 3), (100_000, 50, 10), (2_000, 1_000, 200):
        counts, y = inputs.counts(rows, columns, classes)
        for X in counts, counts.astype(float):
            title = f"dense {X.dtype} counts, {rows:,} x {columns:,}, {classes} classes"
            theirs = seconds(partial(MultinomialNB().fit(X, y).predict, X), 0.2)
            for method in "mle", "smoothed", "map", "exact":
                model = make_estimator(method).set_params(families="multinomial").fit(X, y)
                ours = seconds(partial(model.predict, X), 0.2)
                yield Result(f"{title}: `{method}` predict", "MultinomialNB", ours, theirs)


def _fractional_counts() -> Result:
    """Such as tf-idf weights, for which `exact` has no table to look up."""
    counts, y = inputs.counts(100_000, 50, 10)
    X = counts * np.random.default_rng(0).random(counts.shape)
    model, peer = BayesianNB("exact", families="multinomial").fit(X, y), MultinomialNB().fit(X, y)
    ours, theirs = (seconds(partial(each.predict, X), 0.2) for each in (model, peer))
    work = "fractional counts, 100,000 x 50, 10 classes: `exact` predict"
    return Result(work, "MultinomialNB", ours, theirs)


def run() -> Iterator[Result]:
    yield from _dense_counts()
    yield _fractional_counts()
    yield from _race(
        "Gaussian, 1e6 x 50, 10 classes",
        inputs.numbers(1_000_000, 50, 10),
        GaussianNB(),
        {"mle": FrequentistNB(), "exact": BayesianNB("exact")},
    )
    yield from _race(
        "categorical, 1e6 x 50, 10 classes",
        inputs.levels(1_000_000, 50, 10),
        CategoricalNB(),
        {"smoothed": FrequentistNB(1, families="categorical")},
    )
    yield from _race(
        "multinomial, 200,000 x 50,000, 20 classes",
        inputs.documents(200_000, 50_000, 20),
        MultinomialNB(),
        {"exact": BayesianNB("exact"), "smoothed": FrequentistNB(1)},
    )
