"""How a delimited file separates and quotes its cells, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from bayescmp.data import limits
from bayescmp.data.reading.spelling import name_key

SEPARATORS = "\t;,|"  # where several fit, the earlier is likelier to be meant
_ONE_COLUMN = "\x1f"
_QUOTED_LINES = 0.1  # on fewer, single quotes are more likely part of the text


class Dialect(NamedTuple):
    sep: str
    quote: str  # empty where quotation marks are ordinary characters
    escape: str | None = None

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE))
        return csv.reader(
            map(str.strip, lines) if self.sep == " " else lines,
            delimiter=self.sep,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


def sniff(
    lines: list[str], sep: str | None, quotes: bool | None, known: Collection[str]
) -> Dialect:
    """Whatever of the dialect is not given. `known` are the names that a header may hold."""
    sep = sep or _separator(lines[:500], known)
    if quotes is None:
        return _quoting(lines, sep)
    return (_single_quoting(lines, sep, 0) or Dialect(sep, '"')) if quotes else Dialect(sep, "")


def _separator(lines: list[str], known: Collection[str]) -> str:
    """The separator that cuts the most lines into one number of cells."""
    lines = [line for line in lines if line.strip()]
    if not lines or name_key(lines[0].strip().strip('"')) in map(name_key, known):
        return _ONE_COLUMN
    lines = lines[: max(10, 2**17 // len(lines[-1]))]

    def fit(sep: str) -> tuple[float, float]:
        """The shares of rows that have the commonest width, and that are cut at all."""
        widths = [len(row) for row in _quoting(lines, sep).reader(lines)]
        cut = Counter(width for width in widths if width > 1)
        return max(cut.values(), default=0) / len(widths), cut.total() / len(widths)

    fits = {sep: fit(sep) for sep in SEPARATORS}
    best = max(fits, key=lambda sep: fits[sep][0])
    if fits["\t"][1] > 0.9 or fits[best][0] < 0.5:
        best = max(fits, key=lambda sep: fits[sep][1])
    if fits[best][0] >= 0.5 or fits[best][1] > 0.9:
        return best
    return " " if fit(" ")[0] > 0.9 else _ONE_COLUMN


def _quoting(lines: list[str], sep: str) -> Dialect:
    """Whether quotation marks enclose cells. In tab-separated text they are often just text."""
    if single := _single_quoting(lines, sep, _QUOTED_LINES):
        return single
    literal, doubled, escaped = Dialect(sep, ""), Dialect(sep, '"'), Dialect(sep, '"', "\\")
    if sep != "\t":
        backslashes = any('\\"' in line for line in lines) and not _records(lines, doubled)
        return escaped if backslashes and _records(lines, escaped) else doubled
    if not any('"' in line for line in lines) or not (records := _records(lines, doubled)):
        return literal
    tabs = [line.count(sep) for line in lines if line != "\n"]
    return doubled if records == len(tabs) or len(set(tabs)) > 1 else literal


def _single_quoting(lines: list[str], sep: str, share: float) -> Dialect | None:
    """The dialect, if cells on that share of lines open with ' and every such cell ends with it."""
    opening = re.compile(rf"(?:^|{re.escape(sep)}) *(['\"])")
    head = lines[:500]
    marks = [found[1] for line in head if "'" in line and (found := opening.search(line))]
    enough = marks.count("'") > share * len(head) or (marks and head[0].startswith("'"))
    if not enough or '"' in marks:
        return None
    dialects = Dialect(sep, "'"), Dialect(sep, "'", "\\")
    # One record on each line, or an apostrophe such as that of 'tis has swallowed some.
    filled = sum(line != "\n" for line in lines)
    return next((each for each in dialects if _records(lines, each) == filled), None)


def _records(lines: list[str], dialect: Dialect) -> int:
    """How many records the lines hold, or 0 where they break the dialect's rules."""
    count = 0
    try:
        for row in dialect.reader(lines, strict=True):
            count += bool(row)
    except csv.Error as error:
        if "end of data" not in str(error):  # which may be only the end of the sample
            return 0
    return count
