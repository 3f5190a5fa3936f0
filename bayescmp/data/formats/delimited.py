"""CSV, TSV and their relatives, block by block.

Arrow parses a block that has one record of the right width on each line. Any other block goes to
Python's `csv` module, which copes with more and can name the line at fault.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bayescmp.data import limits
from bayescmp.data.formats import layout, streams
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable, unique_names
from bayescmp.data.reading.spelling import name_key
from bayescmp.errors import UserError

_HEAD, _BLOCK = 2**20, 2**24  # characters
_SEPARATORS = "\t;|,"  # the likelier to be meant, where several fit, come first
_ONE_COLUMN = "\x1f"


class _Dialect(NamedTuple):
    sep: str
    quotes: bool

    def reader(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE))
        return csv.reader(
            map(str.strip, lines) if self.sep == " " else lines,
            delimiter=self.sep,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    with streams.open_text(path, options.encoding) as text:
        line = sum(1 for _ in islice(streams.lines(text), options.skip or 0))
        head = streams.read_block(text, _HEAD).lstrip("\ufeff")
        head += "".join(islice(streams.lines(text), max(0, 10 - head.count("\n"))))
        sep = options.sep
        if hint := re.match(r'"?sep=(.)"?\n', head):
            sep, head, line = sep or hint[1], head[hint.end() :], line + 1
        lines = io.StringIO(head).readlines()
        sep = sep or _separator(lines[: layout.HEAD], known)
        dialect = _Dialect(sep, _quoted(lines, sep) if options.quotes is None else options.quotes)
        reader = dialect.reader(lines)
        rows, ends = [], [0]
        for row in islice(reader, layout.HEAD):
            rows.append(row)
            ends.append(reader.line_num)  # type: ignore[attr-defined]
        header, start, notes = layout.locate(rows, options.header, known)
        names = _names(header, rows[start:])
        if header and len(names) > 1 and header[0].startswith("#"):  # as numpy.savetxt writes it
            names = unique_names([names[0].lstrip("# "), *names[1:]])
        block, line = "".join(lines[ends[start] :]), line + ends[start]
        again = "\n" + lines[ends[rows.index(header)]] if header and len(names) > 1 else None
        size = min(max(_BLOCK, 8_000 * len(names)), 4 * _BLOCK)
        while True:
            block += streams.read_block(text, size)
            ahead = streams.read_block(text, 2**12)
            if len(ahead) < 2**12:
                block, below = _without_footer(block + ahead, dialect)
                notes, ahead = notes + below, ""
            if again and again in block:
                block, notes = (
                    block.replace(again, "\n\n"),
                    (*notes, "Skipped repeats of the header."),
                )
            columns = _regular(block, dialect, names)
            if columns is None:
                source, rest = io.StringIO(block), io.StringIO(ahead)
                columns, extra, ragged = _irregular(
                    source, chain(rest, streams.lines(text)), dialect, names, line
                )
                ahead, line, notes = rest.read(), line + extra, notes + ragged
            else:
                line += block.count("\n")
            cells = dict(zip(names, columns, strict=True))
            yield RawTable(cells, named=header is not None, separator=sep, notes=notes)
            block, notes = ahead or streams.read_line(text), ()
            if not block:
                return


def _separator(lines: list[str], known: Collection[str]) -> str:
    """The separator that cuts the most lines into one number of cells."""
    lines = [line for line in lines if line.strip()]
    if not lines or name_key(lines[0].strip().strip('"')) in map(name_key, known):
        return _ONE_COLUMN
    lines = lines[: max(10, 2**17 // len(lines[-1]))]

    def fit(sep: str) -> tuple[float, float]:
        """The shares of rows that have the commonest width, and that are cut at all."""
        widths = [len(row) for row in _Dialect(sep, _quoted(lines, sep)).reader(lines)]
        cut = Counter(width for width in widths if width > 1)
        return max(cut.values(), default=0) / len(widths), cut.total() / len(widths)

    fits = {sep: fit(sep) for sep in _SEPARATORS}
    best = max(fits, key=lambda sep: fits[sep][0])
    if fits["\t"][1] > 0.9 or fits[best][0] < 0.5:
        best = max(fits, key=lambda sep: fits[sep][1])
    if fits[best][0] >= 0.5 or fits[best][1] > 0.9:
        return best
    return " " if fit(" ")[0] > 0.9 else _ONE_COLUMN


def _quoted(lines: list[str], sep: str) -> bool:
    """Whether quotation marks enclose cells. In tab-separated text they are often just text."""
    if sep != "\t":
        return True
    if not any('"' in line for line in lines):
        return False
    try:
        rows = sum(map(bool, _Dialect(sep, True).reader(lines, strict=True)))
    except csv.Error as error:
        rows = 0
        if "end of data" not in str(error):  # which may be only the end of the sample
            return False
    tabs = [line.count(sep) for line in lines if line != "\n"]
    return rows == len(tabs) or len(set(tabs)) > 1


def _names(header: layout.Row | None, body: list[list[str]]) -> list[str]:
    widths = Counter(len(row) for row in body if any(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if header is None:
        return unique_names([""] * width)
    if width == len(header) + 1 and widths.keys() == {width}:
        first = [row[0] for row in body if any(row)]
        if len(set(first)) == len(first) > 1 and any(row[-1] for row in body if row):
            return unique_names(["", *header])  # R writes no name above its row names
    return unique_names(header)


def _without_footer(block: str, dialect: _Dialect) -> tuple[str, tuple[str, ...]]:
    tail = block[-_HEAD:].rstrip().split("\n")[-layout.TAIL :]
    if dialect.quotes and any(line.count('"') % 2 for line in tail):
        return block, ()
    count, notes = layout.footer(list(dialect.reader(tail)))
    return (block.rstrip().rsplit("\n", count)[0] if count else block), notes


def _regular(block: str, dialect: _Dialect, names: list[str]) -> list[pa.ChunkedArray] | None:
    quoted = dialect.quotes and '"' in block
    if dialect.sep == " " or (quoted and f'{dialect.sep} "' in block):
        return None
    data = block.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(2**22, 4_000 * len(names))),
            pyarrow.csv.ParseOptions(delimiter=dialect.sep, quote_char=quoted and '"'),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quoted:
        last = block[block.rfind("\n", 0, -1) + 1 :]
        if len(table) != block.count("\n", 0, -1) + 1 or last.count('"') % 2:
            return None
    return list(table.columns)


def _irregular(
    block: IO[str], rest: Iterator[str], dialect: _Dialect, names: list[str], line: int
) -> tuple[list[pa.ChunkedArray], int, tuple[str, ...]]:
    """The columns, the number of lines read, and a note. A last record may run on into `rest`."""
    record: list[str] = []

    def feed() -> Iterator[str]:
        while each := block.readline() or (record and next(rest, "")):
            record.append(each)
            yield each

    width, first, cells, notes = len(names), line, [], ()
    try:
        for row in dialect.reader(feed()):
            if len(record) > 1 or (row and row[-1].endswith("\n")):
                list(dialect.reader(record, strict=True))
            if len(row) > width and "".join(row[width:]).strip():
                raise UserError(
                    f"Line {line + 1:,} has {len(row)} cells, but the table has {width} columns."
                    f" Put quotes around a cell that holds {dialect.sep!r}, or set --sep or --skip."
                )
            if len(row) < width and any(map(str.strip, row)) and not notes:
                notes = (
                    f"Line {line + 1:,} ends early; the last cells of such lines are missing.",
                )
            if len(row) > 1 or "".join(row).strip():
                cells += row[:width] + [""] * (width - len(row))
            line += len(record)
            record.clear()
    except csv.Error:
        raise UserError(
            f"Line {line + 1:,} opens a quote that is not properly closed."
            " If quotation marks are ordinary characters in this file, pass --no-quotes."
        ) from None
    flat = pa.array([cell or None for cell in cells], pa.string())
    columns = [flat.take(np.arange(start, len(flat), width)) for start in range(width)]
    return [pa.chunked_array([column]) for column in columns], line - first, notes
