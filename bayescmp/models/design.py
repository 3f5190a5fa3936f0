"""Rows encoded for a schema, and the one pass that turns them into statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from bayescmp import threads
from bayescmp.data.columns import Reader, Rows, Table, chunks
from bayescmp.data.dataset import Families
from bayescmp.families.auto import CANDIDATES, Auto, candidate, choose_families
from bayescmp.families.base import Family, mapped
from bayescmp.models.blocks import learn_blocks
from bayescmp.models.schema import Schema, Statistics


@dataclass(frozen=True, eq=False)
class Design:
    """`readers[b](rows)` gives those rows of block b, in the form that its family reads."""

    schema: Schema
    readers: Sequence[Reader]
    rows: int
    cells_per_row: float
    least_rows: int = 1
    groups: np.ndarray | None = None  # (rows,) rows of one group are not independent

    @classmethod
    def learn(cls, table: Table, families: Families, classes: np.ndarray) -> Self:
        """Choose the blocks and learn their levels and words. Follow with `adapted`."""
        pairs = learn_blocks(table, families)
        blocks = tuple(block for block, _ in pairs)
        schema = Schema(table.names, table.width, classes, blocks, sparse=table.is_sparse)
        return cls._of(schema, [reader for _, reader in pairs], table)

    @classmethod
    def read(cls, schema: Schema, table: Table, model: str = "the model") -> Self:
        """Encode other rows as the training rows were."""
        places = schema.locate(table, model)
        encodings = (block.encoding for block in schema.blocks)
        return cls._of(
            schema, [each.read(table, places[each.columns]) for each in encodings], table
        )

    @classmethod
    def extend(
        cls, schema: Schema, table: Table, classes: np.ndarray, model: str = "the model"
    ) -> tuple[Self, Callable[[Statistics], Statistics]]:
        """Encode more training rows, which may bring new levels, words and `classes`.

        Also returns the function that lays the old statistics out for the new schema.
        """
        places = schema.locate(table, model)
        grown = [b.encoding.extended(table, places[b.encoding.columns]) for b in schema.blocks]
        blocks = tuple(old.having(new[0]) for old, new in zip(schema.blocks, grown, strict=True))
        kept = np.searchsorted(classes, schema.classes)

        def widen(
            values: np.ndarray, slots: np.ndarray = kept[:0], width: int = 0, pairs: bool = False
        ) -> np.ndarray:
            if pairs and values.ndim == 3:
                wider = np.zeros((len(classes), width, width))
                wider[np.ix_(kept, slots, slots)] = values
                return wider
            wider = np.zeros((len(classes), width, *values.shape[2:])[: values.ndim])
            wider[kept if values.ndim == 1 else (kept[:, None], slots)] = values
            return wider

        def relayout(old: Statistics) -> Statistics:
            moved = [
                mapped(
                    stats,
                    partial(widen, slots=slots, width=encoding.width, pairs=encoding.has_pairs),
                )
                for stats, (encoding, slots, _) in zip(old.blocks, grown, strict=True)
            ]
            return Statistics(widen(old.rows), tuple(moved))

        wider = replace(schema, classes=classes, blocks=blocks)
        return cls._of(wider, [reader for _, _, reader in grown], table), relayout

    @classmethod
    def _of(cls, schema: Schema, readers: Sequence[Reader], table: Table) -> Self:
        dense = sum(len(block.encoding.columns) for block in schema.blocks if block.encoding.dense)
        return cls(schema, readers, table.rows, max(table.cells_per_row, dense), table.least_rows)

    def having(self, blocks: Sequence[tuple[Family, Reader]]) -> Self:
        """The same rows under other blocks."""
        schema = replace(self.schema, blocks=tuple(block for block, _ in blocks))
        return replace(self, schema=schema, readers=[reader for _, reader in blocks])

    @property
    def blocks(self) -> list[tuple[Family, Reader]]:
        return list(zip(self.schema.blocks, self.readers, strict=True))

    def adapted(self, weights: np.ndarray | None) -> Self:
        """With what depends on all the training rows at once, such as bins, learnt from these."""
        if self.schema.mergeable:
            return self
        weights = np.ones(self.rows) if weights is None else weights
        return self.having([(block.adapted(read, weights), read) for block, read in self.blocks])

    def decided(
        self, y: np.ndarray, weights: np.ndarray | None, prepare: Callable[["Design"], "Design"]
    ) -> Self:
        """With the `auto` block replaced by those that these rows choose, after `prepare`."""
        if not self.schema.undecided:
            return self
        at = [type(block) for block in self.schema.blocks].index(Auto)
        (auto, read), weights = self.blocks[at], np.ones(self.rows) if weights is None else weights
        names = choose_families(auto.encoding, read, y, weights, len(self.schema.classes))
        groups = {name: np.flatnonzero(np.array(names) == name) for name in CANDIDATES}
        picked = [
            candidate(name, auto.encoding, some) for name, some in groups.items() if len(some)
        ]
        blocks = prepare(self.having([(each, read) for each in picked])).schema.blocks
        schema = replace(
            self.schema,
            blocks=(*self.schema.blocks[:at], *blocks, *self.schema.blocks[at + 1 :]),
            chosen=dict(zip(auto.encoding.names, names, strict=True)),
        )
        return self.following(schema)

    def following(self, schema: Schema) -> Self:
        """These rows for a fit's `schema`, in which several blocks may have replaced one."""
        if not self.schema.undecided and len(schema.blocks) == len(self.readers):
            return replace(self, schema=schema)

        def reader(columns: np.ndarray) -> Reader:
            blocks = ((block.encoding.columns, read) for block, read in self.blocks)
            own, read = next(each for each in blocks if np.isin(columns, each[0]).all())
            places = np.searchsorted(own, columns)
            return read if len(own) == len(columns) else partial(_columns, read, places)

        readers = [reader(block.encoding.columns) for block in schema.blocks]
        return replace(self, schema=schema, readers=readers)

    def take(self, rows: np.ndarray) -> "Design":
        """These rows, not copied until they are read."""
        readers = [lambda some, read=read: read(rows[some]) for read in self.readers]
        groups = None if self.groups is None else self.groups[rows]
        return Design(self.schema, readers, len(rows), self.cells_per_row, self.least_rows, groups)

    def held(self) -> Self:
        """Encoded once and kept in memory, for rows that will be read many times."""
        readers = [partial(_pick, read(slice(None))) for read in self.readers]
        return replace(self, readers=readers, least_rows=1)

    def chunks(self, extra_cells: float = 0, least: int = 1) -> list[slice]:
        return chunks(self.rows, self.cells_per_row + extra_cells, max(least, self.least_rows))

    def statistics(self, y: np.ndarray, weights: np.ndarray | None, classes: int) -> Statistics:
        """`y` holds int32 codes below `classes`, which may stand for a class within a fold."""

        def summarise(rows: Rows) -> Statistics:
            codes = y[rows]
            each = np.ones(len(codes)) if weights is None else weights[rows]
            stats = [
                block.statistics(read(rows), codes, each, classes) for block, read in self.blocks
            ]
            return Statistics(np.bincount(codes, each, classes), tuple(stats))

        # Merging a chunk costs classes x slots, so a chunk holds several times that many cells.
        size = classes * sum(block.encoding.cells for block in self.schema.blocks)
        least = min(int(4 * size / max(self.cells_per_row, 1)), self.rows)
        pieces = self.chunks(least=least) or [slice(0, 0)]
        return reduce(self.schema.merge, threads.spread(summarise, pieces))


def _columns(read: Reader, columns: np.ndarray, rows: Rows) -> np.ndarray:
    return read(rows).take(columns, axis=1)


def _pick(matrix: Any, rows: Rows) -> Any:
    """`take` copies whole rows, which indexing with an array does not."""
    gathers = isinstance(matrix, np.ndarray) and not isinstance(rows, slice)
    return matrix.take(rows, axis=0) if gathers else matrix[rows]
