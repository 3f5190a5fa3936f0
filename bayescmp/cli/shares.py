"""The class shares of a file of any size, for `prevalence` and `predict --class-prior estimate`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from bayescmp.cli.console import note, print_table, say, show_notes
from bayescmp.cli.predictions import new_rows
from bayescmp.cli.tables import warnings_as
from bayescmp.data.dataset import Dataset, Features
from bayescmp.data.labels import counted
from bayescmp.data.options import ReadOptions
from bayescmp.errors import listing
from bayescmp.models.base import NaiveBayes
from bayescmp.models.class_prior import likelihood_fit
from bayescmp.models.prevalence import has_posterior, prevalence

HEADINGS = ("class", "estimate", "lower", "upper")
MOST_BYTES = 2**28  # of rows in memory; beyond it the shares come from a sample of them


def shares_of(
    model: NaiveBayes, chunks: Iterable[Dataset], notes: list[str], level: float, seed: int
) -> tuple[pd.DataFrame, int]:
    """The table of `prevalence`, and the number of rows that it rests on. Adds to `notes`."""
    likelihood_fit(model)  # refuses before the file is read
    rows, total = _gathered(chunks, np.random.default_rng(seed))
    if (used := rows.X.shape[0]) < total:
        notes.append(f"The class shares are those of a random {used:,} of the {total:,} rows.")
    with warnings_as(notes):
        return prevalence(model, rows, level, seed), used


def estimated_prior(
    model: NaiveBayes, source: str, options: ReadOptions, seed: int
) -> pd.DataFrame:
    """Says what it found. The notes on reading are left to the pass that predicts."""
    notes: list[str] = []
    table = shares_of(model, new_rows(model, source, options, []), notes, 0.95, seed)[0]
    show_notes(notes)
    pairs = (f"{name}={share:.4g}" for name, share in table[["class", "estimate"]].to_numpy(object))
    note(f"Estimated the class prior: {listing(pairs, 20)}.")
    return table


def print_shares(model: NaiveBayes, table: pd.DataFrame, rows: int, level: float) -> None:
    estimates, intervals = "maximum likelihood", "confidence"
    if has_posterior(model.fitted):
        estimates, intervals = "posterior means", "credible"
    lines = table.itertuples(index=False)
    print_table(HEADINGS, ([name, *(f"{each:.4f}" for each in rest)] for name, *rest in lines))
    say(f"\nFrom {counted(rows, 'row')}: {estimates}, with {100 * level:g}% {intervals} intervals.")


def _gathered(chunks: Iterable[Dataset], rng: np.random.Generator) -> tuple[Dataset, int]:
    """The rows that hold any value, and their number. When memory is short, a random half go."""

    def thinned(X: Features, share: float) -> Features:
        kept = np.flatnonzero(rng.random(X.shape[0]) < share)
        return X.iloc[kept] if isinstance(X, pd.DataFrame) else X[kept]

    held: list[Features] = []
    share, total, size = 1.0, 0, 0
    for chunk in chunks:
        X = chunk.X.dropna(how="all") if isinstance(chunk.X, pd.DataFrame) else chunk.X
        total += X.shape[0]
        held.append(X if share == 1 else thinned(X, share))
        if (size := size + _bytes(held[-1])) > MOST_BYTES:
            held, share = [thinned(X, 0.5) for X in held], share / 2
            size = sum(map(_bytes, held))
    if isinstance(chunk.X, pd.DataFrame):
        return replace(chunk, X=pd.concat(held, ignore_index=True)), total
    stack = sparse.vstack if sparse.issparse(chunk.X) else np.vstack
    return replace(chunk, X=stack(held)), total


def _bytes(X: Features) -> int:
    if isinstance(X, pd.DataFrame):
        return int(X.memory_usage(index=False, deep=True).sum())
    return X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
