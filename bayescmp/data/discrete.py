"""Columns of several kinds as levels of one block: their own levels, or bins of their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from bayescmp.data.bins import bin_names, quantile_edges
from bayescmp.data.columns import Reader, Rows, Table
from bayescmp.data.counts import Counts
from bayescmp.data.encoding import OUTCOMES, Numbers, Presence
from bayescmp.data.levels import Levels
from bayescmp.data.ranks import Ordered
from bayescmp.errors import UserError
from bayescmp.kernels import kernel

MOST_COLUMNS, MOST_LEVELS = 100, 100  # that are paired, and of each of them
MOST_PAIR_COUNTS = 2**22  # classes x paired levels x paired levels
_PRESENCE = "absent", "present"
_MOST_BINS = 10
_SORTED_CELLS = 2**19  # that place so few edges well enough


@dataclass(frozen=True, eq=False)
class Discrete(Numbers):
    """Rows are read as numbers and levels' positions, so that each fold can cut its own bins.

    Where all the columns are categorical, they are read as the slots of their `Levels`.
    """

    sources: tuple[Numbers, ...]  # the encodings that read the columns
    most_paired: int  # levels, over all the columns
    edges: np.ndarray  # (numeric columns, most bins - 1), ascending, and padded with inf
    # Past the limits, the training rows decide these two.
    kept_columns: np.ndarray | None = None  # those that are paired
    kept_levels: np.ndarray | None = None  # (all levels,) False for one that has no slot

    has_pairs = True

    @classmethod
    def of(cls, sources: Sequence[Numbers], classes: int) -> Self:
        """With the columns in the order of the training table, and no bins yet."""
        columns = np.concatenate([each.columns for each in sources])
        names = [name for each in sources for name in each.names]
        order = columns.argsort()
        numeric = sum(levels is None for each in sources for levels in _own_levels(each))
        most, uncut = int((MOST_PAIR_COUNTS / classes) ** 0.5), np.empty((numeric, 0))
        return cls(columns[order], [names[at] for at in order], tuple(sources), most, uncut)

    def read(self, table: Table, columns: np.ndarray) -> Reader:
        pairs = zip(self.sources, self._places, strict=True)
        return self.joined([source.read(table, columns[places]) for source, places in pairs])

    def joined(self, readers: Sequence[Reader]) -> Reader:
        """One reader, from that of each source."""
        if self._reads_slots:
            return readers[0]

        def read(rows: Rows) -> np.ndarray:
            pieces = [
                _numbers(s, read(rows)) for s, read in zip(self.sources, readers, strict=True)
            ]
            return pieces[0] if len(pieces) == 1 else np.hstack(pieces).take(self._order, axis=1)

        return read

    def slots_of(self, x: np.ndarray) -> np.ndarray:
        """(rows, columns) int32: each cell's slot, negative where it is missing or has none."""
        slots = x if self._reads_slots else _place(x, self._all_sizes, self.is_binned, self.edges)
        return slots if self.kept_levels is None else self._renumbered.take(slots)

    def values_of(self, slots: np.ndarray) -> np.ndarray:
        """Rows that have these slots. A bin is stood for by a value just above its lower edge."""
        sizes = self._all_sizes
        if self.kept_levels is not None:
            slots = np.append(np.flatnonzero(self.kept_levels), -1).astype(np.int32)[slots]
        if self._reads_slots:
            return slots
        values = 1.0 * (slots - (sizes.cumsum() - sizes))
        lower = np.pad(self.edges, ((0, 0), (1, 0)), constant_values=-np.inf)
        bins = values[:, self.is_binned].clip(0).astype(int)
        values[:, self.is_binned] = np.nextafter(lower[np.arange(len(lower)), bins], np.inf)
        return np.where(slots < 0, np.nan, values)

    @cached_property
    def levels(self) -> list[tuple[str, ...]]:
        """Of each column, by name."""
        bins = (tuple(bin_names(edges[edges < np.inf])) for edges in self.edges)
        levels = [next(bins) if each is None else each for each in self._named]
        if self.kept_levels is None:
            return levels
        kept = np.split(self.kept_levels, self._all_sizes.cumsum()[:-1])
        return [tuple(compress(*each)) for each in zip(levels, kept, strict=True)]

    @cached_property
    def sizes(self) -> np.ndarray:
        sizes = self._all_sizes
        if self.kept_levels is None:
            return sizes
        return np.bincount(np.arange(len(sizes)).repeat(sizes)[self.kept_levels], None, len(sizes))

    @cached_property
    def declared(self) -> np.ndarray:
        """(columns,) True where levels count even if no row shows them."""
        each = [getattr(s, "declared", np.ones(len(s.columns), bool)) for s in self.sources]
        return np.concatenate(each)[self._order] & ~self.is_binned

    @cached_property
    def width(self) -> int:
        return int(self.sizes.sum())

    @property
    def paired(self) -> np.ndarray:
        """The columns whose pairs are counted."""
        return np.arange(len(self.columns)) if self.kept_columns is None else self.kept_columns

    @property
    def cells(self) -> int:
        return self.width + min(int(self.sizes[self.paired].sum()), self.most_paired) ** 2

    @property
    def fits(self) -> bool:
        """Whether all its columns can be paired."""
        few_levels = self.sizes.max() <= MOST_LEVELS and self.width <= self.most_paired
        return bool(few_levels and len(self.columns) <= MOST_COLUMNS)

    @property
    def mergeable(self) -> bool:  # type: ignore[override]
        return self.fits and self.kept_columns is None and not self.is_binned.any()

    @cached_property
    def _as_levels(self) -> Levels:
        return Levels(self.columns, self.names, tuple(self.levels), self.declared)

    @cached_property
    def slot_by_name(self) -> list[dict[str, int]]:
        """Absent and present go by their other names too."""
        return [
            {name: slots[_PRESENCE[at]] for name, at in OUTCOMES.items()}
            if own is _PRESENCE
            else slots
            for slots, own in zip(self._as_levels.slot_by_name, self._named, strict=True)
        ]

    def slots(self) -> tuple[np.ndarray, np.ndarray]:
        return self._as_levels.slots()

    def adapted(self, read: Reader, weights: np.ndarray) -> Self:
        """The bins are few, as a pair's table has their square."""
        if not (numeric := self.is_binned).any():
            return self
        rows = weights.sum()
        bins = int(np.clip(round(rows**0.25), 3, _MOST_BINS))
        few = int(np.clip(rows // 10, bins, _MOST_BINS))
        edges = quantile_edges(read, weights, len(numeric), bins, few, _SORTED_CELLS)
        return replace(self, edges=edges[numeric])

    def extended(self, table: Table, columns: np.ndarray) -> tuple[Self, np.ndarray, Reader]:
        pairs = zip(self.sources, self._places, strict=True)
        grown = [source.extended(table, columns[places]) for source, places in pairs]
        sources, _, readers = zip(*grown, strict=True)
        wider = replace(self, sources=sources)
        if not wider.fits:
            raise UserError(
                f"These rows bring more levels than tan and aode can pair: {MOST_LEVELS} in a "
                f"column, and {self.most_paired:,} in all. Choosing the columns needs all the rows "
                "at once: use fit, or pass --no-stream."
            )
        known = zip(wider.slot_by_name, self.levels, strict=True)
        moved = np.array([slot[name] for slot, names in known for name in names], int)
        return wider, moved, wider.joined(readers)

    @property
    def _reads_slots(self) -> bool:
        return len(self.sources) == 1 and isinstance(self.sources[0], Levels)

    @cached_property
    def _places(self) -> list[np.ndarray]:
        """Of each source's columns, among these."""
        return [np.searchsorted(self.columns, each.columns) for each in self.sources]

    @cached_property
    def _order(self) -> np.ndarray:
        return np.concatenate(self._places).argsort()

    @cached_property
    def _named(self) -> list[tuple[str, ...] | None]:
        levels = [each for source in self.sources for each in _own_levels(source)]
        return [levels[at] for at in self._order]

    @cached_property
    def is_binned(self) -> np.ndarray:
        return np.array([each is None for each in self._named])

    @cached_property
    def _all_sizes(self) -> np.ndarray:
        sizes = np.array([len(each or ()) for each in self._named])
        sizes[self.is_binned] = (self.edges < np.inf).sum(axis=1) + 1
        return sizes

    @cached_property
    def _renumbered(self) -> np.ndarray:
        return renumbering(np.asarray(self.kept_levels))


def renumbering(kept: np.ndarray) -> np.ndarray:
    """Each slot's place among those `kept`, or -1. `MISSING` and `UNKNOWN` pick a -1 at its end."""
    kept = np.append(kept, [False, False])
    return np.where(kept, kept.cumsum() - 1, -1).astype(np.int32)


def _own_levels(source: Numbers) -> Sequence[tuple[str, ...] | None]:
    """Of each column. None for one that must be binned."""
    if isinstance(source, Levels):
        return source.levels
    if isinstance(source, Ordered):
        return [levels or None for levels in source.levels]
    return [_PRESENCE if type(source) is Presence else None] * len(source.columns)


def _numbers(source: Numbers, x: np.ndarray | Counts) -> np.ndarray:
    if isinstance(x, Counts):
        return x.dense()
    if isinstance(source, Levels):
        return np.where(x < 0, np.nan, x - (source.sizes.cumsum() - source.sizes))
    return x


@kernel
def _place(x: np.ndarray, sizes: np.ndarray, numeric: np.ndarray, edges: np.ndarray) -> np.ndarray:
    slots = np.empty(x.shape, np.int32)
    for i in range(x.shape[0]):
        start, cut = 0, 0
        for j in range(x.shape[1]):
            value, level = x[i, j], 0
            if numeric[j]:
                for edge in range(sizes[j] - 1):
                    level += value > edges[cut, edge]
                cut += 1
            elif value > 0:  # a level's position, or anything that is present
                level = int(min(np.ceil(value), sizes[j] - 1))
            slots[i, j] = start + level if value == value else -1
            start += sizes[j]
    return slots
