"""From a table and a recipe to a Dataset. Nothing is decided here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from bayescmp.data import labels, limits
from bayescmp.data.dataset import Dataset, Families, Features, UnlabelledRows, take_rows
from bayescmp.data.kinds import is_ranked
from bayescmp.data.reading.cells import RawColumn, each_column
from bayescmp.data.reading.numbers import is_dash, is_typed
from bayescmp.data.reading.raw import RawTable
from bayescmp.data.reading.spelling import key, match_levels
from bayescmp.data.recipe import Column, Recipe
from bayescmp.errors import UserError, listing

_MOST_NOTES = 10  # about single columns
_TRUTHS: dict[str, float] = {"true": 1, "false": 0, "yes": 1, "no": 0, "1": 1, "0": 0}


def build(
    recipe: Recipe,
    table: RawTable,
    cells: Mapping[str, RawColumn],
    name: str,
    labelled: bool = True,
    above: int = 0,
) -> Dataset:
    """With `labelled`, the rows that have no label are set aside. Without, `y` is empty.

    `above` counts the source's rows before this table.
    """
    if recipe.sparse_family:
        X, notes = _matrix(recipe, table, cells), list[str]()
    else:
        X, notes = _frame(recipe, table, cells)
    y: np.ndarray | pd.Series = np.empty(0, np.int64)
    groups = unlabelled = None
    if labelled:
        _check_magnitudes(X, recipe, cells, above)
        found, merged = _labels(cells, recipe, table.rows)
        kept = np.asarray(found.is_valid())
        notes += merged
        grouping = cells.get(recipe.groups or "")
        named = _groups(grouping, kept) if grouping else None
        if not kept.all():
            aside = ~kept if table.matrix is not None else filled(cells, ~kept)
            if aside.any():
                notes += labels.unlabelled_note(int(aside.sum())), labels.HOW_TO_USE
                own = None if named is None else named[aside]
                unlabelled = UnlabelledRows(_renumbered(X, aside), own, aside[kept | aside])
            X = _renumbered(X, kept)
        groups = None if named is None else named[kept]
        if recipe.whole_labels:
            y = np.array(found.drop_null())
        else:
            y = pd.Series(found.drop_null(), dtype="str", name=recipe.target.name)
    families: Families = recipe.sparse_family or {
        each.name: recipe.text if each.family == "text" else each.family for each in recipe.columns
    }
    return Dataset(
        X,
        y,
        name=name,
        target=recipe.target.name,
        families=families,
        columns=recipe.features if recipe.sparse_family else None,
        groups=groups,
        ignored=recipe.ignored,
        notes=tuple(notes),
        recipe=recipe,
        unlabelled=unlabelled,
    )


def _renumbered(X: Features, mask: np.ndarray) -> Features:
    """These rows, counted from 0 again."""
    X = take_rows(X, mask)
    return X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X


def _labels(
    cells: Mapping[str, RawColumn], recipe: Recipe, rows: int
) -> tuple[pa.Array, list[str]]:
    if recipe.target.name not in cells:
        return pa.nulls(rows, pa.large_string()), []
    return _levels(cells[recipe.target.name], recipe.target, recipe.whole_labels)


def _frame(
    recipe: Recipe, table: RawTable, cells: Mapping[str, RawColumn]
) -> tuple[Features, list[str]]:
    read = each_column(lambda each: _values(cells[each.name], each), recipe.columns, table.rows)
    columns = {name: values for name, (values, _) in zip(recipe.features, read, strict=True)}
    notes = [note for _, some in read for note in some]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more columns have such cells."]
    # A copy gathers the numbers into one array, which a long table of mixed kinds has no use for.
    long_and_mixed = table.rows > 100_000 and any(each.levels for each in recipe.columns)
    return pd.DataFrame(columns, index=pd.RangeIndex(table.rows), copy=not long_and_mixed), notes


def _matrix(recipe: Recipe, table: RawTable, cells: Mapping[str, RawColumn]) -> Features:
    """The features as a sparse matrix, though this table may hold some or all of them densely."""
    features = recipe.features
    dense = [name for name in features if name in cells]
    parts = [] if table.matrix is None else [table.matrix]
    if dense:
        values = np.column_stack([cells[name].parsed.values for name in dense])
        parts.append(sparse.csr_array(values))
    matrix, names = sparse.hstack(parts, format="csr"), (*table.matrix_names, *dense)
    if names != features:
        matrix = matrix[:, pd.Index(names).get_indexer(features)]
    matrix.data[np.isinf(matrix.data)] = np.nan
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def _check_magnitudes(
    X: Features, recipe: Recipe, cells: Mapping[str, RawColumn], above: int
) -> None:
    if isinstance(X, sparse.csr_array) and (at := _first_huge(X.data)) is not None:
        row = int(np.searchsorted(X.indptr, at, "right")) - 1
        raise _too_large(X.data[at], above + row, recipe.features[X.indices[at]])
    for column in recipe.columns:
        if column.family not in ("text", "categorical") and not column.declared:
            values = cells[column.name].parsed.values
            if (at := _first_huge(values)) is not None:
                raise _too_large(values[at], above + at, column.name)


def _first_huge(values: np.ndarray) -> int | None:
    lowest, highest = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    if max(-lowest, highest) <= limits.MAGNITUDE:
        return None
    return int((np.abs(values) > limits.MAGNITUDE).argmax())


def _too_large(value: float, row: int, column: str) -> UserError:
    return UserError(
        f"In the column {column!r}, row {row + 1:,} of the data holds {value}, which is too large"
        f" to square. Correct it or, if it stands for no value, pass --missing '{column}={value}'."
    )


def _values(cells: RawColumn, column: Column) -> tuple[Any, list[str]]:
    if column.family == "text":
        return pd.array(cells.text, dtype="str"), []
    if column.declared:
        spellings = match_levels(cells.written, column.levels, column.keep_case)
        code = {level: position for position, level in enumerate(column.levels)}
        if column.family == "bernoulli" and is_typed(cells.column) and not any(spellings):
            return cells.parsed.values, []  # already read, as 0 and 1
        codes = cells.lookup([code.get(each) for each in spellings], pa.int32())  # type: ignore[arg-type]
        if column.family == "bernoulli":
            return np.asarray(codes.cast(pa.float64())), []
        ranked = is_ranked(column.family)
        levels = pd.Categorical.from_codes(np.asarray(codes.fill_null(-1)), column.levels, ranked)
        return levels, _unranked(cells, column) if ranked else []
    if column.family == "categorical":
        found, notes = _levels(cells, column)
        return pd.array(found, dtype="str"), notes
    values, strays, _ = cells.parsed
    if not len(strays):
        return values, []
    if column.family == "bernoulli" or not len(cells.finite):
        truths: dict[Any, float | None] = {each: _TRUTHS.get(key(each)) for each in cells.counts}
        if None not in truths.values():
            return np.asarray(cells.lookup([*map(truths.get, cells.spellings)], pa.float64())), []
    examples = listing((repr(stray[:30]) for stray in strays[:100].unique().to_pylist()), 3)
    count = labels.counted(len(strays), "cell")
    note = f"In {column.name!r}, took as missing {count} with no finite number: {examples}."
    return values, [note]


def _unranked(cells: RawColumn, column: Column) -> list[str]:
    """A note on the cells whose level has no place in the order."""
    found = match_levels(cells.counts, column.levels, column.keep_case)
    if not (new := [value for value, level in zip(cells.counts, found, strict=True) if not level]):
        return []
    count = labels.counted(sum(cells.counts[value] for value in new), "cell")
    examples = listing(map(repr, new), 3)
    return [f"In {column.name!r}, took as missing {count} outside its order: {examples}."]


def _levels(cells: RawColumn, column: Column, whole: bool = False) -> tuple[pa.Array, list[str]]:
    """Each row's level in the recipe's spelling, or in its own where the recipe has no such."""
    # Before any spelling is taken as missing, since "?" or "NA" may be one of the recipe's levels.
    matched = match_levels(cells.written, column.levels, column.keep_case)
    levels, merged = [], {}
    for own, known, raw in zip(cells.spellings, matched, cells.written, strict=True):
        levels.append(known if known and (own or raw.strip() == known) else own)
        if own and known and own != known and not whole:
            merged[own] = f"{own!r} as {known!r}"
    notes = [f"In {column.name!r}, read {listing(merged.values(), 3)}."] if merged else []
    if not whole:
        return cells.lookup(levels, pa.large_string()), notes
    return cells.lookup([level and _integer(level, column) for level in levels], pa.int64()), notes


def _integer(label: str, target: Column) -> int | None:
    if is_dash(label):
        return None
    try:
        return int(np.int64(key(label)))
    except (ValueError, OverflowError):
        classes = listing(target.levels)
        raise UserError(f"The label {label!r} is unlike the training data's: {classes}.") from None


def filled(cells: Mapping[str, RawColumn], among: np.ndarray) -> np.ndarray:
    """Which of these rows hold anything. An empty one is not a row of data."""
    empty = among.copy()
    for each in cells.values():
        if empty.any():
            doubtful = replace(each, column=each.column.filter(empty))
            empty[empty] = np.asarray(doubtful.text.is_null())
    return among & ~empty


def _groups(cells: RawColumn, kept: np.ndarray) -> np.ndarray:
    """Each under the first of its spellings. The rows that are `kept` must have one."""
    first: dict[str, str] = {}
    names = [each and first.setdefault(key(each), each) for each in cells.spellings]
    groups = cells.lookup(names, pa.string())
    if lacking := groups.filter(kept).null_count:
        count = labels.counted(lacking, "row")
        raise UserError(f"The column of groups, {cells.name!r}, is missing in {count}.")
    return np.asarray(groups)
