"""How a source is read. Python, the command line and experiment files share these options."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from bayescmp.data.kinds import FamilyChoice
from bayescmp.data.stop_words import GivenWords, read_stop_words
from bayescmp.errors import UserError

FAMILIES = (
    "gaussian",
    "categorical",
    "bernoulli",
    "multinomial",
    "poisson",
    "binned",
    "lognormal",
    "student",
    "negative_binomial",
    "ordinal",
    "kernel",
    "auto",
    "text",
)
MISSING = (
    *("?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>", r"\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides of what is otherwise decided from the data. None means "decide".

    A column is given by name, by position from 1, or as "first" or "last". `families`, `drop`,
    `keep`, `order` and `missing` also take patterns such as "word_*".
    """

    target: str | None = None
    groups: str | None = None  # rows that agree in this column stay in one fold
    families: Mapping[str, FamilyChoice] = field(default_factory=dict)
    order: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # levels, lowest first
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # columns to use though they would be set aside
    # What marks a missing cell, besides a blank. Given as marks, or as a mapping from columns.
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    keep_case: bool = False  # "a" and "A" are different levels and labels
    unlabelled: str = "drop"  # "use" keeps the rows without a label, which may be all of them

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    skip: int | None = None  # lines above the table
    quotes: bool | None = None  # False: a quotation mark is an ordinary character

    text_family: str = "multinomial"
    presence: bool = False
    min_df: int = 1
    ngrams: int = 1
    stop_words: GivenWords = ()

    stream: bool | None = None  # whether `fit` and `compare` read in chunks; `load` never does
    knobs: Mapping[str, float] = field(default_factory=dict)  # of a simulator

    @property
    def missing_marks(self) -> tuple[str, ...]:
        """Those of a column that has none of its own, in a format with no missing cells."""
        return self.missing.get("*", MISSING)

    def __post_init__(self) -> None:
        """Accept the forms that people type, such as one name for a list, and check the rest."""
        settle = vars(self).update
        for name in ("target", "groups", "sheet"):
            if (value := getattr(self, name)) is not None:
                settle({name: str(value)})
        settle(drop=_texts(self.drop), keep=_texts(self.keep), missing=_marks(self.missing))
        if not isinstance(self.families, Mapping):
            settle(families={"*": self.families} if self.families else {})
        if not isinstance(self.order, Mapping):
            raise UserError(f"order takes each column's levels by its name, not {self.order!r}.")
        settle(order={str(column): _levels(each) for column, each in self.order.items()})
        settle(stop_words=read_stop_words(self.stop_words))
        if self.sep is not None:
            settle(sep=_SEPARATOR_NAMES.get(self.sep.lower(), self.sep))
            if len(self.sep.encode()) != 1 or self.sep in '"\r\n':
                raise UserError(f"--sep takes one ASCII character or 'tab', not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise UserError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        check_unlabelled(self.unlabelled)
        if self.skip is not None and self.skip < 0:
            raise UserError(f"--skip takes a number of lines, not {self.skip}.")


def check_unlabelled(choice: object) -> None:
    if choice not in ("drop", "use"):
        raise UserError(f"unlabelled takes 'drop' or 'use', not {choice!r}.")


def _texts(given: object) -> tuple[str, ...]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return () if given is None else tuple(map(str, given if many else [given]))  # type: ignore[call-overload]


def _levels(given: object) -> tuple[str, ...]:
    """From a list, or from one text with commas."""
    texts = _texts(given)
    return tuple(map(str.strip, texts[0].split(","))) if len(texts) == 1 else texts


def _marks(given: object) -> dict[str, tuple[str, ...]]:
    """Marks by column, with "*" for all other columns. Naming no mark leaves only the blank.

    >>> _marks(["-999", "chol=0"]), _marks({"chol": 0.0, "region": []})
    ({'*': ('-999',), 'chol': ('0',)}, {'chol': ('0.0',), 'region': ('',)})
    """
    if isinstance(given, Mapping):
        return {str(column): _texts(marks) or ("",) for column, marks in given.items()}
    found: dict[str, tuple[str, ...]] = {}
    for text in () if given is None else _texts(given) or ("",):
        column, _, mark = text.rpartition("=")
        column, mark = (column.strip(), mark.strip()) if column else ("*", text)
        found[column] = (*found.get(column, ()), mark)
    return found
