"""Every family and closed-form method on inputs of every shape, beside scikit-learn.

Each input gives its worst ratio over the methods and steps. Set BAYESCMP_ALL_PATHS to see them all.
"""

import os
import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn import naive_bayes as nb
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

from bayescmp import compare, load_model, save_model
from bayescmp.methods.table import make_estimator
from benchmarks import inputs
from benchmarks.peers import MixedNB
from benchmarks.timing import Result, seconds

METHODS = "mle", "smoothed", "map", "exact"
SHAPES = {
    "150 x 4": (150, 4, 3),
    "100,000 x 50": (100_000, 50, 10),
    "1e7 x 4": (10_000_000, 4, 2),
    "1,000 x 10,000": (1_000, 10_000, 2),
    "20,000 x 20, 500 classes": (20_000, 20, 500),
}
FORMS = {"float32": np.float32, "Fortran order": np.asfortranarray, "a frame": pd.DataFrame}
FAMILIES = {  # scikit-learn has no Poisson model; the multinomial one reads the same counts
    "gaussian": (inputs.numbers, nb.GaussianNB),
    "categorical": (inputs.levels, partial(nb.CategoricalNB, min_categories=8)),
    "bernoulli": (partial(inputs.levels, count=2), nb.BernoulliNB),
    "multinomial": (inputs.counts, nb.MultinomialNB),
    "poisson": (inputs.counts, nb.MultinomialNB),
}


def _cases() -> Iterator[tuple]:
    for family, (make, peer) in FAMILIES.items():
        for title, shape in SHAPES.items():
            yield f"{family}, {title}", family, peer(), *make(*shape)
        X, y = make(100_000, 50, 10)
        for title, form in FORMS.items():
            yield f"{family}, {title}", family, peer(), form(X), y
        gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
        imputer = SimpleImputer(strategy="mean" if family == "gaussian" else "constant")
        yield f"{family}, 20% missing", family, make_pipeline(imputer, peer()), gaps, y
        if family in ("bernoulli", "multinomial", "poisson"):
            yield f"{family}, sparse", family, peer(), *inputs.documents(20_000, 50_000, 20)
    binning = make_pipeline(KBinsDiscretizer(20, encode="ordinal"), nb.CategoricalNB())
    yield "binned, 100,000 x 50", "binned", binning, *inputs.numbers(100_000, 50, 10)
    for rows in 300, 100_000:
        X, y = inputs.mixed(rows)
        coding = make_column_transformer(
            (OrdinalEncoder(), slice(8, None)), remainder="passthrough"
        )
        peer = make_pipeline(coding, MixedNB(np.repeat([4, 0], [4, 8])))
        yield f"a frame with strings, {rows:,} x 12", None, peer, X, y


def _steps(model, X, y) -> dict[str, float]:
    time = partial(seconds, budget=0.03)
    return {
        "fit": time(partial(model.fit, X, y)),
        "predict_proba": time(partial(model.predict_proba, X)),
        "predict": time(partial(model.predict, X)),
        "predict one row": time(partial(model.predict, X[:1])),
    }


def _race(title, family, peer, X, y) -> Iterator[Result]:
    name = type(peer[-1] if hasattr(peer, "steps") else peer).__name__
    theirs, validates = _steps(peer, X, y), X.shape[0] <= 100_000
    if validates:
        theirs["3 folds"] = seconds(partial(cross_validate, peer, X, y, cv=3), 0.03)
    for method in METHODS:
        ours = _steps(make_estimator(method).set_params(families=family), X, y)
        if validates:
            ours["3 folds"] = seconds(partial(compare, X, y, [method], 3, families=family), 0.03)
        for step in ours:
            yield Result(f"{title}: `{method}` {step}", name, ours[step], theirs[step])


def _storage() -> Iterator[Result]:
    X, y = inputs.documents(20_000, 50_000, 20)
    model, peer = make_estimator("smoothed").fit(X, y), nb.MultinomialNB().fit(X, y)
    with TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "model.nc"), Path(scratch, "model.pickle")
        saving = seconds(partial(save_model, model, ours))
        pickling = seconds(lambda: theirs.write_bytes(pickle.dumps(peer)))
        yield Result("save a model of 1e6 parameters", "pickle", saving, pickling)
        loading = seconds(partial(load_model, ours))
        yield Result(
            "load it", "pickle", loading, seconds(lambda: pickle.loads(theirs.read_bytes()))
        )


def run() -> Iterator[Result]:
    for case in _cases():
        results = sorted(_race(*case), key=lambda result: result.theirs / result.ours)
        yield from results if "BAYESCMP_ALL_PATHS" in os.environ else results[:1]
    yield from _storage()
