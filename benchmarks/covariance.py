"""lda and qda beside scikit-learn's discriminant analysis, each with its quickest solver."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from bayescmp import BayesianNB, FrequentistNB
from benchmarks import inputs
from benchmarks.timing import Result, seconds

SHAPES = (150, 4, 3), (20_000, 300, 10), (1_000_000, 50, 10)
PEERS = {
    "lda": LinearDiscriminantAnalysis("lsqr"),
    "qda": QuadraticDiscriminantAnalysis(solver="eigen"),
}


def _race(title, X, y, model, peer, against) -> Iterator[Result]:
    model.fit(X, y).predict_proba(X)  # loading the kernels would use up the time for repeats
    for step, arguments in ("fit", (X, y)), ("predict_proba", (X,)):
        ours, theirs = (seconds(partial(getattr(each, step), *arguments)) for each in (model, peer))
        yield Result(f"{title} {step}", against, ours, theirs)


def run() -> Iterator[Result]:
    for rows, columns, classes in SHAPES:
        X, y = inputs.numbers(rows, columns, classes)
        for structure, peer in PEERS.items():
            title = f"{structure}, {rows:,} x {columns}, {classes} classes: `mle`"
            model = FrequentistNB(structure=structure)
            yield from _race(title, X, y, model, peer, type(peer).__name__)
    X, y = inputs.numbers(100_000, 30, 4)
    model, peer = BayesianNB("exact", structure="qda"), PEERS["qda"]
    title = "qda, 100,000 x 30, 4 classes"
    yield from _race(f"{title}: `exact`", X, y, model, peer, type(peer).__name__)
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    imputing = make_pipeline(SimpleImputer(), peer)
    yield from _race(f"{title}, 10% missing: `exact`", X, y, model, imputing, "imputing means")
