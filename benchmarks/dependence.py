"""TAN against bnlearn's, and AODE against Weka's. A peer that is not installed is skipped.

Each peer times itself, warm and with its rows in memory, and must agree with us on the first row.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from bayescmp import BayesianNB, FrequentistNB
from benchmarks import inputs
from benchmarks.timing import Result, seconds

ROWS, COLUMNS, CLASSES, LEVELS = 100_000, 30, 4, 5

# bnlearn spreads one imaginary row over each table, so it smooths a little less than we do.
_BNLEARN = """
library(bnlearn)
rows <- read.csv(commandArgs(TRUE)[1], colClasses = "factor")
best <- Inf
for (run in 1:7) best <- min(best, system.time({
  fitted <- bn.fit(tree.bayes(rows, "y"), rows, method = "bayes")
  found <- predict(fitted, rows, prob = TRUE)
})[["elapsed"]])
cat(best, attr(found, "prob")[, 1])
"""
_WEKA = """
import weka.classifiers.bayes.AODE;
import weka.core.Instances;

public class Race {
    public static void main(String[] arguments) throws Exception {
        Instances rows = new Instances(new java.io.FileReader(arguments[0]));
        rows.setClassIndex(rows.numAttributes() - 1);
        double[][] found = new double[rows.numInstances()][];
        long best = Long.MAX_VALUE;
        for (int run = 0; run < 7; run++) {
            long start = System.nanoTime();
            AODE model = new AODE();
            model.buildClassifier(rows);
            for (int i = 0; i < found.length; i++)
                found[i] = model.distributionForInstance(rows.instance(i));
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.print(best / 1e9);
        for (double each : found[0]) System.out.print(" " + each);
    }
}
"""


def _numbers(*line: object) -> list[float]:
    done = subprocess.run(list(map(str, line)), check=True, stdout=subprocess.PIPE, text=True)
    return list(map(float, done.stdout.split()))


def _bnlearn(rows: pd.DataFrame, folder: Path) -> list[float] | None:
    """Its seconds, and the first row's probabilities."""
    loading = ["Rscript", "-e", "library(bnlearn)"]
    if not shutil.which("Rscript") or subprocess.run(loading, capture_output=True).returncode:
        return None
    rows.to_csv(folder / "rows.csv", index=False)
    (folder / "race.R").write_text(_BNLEARN)
    return _numbers("Rscript", folder / "race.R", folder / "rows.csv")


def _weka(rows: pd.DataFrame, folder: Path) -> list[float] | None:
    """The same. It needs a JDK, and a Weka that has AODE, such as Debian's 3.6."""
    jar = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
    if not (shutil.which("javac") and jar.is_file()):
        return None
    levels = {name: ",".join(map(str, np.unique(column))) for name, column in rows.items()}
    header = [f"@attribute {name} {{{each}}}" for name, each in levels.items()]
    lines = "@relation rows", *header, "@data", rows.to_csv(index=False, header=False)
    (folder / "rows.arff").write_text("\n".join(lines))
    (folder / "Race.java").write_text(_WEKA)
    return _numbers("java", "-cp", jar, folder / "Race.java", folder / "rows.arff")


def _fit_and_predict(model, X, y) -> np.ndarray:
    return model.fit(X, y).predict_proba(X)


def _chained() -> tuple[np.ndarray, np.ndarray]:
    """Each column often repeats the last, so that every tool finds the same tree."""
    X, y = inputs.levels(ROWS, COLUMNS, CLASSES, LEVELS)
    repeats = np.random.default_rng(1).random(X.shape) < 0.3
    for j in range(1, COLUMNS):
        X[:, j] = np.where(repeats[:, j], X[:, j - 1], X[:, j])
    return X, y


def run() -> Iterator[Result]:
    X, y = _chained()
    frame = pd.DataFrame(X).add_prefix("x")
    forms = {"an array": X, "a frame": frame.astype("category")}
    for structure, peer, race in ("tan", "bnlearn", _bnlearn), ("aode", "Weka", _weka):
        with TemporaryDirectory() as folder:
            found = race(frame.assign(y=y), Path(folder))
        if found is None:
            continue
        shared = {"families": "categorical", "structure": structure}
        models = {"smoothed": FrequentistNB(1, **shared), "exact": BayesianNB("exact", **shared)}
        for method, model in models.items():
            for form, rows in forms.items():
                work = partial(_fit_and_predict, model, rows, y)
                np.testing.assert_allclose(work()[0], found[1:], atol=0.005)
                title = f"{structure}, 1e5 x 30, from {form}: `{method}` fit and predict_proba"
                yield Result(title, peer, seconds(work), found[0])
