"""What `predict` prints, a chunk of rows at a time, so that a file of any size fits in memory."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from bayescmp import threads
from bayescmp.analysis.costs import cost_matrix, decide
from bayescmp.cli.rows import csv_header, csv_rows
from bayescmp.data.columns import chunks as slices
from bayescmp.data.dataset import Dataset
from bayescmp.data.labels import counted
from bayescmp.data.large import merged_notes
from bayescmp.data.loading import chunks
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError
from bayescmp.models import explain
from bayescmp.models.base import NaiveBayes
from bayescmp.models.design import Design
from bayescmp.models.draws import Draws
from bayescmp.models.reading import recipe_of, silence_notes
from bayescmp.models.working import explain as explain_row
from bayescmp.reporting.escape import write_csv

_MOST_CELLS = 2**22  # rows x classes whose probabilities are in memory together


class PredictionTable:
    """With a `level`, the table has intervals. With `costs`, it predicts the cheapest decision."""

    def __init__(
        self, model: NaiveBayes, level: float | None, seed: int, contributions: bool, costs: Any
    ) -> None:
        self._model, self._level, self._contributions = model, level or 0.0, contributions
        self._draws = Draws(model.fitted, seed=seed) if level else None
        self._costs = cost_matrix(costs, model.classes_) if costs else None

    def write(self, source: str, options: ReadOptions, out: BinaryIO) -> list[str]:
        """Returns the notes."""
        model, started = self._model, False
        notes: list[str] = []
        step = max(_MOST_CELLS // len(model.classes_), 1)
        for chunk in new_rows(model, source, options, notes):
            rows, design = chunk.X.shape[0], model.encode(chunk)
            for start in range(0, rows, step):
                some = (
                    design.take(np.arange(start, min(start + step, rows)))
                    if rows > step
                    else design
                )
                table = self._table(some, notes)
                out.write(b"" if started else csv_header(table))
                pieces = [table.iloc[each] for each in slices(*table.shape)]
                out.writelines(threads.spread(csv_rows, pieces))
                started = True
        out.flush()
        return merged_notes(notes)

    def _table(self, design: Design, notes: list[str]) -> pd.DataFrame:
        classes = self._model.classes_
        log_prob, impossible = self._model.fitted.predictor.predict(design)
        if impossible:
            rows = counted(impossible, "row")
            notes.append(f"Gave the class prior to {rows} that no class could have produced.")
        blocks = {"p": np.exp(log_prob)}
        if self._draws:
            blocks["lower"], blocks["upper"] = explain.bounds(self._draws, design, self._level)
        codes = decide(log_prob, self._costs)
        tables = [
            pd.DataFrame({"prediction": pd.Categorical.from_codes(codes, list(map(str, classes)))})
        ]
        for prefix, values in blocks.items():
            tables.append(pd.DataFrame(values, columns=[f"{prefix}_{name}" for name in classes]))
        if self._contributions:
            tables.append(explain.split_log_odds(self._model, design))
        return pd.concat(tables, axis=1)


def write_explanations(
    model: NaiveBayes, source: str, options: ReadOptions, out: BinaryIO
) -> list[str]:
    """Each row's `explain`, under the row's number from 1. Returns the notes."""
    notes: list[str] = []
    number = 0
    for chunk in new_rows(model, source, options, notes):
        for at in range(chunk.X.shape[0]):
            X = chunk.X.iloc[[at]] if isinstance(chunk.X, pd.DataFrame) else chunk.X[[at]]
            table = explain_row(model, replace(chunk, X=X))
            table.insert(0, "row", number := number + 1)
            write_csv(table, text := io.StringIO(), header=number == 1)
            out.write(text.getvalue().encode())
    out.flush()
    return merged_notes(notes)


def new_rows(
    model: NaiveBayes, source: str, options: ReadOptions, notes: list[str]
) -> Iterator[Dataset]:
    """The chunks that hold any rows. Adds to `notes`."""
    empty = True
    for chunk in chunks(source, recipe_of(model), options, labelled=False):
        notes += [*chunk.notes, *silence_notes(model.fitted.schema, chunk)]
        if chunk.X.shape[0]:
            empty = False
            yield chunk
    if empty:
        raise UserError("There are no rows to predict.")
