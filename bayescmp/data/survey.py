"""Deciding how to read a source that is too large to hold, in one pass over it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescmp.data import limits
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading import numbers, sources
from bayescmp.data.reading.deciding import decide
from bayescmp.data.reading.raw import RawTable, as_strings, concatenate
from bayescmp.data.recipe import Recipe
from bayescmp.errors import UserError

SAMPLE_BYTES = 2**26


class Survey(NamedTuple):
    recipe: Recipe
    rows: int  # with or without a label
    notes: tuple[str, ...]


def survey(source: sources.DataSource, options: ReadOptions) -> Survey:
    """The recipe that `load` would make, judged on a sample where the source is large.

    The sample is spread over the whole source. It also holds the first row with each value of a
    column of few values, so that no class or level is missed however the rows are sorted.
    """
    held: list[tuple[RawTable, np.ndarray]] = []  # rows, and the lot that each drew
    seen: dict[str, pa.Array] = {}
    rng, share, rows = np.random.default_rng(0), 1.0, 0
    for table in sources.tables(source, options):
        if not held:
            marks = numbers.decimal_marks(table, options.decimal)
            seen = {name: pa.array([], pa.string()) for name in table.cells}
        rows += table.rows
        lots = rng.random(table.rows)
        lots[_firsts(table, seen)] = 0
        held.append(_thinned(table, lots, share))
        while len(held) > 1 and share > 1e-9 and _size(held) > SAMPLE_BYTES:
            share /= 2
            held = [_thinned(each, drawn, share) for each, drawn in held]
    if not held:
        raise UserError("There are no rows of data.")
    sample = concatenate([table for table, _ in held])
    decision = decide(sample, options, marks, rows)
    return Survey(decision.recipe, rows, sample.notes + decision.notes)


def _firsts(table: RawTable, seen: dict[str, pa.Array]) -> list[int]:
    """Rows that show a value not yet `seen`. A column with too many values leaves `seen`."""
    rows = []
    for name, known in list(seen.items()):
        column = table.cells[name]
        column = column if numbers.is_typed(column) else as_strings(column)
        distinct = column.unique().drop_null()[: limits.CLASSES + 1]
        new = distinct.filter(pc.invert(pc.is_in(distinct.cast(pa.string()), known)))
        if len(known) + len(new) > limits.CLASSES:
            del seen[name]
            new = new[:2]  # enough to show that it varies
        else:
            seen[name] = pa.concat_arrays([known, new.cast(pa.string())])
        if len(new):
            rows += pc.index_in(new, column).to_pylist()
    return rows


def _thinned(table: RawTable, lots: np.ndarray, share: float) -> tuple[RawTable, np.ndarray]:
    kept = np.flatnonzero(lots < share)
    return (table, lots) if len(kept) == len(lots) else (table.take(kept), lots[kept])


def _size(held: list[tuple[RawTable, np.ndarray]]) -> int:
    return sum(column.nbytes for table, _ in held for column in table.cells.values())
