"""Spreadsheets: xlsx, xls and ods."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bayescmp.data import limits
from bayescmp.data.formats import layout
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable, cell_text, column_of, unique_names
from bayescmp.errors import UserError, listing, unknown

_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c\b[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>\s*<(?!/)')
_ODS_CONTENT = "content.xml"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

type _Merge = tuple[tuple[int, int], tuple[int, int]]  # its first and last (row, column)


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    try:
        ods = None
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_size(archive, path.stat().st_size)
                ods = archive.read(_ODS_CONTENT) if _ODS_CONTENT in archive.namelist() else None
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            name, notes = _sheet_name(book, options.sheet)
            sheet = book.get_sheet_by_name(name, load_merged_cells=ods is None)
            rows = sheet.to_python(skip_empty_area=False)
        merges = sheet.merged_cell_ranges if ods is None else list(_ods_merges(ods, name))
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise UserError(f"The workbook is damaged or has a password ({error}).") from None
    for (top, left), (bottom, _) in merges:
        for row in rows[top + 1 : bottom + 1]:  # a merged cell stands for every row that it spans
            row[left : left + 1] = rows[top][left : left + 1]
    margin = (sheet.start or (0, 0))[1]
    rows = [row[margin:] for row in rows[options.skip or 0 :]]
    place = layout.locate(_as_text(rows[: layout.HEAD]), options, known)
    header, start = place.header, place.start
    count, below = layout.footer(_as_text(rows[start:][-layout.TAIL :]))
    body = [row for row in rows[start : len(rows) - count] if row.count("") < len(row)]
    names = unique_names(header or [""] * len(rows[0]))
    cells = {
        name: column_of([None if row[position] == "" else row[position] for row in body])
        for position, name in enumerate(names)
    }
    yield place.applied(RawTable(cells, notes=notes + place.notes + below))


def _check_size(archive: zipfile.ZipFile, packed: int) -> None:
    """A sheet is unpacked whole, into a rectangle that reaches its last cell with a value."""
    limits.check_expansion(packed, sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        with archive.open(name) as member:
            stated = _LAST_CELL.findall(member.read(2_000))
        if _area(stated) > limits.SHEET_CELLS:  # which counts cells that are only formatted
            filled = _FILLED_CELL.findall(archive.read(name))
            limits.check(_area(filled), limits.SHEET_CELLS, "cells in a sheet")


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """Of the rectangle from A1 that holds these cells, each given as letters and digits."""
    last = max((letters for letters, _ in cells), key=lambda each: (len(each), each), default=b"")
    width: int = sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(last[::-1]))
    return width * max((int(digits) for _, digits in cells), default=0)


def _ods_merges(content: bytes, sheet: str) -> Iterator[_Merge]:
    """Calamine reads no merged cells from this format."""
    if not re.search(rb'number-rows-spanned="(?!1")', content):
        return
    tables = ElementTree.fromstring(content).iter(f"{_ODS}table")
    table = next(each for each in tables if each.get(f"{_ODS}name") == sheet)
    top = 0
    for row in table.iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            if (rows := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                yield (top, left), (top + rows - 1, left)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _sheet_name(book: CalamineWorkbook, wanted: str | None) -> tuple[str, tuple[str, ...]]:
    """The sheet asked for, by name or position, else the first that holds a table."""
    names = book.sheet_names
    if wanted is not None:
        choices = {str(position): name for position, name in enumerate(names, 1)}
        choices |= {name.casefold(): name for name in names}
        if wanted.casefold() not in choices:
            raise unknown("sheet", wanted, names)
        return choices[wanted.casefold()], ()
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    visible = visible or names
    if len(visible) == 1:
        return visible[0], ()
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
    chosen = next((s.name for s in sheets if s.width > 1 and s.height > 3), visible[0])
    others = listing(name for name in visible if name != chosen)
    return chosen, (f"Read the sheet {chosen!r}; --sheet picks from: {others}.",)


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in rows]
