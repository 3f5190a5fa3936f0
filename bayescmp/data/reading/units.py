"""A second file's numbers must be in the units of the first, as far as the cells show."""

from collections.abc import Iterable, Mapping

from bayescmp.data.reading.cells import RawColumn
from bayescmp.data.recipe import Column
from bayescmp.errors import UserError

FRACTIONS = "plain numbers from -1 to 1"  # as a spreadsheet holds what it shows as 31%


def of(cells: RawColumn) -> str:
    """What a column of numbers ends in, such as "kg" or "%". Else `FRACTIONS`, or nothing."""
    if cells.parsed.suffix or not len(values := cells.finite):
        return cells.parsed.suffix
    return FRACTIONS if 0 < max(-values.min(), values.max()) <= 1 else ""


def check(columns: Iterable[Column], cells: Mapping[str, RawColumn]) -> None:
    for column in columns:
        if column.unit and column.name in cells and _differ(column.unit, of(cells[column.name])):
            here, there = (_in_words(each) for each in (of(cells[column.name]), column.unit))
            raise UserError(
                f"The column {column.name!r} holds {here}, but the training data's held {there}."
                " Write both in the same unit."
            )


def _differ(first: str, second: str) -> bool:
    """Plain numbers may be in any unit, but 0.31 is as likely to mean 31% as 0.31%."""
    if FRACTIONS in (first, second):
        return "%" in (first, second)
    return bool(second) and _singular(first) != _singular(second)


def _singular(unit: str) -> str:
    unit = unit.casefold().removesuffix(".")
    return unit.removesuffix("s") if len(unit) > 2 else unit


def _in_words(unit: str) -> str:
    return unit if unit == FRACTIONS else f"numbers in {unit}"
