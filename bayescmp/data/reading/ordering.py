"""Columns of words that have an order: the one that the user states, or the source declares."""

from collections.abc import Iterable

from bayescmp.data.kinds import FamilyChoice, is_ranked
from bayescmp.data.reading.cells import RawColumn
from bayescmp.data.reading.spelling import case_matters, key, match_levels
from bayescmp.data.recipe import Column
from bayescmp.errors import UserError, listing


def stated(
    cells: RawColumn, family: FamilyChoice, levels: tuple[str, ...], keep_case: bool
) -> Column:
    """With `levels` from the option `order`."""
    name, keep_case = cells.name, keep_case or case_matters(dict.fromkeys(levels, 1), least=1)
    if not (family == "categorical" or is_ranked(family)):
        raise UserError(f"{name!r} has an order of levels, so its family must be ordinal.")
    if len({key(level, keep_case) for level in levels}) < max(len(levels), 2):
        raise UserError(f"The order of {name!r} needs two levels or more, each once.")
    found = zip(cells.counts, match_levels(cells.counts, levels, keep_case), strict=True)
    if absent := [repr(value) for value, level in found if level is None]:
        raise UserError(
            f"The order of {name!r} leaves out {listing(absent)}. List every level, or name "
            "what stands for no value with --missing."
        )
    return Column(name, family, levels, True, keep_case)


def declared(
    cells: RawColumn, family: FamilyChoice, merely_sorted: bool, keep_case: bool
) -> Column:
    if cells.declared is None or merely_sorted:
        raise UserError(
            f"The levels of {cells.name!r} have no known order: {listing(map(repr, cells.counts))}."
            f" State it, lowest first, as in --order '{cells.name}=low,medium,high'."
        )
    keep_case = keep_case or case_matters(cells.counts, least=1)
    return Column(cells.name, family, tuple(cells.declared), True, keep_case)


def notes(columns: Iterable[Column]) -> list[str]:
    """A source may list levels that it never meant to order, so each order is shown."""
    by_order: dict[tuple[str, ...], list[str]] = {}
    for column in columns:
        if column.declared and is_ranked(column.family):
            by_order.setdefault(column.levels, []).append(repr(column.name))
    return [
        f"Took the levels of {listing(names)} in their declared order: {listing(levels, 12)}. "
        "--order gives another."
        for levels, names in by_order.items()
    ]
