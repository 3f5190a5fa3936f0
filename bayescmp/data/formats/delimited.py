"""CSV, TSV and their relatives, block by block.

Arrow parses a block that has one record of the right width on each line. Any other block goes to
Python's `csv` module, which copes with more and can name the line at fault.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayescmp import threads
from bayescmp.data import limits
from bayescmp.data.formats import layout, streams
from bayescmp.data.formats.dialect import SEPARATORS, Dialect, sniff
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable, is_string, unique_names
from bayescmp.errors import UserError

# In bytes. Reading a little ahead shows which block is the last, and so may end in totals.
_HEAD, _BLOCK, _AHEAD = 2**20, 2**24, 2**12
_PER_COLUMN = 4_000  # a wide file needs longer blocks, or each column comes in tiny pieces
_PLAIN = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?")
_PADDED = re.compile(r".*\.\d+0")


class _Form(NamedTuple):
    """What the head of a file shows."""

    dialect: Dialect
    names: list[str]
    header: bytes | None  # its line
    floats: set[str]  # columns that can be parsed at once, with no string made of each cell
    nulls: set[str]  # how those mark a missing cell


class _Block(NamedTuple):
    columns: list[pa.ChunkedArray]
    lines: int
    notes: tuple[str, ...] = ()


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    with streams.open_utf8(path, options.encoding) as (stream, notes):
        line = sum(1 for _ in islice(streams.lines(stream), options.skip or 0))
        head = stream.read(_HEAD) + streams.read_line(stream)
        widest = max(head.partition(b"\n")[0].count(sep.encode()) for sep in SEPARATORS)
        limits.check(widest + 1, limits.COLUMNS, "columns")
        head += b"".join(islice(streams.lines(stream), max(0, 10 - head.count(b"\n"))))
        lines = _text(head).readlines()
        form, place = _read_head(lines, options, known, large=len(head) >= _HEAD)
        start, above = place.start, place.notes
        size = min(max(_BLOCK, 2 * _PER_COLUMN * len(form.names)), 4 * _BLOCK)
        ahead, line, notes = "".join(lines[start:]).encode(), line + start, notes + above
        while True:
            data = b"".join([ahead, stream.read(size), streams.read_line(stream)])
            ahead = stream.read(_AHEAD) + streams.read_line(stream)
            if len(ahead) < _AHEAD:
                data, below = _without_footer(data + ahead, form.dialect)
                ahead, notes = b"", notes + below
            rest = io.BytesIO(ahead)
            block = _parse(data, chain(rest, streams.lines(stream)), form, line)
            cells = dict(zip(form.names, block.columns, strict=True))
            table = RawTable(cells, separator=form.dialect.sep, notes=notes + block.notes)
            yield place.applied(table)
            ahead, line, notes = rest.read() or streams.read_line(stream), line + block.lines, ()
            if not ahead:
                return


def _text(data: bytes) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig")


def _read_head(
    lines: list[str], options: ReadOptions, known: Collection[str], large: bool
) -> tuple[_Form, layout.Layout]:
    """The file's form, and its layout with `start` counted in lines."""
    hint = re.fullmatch(r'"?sep=(.)"?\n', lines[0]) if lines else None  # Excel's
    lines, sep = (["\n", *lines[1:]], options.sep or hint[1]) if hint else (lines, options.sep)
    dialect = sniff(lines, sep, options.quotes, known)
    reader = dialect.reader(lines)
    rows, starts = [], [0]
    for row in islice(reader, layout.HEAD):
        rows.append(row)
        starts.append(reader.line_num)
    place = layout.locate(rows, options, known)
    header, start = place.header, place.start
    names = _names(header, rows[start:])
    at = rows.index(header) if header in rows else 0  # a joined header is no row of the file
    line = lines[starts[at]].rstrip("\n").encode() if header else None
    pointed = options.decimal == "." or not (options.decimal or dialect.sep == ";")
    floats, nulls = set[str](), set[str]()
    if large and pointed:
        floats, nulls = _floats(names, rows[start:], options.missing_marks)
    return _Form(dialect, names, line, floats, nulls), place._replace(start=starts[start])


def _names(header: layout.Row | None, body: list[list[str]]) -> list[str]:
    widths = Counter(len(row) for row in body if any(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if header is None:
        return unique_names([""] * width)
    if width == len(header) + 1 and widths.keys() == {width}:
        first = [row[0] for row in body if any(row)]
        if len(set(first)) == len(first) > 1 and any(row[-1] for row in body if row):
            return unique_names(["", *header])  # R writes no name above its row names
    return unique_names([header[0].removeprefix("# "), *header[1:]])  # as numpy.savetxt writes


def _floats(
    names: list[str], rows: list[list[str]], missing: Collection[str]
) -> tuple[set[str], set[str]]:
    """The columns whose spelling tells nothing that their numbers do not, and their nulls."""
    floats, nulls = set(), {""}
    missing = [mark for mark in missing if not _PLAIN.fullmatch(mark)]  # it may hold in some only
    for name, column in zip(names, zip_longest(*rows, fillvalue=""), strict=False):
        cells = set(column).difference(missing, [""])
        if cells and all(map(_PLAIN.fullmatch, cells)):
            # A few values such as 1.10 and 1.20 may be codes.
            if 2 * len(cells) > len(column) or not any(map(_PADDED.fullmatch, cells)):
                floats.add(name)
                nulls.update(set(column) - cells)
        elif any(re.fullmatch(r"[-\d.]+,\d+", cell) for cell in cells):
            return set(), set()  # if that is a decimal comma, 1.234 is over a thousand
    return floats, nulls


def _without_footer(data: bytes, dialect: Dialect) -> tuple[bytes, tuple[str, ...]]:
    tail = data[-_HEAD:].rstrip().split(b"\n")[-layout.TAIL :]
    if dialect.quote and any(line.count(dialect.quote.encode()) % 2 for line in tail):
        return data, ()
    lines = [line.decode(errors="replace").replace("\r", "") for line in tail]
    count, notes = layout.footer(list(dialect.reader(lines)))
    return (data.rstrip().rsplit(b"\n", count)[0] if count else data), notes


def _parse(data: bytes, rest: Iterator[bytes], form: _Form, line: int) -> _Block:
    """By the quickest way that works. A last record may run on into the lines of `rest`."""
    if form.floats and (block := _regular(data, form)):
        return block
    repeats = 0
    if form.header and len(form.names) > 1 and form.header in data:
        data, repeats = re.subn(rb"(?m)^(\xef\xbb\xbf)?%b\r?$" % re.escape(form.header), b"", data)
    block = _regular(data, form._replace(floats=set(), nulls=set()))
    block = block or _irregular(_text(data), rest, form, line)
    if repeats:
        return block._replace(notes=(*block.notes, "Skipped repeats of the header."))
    return block


def _regular(data: bytes, form: _Form) -> _Block | None:
    """By Arrow, or None where it would fail or go wrong."""
    sep, names = form.dialect.sep, form.names
    quote = form.dialect.quote.encode()
    quoted = bool(quote) and quote in data
    space_before_quote = quoted and b" " in data and f"{sep} ".encode() + quote in data
    if sep == " " or form.dialect.escape or space_before_quote:
        return None
    marked = any(form.nulls)  # Arrow would apply the numbers' marks to words too
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names,
                block_size=max(2**21, _PER_COLUMN * len(names)),
                use_threads=threads.count() > 1,
            ),
            pyarrow.csv.ParseOptions(delimiter=sep, quote_char=quote.decode() if quoted else False),
            pyarrow.csv.ConvertOptions(
                column_types={n: pa.float64() if n in form.floats else pa.string() for n in names},
                null_values=["", *form.nulls],
                strings_can_be_null=not marked,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))) + 1
    # Arrow lets a quote that is never closed swallow the lines after it.
    if quoted and (len(table) != lines or data.count(quote, data.rfind(b"\n", 0, -1) + 1) % 2):
        return None
    columns = [
        pc.if_else(pc.equal(each, ""), None, each) if marked and is_string(each) else each
        for each in table.columns
    ]
    return _Block(columns, lines)


def _irregular(text: IO[str], rest: Iterator[bytes], form: _Form, first: int) -> _Block:
    record: list[str] = []

    def feed() -> Iterator[str]:
        while each := text.readline() or (_text(next(rest, b"")).read() if record else ""):
            record.append(each)
            yield each

    dialect, width, line = form.dialect, len(form.names), first
    cells: list[str] = []
    notes: tuple[str, ...] = ()
    try:
        for row in dialect.reader(feed()):
            if len(record) > 1 or (row and row[-1].endswith("\n")):
                list(dialect.reader(record, strict=True))  # raises if its quote is not closed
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
    return _Block([pa.chunked_array([column]) for column in columns], line - first, notes)
