"""From whatever names some data to its tables: a file, a folder, a frame or a built-in name."""

import os
import re
from collections.abc import Collection, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from bayescmp.data import catalog
from bayescmp.data.folders import parquet_files
from bayescmp.data.formats import streams
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable, from_frame
from bayescmp.errors import UserError, unknown

type DataSource = str | os.PathLike[str] | Any  # or a pandas or polars frame

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# How the files of other statistical programs begin.
_FOREIGN = {
    "SPSS": (b"$FL2", b"$FL3"),
    "Stata": (b"<stata_dta>", b"r\2\1\0", b"s\2\1\0"),
    "MATLAB": (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"),
    "NumPy": (b"\x93NUMPY",),
    "Feather": (b"ARROW1\0",),
    "HDF5 or netCDF": (b"\x89HDF",),
}
_NUMBER = r"[-+\d.eE]++"
_PAIRS = rf"([ \t]+\d+:{_NUMBER}){{1,20}}+([ \t]+\d+:|[ \t]*(#|\n|$))"
# How a text format begins, after any comments. Contents are trusted before extensions.
_OPENINGS = {
    "arff": re.compile(r"(?i)(?:\s|%.*+)*+@(relation|attribute)\s"),
    "jsonl": re.compile(r'\s*(\[\s*)?\{\s*"'),
    "svmlight": re.compile(rf"(?:\s|#.*+|{_NUMBER} *\n)*+{_NUMBER}( qid:\d+)?{_PAIRS}"),
}
_SUFFIXES = {
    ".arff": "arff",
    ".parquet": "parquet",
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".svm", ".libsvm", ".svmlight"), "svmlight"),
}


def name_of(source: DataSource) -> str:
    if not isinstance(source, str | os.PathLike):
        return "data"
    path = Path(source)
    return path.resolve().name if path.is_dir() else _unpacked(path).stem


def is_built_in(source: DataSource) -> bool:
    """A file of the same name comes first, but a folder, such as one of results, does not."""
    return isinstance(source, str) and source in catalog.DATASETS and not Path(source).is_file()


def tables(
    source: DataSource, options: ReadOptions, known: Collection[str] = ()
) -> Iterator[RawTable]:
    """The source's cells, in chunks where its format allows. `known` are the expected columns."""
    if options.knobs and not (is_built_in(source) and source in catalog.SIMULATORS):
        raise UserError(f"Knobs are for simulators, and {name_of(source)!r} is not one.")
    if hasattr(source, "columns") and hasattr(source, "dtypes"):
        yield from_frame(source)
    elif not isinstance(source, str | os.PathLike):
        raise UserError(
            "Give a path, a built-in name or a frame. Arrays go to Dataset.from_arrays."
        )
    elif is_built_in(source):
        from bayescmp.data import builtin

        yield builtin.table(str(source), options.knobs)
    elif str(source).startswith("openml:"):
        from bayescmp.data.formats import openml

        yield openml.fetch(str(source).removeprefix("openml:"), options)
    else:
        path = Path(source).expanduser()
        try:
            reader = import_module(f"bayescmp.data.formats.{format_of(path, options)}")
            yield from reader.read(path, options, known)
        except FileNotFoundError:
            raise _not_found(path) from None
        except OSError as error:
            raise UserError(
                f"Cannot read {error.filename or path}: {error.strerror or error}."
            ) from None


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in streams.COMPRESSED else path


def format_of(path: Path, options: ReadOptions) -> str:
    """The name of the module in `formats` whose `read` takes this path."""
    if path.is_dir():
        return "parquet" if parquet_files(path) else "folder"
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is a pipe or a device, which cannot be read twice. Save it first.")
    suffix = _unpacked(path).suffix.lower()
    with path.open("rb") as stream:
        magic = stream.read(2**12)
    sheets = suffix in _WORKBOOKS or b"xl/" in magic or b"opendocument.spreadsheet" in magic
    zipped_workbook = magic.startswith(b"PK\x03\x04") and sheets
    if zipped_workbook or magic.startswith(b"\xd0\xcf\x11\xe0"):
        return "excel"
    if magic.startswith(b"PAR1\x15"):
        return "parquet"
    for name, signatures in _FOREIGN.items():
        if magic.startswith(signatures):
            raise UserError(f"{path.name} is in {name} format. Save its table as CSV or Parquet.")
    with streams.open_bytes(path) as stream:
        start = stream.read(2**16)
    if start.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise UserError(f"{path.name} is a tar archive. Unpack it, and give what it holds.")
    # Every opening is ASCII, which this leaves of UTF-16 too.
    head = start.decode("ascii", "ignore").replace("\0", "").replace("\r", "\n")
    if re.match(r"(?i)\s*<(!doctype|html|\?xml|table)", head):
        raise UserError(f"{path.name} holds HTML or XML. Save its table as CSV or xlsx.")
    opened = (name for name, opening in _OPENINGS.items() if opening.match(head))
    return "delimited" if options.sep else next(opened, _SUFFIXES.get(suffix, "delimited"))


def _not_found(path: Path) -> UserError:
    siblings = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    message = str(unknown("name", path.name, [*catalog.DATASETS, *siblings]))
    _, guessed, nearest = message.partition("Did you mean")
    advice = guessed + nearest or "`bayescmp datasets` lists the built-in sets."
    return UserError(f"No such file or built-in set: {str(path)!r}. {advice}")
