"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5 and $12 and 5% and 12-."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescmp.data.reading.raw import RawTable, as_strings, is_string

_HEAD_CELLS = 50_000  # that show how a file writes numbers
_NO_CELLS = pa.chunked_array([], pa.string())
_OTHER = {".": ",", ",": "."}
# Among numbers, and only there, these too say "no value". The last are other languages' #N/A.
_DASHES = r"[-–—.?*]*"
_BLANKS = rf"(?i)^({_DASHES}|n\.?/?[ad]\.?|nan|none|null|nil|missing|unknown|#\S+[!?]|#n/?[bdv])$"
_MEASURE = re.compile(r"[+-]?[\d.,]*\d ?((?:[^\W\d_]|[°/]){1,7}[23²³.]?)")
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|(USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|AUD|CAD)\s"
_TRAILING_MINUS = r"^([\d.,' ]*\d)-$"  # as ledgers write it
_ORNAMENTS = rf"^({_CURRENCY}|\s)+|[\p{{Sc}}%\s\x00]+$"


def _pattern(decimal: str) -> str:
    """A regular expression for a number with this decimal mark, and the other for thousands."""
    mark, group = f"[{decimal}]", f"[{_OTHER[decimal]} ']"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    return rf"^[+-]?({whole}({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"


class Parsed(NamedTuple):
    values: np.ndarray  # NaN where there is no finite number
    strays: pa.ChunkedArray  # the cells that are neither a number nor marked as missing
    suffix: str = ""  # "%", or the unit that the cells end in


def parse(column: pa.ChunkedArray, decimal: str, missing: Collection[str]) -> Parsed:
    """The numbers in a column of strings or typed values."""
    values: Any
    strays, suffix = _NO_CELLS, ""
    if is_typed(column):
        values = np.asarray(
            column if column.type == "double" else column.cast("double", safe=False)
        )
    elif (values := _plain(column := as_strings(column), decimal)) is None:
        strings = without_missing(column, missing)
        if (values := _plain(strings, decimal)) is None:
            values, strays, suffix = _written(strings, decimal)
    if marks := _numbers_among(tuple(missing)):
        values = np.where(np.isin(values, marks), np.nan, values)
    if (infinite := np.isinf(values)).any():
        strays = pa.chunked_array([*strays.chunks, pa.array(values[infinite]).cast(pa.string())])
        values = np.where(infinite, np.nan, values)
    return Parsed(values, strays, suffix)


@cache
def _numbers_among(marks: tuple[str, ...]) -> list[float]:
    return [float(mark) for mark in marks if re.fullmatch(r"-?\d+(\.\d*)?([eE][-+]?\d+)?", mark)]


def is_dash(cell: str) -> bool:
    """As SAS, Stata and people mark a gap among numbers."""
    return bool(re.fullmatch(_DASHES, cell))


def is_typed(column: pa.ChunkedArray) -> bool:
    """Whether the source itself says that these are numbers."""
    kind = column.type
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def without_missing(strings: pa.ChunkedArray, missing: Collection[str]) -> pa.ChunkedArray:
    """Trimmed, with null for a blank and for each mark of a missing cell."""
    strings = pc.utf8_trim_whitespace(strings)
    marked = pc.is_in(strings, pa.array(["", *missing], strings.type))
    return pc.if_else(marked, pa.scalar(None, strings.type), strings)


def _plain(column: pa.ChunkedArray, decimal: str) -> np.ndarray | None:
    """The quick way, for numbers as programs write them."""
    if decimal == ",":
        if _may_hold(column, b"."):
            return None
        column = pc.replace_substring(column, ",", ".")
    try:
        if len(column) > 2_000:
            column[:200].cast(pa.float64())  # a cast that fails is slow, so fail early
        return np.asarray(column.cast(pa.float64()))
    except pa.ArrowException:
        return None


def _bare(strings: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without currency, per cent signs or a unit, and with ASCII digits, spaces and minus."""
    if not pc.all(pc.string_is_ascii(strings), min_count=0).as_py():
        strings = pc.utf8_normalize(strings, "NFKC")
        strings = pc.replace_substring(pc.replace_substring(strings, "−", "-"), "’", "'")
    if pc.any(pc.match_substring_regex(strings, rf"{_CURRENCY}|[%\x00(]")).as_py():
        strings = pc.replace_substring_regex(strings, r"^\((.*\d.*)\)$", r"-\1")
        strings = pc.replace_substring_regex(strings, r"^-\p{Sc}", "-")
        strings = pc.replace_substring_regex(strings, _ORNAMENTS, "")
    if suffix := unit(strings):
        strings = pc.utf8_rtrim_whitespace(pc.replace_substring(strings, suffix, ""))
    if pc.any(pc.ends_with(strings, "-")).as_py():
        strings = pc.replace_substring_regex(strings, _TRAILING_MINUS, r"-\1")
    return strings


def unit(strings: pa.ChunkedArray) -> str | None:
    """The unit, as in "39.1 mm", where nearly all the first cells end in the same one."""
    head = strings[:100].to_pylist()
    units = Counter(found[1] for cell in head if (found := _MEASURE.fullmatch(cell)))
    return next((name for name, count in units.items() if count >= 0.9 * len(head)), None)


def _written(strings: pa.ChunkedArray, decimal: str) -> Parsed:
    """Read by `decimal`, and by the other mark a cell that makes sense only that way."""
    values = np.full(len(strings), np.nan)
    filled = strings.drop_null()
    suffix = "%" if pc.any(pc.ends_with(filled, "%")).as_py() else unit(filled) or ""
    rest, left = _bare(filled), np.flatnonzero(strings.is_valid())
    for mark in decimal, _OTHER[decimal]:
        fits = pc.match_substring_regex(rest, _pattern(mark))
        digits = rest.filter(fits)
        for old, new in (_OTHER[mark], ""), (" ", ""), ("'", ""), (mark, "."):
            digits = pc.replace_substring(digits, old, new)
        values[left[fits.to_numpy()]] = digits.cast(pa.float64()).to_numpy()
        rest, left = rest.filter(pc.invert(fits)), left[~fits.to_numpy()]
    blank = pc.match_substring_regex(rest, _BLANKS).to_numpy()
    return Parsed(values, strings.take(left[~blank]), suffix)


class Marks(NamedTuple):
    """What a column shows about its decimal mark."""

    point: int = 0  # cells that are numbers only if it is a point
    comma: int = 0
    doubtful: str | None = None  # a cell such as 1,234, which is a different number each way

    @property
    def decimal(self) -> str | None:
        return None if self.point == self.comma else "." if self.point > self.comma else ","


_CERTAIN = {".": Marks(point=1), ",": Marks(comma=1)}


def _marks(column: pa.ChunkedArray) -> Marks:
    if not pc.any(pc.match_substring_regex(column, "[.,]")).as_py():
        return Marks()
    cells = _bare(pc.utf8_trim_whitespace(column.drop_null()))
    point, comma = (pc.match_substring_regex(cells, _pattern(m)).to_numpy() for m in ".,")
    if 2 * (point | comma).sum() < len(cells):
        return Marks()
    doubtful = cells.filter(point & comma & pc.match_substring_regex(cells, "[.,]").to_numpy())
    example = doubtful[0].as_py() if len(doubtful) else None
    return Marks(int((point & ~comma).sum()), int((comma & ~point).sum()), example)


def decimal_marks(
    table: RawTable, given: str | None, usual: Mapping[str, str] | None = None
) -> dict[str, Marks]:
    """What the head of each column shows, else most other columns, else the `usual` mark."""
    if given:
        return dict.fromkeys(table.cells, _CERTAIN[given])
    rows = max(100, _HEAD_CELLS // max(len(table.cells), 1))
    head = {name: column[:rows] for name, column in table.cells.items() if is_string(column)}
    if table.separator != ";" and not any(_may_hold(column, b",") for column in head.values()):
        return {}
    found = {name: _marks(column) for name, column in head.items()}
    votes = [marks.decimal for marks in found.values()]
    pooled = Marks(votes.count("."), votes.count(","))
    for name, marks in found.items():
        if not marks.decimal and pooled.decimal:
            found[name] = pooled
        elif not marks.decimal and usual and name in usual:
            found[name] = _CERTAIN[usual[name]]
        elif table.separator == "," or (table.separator != ";" and "." in (marks.doubtful or "")):
            found[name] = marks._replace(doubtful=None)
    return found


def _may_hold(column: pa.ChunkedArray, mark: bytes) -> bool:
    """Looks at whole buffers, which is many times quicker than looking at cells."""
    return any(mark in chunk.buffers()[2].to_pybytes() for chunk in column.chunks if len(chunk))
