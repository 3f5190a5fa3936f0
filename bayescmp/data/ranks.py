"""Ordered columns as numbers: their own, or the positions of their declared levels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayescmp.data.columns import Reader, Rows, Table
from bayescmp.data.encoding import Numbers, names_of
from bayescmp.data.names import name_of
from bayescmp.errors import UserError, listing


def is_merely_sorted(dtype: object) -> bool:
    """Whether these are words as `astype("category")` leaves them: alphabetical, and unordered."""
    if not isinstance(dtype, pd.CategoricalDtype) or dtype.ordered:
        return False
    return dtype.categories.inferred_type == "string" and dtype.categories.is_monotonic_increasing


@dataclass(frozen=True, eq=False)
class Ordered(Numbers):
    levels: tuple[tuple[str, ...], ...]  # for each column; none if it holds numbers

    @classmethod
    def learn(cls, table: Table, columns: np.ndarray) -> tuple[Self, Reader]:
        levels, numeric = [], table.holds_numbers()
        for column in columns.tolist():
            values = table.column(column)
            declared = isinstance(values.dtype, pd.CategoricalDtype)
            known = declared and not is_merely_sorted(values.dtype)
            if not (known or numeric[column] or values.dtype.kind == "b"):
                raise UserError(
                    f"The levels of {table.name(column)!r} have no known order. Code them as "
                    "numbers, or declare them: pd.Categorical(values, levels, ordered=True)."
                )
            levels.append(tuple(map(name_of, values.dtype.categories)) if declared else ())
        encoding = cls(columns, names_of(table, columns), tuple(levels))
        return encoding, encoding.read(table, columns)

    def extended(self, table: Table, columns: np.ndarray) -> tuple[Self, np.ndarray, Reader]:
        """A further level would move the ranks of the rows so far."""
        for column, levels in zip(columns.tolist(), self.levels, strict=True):
            found = map(name_of, pd.factorize(table.column(column))[1]) if levels else ()
            if new := [name for name in found if name not in levels]:
                raise UserError(
                    f"The ordinal column {table.name(column)!r} has new levels: {listing(new)}. "
                    "Declare them all in the first batch."
                )
        return super().extended(table, columns)

    def read(self, table: Table, columns: np.ndarray) -> Reader:
        def codes(column: int, levels: tuple[str, ...]) -> np.ndarray:
            if not levels:
                return table.numbers(np.array([column]))(slice(None))[:, 0]
            found, names = pd.factorize(table.column(column))
            places = np.append(pd.Index(levels).get_indexer(list(map(name_of, names))), -1)[found]
            return np.where(places < 0, np.nan, places)

        if not any(self.levels):
            return table.numbers(columns)
        values = np.column_stack(list(map(codes, columns.tolist(), self.levels)))

        def read(rows: Rows) -> np.ndarray:
            return values[rows]

        return read
