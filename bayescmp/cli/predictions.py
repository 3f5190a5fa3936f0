"""What `predict` prints, a chunk of rows at a time, so that a file of any size fits in memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from bayescmp import threads
from bayescmp.analysis.costs import cost_matrix, decide
from bayescmp.cli.rows import csv_rows, csv_text
from bayescmp.data.columns import chunks as slices
from bayescmp.data.dataset import Dataset, take_rows
from bayescmp.data.labels import counted
from bayescmp.data.large import merged_notes
from bayescmp.data.loading import chunks
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError
from bayescmp.models.base import NaiveBayes
from bayescmp.models.contributions import split_log_odds
from bayescmp.models.design import Design
from bayescmp.models.draws import Draws
from bayescmp.models.explain import explain
from bayescmp.models.intervals import bounds
from bayescmp.models.reading import recipe_of, silence_notes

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
        notes: list[str] = []
        for number, design in enumerate(self._designs(source, options, notes)):
            table = self._table(design, notes)
            if number == 0:
                out.write(csv_text(table.head(0), header=True).encode())
            pieces = [table.iloc[each] for each in slices(*table.shape)]
            out.writelines(threads.spread(csv_rows, pieces))
        out.flush()
        return merged_notes(notes)

    def _designs(self, source: str, options: ReadOptions, notes: list[str]) -> Iterator[Design]:
        """Each chunk, in pieces where there are too many classes for all its rows at once."""
        step = max(_MOST_CELLS // len(self._model.classes_), 1)
        for chunk in new_rows(self._model, source, options, notes):
            rows, design = chunk.X.shape[0], self._model.encode(chunk)
            if rows <= step:
                yield design
                continue
            for start in range(0, rows, step):
                yield design.take(np.arange(start, min(start + step, rows)))

    def _table(self, design: Design, notes: list[str]) -> pd.DataFrame:
        classes = self._model.classes_
        log_prob, impossible = self._model.fitted.predictor.predict(design)
        if impossible:
            rows = counted(impossible, "row")
            notes.append(f"Gave the class prior to {rows} that no class could have produced.")
        blocks = {"p": np.exp(log_prob)}
        if self._draws:
            blocks["lower"], blocks["upper"] = bounds(self._draws, design, self._level)
        codes = decide(log_prob, self._costs)
        tables = [
            pd.DataFrame({"prediction": pd.Categorical.from_codes(codes, list(map(str, classes)))})
        ]
        for prefix, values in blocks.items():
            tables.append(pd.DataFrame(values, columns=[f"{prefix}_{name}" for name in classes]))
        if self._contributions:
            tables.append(split_log_odds(self._model, design))
        return pd.concat(tables, axis=1)


def write_explanations(
    model: NaiveBayes, source: str, options: ReadOptions, out: BinaryIO
) -> list[str]:
    """Each row's `explain`, under the row's number from 1. Returns the notes."""
    notes: list[str] = []
    number = 0
    for chunk in new_rows(model, source, options, notes):
        for at in range(chunk.X.shape[0]):
            number += 1
            table = explain(model, replace(chunk, X=take_rows(chunk.X, np.array([at]))))
            table.insert(0, "row", number)
            out.write(csv_text(table, header=number == 1).encode())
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
