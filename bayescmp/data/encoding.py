"""How columns become the numbers that a family reads.

An encoding is learnt from training rows and then applied to any others. It has *slots*, the last
axis of every statistic and parameter: columns, words, or the levels of all its columns in a row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bayescmp.data.columns import Reader, Rows, Table
from bayescmp.data.counts import Counts
from bayescmp.data.text import Text, count_words
from bayescmp.errors import UserError

# Of `Presence`. TOML writes the last two in lower case.
OUTCOMES = {"absent": 0, "present": 1, "0": 0, "1": 1, "False": 0, "True": 1, "false": 0, "true": 1}


class Positions(Sequence[str]):
    """The names x0, x1, ... of columns that have none, made only when asked for."""

    def __init__(self, columns: np.ndarray) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, index: int) -> str:  # type: ignore[override]
        return f"x{self._columns[index]}"


def names_of(table: Table, columns: np.ndarray) -> Sequence[str]:
    names = table.names
    return Positions(columns) if names is None else [names[column] for column in columns.tolist()]


@dataclass(frozen=True, eq=False)
class Numbers:
    """Columns as they are: (rows, columns) float64, NaN where missing."""

    columns: np.ndarray  # positions among the training columns
    names: Sequence[str]

    dense: ClassVar[bool] = True  # a chunk holds every cell, even of a sparse input
    mergeable: ClassVar[bool] = True  # learning from two batches apart equals learning from both
    has_pairs: ClassVar[bool] = False  # a statistic with a third axis has slots along that too

    @classmethod
    def learn(cls, table: Table, columns: np.ndarray) -> tuple[Self, Reader]:
        encoding = cls(columns, names_of(table, columns))
        return encoding, encoding.read(table, columns)

    def read(self, table: Table, columns: np.ndarray) -> Reader:
        """Encode `table`, in which this encoding's columns stand at `columns`."""
        return table.numbers(columns)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def cells(self) -> int:
        """About how many numbers one class's statistics hold."""
        return self.width

    @property
    def min_df(self) -> int:
        """Training rows that must hold a slot for it to count."""
        return 0

    def slots(self) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's column name, and its level or word ("" if it has none)."""
        return np.array(list(self.names), object), np.full(self.width, "", object)

    def extended(self, table: Table, columns: np.ndarray) -> tuple[Self, np.ndarray, Reader]:
        """Learn from more rows: the new encoding, where the old slots went, and the rows."""
        return self, np.arange(self.width), self.read(table, columns)

    def adapted(self, read: Reader, weights: np.ndarray) -> Self:
        """Learn what depends on all the training rows at once, if anything does."""
        return self

    def blurred(self, squares: np.ndarray, count: np.ndarray) -> np.ndarray:
        """Sums of squares, plus whatever the rounding of `count` values hides."""
        return squares


@dataclass(frozen=True, eq=False)
class Presence(Numbers):
    """Columns as `Counts`, so that sparse input stays sparse."""

    dense = False

    def read(self, table: Table, columns: np.ndarray) -> Reader:
        return table.counts(columns)


@dataclass(frozen=True, eq=False)
class Tallies(Presence):
    """`Counts` that must be finite and not negative."""

    def read(self, table: Table, columns: np.ndarray) -> Reader:
        counts = table.counts(columns)

        def checked(rows: Rows) -> Counts:
            x = counts(rows)
            if not x.countable:
                cell = np.flatnonzero((x.data < 0) | np.isinf(x.data))[0]
                name = self.names[cell % x.width if x.indices is None else x.indices[cell]]
                raise UserError(
                    f"Negative values in data, or infinite ones, are not counts: column {name!r} "
                    f"holds {x.data[cell]:g}. Give it the gaussian family."
                )
            return x

        return checked


@dataclass(frozen=True, eq=False)
class Words(Presence):
    """One text column as `Counts` of its words."""

    text: Text
    vocabulary: pd.Index

    @classmethod
    def count(cls, table: Table, columns: np.ndarray, text: Text) -> tuple[Self, Reader]:
        counts, vocabulary = _count(table, columns, text, None)
        return cls(columns, names_of(table, columns), text, vocabulary), counts.__getitem__

    def read(self, table: Table, columns: np.ndarray) -> Reader:
        return _count(table, columns, self.text, self.vocabulary)[0].__getitem__

    @property
    def width(self) -> int:
        return len(self.vocabulary)

    @property
    def min_df(self) -> int:
        return max(self.text.min_df, 1)

    def slots(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full(self.width, self.names[0], object), self.vocabulary.to_numpy(object)

    def extended(self, table: Table, columns: np.ndarray) -> tuple[Self, np.ndarray, Reader]:
        counts, found = _count(table, columns, self.text, None)
        vocabulary = self.vocabulary.union(found)
        indices = vocabulary.get_indexer(found).astype(np.int32)[counts.indices]
        counts = replace(counts, indices=indices, width=len(vocabulary))
        moved = vocabulary.get_indexer(self.vocabulary)
        return replace(self, vocabulary=vocabulary), moved, counts.__getitem__

    def declaring(self, new: list[list[str]]) -> Self:
        """With these further words in its one column."""
        return replace(self, vocabulary=self.vocabulary.union(pd.Index(new[0], dtype="str")))


def _count(
    table: Table, columns: np.ndarray, text: Text, vocabulary: pd.Index | None
) -> tuple[Counts, pd.Index]:
    documents = pd.Series(table.column(columns[0]))
    matrix, vocabulary = count_words(documents, text, vocabulary)
    known = documents.notna().to_numpy()
    return Counts.of(matrix, None if known.all() else known), vocabulary
