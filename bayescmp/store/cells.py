"""The stored form of one cell: a zip file of JSON and `.npy` members, each with its checksum.

`cell.json` holds the format, the notes, the seconds taken and the names of tables and arrays.
`tables/NAME.json` maps column names to arrays, and `arrays/NAME.json` is one array. An array is
`{"dtype", "shape", "values"}`, or if long and numeric `{"dtype", "member"}`, naming a `.npy` file.
"""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from bayescmp.errors import UserError
from bayescmp.store.manifest import FORMAT

_KINDS = ("tables", "arrays")
_LONGEST_INLINE = 256  # beyond this many numbers, a member of their own is quicker than JSON
_DAMAGE = (BadZipFile, zlib.error, OSError, EOFError, LookupError, ValueError, RuntimeError)

type Columns = dict[str, np.ndarray]


class Record(NamedTuple):
    """What one cell gave. A table is a frame or a mapping of column names to values."""

    tables: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]
    notes: Sequence[str]
    seconds: float


def columns(table: Any) -> Columns:
    return {name: _array(values) for name, values in table.items()}


def _array(values: Any) -> np.ndarray:
    """Anything but numbers is held as objects, so that the label 1 does not become "1"."""
    array = np.asarray(values)
    return array if array.dtype.kind in "biufO" else np.array(values, dtype=object)


def write(record: Record, file: Path | IO[bytes]) -> None:
    with ZipFile(file, "w", compresslevel=1) as archive:

        def put(name: str, content: object) -> None:
            archive.writestr(f"{name}.json", json.dumps(content, default=_plain), ZIP_STORED)

        names = {"tables": list(record.tables), "arrays": list(record.arrays)}
        put("cell", {"format": FORMAT, "notes": record.notes, "seconds": record.seconds} | names)
        for name, table in record.tables.items():
            put(f"tables/{name}", {key: _pack(each, archive) for key, each in table.items()})
        for name, array in record.arrays.items():
            put(f"arrays/{name}", _pack(array, archive))


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def _pack(values: Any, archive: ZipFile) -> dict[str, Any]:
    array = _array(values)
    if array.dtype == object or array.size <= _LONGEST_INLINE:
        return {"dtype": array.dtype.str, "shape": array.shape, "values": array.ravel().tolist()}
    name = f"{len(archive.filelist)}.npy"
    # Probabilities do not compress, but the base rate's are the same row over and over.
    repeats = array.ndim == 2 and len(array) > 1 and np.array_equal(array[0], array[1])
    archive.compression = ZIP_DEFLATED if repeats else ZIP_STORED
    stored = np.ascontiguousarray(_narrowed(array))
    with archive.open(name, "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(stored))
        member.write(stored.data.cast("B"))  # `write_array` would copy it first
    return {"dtype": array.dtype.str, "member": name}


def _narrowed(array: np.ndarray) -> np.ndarray:
    """Codes of classes, rows and splits seldom need more than two of their eight bytes."""
    codes = array.dtype.kind == "i" and array.min() >= 0
    return array.astype(np.min_scalar_type(array.max())) if codes else array


def _unpack(packed: dict[str, Any], archive: ZipFile) -> np.ndarray:
    if "member" not in packed:
        return np.array(packed["values"], dtype=packed["dtype"]).reshape(packed["shape"])
    with archive.open(packed["member"]) as member:
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(packed["dtype"], copy=False)


def read(path: Path) -> Record:
    """The record in a cell's file. Its tables and arrays are read only when asked for."""
    with _opened(path) as archive:
        head = json.loads(archive.read("cell.json"))
    tables, arrays = (_Members(path, kind, head[kind]) for kind in _KINDS)
    return Record(tables, arrays, head["notes"], head["seconds"])


def intact(path: Path) -> bool:
    """Whether the file is there, is a cell, and matches its checksums."""
    try:
        with _opened(path) as archive:
            head = json.loads(archive.read("cell.json"))
            # A zip's own directory has no checksum, and damage to it can hide members.
            listed = {f"{kind}/{name}.json" for kind in _KINDS for name in head[kind]}
            return listed <= set(archive.namelist()) and archive.testzip() is None
    except UserError:
        return False


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except _DAMAGE as error:
        raise UserError(
            f"The stored cell {path.name} is missing or damaged. Run the study again to replace it."
        ) from error


class _Members(Mapping[str, Any]):
    def __init__(self, path: Path, kind: str, names: list[str]) -> None:
        self._path, self._kind, self._names = path, kind, names
        self._tables: dict[str, Columns] = {}  # which are small, and asked for many times

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        if name not in self._tables:
            with _opened(self._path) as archive:
                packed = json.loads(archive.read(f"{self._kind}/{name}.json"))
                if self._kind == "arrays":
                    return _unpack(packed, archive)
                self._tables[name] = {key: _unpack(each, archive) for key, each in packed.items()}
        return self._tables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
