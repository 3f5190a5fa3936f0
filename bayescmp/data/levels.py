"""Categorical columns as slots: (rows, columns) int32, negative where missing or unknown."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayescmp import threads
from bayescmp.data.columns import FrameTable, Reader, Rows, Table, chunks
from bayescmp.data.encoding import Numbers, names_of
from bayescmp.data.names import name_of
from bayescmp.kernels import kernel

MISSING, UNKNOWN = -1, -2  # in place of a slot: an empty cell, and a level that has none
_SMALL = 256  # arrays of whole numbers below this are encoded by look-up, with no hashing
_SYNONYMS = ("False", "false", "0"), ("True", "true", "1")

type Factors = list[tuple[np.ndarray, list[str]]]  # per column: codes, and what each stands for


@dataclass(frozen=True, eq=False)
class Levels(Numbers):
    """The levels of each column, by name: 2, 2.0 and "2" are one level."""

    levels: tuple[tuple[str, ...], ...]
    declared: np.ndarray  # (columns,) the column's levels count even where no row shows them

    @classmethod
    def learn(cls, table: Table, columns: np.ndarray) -> tuple[Self, Reader]:
        levels, factors = _survey(table, columns)
        declared = np.zeros(len(columns), bool)
        if isinstance(table, FrameTable):
            declared[:] = [table.column(column).dtype == "category" for column in columns]
        ordered = tuple(map(_ordered, levels, declared))
        encoding = cls(columns, names_of(table, columns), ordered, declared)
        return encoding, encoding.read(table, columns, factors)

    def read(self, table: Table, columns: np.ndarray, factors: Factors | None = None) -> Reader:
        if factors is None and not isinstance(table, FrameTable) and self._lookup is not None:
            numbers, lookup = table.numbers(columns), self._lookup
            return lambda rows: _look_up(numbers(rows), lookup)
        factors = factors or _factorize(table, columns)
        # A missing cell has code -1, which picks the last.
        slots = [
            np.array([*(slot.get(name, UNKNOWN) for name in names), MISSING], np.int32)
            for slot, (_, names) in zip(self.slot_by_name, factors, strict=True)
        ]

        def read(rows: Rows) -> np.ndarray:
            picked = [
                slot.take(codes[rows]) for slot, (codes, _) in zip(slots, factors, strict=True)
            ]
            return np.array(picked).T.copy()

        return read

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(levels) for levels in self.levels])

    @cached_property
    def width(self) -> int:
        return int(self.sizes.sum())

    def slots(self) -> tuple[np.ndarray, np.ndarray]:
        levels = [level for column in self.levels for level in column]
        return np.array(list(self.names), object).repeat(self.sizes), np.array(levels, object)

    def extended(self, table: Table, columns: np.ndarray) -> tuple[Self, np.ndarray, Reader]:
        found, factors = _survey(table, columns)
        known = zip(found, self.slot_by_name, strict=True)
        wider = self.declaring([[name for name in new if name not in old] for new, old in known])
        pairs = zip(wider.slot_by_name, self.levels, strict=True)
        moved = np.array([slot[name] for slot, names in pairs for name in names], int)
        return wider, moved, wider.read(table, columns, factors)

    def declaring(self, new: list[list[str]]) -> Self:
        """With these further levels in each column."""
        joined = ([*old, *more] for old, more in zip(self.levels, new, strict=True))
        return replace(self, levels=tuple(map(_ordered, joined, self.declared)))

    @cached_property
    def slot_by_name(self) -> list[dict[str, int]]:
        starts = (self.sizes.cumsum() - self.sizes).tolist()
        slots = [
            {name: slot for slot, name in enumerate(names, start)}
            for names, start in zip(self.levels, starts, strict=True)
        ]
        pairs = [(name, other) for same in _SYNONYMS for name in same for other in same]
        return [
            {other: each[name] for name, other in pairs if name in each} | each for each in slots
        ]

    @cached_property
    def _lookup(self) -> np.ndarray | None:
        """(columns, values) the slot of each small whole number, if the levels are all such."""
        small = {str(value): value for value in range(_SMALL)}
        values = [small.get(name, -1) for names in self.levels for name in names]
        if min(values, default=-1) < 0:
            return None
        lookup = np.full((len(self.levels), max(values) + 1), UNKNOWN, np.int32)
        lookup[np.arange(len(self.levels)).repeat(self.sizes), values] = np.arange(self.width)
        return lookup


def _survey(table: Table, columns: np.ndarray) -> tuple[list[list[str]], Factors | None]:
    """The levels of each column, and the factors if they had to be made to find those."""
    if not isinstance(table, FrameTable):
        numbers, seen = table.numbers(columns), np.zeros((len(columns), _SMALL), np.uint8)
        pieces = chunks(table.rows, len(columns))
        if all(list(threads.spread(lambda rows: _mark(numbers(rows), seen), pieces))):
            return [list(map(str, row.nonzero()[0].tolist())) for row in seen], None
    factors = _factorize(table, columns)
    return [names for _, names in factors], factors


def _factorize(table: Table, columns: np.ndarray) -> Factors:
    def factorize(column: int) -> tuple[np.ndarray, list[str]]:
        values = table.column(column)
        if isinstance(values.dtype, pd.CategoricalDtype):
            codes, found = values.array.codes, values.array.categories
        else:
            try:
                codes, found = pd.factorize(getattr(values, "array", values), size_hint=_SMALL)
            except TypeError as error:
                raise TypeError(
                    f"Column {table.name(column)!r}: each argument must be a string or a number, "
                    f"but there is an {error}."
                ) from None
            codes = codes.astype(np.min_scalar_type(-len(found) - 1))
        if found.dtype == np.float32:  # named as it prints: 0.1, not 0.10000000149
            found = np.asarray(found).astype(str).astype(np.float64)
        return codes, list(map(name_of, found.tolist()))

    each = threads.spread if table.rows > 10_000 else map
    return list(each(factorize, columns.tolist()))


def _ordered(names: list[str], declared: bool) -> tuple[str, ...]:
    """Declared levels keep their order. Others are sorted, whole numbers by value."""
    distinct = dict.fromkeys(names)
    if declared:
        return tuple(distinct)
    return tuple(sorted(distinct, key=lambda name: (len(name) * name.isdigit(), name)))


@kernel
def _mark(x: np.ndarray, seen: np.ndarray) -> bool:
    """Set seen[column, value]. False as soon as a value is not a small whole number."""
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            value = x[i, j]
            if 0 <= value < _SMALL and int(value) == value:
                if not seen[j, np.uint32(value)]:  # threads share `seen`: write it rarely
                    seen[j, np.uint32(value)] = 1
            elif value == value:
                return False
    return True


@kernel
def _look_up(x: np.ndarray, lookup: np.ndarray) -> np.ndarray:
    slots = np.empty(x.shape, np.int32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            value = x[i, j]
            known = 0 <= value < lookup.shape[1] and int(value) == value
            other = UNKNOWN if value == value else MISSING
            slots[i, j] = lookup[j, np.uint32(value)] if known else other
    return slots
