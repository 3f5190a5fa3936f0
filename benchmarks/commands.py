"""Whole commands in new processes, beside the scripts that they replace."""

import compileall
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import bayescmp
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
_IMPORTS = "import pymc, nutpie, arviz, matplotlib.pyplot"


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
                f"`fit`, {rows:,} x 12", peer, ours, _best(python, "-c", _FIT, data, pickled)
            )
            ours, theirs = (
                _best(command, "predict", model, data),
                _best(python, "-c", _PREDICT, data, pickled),
            )
            yield Result(f"`predict`, {rows:,} x 12", peer, ours, theirs)

        # An installed package has bytecode, as its libraries do, but a checkout may not.
        compileall.compile_dir(Path(bayescmp.__file__).parent, quiet=1)
        caches = {
            "NUMBA_CACHE_DIR": str(folder / "numba"),
            "PYTENSOR_FLAGS": f"base_compiledir={folder / 'pytensor'}",
        }
        imports = _best(python, "-c", _IMPORTS)
        outs = [folder / f"penguins-{number}" for number in range(4)]
        first, *later = (command("compare", "penguins", "--out", out, **caches) for out in outs)
        peer = "importing PyMC, nutpie, ArviZ and Matplotlib"
        work = "default `compare penguins` (11 NUTS fits, report)"
        yield Result(f"{work}, first ever run", peer, first, imports)
        yield Result(f"{work}, later runs", peer, min(later), imports)

        drawing = _best(command, "report", outs[0])
        computing = _best(python, "-c", "import bayescmp; bayescmp.compare('penguins').results")
        yield Result("`report` of that run", "computing its results", drawing, computing)
        yield Result(
            "`--help`",
            "importing scikit-learn",
            _best(command, "--help"),
            _best(python, "-c", "import sklearn"),
        )
