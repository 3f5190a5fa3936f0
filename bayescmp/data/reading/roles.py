"""What a column is, judged from its name and its cells."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bayescmp.data.kinds import FamilyChoice
from bayescmp.data.labels import FEW
from bayescmp.data.reading import numbers
from bayescmp.data.reading.cells import RawColumn
from bayescmp.data.reading.raw import IDENTIFIER, ROW_NUMBER, is_opaque
from bayescmp.data.reading.spelling import case_matters, variants

_ID_NAME = re.compile(
    r"(?i:(^|[ _.-])(id|uuid|guid)([ _.-]?(no|num|number))?$|^id[ _.-]|编号|序号"
    r"|^(sample|serial|record|row|case)[ _.-]?(code[ _.-]?)?(no\.?|num|number)$)|[a-z]I[Dd]$"
)
_POSTAL_NAME = re.compile(r"(?i)(zip|post(al)?)[ _.-]?code$|^(zip|plz|code postal)$|邮编|郵便番号")
_INDEX_NAME = re.compile(r"(?i)(index|idx|no\.?|nr\.?|#|row|unnamed: 0|column1)$")
# What pandas and readr call an index that had no name.
_LOST_NAME = re.compile(r"Unnamed: 0(\.\d+)*|level_\d|__index_level_\d+__|\.\.\.1")
_TEXT_NAME = re.compile(r"(?i)text|review|message|comment|tweet|sentence|document|title|评论|文本")
_DATE_NAME = re.compile(r"(?i:(^|[ _.-])(date|datum|timestamp)($|[ _.-]))|[a-z]Date$|日期")
UNNAMED = re.compile(r"column\d+|Unnamed: \d+")
_PLAIN = re.compile(r"-?\d+(\.\d+)?")
_PADDED = re.compile(r"0\d+")
_GRADE = re.compile(r"\d+-")
_NUMERAL = re.compile(r"[A-Z]{0,3}\W*\d")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MONTH_ALONE = (  # with no day beside it, "marathon 2021" must not pass
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_ZONE = r" ?([ap]\.?m\.?)? ?(z|utc|[a-z]{1,3}t)? ?([+-]\d\d?:?\d*)?"
_TIME = rf"\d{{1,2}}:\d\d(:\d\d([.,]\d+)?)?{_ZONE}"
_TIME_OF_DAY = rf"\d{{1,2}}([:.h-]\d\d){{0,2}}([.,]\d+)?{_ZONE}"  # after a date, 13.18 is one too
_DAYS = (
    r"\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}日?",
    r"(19|20)\d\d[-/](0[1-9]|1[0-2])",
    r"(0[1-9]|1[0-2])[-/](19|20)\d\d",
    r"\d{1,2}[-/.]\d{1,2}[-/.](\d\d|\d{4})",
    rf"{_DAY}[-./ ]*{_MONTH}[-./, ]*\d{{2,4}}",
    rf"{_MONTH}[-./ ]+{_DAY}[-/, ]+\d{{4}}",
    rf"\d{{4}}[-./ ]{_MONTH}[-./ ]\d{{1,2}}",
    rf"{_MONTH_ALONE}([-, ]+(19|20)|-)\d\d",
)
_MOMENTS = (
    rf"({'|'.join(_DAYS)})(([t ,:_]+| at | - ){_TIME_OF_DAY})?",
    rf"{_MONTH} +\d{{1,2}} {_TIME}( ?\d{{4}})?",  # as in C's ctime, in logs and on Twitter
    rf"\d{{8}}t\d{{4,6}}{_ZONE}",
    _TIME,
)
_DATE = re.compile(rf"(?i)^([a-z]{{3,9}},? )?({'|'.join(_MOMENTS)})$")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\d_]\S*")  # two characters make a word


class Role(NamedTuple):
    """The family that suits a column, and the reason to set it aside if there is one."""

    family: FamilyChoice
    reason: str | None = None
    numeric: bool = False

    @property
    def levelled(self) -> bool:
        return self.family == "categorical" and self.reason in (None, "constant")


_MEASURED = Role("gaussian", None, True)


def judge(cells: RawColumn, rows: int, named: bool) -> Role:
    """`rows` is the size of the source, of which the cells may be a sample."""
    if cells.declared is not None:
        return _levels_role(cells)
    if cells.column.null_count == len(cells.column):
        return Role("gaussian", "empty")
    if pa.types.is_temporal(cells.column.type):
        return Role("categorical", "a date")
    if is_opaque(cells.column):
        return Role("categorical", "neither numbers nor text")
    role = _numeric_role(cells, rows) if _is_numeric(cells) else _string_role(cells)
    if (
        named
        and UNNAMED.fullmatch(cells.name)
        and cells.column.null_count > 0.95 * len(cells.column)
    ):
        return role._replace(reason="unnamed and nearly empty")
    return role


def indices(cells: Mapping[str, RawColumn], found: Mapping[str, Role], named: bool) -> list[str]:
    """The columns that number the rows in some order, as the index of a shuffled frame does."""
    blank = list(takewhile(UNNAMED.fullmatch, cells))
    # Where only the target has a name of its own, the others' lack of one says nothing.
    unnamed = blank if len(cells) - len(blank) > 1 else []

    def numbers_rows(name: str) -> bool:
        nameless = name in unnamed or _LOST_NAME.fullmatch(name)
        if not (nameless or (_INDEX_NAME.match(name) and name not in blank)):
            return False
        values = cells[name].finite
        distinct = len(np.unique(values))
        # Frames that were stacked or resampled repeat their numbers.
        varied = distinct > min(FEW, len(values) / 2) if nameless else distinct == len(values) > FEW
        return varied and is_whole(values) and values.min() >= 0

    return [n for n, role in found.items() if named and role == _MEASURED and numbers_rows(n)]


def _is_numeric(cells: RawColumn) -> bool:
    """A few stray words leave a column numeric, but "5more" among 2, 3 and 4 is a level."""
    if numbers.is_typed(cells.column):
        return True
    if not _PLAIN.fullmatch(str(cells.column[0].as_py())) and not _sample_is_numeric(cells):
        return False
    if are_grades(cells):
        return False
    count, strays = len(cells.finite), len(cells.parsed.strays)
    if not strays:
        return True
    if strays <= max(1, count / 100):
        return count >= 3
    few_words = len(cells.parsed.strays.unique()) <= 3
    return len(np.unique(cells.finite)) > 10 and strays <= count * (1 if few_words else 0.1)


def are_grades(cells: RawColumn) -> bool:
    """Among a few values such as 1, 2- and 2, the minus is no sign."""
    if numbers.is_typed(cells.column) or not (cells.finite < 0).any():
        return False
    distinct = cells.sample.unique().to_pylist()
    return len(distinct) <= FEW and any(map(_GRADE.fullmatch, distinct))


def _sample_is_numeric(cells: RawColumn) -> bool:
    """Spares a column of words from being parsed whole."""
    distinct = cells.sample.unique().to_pylist()
    if not any(map(_NUMERAL.match, distinct)):
        return False
    if len(distinct) <= 10 and numbers.unit(cells.sample):
        return False  # "36 months" and "60 months"
    values, words, _ = numbers.parse(cells.sample, cells.marks.decimal or ".", ())
    return bool(len(words) <= np.isfinite(values).sum())


def _numeric_role(cells: RawColumn, rows: int) -> Role:
    values = cells.finite
    if not len(values):
        return Role("gaussian", "empty", True)
    low, high = values.min(), values.max()
    if low == high:
        return Role("gaussian", "constant", True)
    if not (is_whole(values[:100]) and is_whole(values)):
        return _MEASURED
    if (low, high) == (0, 1):
        return Role("bernoulli", None, True)
    rising = len(values) > 2 and values[0] == low and (values[1:] > values[:-1]).all()
    counter = rising and high - low < 1.1 * rows and low in (0, 1) and len(values) >= 10
    if counter or (rising and high - low < 2 * rows and _INDEX_NAME.match(cells.name)):
        return Role("gaussian", ROW_NUMBER, True)
    if _ID_NAME.search(cells.name):
        distinct = len(np.unique(values))
        return Role("categorical", IDENTIFIER if distinct > min(FEW, len(values) / 2) else None)
    if _POSTAL_NAME.search(cells.name) or _are_codes(cells):
        return _levels_role(cells)
    # Days as a spreadsheet counts them, or yyyymmdd, or seconds since 1970.
    if _DATE_NAME.search(cells.name) and low > 10_000:
        return Role("gaussian", "a date", True)
    return _MEASURED


def _are_codes(cells: RawColumn) -> bool:
    """Zeros in front, as in 02139, mark a code. Many short ones, such as hours, are only padded."""
    if numbers.is_typed(cells.column):
        return False
    distinct = cells.sample.unique().to_pylist()
    width = max((len(each) for each in distinct if _PADDED.fullmatch(each)), default=0)
    return width >= 5 or (width > 0 and len(distinct) <= FEW)


def is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _string_role(cells: RawColumn) -> Role:
    if not len(sample := cells.sample):
        return Role("categorical", "empty")
    distinct = sample.unique()
    if np.mean([bool(_DATE.match(value)) for value in sample[:100].to_pylist()]) > 0.9:
        return Role("categorical", "a date")
    words = [_WORD.findall(value[:200]) for value in distinct[:100].to_pylist()]
    length = sum(map(len, words)) / len(words)
    varied = len(distinct) > min(len(sample) / 2, 50)
    # People and places have every word capitalised.
    capitals = sum(word[0].isupper() for each in words for word in each) / len(words)
    names = length < 5 and capitals > 0.7 * length
    called_text = _TEXT_NAME.search(cells.name)
    # A questionnaire's options may be whole sentences, whose words would each count as evidence.
    options = len(distinct) <= min(10, len(sample) / 5) and not called_text
    phrases = (length >= 3 and not names) or (length >= 1.5 and called_text)
    if len(distinct) > 1 and not options and (length >= 6 or (varied and phrases)):
        return Role("text")
    role = _levels_role(cells)
    return role._replace(family="text") if role.reason == IDENTIFIER and length >= 1.5 else role


def _levels_role(cells: RawColumn) -> Role:
    filled = len(cells.column) - cells.column.null_count
    if cells.declared is None and len(cells.encoded.dictionary) > max(filled / 2, 1_000):
        return Role("categorical", IDENTIFIER)  # known without tidying every spelling
    distinct, filled = len(cells.counts), cells.counts.total()
    if distinct <= FEW and len(variants(cells.counts, case_matters(cells.counts, least=1))) <= 1:
        return Role("categorical", "constant" if distinct else "empty")
    if _ID_NAME.search(cells.name):
        identifier = distinct > min(FEW, filled / 2)
    else:
        identifier = distinct > max(FEW, filled / 2) or distinct == filled >= 8
    return Role("categorical", IDENTIFIER if identifier else None)
