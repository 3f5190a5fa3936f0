"""Spreadsheets: xlsx, xls and ods."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bayescmp.data import limits
from bayescmp.data.formats import layout
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable, column_of, shown, unique_names
from bayescmp.errors import UserError, listing, unknown

_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    merges = path.suffix.lower() != ".ods"  # calamine reads no merged cells from that format
    try:
        _check_size(path)
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            name, notes = _sheet_name(book, options.sheet)
            sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
            rows = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"The workbook is damaged or has a password ({error}).") from None
    for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:  # a merged cell stands for every row that it spans
            row[left : left + 1] = rows[top][left : left + 1]
    margin = (sheet.start or (0, 0))[1]
    rows = [row[margin:] for row in rows[options.skip or 0 :]]
    header, start, above = layout.locate(_shown(rows[: layout.HEAD]), options, known)
    count, below = layout.footer(_shown(rows[start:][-layout.TAIL :]))
    body = [row for row in rows[start : len(rows) - count] if row.count("") < len(row)]
    names = unique_names(header or [""] * len(rows[0]))
    cells = {
        name: column_of([None if row[position] == "" else row[position] for row in body])
        for position, name in enumerate(names)
    }
    yield RawTable(cells, named=header is not None, notes=notes + above + below)


def _check_size(path: Path) -> None:
    """A sheet is unpacked whole, into a rectangle that reaches its last cell."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        limits.check_expansion(path.stat().st_size, sum(m.file_size for m in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as member:
                if last := _LAST_CELL.search(member.read(2_000)):
                    width = sum((letter - 64) * 26**i for i, letter in enumerate(last[1][::-1]))
                    limits.check(int(last[2]) * width, limits.CELLS // 10, "cells in a sheet")


def _sheet_name(book: CalamineWorkbook, wanted: str | None) -> tuple[str, tuple[str, ...]]:
    """The sheet asked for, by name or position, else the first that holds a table."""
    names = book.sheet_names
    if wanted is not None:
        choices = {str(position): name for position, name in enumerate(names, 1)}
        choices |= {name.casefold(): name for name in names}
        if wanted.casefold() not in choices:
            raise unknown("sheet", wanted, names)
        return choices[wanted.casefold()], ()
    visible = [
        s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible
    ] or names
    if len(visible) == 1:
        return visible[0], ()
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
    chosen = next((s.name for s in sheets if s.width > 1 and s.height > 3), visible[0])
    others = listing(name for name in visible if name != chosen)
    return chosen, (f"Read the sheet {chosen!r}; --sheet picks from: {others}.",)


def _shown(rows: list[list[Any]]) -> list[list[str]]:
    return [list(map(shown, row)) for row in rows]
