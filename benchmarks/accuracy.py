"""Held-out log loss and error beside the usual classifiers for tables, and what `stacked` costs.

Each set has 5 stratified folds, and classes of under 5 rows are dropped. Log losses are floored at
0.01 and averaged geometrically. The stack's constants were chosen on the first, third, fifth...
of the sets by name, and on simulations, so the other sets are reported apart.
"""

import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from bayescmp import BayesianNB, StackedNB, WeightedNB, load
from benchmarks.peers import INNER_FOLDS, as_codes, encoded_for, tuned_naive_bayes
from benchmarks.timing import Result, public_data, seconds

MOST_ROWS = 3000
TREES = 100
OURS = {"stacked": StackedNB(), "weighted": WeightedNB()}
NAIVE = "GaussianNB and CategoricalNB, tuned"
PEERS = {
    "logistic regression": LogisticRegression(max_iter=1000),
    "tuned logistic regression": LogisticRegressionCV(
        cv=INNER_FOLDS, scoring="neg_log_loss", max_iter=300
    ),
    "random forest": RandomForestClassifier(TREES, random_state=0),
    # With no L2 penalty it diverges on rare classes.
    "gradient boosting": HistGradientBoostingClassifier(l2_regularization=1.0, random_state=0),
}


def _rows(y: pd.Series, most: int | None) -> np.ndarray:
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:most])
    return rows[y.iloc[rows].map(y.iloc[rows].value_counts()).to_numpy(int) >= 5]


def _scores(X: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    y, (codes, levels) = pd.factorize(labels, sort=True)[0], as_codes(X)
    models = {name: (model, X) for name, model in OURS.items()}
    models |= {name: (encoded_for(model, levels), codes) for name, model in PEERS.items()}
    models |= {"exact": (BayesianNB("exact"), X), NAIVE: (tuned_naive_bayes(levels), codes)}
    folds, scores = StratifiedKFold(5, shuffle=True, random_state=0), {}
    for name, (model, rows) in models.items():
        prob = cross_val_predict(model, rows, y, cv=folds, method="predict_proba")
        if name == "random forest":  # half a vote more, spread over the classes
            prob = (TREES * prob + 0.5 / prob.shape[1]) / (TREES + 0.5)
        scores[name] = max(log_loss(y, prob), 0.01), 100 * (prob.argmax(axis=1) != y).mean()
    return pd.DataFrame(scores, ["loss", "error"]).T


def _summary(table: pd.DataFrame, which: str) -> Iterator[Result]:
    loss, error = np.exp(np.log(table["loss"]).mean()), table["error"].mean()
    pairs = [("exact", NAIVE), *(("stacked", peer) for peer in [NAIVE, *PEERS, "weighted"])]
    for ours, peer in pairs:
        yield Result(f"`{ours}`: log loss, {which}", peer, loss[ours], loss[peer], unit="")
    for ours, peer in pairs:
        yield Result(f"`{ours}`: error, {which}", peer, error[ours], error[peer], unit="%")


def _accuracy(datasets: dict) -> Iterator[Result]:
    capped, whole = {}, {}
    for name, dataset in datasets.items():
        for table, most in (capped, MOST_ROWS), (whole, None):
            y = pd.Series(np.asarray(dataset.y))
            if most is None and len(y) <= MOST_ROWS:
                whole[name] = capped[name]
                continue
            rows = _rows(y, most)
            table[name] = _scores(dataset.X.iloc[rows], y.iloc[rows])
    table = pd.concat(capped).unstack(sort=False)
    yield from _summary(table, f"{len(table)} sets of at most {MOST_ROWS:,} rows")
    yield from _summary(table[1::2], f"the {len(table[1::2])} of those not used for constants")
    yield from _summary(pd.concat(whole).unstack(sort=False), f"{len(table)} sets, all rows")
    worst = table["loss"].loc[(table["loss", "stacked"] / table["loss", "weighted"]).idxmax()]
    work = f"`stacked`: log loss on its worst set, {worst.name}"
    yield Result(work, "weighted", worst["stacked"], worst["weighted"], unit="")


def _wide() -> Iterator[Result]:
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(80, 20_000)), np.arange(80) % 2
    X[:, :100] += 1.5 * y[:, None]
    predict = partial(cross_val_predict, X=X, y=y, cv=5, method="predict_proba")
    theirs = log_loss(y, predict(PEERS["logistic regression"]))
    for name, model in OURS.items():
        work = f"`{name}`: log loss on 80 x 20,000, of which 100 columns tell"
        yield Result(
            work, "logistic regression", max(log_loss(y, predict(model)), 0.01), theirs, unit=""
        )


def _times(datasets: dict) -> Iterator[Result]:
    forest, times = RandomForestClassifier(TREES, random_state=0, n_jobs=-1), []
    for name, dataset in datasets.items():
        codes, y = as_codes(dataset.X)[0], pd.factorize(dataset.y)[0]
        fits = [RandomForestClassifier(TREES, n_jobs=jobs).fit for jobs in (1, -1)]
        theirs = min(seconds(partial(fit, codes, y), 0.1) for fit in fits)
        ours = seconds(partial(StackedNB().fit, dataset), 0.1)
        times.append(
            Result(f"`stacked`: time to fit its worst set, {name}", "random forest", ours, theirs)
        )
    yield from sorted(times, key=lambda each: each.theirs / each.ours)[:1]
    X, y = make_classification(100_000, 30, n_informative=15, n_classes=4, random_state=0)
    ours, theirs = (seconds(partial(model.fit, X, y)) for model in (StackedNB(), forest))
    yield Result("`stacked`: time to fit 100,000 x 30", "random forest", ours, theirs)


def _memory() -> Result:
    X, y = make_classification(1_000_000, 50, n_informative=25, n_classes=4, random_state=0)
    tracemalloc.start()
    StackedNB().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Result(
        "`stacked`: memory to fit 1,000,000 x 50",
        "the input",
        peak / 1e6,
        X.nbytes / 1e6,
        unit="MB",
    )


def run() -> Iterator[Result]:
    folder = public_data()
    datasets = (
        {path.stem: load(path) for path in sorted(folder.glob("uci/*.arff"))} if folder else {}
    )
    with warnings.catch_warnings(action="ignore"):
        yield from _times(datasets)
        yield _memory()
        yield from _wide()
        yield from _accuracy(datasets) if datasets else ()
