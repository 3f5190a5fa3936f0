"""Whole commands in new processes, beside the scripts that they replace."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.timing import Result, command, python

_FIT = """
import pickle, sys, pandas
from sklearn.naive_bayes import GaussianNB
rows = pandas.read_csv(sys.argv[1])
with open(sys.argv[2], "wb") as file:
    pickle.dump(GaussianNB().fit(rows.drop(columns="label"), rows["label"]), file)
"""
_PREDICT = """
import pickle, sys, pandas
with open(sys.argv[2], "rb") as file:
    model = pickle.load(file)
table = pandas.DataFrame(model.predict_proba(pandas.read_csv(sys.argv[1]).drop(columns="label")))
table.insert(0, "prediction", model.classes_[table.to_numpy().argmax(axis=1)])
table.to_csv(sys.stdout, index=False)
"""
_PER_ROW = """
import bayescmp, nutpie, pandas
from benchmarks.sampling import per_row_model
penguins = bayescmp.load("penguins")
X = penguins.X.dropna()
model = per_row_model(X, pandas.factorize(pandas.Series(penguins.y)[X.index])[0])
nutpie.sample(nutpie.compile_pymc_model(model), chains=4, progress_bar=False)
"""


def _best(run, *arguments) -> float:
    return min(run(*arguments) for _ in range(3))


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data, model, pickled = folder / "rows.csv", folder / "model.nc", folder / "model.pickle"
        for rows in 150, 1_000_000:
            X, y = inputs.mixed(rows, 12, 1)
            X.select_dtypes("number").round(5).assign(label=y).to_csv(data, index=False)
            peer = "pandas, GaussianNB, pickle"
            ours = _best(command, "fit", data, "--target", "label", "--out", model)
            yield Result(
                f"`fit`, {rows:,} x 12", peer, ours, _best(python, "-c", _FIT, data, pickled), 1
            )
            ours, theirs = (
                _best(command, "predict", model, data),
                _best(python, "-c", _PREDICT, data, pickled),
            )
            yield Result(f"`predict`, {rows:,} x 12", peer, ours, theirs, 1)

        def caches(name: str) -> dict[str, str]:
            kernels, graphs = folder / name / "numba", folder / name / "pytensor"
            return {"NUMBA_CACHE_DIR": str(kernels), "PYTENSOR_FLAGS": f"base_compiledir={graphs}"}

        for state in "first ever run", "later runs":
            ours = command("compare", "penguins", "--out", folder / state, **caches("ours"))
            theirs = python("-c", _PER_ROW, **caches("theirs"))
            work = f"default `compare penguins` (11 NUTS fits, report), {state}"
            yield Result(work, "one fit of the per-row PyMC model", ours, theirs)

        drawing = _best(command, "report", folder / state)
        computing = _best(python, "-c", "import bayescmp; bayescmp.compare('penguins').results")
        yield Result("`report` of that run", "computing its results", drawing, computing, 1)
        yield Result(
            "`--help`",
            "importing scikit-learn",
            _best(command, "--help"),
            _best(python, "-c", "import sklearn"),
        )
