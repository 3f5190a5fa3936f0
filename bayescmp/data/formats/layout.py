"""Where the table lies in a sheet or a delimited file: titles, header, units and totals."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest
from statistics import median_high
from typing import NamedTuple

from bayescmp.data.formats import orange
from bayescmp.data.labels import LABEL_NAMES, counted
from bayescmp.data.options import MISSING, ReadOptions
from bayescmp.data.reading.naming import position
from bayescmp.data.reading.raw import RawTable
from bayescmp.data.reading.spelling import name_key
from bayescmp.errors import UserError

type Row = Sequence[str]

HEAD = 500  # rows that are looked at
TAIL = 8
_LEAD = 40  # rows among which the header is sought
_EDGE = 50  # columns at each side that have a say
_NUMBER = re.compile(r"[-+−$€£¥(]*[.,]?\d[\d.,' \xa0\u202f]*([eE][-+]?\d+)?[ %$€£)]*|[-+]?inf")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|mean|average|合计|总计|合計):?")
_ANSWERS = {"Response", "Open-Ended Response"}  # what SurveyMonkey writes under a question
_REMARK = re.compile(r"(?i)```|[#*\x1a]|(sources?|notes?|注|备注) ?[:：]|\(\d+ rows")


class Layout(NamedTuple):
    header: Row | None
    start: int  # the first row of data
    notes: tuple[str, ...]
    kinds: Row = ()  # Orange's row of types
    flags: Row = ()  # and its row of roles

    def applied(self, table: RawTable) -> RawTable:
        """The table with what the header rows say of its columns."""
        table = replace(table, named=self.header is not None)
        return orange.applied(table, self.kinds, self.flags) if self.kinds else table


class _Votes(NamedTuple):
    """How one row compares with the columns beneath it."""

    words: int  # where numbers belong
    numbers: list[str]
    novel: int  # in columns of a few repeated levels
    seen: int

    @property
    def is_data(self) -> bool:
        if self.words != len(self.numbers):
            return self.words + self.novel < len(self.numbers) + self.seen or not self.words
        return self.seen > self.novel


def locate(rows: Sequence[Row], options: ReadOptions, known: Collection[str]) -> Layout:
    """Find the header and the first data row. `known` are names that a header should hold."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    used = [index for index, count in enumerate(filled) if count]
    if not used:
        raise UserError("--skip leaves no lines." if options.skip else "The file is empty.")
    if options.header is not False and (exported := _questionnaire(rows)):
        return exported
    if options.header is not False and len(rows) > 2 and orange.is_header(*rows[:3]):
        return Layout(rows[0], 3, ("Read Orange's three header rows.",), rows[1], rows[2])
    votes = dict(zip(used, _vote([rows[index] for index in used]), strict=False))
    typical = median_high(filled[index] for index in used[len(used) // 2 :])
    full = {index: vote for index, vote in votes.items() if 2 * filled[index] > typical}
    at, notes = None, []
    if options.header is not False:
        at = _by_names(rows, votes if known else full, known, options.target)
        if at is None:
            # A few rows to predict cannot show which levels are usual, so only numbers count there.
            at = _by_looks(rows, full, filled, typical, by_levels=not known)
        if at is None and options.header:
            at = next(iter(full), used[0])
        if at is None and not known:
            notes.append("Found no header row; if there is one, pass --header.")
    if at is None:
        titles = {i for i in votes if filled[i] == 1 < typical and not votes[i].is_data}
        first = start = next(index for index in used if index not in titles)
    else:
        first, start = at, at + 1
        if start in votes and _is_units(rows[start], votes[start]):
            start += 1
            notes.append("Skipped a row of units below the header.")
    if above := used.index(first):
        notes.append(f"Skipped {counted(above, 'row')} above the table.")
    return Layout(None if at is None else rows[at], start, tuple(notes))


def _questionnaire(rows: Sequence[Row]) -> Layout | None:
    """The headers of several rows that Qualtrics and SurveyMonkey export."""
    for index, row in enumerate(rows[1:3], 1):
        if row and row[0].startswith('{"ImportId"'):
            return Layout(rows[0], index + 1, ("Skipped the survey's rows below the header.",))
    if len(rows) > 2 and any(rows[0][:1]) and not any(rows[1][:1]):
        answers = _ANSWERS.intersection(rows[1])
        if answers and not any(answers.intersection(row) for row in rows[2:]):
            pairs = zip_longest(rows[0], rows[1], fillvalue="")
            header = [top if under in answers else under or top for top, under in pairs]
            return Layout(header, 2, ("Joined the survey's two header rows.",))
    return None


def _by_names(
    rows: Sequence[Row], lead: Collection[int], known: Collection[str], target: str | None
) -> int | None:
    """The row that holds most of the known names, or else the first that holds the target's."""
    if known:
        keys = set(map(name_key, known))
        hits = {index: len(keys.intersection(map(name_key, rows[index]))) for index in lead}
        filled = {index: sum(map(bool, rows[index])) for index in lead}
        named = [i for i, hit in hits.items() if hit and 2 * hit >= min(len(keys), filled[i])]
        return max(named, key=lambda index: hits[index], default=None)
    if target is None or position(target):
        return None
    wanted = target.strip().casefold()
    return next((i for i in lead if any(c.strip().casefold() == wanted for c in rows[i])), None)


def _by_looks(
    rows: Sequence[Row], lead: dict[int, _Votes], filled: list[int], typical: int, by_levels: bool
) -> int | None:
    """The fullest row above the data that does not look like data."""
    width = median_high(map(len, rows[len(rows) // 2 :]))
    ranks: dict[int, tuple[int, ...]] = {}
    for index, vote in lead.items():
        row = rows[index]
        data = vote.is_data and not (
            _is_scale(vote, unique=rows.count(row) == 1)
            or (not (ranks or vote.numbers) and LABEL_NAMES.intersection(map(name_key, row)))
        )
        if not data and (by_levels or vote.words):
            unnamed_index = not row[0].strip() and filled[index] >= typical - 1
            fullness = filled[index] + unnamed_index if len(row) <= width + 1 else 0
            wordy = not any(_NUMBER.fullmatch(cell.strip()) for cell in row)
            # Of two equal rows, a gap between them marks the first as part of the title.
            ranks[index] = fullness, wordy, len(set(row)), filled[:index].count(0), -index
        gap_follows = filled[index + 1 : index + 2] == [0]
        if 4 * filled[index] >= 3 * typical and (data or not (vote.words or gap_follows)):
            break
    return max(ranks, key=lambda index: ranks[index], default=None)


def _is_scale(vote: _Votes, unique: bool) -> bool:
    """Whether a row's numbers name columns, as 0, 1, 2 or years or wavelengths do."""
    try:
        values = list(map(float, vote.numbers))
    except ValueError:
        return False
    if len(values) < 2 or vote.seen or not unique:
        return False
    steps = [after - before for before, after in pairwise(values)]
    counting = set(steps) == {1}
    if not vote.novel + vote.words:
        return counting and values[0] == 0 and len(values) > 2
    steady = len(values) > 3 and (min(steps) > 0 or max(steps) < 0)
    return steady or (counting and (len(values) > 2 or not 0 < values[0] < 1_000))


def _is_units(row: Row, vote: _Votes) -> bool:
    bracketed = all(cell.strip()[:1] in "([" for cell in row)
    return not (vote.numbers or vote.seen) and (vote.words > 1 or (vote.words == 1 and bracketed))


def _vote(rows: Sequence[Row]) -> list[_Votes]:
    """The votes of the leading rows."""
    width = max(map(len, rows))
    words, novel, seen = Counter[int](), Counter[int](), Counter[int]()
    numbers: list[list[str]] = [[] for _ in rows[:_LEAD]]
    # A header that comes again a few times, as in joined files, is still novel.
    copies = [count if count < 4 else 1 for count in map(rows.count, rows[:_LEAD])]
    for column in sorted({*range(width)[:_EDGE], *range(width)[-_EDGE:]}):
        cells = {i: row[column].strip() for i, row in enumerate(rows) if column < len(row)}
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
                again = counts[cells[index].casefold()] > copies[index]
                (seen if again else novel)[index] += 1
    return [_Votes(words[i], numbers[i], novel[i], seen[i]) for i in range(len(numbers))]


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
    if not (skipped := [row[0] for row in cells[end:] if row]):
        return 0, ()
    note = f"Skipped {counted(len(skipped), 'row')} below the table, from {skipped[0]!r}."
    return len(rows) - end, (note,)
