"""Whole studies from the command line, start-up and report included, on two cores."""

import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from bayescmp import compare, load
from benchmarks.timing import Result, public_data

CORES = 2


class MixedNB(ClassifierMixin, BaseEstimator):
    """GaussianNB on the numeric columns, which come first, times CategoricalNB on the rest."""

    def __init__(self, numeric: int = 0, levels: tuple[int, ...] = (), alpha: float = 1.0) -> None:
        self.numeric, self.levels, self.alpha = numeric, levels, alpha

    def fit(self, X: np.ndarray, y: np.ndarray) -> "MixedNB":
        self.classes_, counts = np.unique(y, return_counts=True)
        self.log_prior_ = np.log(counts / len(y))
        categorical = CategoricalNB(alpha=self.alpha, min_categories=np.array(self.levels))
        parts = [(GaussianNB(), slice(self.numeric)), (categorical, slice(self.numeric, None))]
        self.parts_ = [(model.fit(X[:, at], y), at) for model, at in parts if X[:, at].size]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        joint = sum(model.predict_joint_log_proba(X[:, at]) for model, at in self.parts_)
        joint -= (len(self.parts_) - 1) * self.log_prior_
        weights = np.exp(joint - joint.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)


def _encoded(path: Path) -> tuple[MixedNB, np.ndarray, np.ndarray]:
    """Encoded once and off the clock, which favours scikit-learn."""
    dataset = load(path)
    numbers = dataset.X.select_dtypes("number")
    others = dataset.X.drop(columns=numbers.columns)
    codes = [pd.factorize(others[name], use_na_sentinel=False)[0] for name in others]
    X = np.column_stack([numbers.fillna(numbers.mean()), *codes]).astype(float)
    model = MixedNB(numbers.shape[1], tuple(int(each.max()) + 1 for each in codes))
    return model, X, pd.factorize(np.asarray(dataset.y))[0]


def _accuracy_and_log_loss(model: MixedNB, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Both from one prediction, and defined where a fold lacks a class."""
    probabilities = model.predict_proba(X)
    of_truth = (probabilities * (model.classes_ == y[:, None])).sum(axis=1)
    accuracy = np.mean(model.classes_[probabilities.argmax(axis=1)] == y)
    return {"accuracy": accuracy, "log_loss": -np.log(of_truth.clip(1e-15)).mean()}


def _sweep(folder: Path, *arguments: object) -> float:
    command = [sys.executable, "-m", "bayescmp", "sweep", "--out", folder, *arguments]
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def smoothing_sweep(files: list[Path], scratch: Path, values: int = 20) -> Result:
    grid = f"smoothing=log:0.01:100:{values}"
    flags = "--methods", "smoothed", "--repeats", 10, "--grid", grid, "--jobs", CORES
    _sweep(scratch / "warm-up", *files, "--methods", "smoothed")  # fills numba's cache
    ours = _sweep(scratch / "smoothing", *files, *flags)
    encoded = [_encoded(path) for path in files]
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        for model, X, y in encoded:
            GridSearchCV(
                model,
                {"alpha": np.geomspace(0.01, 100, values)},
                scoring=_accuracy_and_log_loss,
                cv=RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0),
                n_jobs=CORES,
                refit=False,
                error_score="raise",
            ).fit(X, y)
    work = f"sweep: {values} smoothing values x 10 x 10 folds x {len(files)} UCI sets"
    return Result(work, "GridSearchCV", ours, time.perf_counter() - start, 20)


def finished_study(scratch: Path, values: int = 250) -> Result:
    names = "iris", "wine", "penguins", "digits"
    flags = "--methods", "exact", "--analyses", "scores", "--repeats", 10, "--jobs", CORES
    study = scratch / "finished", *names, *flags, "--grid", f"prior.alpha=log:0.01:100:{values}"
    first, again = _sweep(*study), min(_sweep(*study) for _ in range(3))
    work = f"recognising a finished study of {values * len(names):,} cells"
    return Result(work, "running it", again, first, 20)


def compilations(values: int = 10) -> Result:
    """The compiled factors that this process holds after one prior, and after many more."""
    from bayescmp.sampling.density import _compiled

    counts = []
    for alphas in ([1], f"log:0.1:10:{values}"):
        compare("penguins", methods=["pymc"], folds=2, grid={"prior.alpha": alphas})
        counts.append(_compiled.cache_info().misses)
    work = f"compilations after a sweep of {values} priors"
    return Result(work, "after one prior", counts[1], counts[0], 1, "factors")


def two_workers(scratch: Path, values: int = 16) -> Result:
    """Each worker has one core in both runs, as on a machine with more cores than workers."""
    grid = f"prior.alpha=log:0.1:10:{values}"
    study = "iris", "penguins", "--methods", "pymc", "--repeats", 2, "--grid", grid
    with mock.patch.dict("os.environ", OMP_NUM_THREADS="1"):
        _sweep(scratch / "compiled", "iris", "penguins", "--methods", "pymc", "--folds", 2)
        one, two = (_sweep(scratch / f"{jobs}", *study, "--jobs", jobs) for jobs in (1, CORES))
    return Result("a PyMC study on two workers of one core each", "one worker", two, one, 1.6)


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        if data := public_data():
            yield smoothing_sweep(sorted(data.glob("uci/*.arff")), Path(scratch))
        yield finished_study(Path(scratch))
        yield compilations()
        yield two_workers(Path(scratch))
