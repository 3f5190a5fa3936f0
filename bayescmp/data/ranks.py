"""Ordered columns as numbers: their own, or the positions of their declared levels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayescmp.data.columns import Reader, Rows, Table
from bayescmp.data.encoding import Numbers, names_of
from bayescmp.errors import UserError


@dataclass(frozen=True, eq=False)
class Ordered(Numbers):
    levels: tuple[tuple[str, ...], ...]  # for each column; none if it holds numbers

    @classmethod
    def learn(cls, table: Table, columns: np.ndarray) -> tuple[Self, Reader]:
        levels, numeric = [], table.holds_numbers()
        for column in columns.tolist():
            values = table.column(column)
            declared = isinstance(values.dtype, pd.CategoricalDtype)
            if not (declared or numeric[column] or values.dtype.kind == "b"):
                raise UserError(
                    f"The levels of {table.name(column)!r} have no known order. Code them as "
                    "numbers, or declare them in order, as a pd.Categorical or in an ARFF file."
                )
            levels.append(tuple(map(str, values.dtype.categories)) if declared else ())
        encoding = cls(columns, names_of(table, columns), tuple(levels))
        return encoding, encoding.read(table, columns)

    def read(self, table: Table, columns: np.ndarray) -> Reader:
        def codes(column: int, levels: tuple[str, ...]) -> np.ndarray:
            if not levels:
                return table.numbers(np.array([column]))(slice(None))[:, 0]
            found, names = pd.factorize(table.column(column))
            places = np.append(pd.Index(levels).get_indexer(list(map(str, names))), -1)[found]
            return np.where(places < 0, np.nan, places)

        if not any(self.levels):
            return table.numbers(columns)
        values = np.column_stack(list(map(codes, columns.tolist(), self.levels)))

        def read(rows: Rows) -> np.ndarray:
            return values[rows]

        return read
