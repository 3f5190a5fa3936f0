"""Parquet, batch by batch: one file, or a folder of parts such as `year=2024/part-0.parquet`."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bayescmp.data import limits
from bayescmp.data.folders import parquet_files
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import INDEX, RawTable, simplified, unique_names
from bayescmp.errors import UserError, listing

_CELLS = 2**22  # in a batch
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    names: set[str] = set()
    try:
        for part, keys in _parts(path):
            for table in _batches(part, keys):
                names = names or set(table.cells)
                if odd := names.symmetric_difference(table.cells):
                    raise UserError(
                        f"The folder's files are not parts of one table: {part.name} differs in"
                        f" the columns {listing(sorted(odd))}. Give one file."
                    )
                yield table
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"The Parquet file cannot be read: {error}") from None


def _parts(path: Path) -> Iterator[tuple[Path, dict[str, pa.Scalar]]]:
    """Each file, and the values that the names of its folders give to all its rows."""
    if not path.is_dir():
        yield path, {}
        return
    from pyarrow import dataset

    files = [file.as_posix() for file in parquet_files(path)]
    whole = dataset.dataset(files, partitioning="hive", partition_base_dir=path.as_posix())
    parts = list(whole.get_fragments())
    keys = [dataset.get_partition_keys(part.partition_expression) for part in parts]
    types = {name: whole.schema.field(name).type for each in keys for name in each}
    for part, own in zip(parts, keys, strict=True):
        yield Path(part.path), {name: pa.scalar(own.get(name), types[name]) for name in types}


def _batches(path: Path, keys: dict[str, pa.Scalar]) -> Iterator[RawTable]:
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        schema = file.schema_arrow
        stored = [n for n in schema.names if not n.startswith(_UNNAMED_INDEX) and n not in keys]
        given = [*stored, *keys]
        names = unique_names(given)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_expansion(path.stat().st_size, sum(g.total_byte_size for g in groups))
        reasons, categorical = _from_pandas(schema.pandas_metadata or {})
        aside = {n: reasons[own] for n, own in zip(names, given, strict=True) if own in reasons}
        rows = min(2**17, max(1_000, _CELLS // max(len(names), 1)))
        # Row group by row group, since each has its own dictionaries.
        by_group = any(map(pa.types.is_dictionary, schema.types))
        for some in [[n] for n in range(file.num_row_groups)] if by_group else [None]:
            for batch in file.iter_batches(rows, some, stored):
                columns = [*batch.columns, *(pa.repeat(key, len(batch)) for key in keys.values())]
                cells = {
                    name: simplified(_declared(column) if own in categorical else column)
                    for name, own, column in zip(names, given, columns, strict=True)
                }
                yield RawTable(cells, aside=aside, has_nulls=True)


def _from_pandas(metadata: dict[str, Any]) -> tuple[dict[str, str], set[str]]:
    """Why some of a frame's columns are no features, and which were a `Categorical`."""
    columns = {each.get("field_name", each["name"]): each for each in metadata.get("columns", ())}
    periods = [n for n, each in columns.items() if str(each["numpy_type"]).startswith("period")]
    index = [name for name in metadata.get("index_columns", ()) if isinstance(name, str)]
    categorical = {name for name, each in columns.items() if each["pandas_type"] == "categorical"}
    return dict.fromkeys(periods, "a date") | dict.fromkeys(index, INDEX), categorical


def _declared(column: pa.Array) -> pa.Array:
    """Parquet keeps a dictionary of strings, but gives one of numbers back as plain numbers."""
    if pa.types.is_dictionary(column.type):
        return column
    values = simplified(column).combine_chunks()
    levels = values.unique().drop_null().sort()
    return pa.DictionaryArray.from_arrays(pc.index_in(values, levels), levels)
