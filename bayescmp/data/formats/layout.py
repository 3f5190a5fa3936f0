"""Where the table lies in a sheet or a delimited file: titles, header, units and totals."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from bayescmp.data.labels import counted
from bayescmp.data.options import MISSING
from bayescmp.data.reading.spelling import name_key
from bayescmp.errors import UserError

type Row = Sequence[str]

HEAD = 500  # rows that are looked at
TAIL = 8
_LEAD = 40  # rows among which the header is sought
_EDGE = 50  # columns at each side that have a say
_NUMBER = re.compile(r"[-+−$€£¥(]*[.,]?\d[\d.,' \xa0\u202f]*([eE][-+]?\d+)?[ %$€£)]*|[-+]?inf")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|mean|average|合计|总计|合計):?")
_REMARK = re.compile(r"(?i)```|[#*\x1a]|(sources?|notes?|注|备注) ?[:：]|\(\d+ rows")


class Layout(NamedTuple):
    header: Row | None
    start: int  # the first row of data
    notes: tuple[str, ...]


class _Votes(NamedTuple):
    """How one row compares with the columns beneath it."""

    words: int  # where numbers belong
    numbers: list[str]
    novel: int  # in columns of a few repeated levels
    seen: int

    @property
    def data(self) -> bool:
        if self.novel + self.words and not self.seen and _counts_up(self.numbers, least=2):
            return False  # columns named by year or wavelength
        if len(self.numbers) > 2 and self.numbers == [str(n) for n in range(len(self.numbers))]:
            return False
        if self.words != len(self.numbers):
            return self.words + self.novel < len(self.numbers) + self.seen or not self.words
        return self.seen > self.novel


def locate(rows: Sequence[Row], header: bool | None, known: Collection[str] = ()) -> Layout:
    """Find the header and the first data row. `known` are names that a header should hold."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = [index for index, count in enumerate(filled) if count]
    if not used:
        raise UserError("The file is empty.")
    votes = dict(zip(used, _vote([rows[index] for index in used]), strict=False))
    typical = median_high(filled[index] for index in used[len(used) // 2 :])
    at = None if header is False else _named(rows, votes, known)
    if at is None and header is not False:
        at = _header(rows, votes, filled, typical)
        if at is not None and known and not votes[at].words:
            at = None  # a few rows to predict cannot show which levels are usual
    if at is None and header:
        at = next(index for index in used if 2 * filled[index] > typical)
    if at is None:
        titles = {i for i in votes if filled[i] == 1 < typical and not votes[i].data}
        start = next(index for index in used if index not in titles)
        notes = (
            []
            if header is False or known
            else ["Found no header row; if there is one, pass --header."]
        )
        above = used.index(start)
    else:
        start, notes, above = at + 1, [], used.index(at)
        if start in votes and _units(rows[start], votes[start]):
            start += 1
            notes.append("Skipped a row of units below the header.")
    if above:
        notes.append(f"Skipped {counted(above, 'row')} above the table.")
    return Layout(None if at is None else rows[at], start, tuple(notes))


def _named(rows: Sequence[Row], lead: Collection[int], known: Collection[str]) -> int | None:
    keys = set(map(name_key, known))
    hits = {index: len(keys.intersection(map(name_key, rows[index]))) for index in lead if keys}
    named = [i for i, hit in hits.items() if hit and 2 * hit >= min(len(keys), len(rows[i]))]
    return max(named, key=lambda index: hits[index], default=None)


def _header(
    rows: Sequence[Row], votes: dict[int, _Votes], filled: list[int], typical: int
) -> int | None:
    """The fullest row above the data that does not look like data."""
    ranks = {}
    for order, (index, vote) in enumerate(votes.items()):
        row = rows[index]
        if not vote.data and 2 * filled[index] > typical:
            unnamed_index = not row[0].strip() and filled[index] >= typical - 1
            # Of two equal rows, a gap between them marks the first as part of the title.
            ranks[index] = filled[index] + unnamed_index, len(set(row)), index - order, -index
        following = votes.get(index + 1)
        ends_title = following is None or not (following.data or any(rows[index + 1]))
        if 4 * filled[index] >= 3 * typical and (vote.data or not vote.words) and not ends_title:
            break
    return max(ranks, key=lambda index: ranks[index], default=None)


def _units(row: Row, vote: _Votes) -> bool:
    bracketed = all(cell.strip()[:1] in "([" for cell in row)
    return not (vote.numbers or vote.seen) and (vote.words > 1 or (vote.words == 1 and bracketed))


def _vote(rows: Sequence[Row]) -> list[_Votes]:
    """The votes of the leading rows."""
    width = max(map(len, rows))
    words, novel, seen = Counter[int](), Counter[int](), Counter[int]()
    numbers: list[list[str]] = [[] for _ in rows[:_LEAD]]
    copies = [rows.count(row) for row in rows[:_LEAD]]
    for position in sorted({*range(width)[:_EDGE], *range(width)[-_EDGE:]}):
        cells = {i: row[position].strip() for i, row in enumerate(rows) if position < len(row)}
        cells = {i: cell for i, cell in cells.items() if cell and cell not in MISSING}
        body = [cell for i, cell in cells.items() if i >= len(rows) // 2]
        numeric = sum(bool(_NUMBER.fullmatch(cell)) for cell in body) > 0.7 * len(body)
        counts = Counter(cell.casefold() for cell in cells.values())
        repeating = 2 * sum(counts[cell.casefold()] > 1 for cell in body) > len(body)
        for index in cells.keys() & range(_LEAD):
            if numeric and _NUMBER.fullmatch(cells[index]):
                numbers[index].append(cells[index])
            elif numeric:
                words[index] += 1
            elif repeating:
                # A header that is repeated further down, as in joined files, is still novel.
                again = counts[cells[index].casefold()] > (
                    copies[index] if copies[index] < 4 else 1
                )
                (seen if again else novel)[index] += 1
    return [_Votes(words[i], numbers[i], novel[i], seen[i]) for i in range(len(numbers))]


def _counts_up(numbers: list[str], least: int) -> bool:
    """Whether the numbers rise or fall in equal steps."""
    try:
        steps = {round(float(b) - float(a), 6) for a, b in pairwise(numbers)}
    except ValueError:
        return False
    return len(steps) == 1 and steps != {0} and (len(numbers) > least or steps == {1})


def footer(rows: Sequence[Row]) -> tuple[int, tuple[str, ...]]:
    """How many of a table's last rows are totals and remarks, and a note on them."""
    cells = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    end = len(rows)
    for index in reversed(range(1, len(rows))):
        if not (row := cells[index]):
            continue
        above = [earlier for earlier in cells[:index] if earlier]
        alone = len(row) == 1 and any(len(earlier) > 1 for earlier in above)
        remark = alone and (_REMARK.match(row[0]) or (not cells[index - 1] and " " in row[0]))
        total = (
            _TOTAL.fullmatch(row[0])
            and all(_NUMBER.fullmatch(cell) for cell in row[1:])
            and not any(row[0] in earlier for earlier in above)
        )
        if not (remark or total):
            break
        end = index
    skipped = [row[0] for row in cells[end:] if row]
    note = f"Skipped {counted(len(skipped), 'row')} below the table, from {''.join(skipped[:1])!r}."
    return len(rows) - end, (note,) if skipped else ()
