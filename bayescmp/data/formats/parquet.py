"""Parquet, batch by batch."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bayescmp.data import limits
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable, from_arrow
from bayescmp.errors import UserError

_CELLS = 2**22  # in a batch


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    try:
        with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            names = [
                name for name in file.schema_arrow.names if not name.startswith("__index_level_")
            ]
            limits.check(len(names), limits.COLUMNS, "columns")
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            limits.check_expansion(path.stat().st_size, sum(g.total_byte_size for g in groups))
            rows = min(2**17, max(1_000, _CELLS // max(len(names), 1)))
            yield from map(from_arrow, file.iter_batches(rows, columns=names))
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"The Parquet file cannot be read: {error}") from None
