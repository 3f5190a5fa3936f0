"""Cross-validation and leave-one-out, against refitting with scikit-learn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline

from bayescmp import BayesianNB, Dataset, FrequentistNB, InnerFolds, compare, leave_one_out, load
from benchmarks import inputs
from benchmarks.timing import Result, public_data, seconds


def _ours(method, *data):
    """All eight metrics, where the peer computes two."""
    return seconds(lambda: compare(*data, methods=[method], folds=10, repeats=10).summary)


def _theirs(model, X, y):
    splits = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    return seconds(
        partial(cross_validate, model, X, y, cv=splits, scoring=("accuracy", "neg_log_loss"))
    )


def _tuning(work, against, data, key, model, X, y, parameter):
    """Ten outer folds, five inner ones and ten values. The peer searches its own like parameter."""
    values = np.geomspace(0.001, 100, 10)
    method = {"method": "smoothed", "tune": {key: values}}
    ours = seconds(lambda: compare(*data, methods=[method]).summary)
    search = GridSearchCV(model, {parameter: values}, scoring="neg_log_loss", cv=InnerFolds())
    outer = StratifiedKFold(10, shuffle=True, random_state=0)
    theirs = seconds(partial(cross_val_predict, search, X, y, cv=outer, method="predict_proba"))
    return Result(f"tuning 10 values in 10 x 5 folds, {work}", against, ours, theirs)


def run() -> Iterator[Result]:
    for classes in 3, 10:
        X, y = inputs.numbers(10_000, 50, classes)
        theirs = _theirs(GaussianNB(), X, y)
        for method in "mle", "exact":
            work = f"10 x 10 folds, 10,000 x 50, {classes} classes: `{method}`"
            yield Result(work, "cross_validate", _ours(method, X, y), theirs)

    X, y = inputs.numbers(10_000, 50, 3)
    ours, theirs = ((X, y), "variance_smoothing"), (GaussianNB(), X, y, "var_smoothing")
    yield _tuning("10,000 x 50, 3 classes", "GridSearchCV, GaussianNB", *ours, *theirs)
    X, y = inputs.levels(10_000, 50, 3)
    ours = [Dataset.from_arrays(X, y, "categorical")], "smoothing"
    theirs = CategoricalNB(), X, y, "alpha"
    yield _tuning("10,000 x 50 levels", "GridSearchCV, CategoricalNB", *ours, *theirs)

    if folder := public_data():
        sms = load(folder / "text" / "SMSSpamCollection")
        peer = make_pipeline(CountVectorizer(), MultinomialNB()), sms.X.iloc[:, 0], sms.y
        theirs = _theirs(*peer)
        for method in "smoothed", "exact":
            work = f"10 x 10 folds, SMS spam from its text: `{method}`"
            yield Result(work, "CountVectorizer, MultinomialNB", _ours(method, sms), theirs)
        work, against = "SMS spam from its text", "GridSearchCV, CountVectorizer, MultinomialNB"
        yield _tuning(work, against, [sms], "smoothing", *peer, "multinomialnb__alpha")

    X, y = inputs.numbers(2_000, 50, 3)
    theirs = seconds(
        partial(cross_val_predict, GaussianNB(), X, y, cv=LeaveOneOut(), method="predict_proba")
    )
    for method, model in ("mle", FrequentistNB()), ("exact", BayesianNB("exact")):
        ours = seconds(partial(leave_one_out, model, X, y))
        work = f"leave-one-out, 2,000 x 50, 3 classes: `{method}`"
        yield Result(work, "cross_val_predict", ours, theirs)
    few, many = (
        seconds(partial(leave_one_out, model, *inputs.numbers(rows, 50, 3)))
        for rows in (20_000, 200_000)
    )
    yield Result("leave-one-out, 200,000 rows", "12 times itself at 20,000", many, 12 * few)
