"""Reading files and counting words, against pandas and scikit-learn."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.feature_extraction.text import CountVectorizer

from bayescmp import Text, load
from bayescmp.data.text import count_words
from benchmarks.timing import Result, seconds


def _write(path: Path, name: str, rows: int, columns: int) -> Path:
    """A clean CSV file of simulated rows, with six decimals and no needless quotes."""
    dataset = load(name, knobs={"rows": rows, "columns": columns})
    table = pa.Table.from_pandas(dataset.X.round(6).assign(label=dataset.y))
    style = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(table, path, style)
    return path


def _documents(count: int) -> pd.Series:
    ranks = np.random.default_rng(0).zipf(1.3, (count, 40)) % 50_000
    return pd.Series([" ".join(f"word{rank}" for rank in row) for row in ranks.tolist()])


def run(rows: int = 1_000_000) -> Iterator[Result]:
    with TemporaryDirectory() as folder:
        tall = _write(Path(folder, "tall.csv"), "sim-mixed", rows, 12)
        ours, theirs = seconds(partial(load, tall)), seconds(partial(pd.read_csv, tall))
        yield Result(f"load a mixed CSV, {rows:,} x 12", "pandas.read_csv", ours, theirs)

        short = _write(Path(folder, "short.csv"), "sim-mixed", rows // 10, 12)
        tenth = seconds(partial(load, short))
        yield Result("the same", "12 times itself on a tenth of the rows", ours, 12 * tenth)

        wide = _write(Path(folder, "wide.csv"), "sim-gaussian", 1_000, rows // 100)
        ours, theirs = seconds(partial(load, wide)), seconds(partial(pd.read_csv, wide))
        yield Result(f"load a wide CSV, 1,000 x {rows // 100:,}", "pandas.read_csv", ours, theirs)

    documents = _documents(rows // 10)
    ours = seconds(partial(count_words, documents, Text()))
    theirs = seconds(partial(CountVectorizer().fit_transform, documents))
    yield Result(f"count words, {len(documents):,} documents", "CountVectorizer", ours, theirs)
