"""Weka's ARFF, with dense rows, sparse rows or both."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bayescmp.data import limits
from bayescmp.data.formats import streams
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable, unique_names
from bayescmp.data.reading.spelling import match_levels
from bayescmp.errors import UserError

_QUOTED = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute[\s,]+({_QUOTED}|[^\s,{{]+)[\s,]*(.*)")
_LEVELS = re.compile(rf"\{{((?:{_QUOTED}|[^}}])*+)\}}")
_CELL = re.compile(rf"(?:^|,)\s*((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")  # Weka separates by commas and whitespace alike
_CODE = re.compile(rf"(?:{_QUOTED}|[^%])*+")  # all before a comment
_WEIGHT = re.compile(r"[,\s]\s*\{\s*[\d.eE+-]+\s*\}$")
_QUOTING = "Put quotes around a value that holds a space, a comma or %."
_KINDS = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "string": "string",
    "date": "date",
}


class _Attribute(NamedTuple):
    name: str
    kind: str
    levels: tuple[str, ...] = ()

    @property
    def fits_matrix(self) -> bool:
        return self.kind == "number" or self.levels == ("0", "1")

    @property
    def omitted(self) -> str:
        """The cell that a sparse row means by leaving this attribute out."""
        return repr(self.levels[0]) if self.levels else "0" if self.kind == "number" else "?"


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    with streams.open_text(path, options.encoding) as text:
        numbered = ((n, _code(line)) for n, line in enumerate(streams.lines(text), 1))
        lines = ((number, line) for number, line in numbered if line)
        declarations = _header(lines)
        rows = list(lines)
    attributes = [_attribute(number, line, rows) for number, line in declarations]
    names = unique_names(attribute.name for attribute in attributes)
    attributes = [each._replace(name=name) for each, name in zip(attributes, names, strict=True)]
    weighted = any(line[-1] == "}" and _WEIGHT.search(line) for _, line in rows)
    if weighted:
        rows = [(number, _WEIGHT.sub("", line)) for number, line in rows]
    all_sparse = bool(rows) and all(line[0] == "{" for _, line in rows)
    cells, matrix = (_sparse if all_sparse else _dense)(rows, attributes)
    yield RawTable(
        cells,
        matrix,
        tuple(name for name in names if name not in cells),
        target=_target(attributes, all_sparse),
        aside={each.name: "a date" for each in attributes if each.kind == "date"},
        has_nulls=True,
        notes=("The rows' weights are not used.",) if weighted else (),
    )


def _code(line: str) -> str:
    line = line.strip(" \t\n\ufeff")
    return _CODE.match(line)[0].rstrip() if "%" in line else line  # type: ignore[index]


def _header(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    """Each attribute's declaration, which may run over several lines, and where it starts."""
    declarations: list[tuple[int, list[str]]] = []
    for number, line in lines:
        if line.lower().startswith("@data") and declarations:
            return [(start, " ".join(parts)) for start, parts in declarations]
        if line.lower().startswith("@attribute"):
            declarations.append((number, [line]))
        elif declarations:
            declarations[-1][1].append(line)
    raise UserError("An ARFF file needs @attribute lines and then @data.")


def _attribute(number: int, declaration: str, rows: list[tuple[int, str]]) -> _Attribute:
    if not (declared := _ATTRIBUTE.match(declaration)):
        raise UserError(f"Line {number}: an attribute needs a name and a type.")
    name, kind = _unquote(declared[1]), declared[2]
    if listed := _LEVELS.match(kind):
        return _Attribute(name, "nominal", _levels(listed[1], rows))
    if kind.startswith("{"):
        raise UserError(f"Line {number}: the levels of {name!r} have no closing brace. {_QUOTING}")
    if (word := re.split(r"\W", kind.lower())[0]) not in _KINDS:
        raise UserError(f"Line {number}: {name!r} has the type {word!r}, which is not read.")
    return _Attribute(name, _KINDS[word])


def _levels(listed: str, rows: list[tuple[int, str]]) -> tuple[str, ...]:
    """Words, as for Weka, unless commas enclose a bare phrase both here and in some row."""
    levels: list[str] = []
    for cell in map(str.strip, _split(listed)):
        words = _WORD.findall(cell)
        holding = (line for _, line in rows if cell in line and "," in line)
        phrase = len(words) > 1 and "," in listed
        phrase = phrase and any(cell in map(str.strip, _split(line)) for line in holding)
        levels += [cell] if phrase else words
    return tuple(dict.fromkeys(map(_unquote, levels)))


def _target(attributes: list[_Attribute], all_sparse: bool) -> str:
    """Weka's text filter puts the class first, before words of which "class" may be one."""
    named = {each.name.lower(): each.name for each in attributes}
    first, *others = attributes
    words = all_sparse and first.levels and all(each.kind == "number" for each in others)
    usual = first.name if words else named.get("class", attributes[-1].name)
    return named.get("@@class@@", usual)


def _split(line: str) -> list[str]:
    """The cells of a line, still in their quotes: only a bare ? is a missing value."""
    return _CELL.findall(line) if "'" in line or '"' in line else line.split(",")


def _words(line: str) -> list[str]:
    return _WORD.findall(line) if "'" in line or '"' in line else line.replace(",", " ").split()


def _unquote(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return re.sub(r"\\(.)", lambda escape: escapes.get(escape[1], escape[1]), cell[1:-1])


def _entries(number: int, line: str, width: int) -> dict[int, str]:
    words = _words(line[1:-1])
    indices, cells = words[::2], words[1::2]
    fits = all(index.isdecimal() and int(index) < width for index in indices)
    if line[-1] != "}" or len(words) % 2 or not fits:
        raise UserError(f"Line {number} is not a sparse row of indices below {width} and values.")
    return dict(zip(map(int, indices), cells, strict=True))


type _Columns = tuple[dict[str, pa.ChunkedArray], sparse.csr_array | None]


def _dense(rows: list[tuple[int, str]], attributes: list[_Attribute]) -> _Columns:
    width, cells = len(attributes), []
    limits.check_shape(len(rows), width)
    for number, line in rows:
        if line[0] == "{":
            entries = _entries(number, line, width)
            row = [entries.get(index, each.omitted) for index, each in enumerate(attributes)]
        elif len(row := _split(line.rstrip(","))) != width:
            row = _words(line)
        if len(row) != width:
            raise UserError(
                f"Line {number} has {len(row)} values for {width} attributes. {_QUOTING}"
            )
        cells += row
    return {a.name: _column(cells[i::width], a) for i, a in enumerate(attributes)}, None


def _sparse(rows: list[tuple[int, str]], attributes: list[_Attribute]) -> _Columns:
    fits = np.array([attribute.fits_matrix for attribute in attributes])
    if not fits.any():
        return _dense(rows, attributes)
    entries = [_entries(number, line, len(attributes)) for number, line in rows]
    cells = {
        each.name: _column([row.get(index, each.omitted) for row in entries], each)
        for index, each in enumerate(attributes)
        if not each.fits_matrix
    }
    row = np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, entries)))
    index = np.array([index for each in entries for index in each], np.int32)
    stored = [cell for each in entries for index, cell in each.items() if fits[index]]
    try:
        values = _column(stored, _Attribute("", "number")).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid as error:
        raise UserError(f"A sparse row has a value that is not a number ({error}).") from None
    places = row[fits[index]], index[fits[index]]
    return cells, sparse.csr_array((values, places), (len(rows), len(attributes)))[:, fits]


def _column(cells: list[str], attribute: _Attribute) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
    column = pc.if_else(pc.is_in(column, pa.array(["?", ""])), None, column)
    if attribute.kind == "number":
        return pa.chunked_array([pc.utf8_trim(column, "'\"")])
    encoded = column.dictionary_encode()
    values = [_unquote(cell) for cell in encoded.dictionary.to_pylist()]
    if attribute.kind != "nominal":
        return pa.chunked_array([pa.array(values, pa.string()).take(encoded.indices)])
    matched = match_levels(values, attribute.levels, keep_case=False)
    if None in matched:
        value = values[matched.index(None)]
        raise UserError(f"{value!r} is not among the levels declared for {attribute.name!r}.")
    levels = pa.array(attribute.levels, pa.string())
    codes = pc.index_in(pa.array(matched, pa.string()), levels).take(encoded.indices)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels)])
