"""Held-out log loss on the public data, against scikit-learn on the very same five folds."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from bayescmp import WeightedNB, load
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.table import make_estimator
from benchmarks.peers import MixedNB, as_codes, logistic_regression
from benchmarks.timing import Result, public_data, seconds

TEXTS = {
    "SMSSpamCollection": None,
    "spam.csv": "v1",
    "r8-train-all-terms.txt": None,
    "ReutersGrain-train.arff": None,
    "waimai_10k.csv": None,
}


def _scores(probabilities: np.ndarray, y: np.ndarray) -> dict[str, float]:
    of_truth = probabilities[np.arange(len(y)), y].clip(1e-15)
    return {"loss": -np.log(of_truth).mean(), "error": (probabilities.argmax(axis=1) != y).mean()}


def _ours(validation: Validation, method: str) -> dict[str, float]:
    held = validation.predict(make_estimator(method))
    checks = {
        "r_hat": max((each.r_hat for each in held.diagnostics), default=np.nan),
        "divergences": sum(each.divergences for each in held.diagnostics),
    }
    return _scores(np.exp(held.log_prob), held.truth) | checks


def _theirs(validation: Validation, model, X) -> dict[str, float]:
    folds = PredefinedSplit(validation.protocol.assign(validation.y, None, 0))
    probabilities = cross_val_predict(model, X, validation.y, cv=folds, method="predict_proba")
    return _scores(probabilities, validation.y)


def _table(path) -> dict[str, dict[str, float]]:
    dataset = load(path)
    validation, (X, levels) = Validation(dataset, Protocol(5)), as_codes(dataset.X)
    scores = {method: _ours(validation, method) for method in ("exact", "hierarchical", "weighted")}
    for name, model in ("baseline", MixedNB(levels)), ("logistic", logistic_regression(levels)):
        scores[name] = _theirs(validation, model, X)
    scores["logistic"]["fit"] = seconds(partial(model.fit, X, validation.y), 0.1)
    scores["weighted"]["fit"] = seconds(partial(WeightedNB().fit, dataset), 0.1)
    return scores


def _uci(paths) -> Iterator[Result]:
    table = pd.concat({path.stem: pd.DataFrame(_table(path)).T for path in paths}).unstack()
    loss, error = np.exp(np.log(table["loss"]).mean()), 100 * table["error"].mean()
    baseline = "GaussianNB with CategoricalNB"
    for method, most in ("exact", None), ("hierarchical", 0.65), ("weighted", 0.25):
        work = f"`{method}` on {len(table)} UCI sets: "
        yield Result(
            work + "log loss", baseline, loss[method], loss["baseline"], most and 1 / most, ""
        )
        yield Result(work + "error", baseline, error[method], error["baseline"], None, "%")
    yield Result(
        "`weighted`: log loss",
        "logistic regression",
        loss["weighted"],
        loss["logistic"],
        1 / 0.85,
        "",
    )
    for measure, work, peer, target, unit in (
        ("loss", "log loss", "baseline", 1, ""),
        ("fit", "time to fit", "logistic", 0.5, "s"),
    ):
        worst = table[measure].loc[(table[measure, "weighted"] / table[measure, peer]).idxmax()]
        against = baseline if peer == "baseline" else "logistic regression"
        work = f"`weighted`: {work} on its worst set, {worst.name}"
        yield Result(work, against, worst["weighted"], worst[peer], target, unit)
    divergences = table["divergences", "hierarchical"].sum()
    work = f"`hierarchical`: worst R-hat − 1 of any fold, with {divergences:.0f} divergences in all"
    yield Result(work, "the limit", table["r_hat", "hierarchical"].max() - 1, 0.01, 1, "")


def run() -> Iterator[Result]:
    if (folder := public_data()) is None:
        return
    with warnings.catch_warnings(action="ignore"):
        yield from _uci(sorted(folder.glob("uci/*.arff")))
    for name, target in TEXTS.items():
        dataset = load(folder / "text" / name, target)
        validation, documents = Validation(dataset, Protocol(5)), dataset.X.iloc[:, 0].fillna("")
        if name.startswith("waimai"):  # the peer is given the same segmentation into words
            import rjieba

            documents = documents.map(lambda text: " ".join(rjieba.cut(text)))
        pattern = {"token_pattern": r"\w+"} if name.startswith("waimai") else {}
        theirs = _theirs(
            validation, make_pipeline(CountVectorizer(**pattern), MultinomialNB()), documents
        )
        ours = _ours(validation, "weighted")
        yield Result(
            f"`weighted` on {name}: log loss",
            "MultinomialNB",
            ours["loss"],
            theirs["loss"],
            1 / 0.7,
            "",
        )
