"""Leave-one-out in closed form, against refitting for each row, and against itself at a tenth."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from bayescmp import BayesianNB, FrequentistNB, leave_one_out
from benchmarks.timing import Result, seconds


def _rows(rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    return rng.normal(size=(rows, 50)) + rng.normal(0, 0.3, (3, 50))[y], y


def run(rows: int = 2_000) -> Iterator[Result]:
    X, y = _rows(rows)
    theirs = seconds(
        lambda: cross_val_predict(GaussianNB(), X, y, cv=LeaveOneOut(), method="predict_log_proba")
    )
    for name, model in ("mle", FrequentistNB()), ("exact", BayesianNB("exact")):
        ours = seconds(lambda model=model: leave_one_out(model, X, y))
        work = f"leave-one-out, {name}; {rows:,} x 50, 3 classes"
        yield Result(work, "cross_val_predict with LeaveOneOut", ours, theirs, 500)
    few, many = (
        seconds(lambda data=data: leave_one_out(BayesianNB("exact"), *data))
        for data in map(_rows, (10 * rows, 100 * rows))
    )
    work = f"leave-one-out, exact; {100 * rows:,} rows"
    yield Result(work, "12 times itself on a tenth of the rows", many, 12 * few, 1)
