"""One column's cells, read as numbers, as levels or as text, each at most once."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from bayescmp.data.columns import at_most
from bayescmp.data.options import MISSING
from bayescmp.data.reading import numbers
from bayescmp.data.reading.raw import RawTable, as_strings
from bayescmp.data.reading.spelling import tidy
from bayescmp.errors import UserError, listing
from bayescmp.threads import spread

_SAMPLE = 1_000


@dataclass(frozen=True, eq=False)
class RawColumn:
    name: str
    column: pa.ChunkedArray
    missing: tuple[str, ...]
    marks: numbers.Marks

    @property
    def decimal(self) -> str:
        if self.marks.doubtful and not self.marks.decimal:
            raise UserError(
                f"In the column {self.name!r}, {self.marks.doubtful} could have a decimal mark or a"
                " thousands separator. Pass --decimal . or --decimal , to name the decimal mark."
            )
        return self.marks.decimal or "."

    @cached_property
    def parsed(self) -> numbers.Parsed:
        return numbers.parse(self.column, self.decimal, self.missing)

    @cached_property
    def finite(self) -> np.ndarray:
        values = self.parsed.values
        gaps = np.isnan(values)
        return values[~gaps] if gaps.any() else values

    @cached_property
    def declared(self) -> list[str] | None:
        """The levels that the source declares, where it does."""
        if not pa.types.is_dictionary(self.column.type):
            return None
        return [level for level in self.written if level not in self.missing]

    @cached_property
    def written(self) -> list[str]:
        """The dictionary of `encoded`, before any of it is tidied or taken as missing."""
        return list(self.encoded.dictionary.to_pylist())

    @cached_property
    def encoded(self) -> pa.DictionaryArray:
        """The distinct spellings, and which of them each row has."""
        if pa.types.is_dictionary(self.column.type):
            return self.column.combine_chunks()
        if not numbers.is_typed(self.column):
            return as_strings(self.column).dictionary_encode().combine_chunks()
        encoded = self.column.dictionary_encode().combine_chunks()
        return pa.DictionaryArray.from_arrays(encoded.indices, encoded.dictionary.cast(pa.string()))

    @cached_property
    def spellings(self) -> list[str | None]:
        """The dictionary of `encoded`, tidied, with None for what marks a missing cell."""
        if self.declared is not None:
            return [None if level in self.missing else level for level in self.written]
        tidied = map(tidy, self.written)
        missing = (*self.missing, "nan") if pa.types.is_floating(self.column.type) else self.missing
        return [value if value and value not in missing else None for value in tidied]

    @cached_property
    def counts(self) -> Counter[str]:
        """Rows with each spelling that occurs."""
        counts = Counter[str]()
        rows = np.bincount(self.encoded.indices.drop_null(), minlength=len(self.spellings))
        for value, count in zip(self.spellings, rows.tolist(), strict=True):
            if value is not None and count:
                counts[value] += count
        return counts

    @cached_property
    def doubtful_marks(self) -> list[str]:
        """Those of the usual marks that occur here and could be a level, as NA could."""
        if self.missing != MISSING:
            return []
        lost = {
            raw.strip() for raw, own in zip(self.written, self.spellings, strict=True) if not own
        }
        return [mark for mark in MISSING if mark[0].isalpha() and mark in lost]

    def lookup(self, values: Sequence[object], kind: pa.DataType) -> pa.Array:
        """For each row, the one of `values` that stands where its spelling does."""
        return pa.array(values, kind).take(self.encoded.indices)

    @cached_property
    def text(self) -> pa.ChunkedArray:
        return numbers.without_missing(as_strings(self.column), self.missing)

    @cached_property
    def sample(self) -> pa.ChunkedArray:
        """Filled cells from all over the column, as strings."""
        if len(self.column) > 10 * _SAMPLE:
            some = _take(self.column, _scattered(len(self.column)))
            filled = numbers.without_missing(as_strings(some), self.missing).drop_null()
            if len(filled) > _SAMPLE / 10:
                return filled
        filled = self.text.drop_null()
        return _take(filled, _scattered(len(filled))) if len(filled) > _SAMPLE else filled


@lru_cache(maxsize=8)
def _scattered(rows: int) -> np.ndarray:
    return at_most(np.arange(rows), _SAMPLE)


def _take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """Ascending `rows`. Arrow's own `take` would first copy all the chunks into one."""
    starts = np.cumsum([0, *map(len, column.chunks)])[:-1]
    shares = np.split(rows, np.searchsorted(rows, starts[1:]))
    pieces = zip(column.chunks, shares, starts, strict=True)
    return pa.chunked_array([chunk.take(share - start) for chunk, share, start in pieces])


def cells_of(
    table: RawTable,
    marks: Mapping[str, numbers.Marks],
    missing: tuple[str, ...],
    column_missing: Mapping[str, tuple[str, ...]],
) -> dict[str, RawColumn]:
    """With no `missing`, the usual marks apply where the format has no missing cells of its own."""
    plain, missing = numbers.Marks(), missing or (() if table.has_nulls else MISSING)
    return {
        name: RawColumn(name, column, column_missing.get(name, missing), marks.get(name, plain))
        for name, column in table.cells.items()
    }


def missing_advice(doubtful: Mapping[str, list[str]]) -> str:
    """On the `doubtful_marks` of these columns."""
    marks = listing(dict.fromkeys(repr(mark) for each in doubtful.values() for mark in each))
    return (
        f"Took {marks} as missing in {listing(map(repr, doubtful))}. If that is a value, pass"
        f" --missing '{next(iter(doubtful))}=' to leave only blank cells missing."
    )


def each_column[T, R](work: Callable[[T], R], columns: Sequence[T], rows: int) -> list[R]:
    """`work` on each column, side by side where they are long enough for that to pay."""
    return list(spread(work, columns) if rows > 20_000 else map(work, columns))
