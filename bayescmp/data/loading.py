"""Reading a source: whole and for the first time, or by the recipe of another."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from bayescmp.data import labels, limits
from bayescmp.data.dataset import Dataset
from bayescmp.data.options import MISSING, ReadOptions
from bayescmp.data.reading import naming, numbers, sources, units
from bayescmp.data.reading.building import build
from bayescmp.data.reading.cells import cells_of
from bayescmp.data.reading.deciding import decide
from bayescmp.data.reading.raw import RawTable, concatenate
from bayescmp.data.reading.sources import DataSource
from bayescmp.data.recipe import Recipe
from bayescmp.errors import UserError, unknown


def load(source: DataSource, target: str | int | None = None, **options: Any) -> Dataset:
    """Read a file, a folder of texts, a frame, a built-in or simulated set, or "openml:ID".

    `options` are the fields of `ReadOptions`. The result's `notes` say what was decided.
    Rows without a label are set aside, unless `unlabelled="use"`: then their `y` is missing.

    >>> load("penguins", drop=["year"])
    <Dataset 'penguins': 344 rows, 6 columns, target 'species'>
    """
    known = [field.name for field in fields(ReadOptions)]
    for name in options.keys() - known:
        raise unknown("option", name, known)
    settings = ReadOptions(target, **options)  # type: ignore[arg-type]
    table = _whole(sources.tables(source, settings))
    marks = numbers.decimal_marks(table, settings.decimal)
    try:
        recipe, table, cells, notes = decide(table, settings, marks, table.rows)
    except UserError as error:  # whose cause may be the sheet, encoding or header that was taken
        raise UserError(" ".join([str(error), *table.notes])) from None
    dataset = build(recipe, table, cells, sources.name_of(source))
    dataset = replace(dataset, notes=table.notes + notes + dataset.notes, truth=table.truth)
    return dataset.with_unlabelled() if settings.unlabelled == "use" else dataset


def load_like(
    source: DataSource, recipe: Recipe, options: ReadOptions | None = None, labelled: bool = True
) -> Dataset:
    """Read a second source as the first was read, matching columns by name.

    Only the options about a file's form apply, such as `sep`. Without `labelled`, the target may
    be absent, every row is kept in order, and `y` is empty.
    """
    options = options or ReadOptions()
    table = _whole(_tables_like(source, recipe, options))
    dataset = next(_followed([table], recipe, options, sources.name_of(source), labelled))
    if labelled and not len(dataset.y):
        raise UserError(f"No row of {dataset.name!r} has a label in {recipe.target.name!r}.")
    return replace(dataset, notes=tuple(x for x in dataset.notes if x != labels.HOW_TO_USE))


def chunks(
    source: DataSource, recipe: Recipe, options: ReadOptions | None = None, labelled: bool = True
) -> Iterator[Dataset]:
    """`load_like` in pieces. Delimited and Parquet files are never held whole."""
    options = options or ReadOptions()
    tables = _tables_like(source, recipe, options)
    return _followed(tables, recipe, options, sources.name_of(source), labelled)


def load_frame(source: DataSource, **options: Any) -> pd.DataFrame:
    """A table with no target: floats where a column is all numbers, and else strings."""
    settings = ReadOptions(**options)
    table = _whole(sources.tables(source, settings))
    table = table.densified(table.matrix_names)
    marks = numbers.decimal_marks(table, settings.decimal)
    missing = settings.missing.get("*", ())
    column_missing = naming.by_column(settings.missing, table.names)
    columns = {
        name: cells.text.to_pandas() if len(cells.parsed.strays) else cells.parsed.values
        for name, cells in cells_of(table, marks, missing, column_missing).items()
    }
    return pd.DataFrame(columns).dropna(how="all", ignore_index=True)


def _whole(tables: Iterable[RawTable]) -> RawTable:
    held, rows = [], 0
    for table in tables:
        held.append(table)
        rows += table.rows
        limits.check_shape(rows, len(table.cells))
    if not held:
        raise UserError("There are no rows of data.")
    return concatenate(held)


def _tables_like(source: DataSource, recipe: Recipe, options: ReadOptions) -> Iterator[RawTable]:
    if not recipe.named and [column.family for column in recipe.columns] == ["text"]:
        # Bare lines of text would otherwise be cut at their commas or spaces.
        options = replace(options, sep=options.sep or recipe.separator)
    return sources.tables(
        source, replace(options, missing={"*": recipe.missing or MISSING}), recipe.names
    )


def _followed(
    tables: Iterable[RawTable], recipe: Recipe, options: ReadOptions, name: str, labelled: bool
) -> Iterator[Dataset]:
    marks: Mapping[str, numbers.Marks] | None = None
    above = 0
    positional = options.header is False or not recipe.named
    for table in tables:
        table = naming.align(table, recipe, labelled, positional)
        dense = [recipe.target.name, recipe.groups] if recipe.sparse_family else recipe.names
        table = table.densified(dense)
        if marks is None:
            # Another separator is a sign of another locale, in which 3,125 is another number.
            alike = recipe.columns if table.separator == recipe.separator else ()
            usual = {column.name: column.decimal for column in alike}
            marks = numbers.decimal_marks(table, options.decimal, usual)
        cells = cells_of(table, marks, recipe.missing, recipe.column_missing)
        units.check(recipe.columns, cells)
        dataset = build(recipe, table, cells, name, labelled, above)
        above += table.rows
        yield replace(dataset, notes=table.notes + dataset.notes)
