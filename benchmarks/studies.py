"""Whole studies from the command line, start-up and report included, on two cores."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold

from bayescmp import compare, load
from benchmarks.peers import MixedNB, as_codes
from benchmarks.timing import Result, command, public_data

CORES = 2


def _encoded(path: Path) -> tuple[MixedNB, np.ndarray, np.ndarray]:
    """Encoded once and off the clock, which favours scikit-learn."""
    dataset = load(path)
    X, levels = as_codes(dataset.X)
    return MixedNB(levels), X, pd.factorize(np.asarray(dataset.y))[0]


def _accuracy_and_log_loss(model: MixedNB, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Both from one prediction, and defined where a fold lacks a class."""
    probabilities = model.predict_proba(X)
    of_truth = (probabilities * (model.classes_ == y[:, None])).sum(axis=1)
    accuracy = np.mean(model.classes_[probabilities.argmax(axis=1)] == y)
    return {"accuracy": accuracy, "log_loss": -np.log(of_truth.clip(1e-15)).mean()}


def _sweep(folder: Path, *arguments: object) -> float:
    return command("sweep", "--out", folder, *arguments)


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
    return Result(work, "GridSearchCV", ours, time.perf_counter() - start)


def finished_study(scratch: Path, values: int = 250) -> Result:
    names = "iris", "wine", "penguins", "digits"
    flags = "--methods", "exact", "--analyses", "scores", "--repeats", 10, "--jobs", CORES
    study = scratch / "finished", *names, *flags, "--grid", f"prior.alpha=log:0.01:100:{values}"
    first, again = _sweep(*study), min(_sweep(*study) for _ in range(3))
    work = f"recognising a finished study of {values * len(names):,} cells"
    return Result(work, "running it", again, first)


def compilations(values: int = 10) -> Result:
    """The compiled factors that this process holds after one prior, and after many more."""
    from bayescmp.sampling.density import _compiled

    counts = []
    for alphas in ([1], f"log:0.1:10:{values}"):
        compare("penguins", methods=["pymc"], folds=2, grid={"prior.alpha": alphas})
        counts.append(_compiled.cache_info().misses)
    work = f"compilations after a sweep of {values} priors"
    return Result(work, "after one prior", counts[1], counts[0], "factors")


def two_workers(scratch: Path, values: int = 16) -> Result:
    """Each worker has one core in both runs, as on a machine with more cores than workers."""
    grid = f"prior.alpha=log:0.1:10:{values}"
    study = "iris", "penguins", "--methods", "pymc", "--repeats", 2, "--grid", grid
    with mock.patch.dict("os.environ", OMP_NUM_THREADS="1"):
        _sweep(scratch / "compiled", "iris", "penguins", "--methods", "pymc", "--folds", 2)
        one, two = (_sweep(scratch / f"{jobs}", *study, "--jobs", jobs) for jobs in (1, CORES))
    return Result("a PyMC study on two workers of one core each", "one worker", two, one)


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        if data := public_data():
            yield smoothing_sweep(sorted(data.glob("uci/*.arff")), Path(scratch))
        yield finished_study(Path(scratch))
        yield compilations()
        yield two_workers(Path(scratch))
