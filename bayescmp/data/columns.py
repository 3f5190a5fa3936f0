"""Arrays, sparse matrices and frames behind one face, read a chunk of rows at a time.

Nothing here copies a large input whole. Kernels see C-ordered float64 or `Counts`, whatever the
user's dtype and layout, so each is compiled once and the extra memory is one chunk's.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayescmp.data.counts import Counts
from bayescmp.errors import UserError, listing

type Rows = slice | np.ndarray
type Reader = Callable[[Rows], Any]

CHUNK_CELLS = 2**18
_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}


def chunks(rows: int, cells_per_row: float, least: int = 1) -> list[slice]:
    """Slices of about `CHUNK_CELLS`. They depend on shapes alone, so results never on threads."""
    step = max(int(CHUNK_CELLS / max(cells_per_row, 1)), least, 1)
    step = max(rows, 1) if rows <= 2 * step else step  # two chunks are not worth two threads
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def at_most(rows: np.ndarray, most: int, seed: int = 0) -> np.ndarray:
    """All of `rows`, or a random `most` of them in order."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


class Table:
    """Columns in a 2-D NumPy array. `columns` arguments are positions."""

    is_sparse = False
    least_rows = 1  # the shortest chunk worth reading

    def __init__(self, values: Any, names: Sequence[str] | None = None) -> None:
        self.values = values
        self.names = names
        self.rows, self.width = values.shape

    @property
    def cells_per_row(self) -> float:
        return self.width

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    def holds_numbers(self) -> np.ndarray:
        """(width,) True for numbers; False for strings, booleans and declared categories."""
        return np.full(self.width, self.values.dtype.kind != "b")

    def column(self, column: int) -> Any:
        return self.values[:, column]

    def numbers(self, columns: np.ndarray) -> Reader:
        """Reads (rows, columns) float64, with NaN for a missing cell."""
        pick = self._picker(columns)
        return lambda rows: np.ascontiguousarray(pick(self.values[rows]), np.float64)

    def counts(self, columns: np.ndarray) -> Reader:
        """Reads `Counts`."""
        numbers = self.numbers(columns)
        return lambda rows: Counts.of(numbers(rows))

    def joined(self, other: "Table", columns: np.ndarray) -> "Table":
        """A copy of these rows, followed by those `columns` of the other table's."""
        ours, theirs = pd.DataFrame(self.values), other.frame(columns)
        theirs.columns = ours.columns
        frame = pd.concat([ours, theirs], ignore_index=True)
        # The first rows settle a column's kind, which pandas forgets where two dtypes differ.
        for name, first in ours.items():
            if first.dtype == "category":
                levels = [*first.cat.categories, *theirs[name].astype("category").cat.categories]
                frame[name] = pd.Categorical(frame[name], list(dict.fromkeys(levels)))
            elif first.dtype.kind == "b" != frame[name].dtype.kind:
                frame[name] = frame[name].replace({0: False, 1: True})
        return FrameTable(frame, self.names)

    def frame(self, columns: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.values).iloc[:, columns]

    def _picker(self, columns: np.ndarray) -> Callable[[Any], Any]:
        if len(columns) == self.width and (columns[1:] > columns[:-1]).all():
            return lambda values: values
        return lambda values: values[:, columns]


class SparseTable(Table):
    """Columns in a CSR matrix. A cell that is not stored is zero, not missing."""

    is_sparse = True

    @property
    def cells_per_row(self) -> float:
        return self.values.nnz / max(self.rows, 1)

    @cached_property
    def _by_column(self) -> Any:
        return self.values.tocsc()

    def column(self, column: int) -> Any:
        return self._by_column[:, [column]].toarray().ravel()

    def numbers(self, columns: np.ndarray) -> Reader:
        counts = self.counts(columns)
        return lambda rows: counts(rows).dense()

    def counts(self, columns: np.ndarray) -> Reader:
        return Counts.of(self._picker(columns)(self.values)).__getitem__

    def joined(self, other: Table, columns: np.ndarray) -> Table:
        theirs = sparse.csr_array(other.counts(columns)(slice(None)).matrix())
        return SparseTable(sparse.vstack([self.values, theirs]).tocsr(), self.names)

    def frame(self, columns: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.values[:, columns].toarray())


class FrameTable(Table):
    """Columns of several types, or ones that could not be seen as an array without a copy."""

    least_rows = 1024

    @cached_property
    def _series(self) -> list[pd.Series]:
        return [series for _, series in self.values.items()]

    def holds_numbers(self) -> np.ndarray:
        return np.array([self._holds_numbers(column) for column in range(self.width)])

    def _holds_numbers(self, column: int) -> bool:
        series = self._series[column]
        if series.dtype.kind in "mMc":
            raise UserError(
                f"Column {self.name(column)!r} holds {series.dtype} values, which no family "
                "models. Drop it, or turn it into numbers or categories."
            )
        if series.dtype == object:
            return pd.api.types.infer_dtype(series) in _NUMERIC_OBJECTS
        return series.dtype.kind in "iuf"

    def column(self, column: int) -> Any:
        return self._series[column]

    def numbers(self, columns: np.ndarray) -> Reader:
        arrays = [self._as_numbers(column) for column in columns]
        return lambda rows: np.array([array[rows] for array in arrays], np.float64).T.copy()

    def _as_numbers(self, column: int) -> np.ndarray:
        series = self._series[column]
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufb":
            return series.to_numpy()
        try:
            return series.to_numpy(np.float64, na_value=np.nan)
        except ValueError as error:
            raise UserError(f"Column {self.name(column)!r} must hold numbers: {error}.") from None


class Documents(FrameTable):
    """One column of text that came as a plain sequence of strings."""


def as_documents(X: Any) -> pd.Series | None:
    """A list, Series or 1-D array of strings, of which some may be missing. Else None.

    >>> len(as_documents(["free prize", None])), as_documents([["u"], ["v"]]), as_documents([1, 2])
    (2, None, None)
    """
    if isinstance(X, list | tuple):
        if not X or not pd.api.types.is_scalar(X[0]):
            return None
    elif len(getattr(X, "shape", ())) != 1 or sparse.issparse(X):
        return None
    values = X.to_pandas() if hasattr(X, "to_pandas") else X
    series = pd.Series(values if hasattr(values, "__getitem__") else np.asarray(values))
    kind = pd.api.types.infer_dtype(series.dropna())
    return series if kind == "string" or (kind == "empty" and series.dtype == object) else None


def as_table(X: Any, names: Sequence[str] | None = None) -> Table:
    """Wrap an array, nested lists, a sparse matrix, a pandas or polars frame, or documents."""
    if (documents := as_documents(X)) is not None and len(documents):
        name = documents.name
        return Documents(documents.to_frame(), [name] if name and isinstance(name, str) else None)
    if type(X).__module__.startswith("polars") and not hasattr(X, "dtype"):  # a frame
        X = from_polars(X)
    if isinstance(X, pd.DataFrame):
        table = _frame_table(X)
    elif sparse.issparse(X):
        table = SparseTable(_two_dimensional(X).tocsr(), names)
    elif (array := _two_dimensional(np.asarray(X))).dtype.kind in "iufb":
        table = Table(array, names)
    else:
        # From lists, NumPy would have turned the numbers beside strings into strings too.
        nested = isinstance(X, list | tuple)
        table = FrameTable(pd.DataFrame(list(X) if nested else array).infer_objects(), names)
    for count, what in ((table.rows, "sample"), (table.width, "feature")):
        # A frame with no columns is deliberate: it asks for the class prior alone.
        if count == 0 and not (what == "feature" and isinstance(X, pd.DataFrame)):
            raise UserError(
                f"X has 0 {what}(s) (shape={table.values.shape}) while a minimum of 1 is required."
            )
    return table


def _two_dimensional(array: Any) -> Any:
    if array.dtype.kind == "c":
        raise UserError("Complex data not supported.")
    if array.ndim != 2:
        raise UserError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data "
            "with reshape(-1, 1) for a single column, or reshape(1, -1) for a single row."
        )
    return array


def _frame_table(frame: pd.DataFrame) -> Table:
    names = list(map(str, frame.columns.tolist()))
    if len(set(names)) < len(names):
        repeated = pd.Index(names)[pd.Index(names).duplicated()].unique()
        raise UserError(f"More than one column is named {listing(repeated)}.")
    dtypes = set(frame.dtypes.tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        with suppress(ValueError):  # raised where a large frame would have to be copied
            small = frame.size <= 4 * CHUNK_CELLS
            return Table(frame.to_numpy() if small else np.asarray(frame, copy=False), names)
    return FrameTable(frame, names)


def from_polars(frame: Any) -> pd.DataFrame:
    """Only an Enum declares its levels; a polars Categorical lists those seen anywhere."""
    columns = {
        column.name: (column.cast(str) if str(column.dtype).startswith("Cat") else column)
        for column in (frame.collect() if hasattr(frame, "collect") else frame).get_columns()
    }
    return pd.DataFrame({name: column.to_pandas() for name, column in columns.items()}, copy=False)
