"""How a source is read. Python, the command line and experiment files share these options."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bayescmp.errors import UserError

FAMILIES = ("gaussian", "categorical", "bernoulli", "multinomial", "poisson", "binned", "text")
MISSING = (
    *("?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>", r"\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides of what is otherwise decided from the data. None means "decide".

    A column is given by name, by position from 1, or as "first" or "last". `families`, `drop`
    and `keep` also take patterns such as "word_*".
    """

    target: str | None = None
    groups: str | None = None  # rows that agree in this column stay in one fold
    families: Mapping[str, str] = field(default_factory=dict)
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # columns to use though they would be set aside
    missing: tuple[str, ...] | None = None  # what marks a missing cell, besides a blank
    keep_case: bool = False  # "a" and "A" are different levels and labels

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

    stream: bool | None = None  # whether `fit` and `compare` read in chunks; `load` never does
    knobs: Mapping[str, float] = field(default_factory=dict)  # of a simulator

    @property
    def missing_marks(self) -> tuple[str, ...]:
        return MISSING if self.missing is None else self.missing

    def __post_init__(self) -> None:
        """Accept the forms that people type, such as one name for a list, and check the rest."""
        settle = vars(self).update
        for name in ("target", "groups", "sheet"):
            if (value := getattr(self, name)) is not None:
                settle({name: str(value)})
        for name in ("drop", "keep", "missing"):
            if (value := getattr(self, name)) is not None:
                values = [value] if isinstance(value, str | int) else value
                settle({name: tuple(map(str, values))})
        if isinstance(self.families, str):
            settle(families={"*": self.families})
        if self.sep is not None:
            settle(sep=_SEPARATOR_NAMES.get(self.sep.lower(), self.sep))
            if len(self.sep.encode()) != 1 or self.sep in '"\r\n':
                raise UserError(f"--sep takes one ASCII character or 'tab', not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise UserError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.skip is not None and self.skip < 0:
            raise UserError(f"--skip takes a number of lines, not {self.skip}.")
