"""What a reader hands over: the cells as the source holds them, before any is interpreted."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from bayescmp.data import limits
from bayescmp.data.columns import from_polars
from bayescmp.data.ranks import is_merely_sorted

# Reasons to set a column aside, which are shown to users and also acted on.
INDEX, IDENTIFIER, ROW_NUMBER = "an index", "an identifier", "a row number"
_LEVELS = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True, eq=False)
class RawTable:
    """Named columns of strings or typed values. A dictionary column has declared levels."""

    cells: dict[str, pa.ChunkedArray]
    matrix: sparse.csr_array | None = None  # further numeric columns, of a sparse format
    matrix_names: tuple[str, ...] = ()
    target: str | None = None  # by the format's convention
    named: bool = True  # False: the source has no header, and the names are positions
    separator: str | None = None  # of a delimited file: a hint at how it writes numbers
    declared: Mapping[str, str] = field(default_factory=dict)  # column -> family
    aside: Mapping[str, str] = field(default_factory=dict)  # column -> why it is no feature
    merely_sorted: tuple[str, ...] = ()  # columns whose declared levels are in no chosen order
    has_nulls: bool = False  # the format has missing cells of its own, so "NA" is a value
    notes: tuple[str, ...] = ()
    truth: pd.DataFrame | None = None  # a simulator's parameters

    @property
    def rows(self) -> int:
        if self.matrix is not None:
            return int(self.matrix.shape[0])
        return len(next(iter(self.cells.values()), ()))

    @property
    def names(self) -> list[str]:
        return [*self.matrix_names, *self.cells]

    def take(self, rows: np.ndarray) -> Self:
        indices = pa.array(rows)
        cells = {name: column.take(indices) for name, column in self.cells.items()}
        return replace(self, cells=cells, matrix=None if self.matrix is None else self.matrix[rows])

    def densified(self, names: Iterable[str | None]) -> Self:
        """The table with these columns moved out of the matrix, where they are in it."""
        if self.matrix is None:
            return self
        wanted = set(names)
        moved = np.array([name in wanted for name in self.matrix_names], bool)
        if not moved.any():
            return self
        limits.check_shape(self.rows, int(moved.sum()))
        columns = self.matrix[:, moved].toarray(order="F").T
        named = zip((name for name in self.matrix_names if name in wanted), columns, strict=True)
        return replace(
            self,
            cells={name: pa.chunked_array([column]) for name, column in named} | self.cells,
            matrix=None if moved.all() else self.matrix[:, ~moved],
            matrix_names=tuple(name for name in self.matrix_names if name not in wanted),
        )


def concatenate(tables: Sequence[RawTable]) -> RawTable:
    """Successive chunks of one source as one table."""
    if len(tables) == 1:
        return tables[0]
    cells = {name: _joined([table.cells[name] for table in tables]) for name in tables[0].cells}
    notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))
    return replace(tables[0], cells=cells, notes=notes)


def _joined(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len({piece.type for piece in pieces}) > 1:  # numbers, then a block with a stray word
        pieces = [as_strings(piece).cast(pa.string()) for piece in pieces]
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)


def unique_names(header: Iterable[object]) -> list[str]:
    """Column names that are tidy, never blank and never repeated.

    >>> unique_names([" a ", "", "a", "two\\nlines"])
    ['a', 'column2', 'a_2', 'two lines']
    """
    given = [" ".join(str(cell).strip("\ufeff").split()) for cell in header]
    limits.check(len(given), limits.COLUMNS, "columns")
    taken, repeats, names = set(given), dict[str, int](), []
    for position, name in enumerate(given, 1):
        stem = name or f"column{position}"
        if not name or name in repeats:
            name = stem
            while name in taken:
                repeats[stem] = repeats.get(stem, 1) + 1
                name = f"{stem}_{repeats[stem]}"
            taken.add(name)
        repeats.setdefault(stem, 1)
        names.append(name)
    return names


def column_of(values: Sequence[Any] | pd.Series) -> pa.ChunkedArray:
    """Python values as a column: typed where they agree in type, else as strings."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        column = simplified(pa.array(values, from_pandas=True))
        # After one date, Arrow would take every number for a date too.
        untyped = pa.types.is_temporal(column.type) and getattr(values, "dtype", "O") == "O"
        if not (untyped and any(isinstance(v, Real) and v == v for v in values)):
            return column
    gaps = pd.Series(values, dtype=object).isna()
    cells = [None if gap else cell_text(value) for value, gap in zip(values, gaps, strict=True)]
    return pa.chunked_array([cells], pa.string())


def cell_text(value: object) -> str:
    """A value as a spreadsheet shows it, which stores the year 2024 as 2024.0."""
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def simplified(array: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of any Arrow type, in one of the few types that the rest of reading knows."""
    column = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    kind = column.type
    if pa.types.is_dictionary(kind):
        return pa.chunked_array(list(map(_with_named_levels, column.chunks)), _LEVELS)
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "pandas.period":
            return column_of(column.to_pandas().dt.to_timestamp())
        if kind.extension_name == "pandas.interval":
            return column_of(column.to_pandas().astype("str"))
        return simplified(column.cast(kind.storage_type))
    if pa.types.is_fixed_size_binary(kind) or kind in (pa.binary(), pa.binary_view()):
        return column.cast(pa.large_binary())
    return column.cast(pa.large_string()) if kind == pa.string_view() else column


def _with_named_levels(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    """Wide indices leave room for the levels of other chunks."""
    levels = as_strings(simplified(chunk.dictionary)).combine_chunks().cast(pa.string())
    return pa.DictionaryArray.from_arrays(chunk.indices.cast(pa.int32()), levels)


def is_opaque(column: pa.ChunkedArray) -> bool:
    """Whether the cells are bytes, lists or records."""
    return bool(pa.types.is_nested(column.type) or pa.types.is_large_binary(column.type))


def is_string(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_opaque(column):
        cells = column.to_pylist()
        return pa.chunked_array([[v if v is None else cell_text(v) for v in cells]], pa.string())
    return column if is_string(column) else column.cast(pa.string())


def from_frame(frame: Any, target: str | None = None) -> RawTable:
    """A pandas or polars frame, without its index."""
    frame = frame if isinstance(frame, pd.DataFrame) else from_polars(frame)
    columns = [
        column_of(column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column)
        for _, column in frame.items()
    ]
    cells = dict(zip(unique_names(frame.columns), columns, strict=True))
    merely_sorted = tuple(compress(cells, map(is_merely_sorted, frame.dtypes)))
    return RawTable(cells, target=target, merely_sorted=merely_sorted, has_nulls=True)
