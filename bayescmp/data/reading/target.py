"""Which column holds the labels, and what its classes are."""

import re
from collections.abc import Mapping

import numpy as np

from bayescmp.data import labels, limits
from bayescmp.data.reading.cells import RawColumn, missing_advice
from bayescmp.data.reading.numbers import is_dash
from bayescmp.data.reading.roles import UNNAMED, Role, is_whole
from bayescmp.data.reading.spelling import case_matters, key, name_key, variants
from bayescmp.data.recipe import Column
from bayescmp.errors import UserError, listing

_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})")


def guess(
    cells: Mapping[str, RawColumn], roles: Mapping[str, Role], named: bool, optional: bool
) -> str | None:
    """The label column of a source that does not say which it is. An `optional` one may be absent.

    A column with gaps may be labels that were given for only some rows, so is never passed over.
    """
    plausible = [name for name, role in roles.items() if _plausible(cells[name], role)]
    # "y" is as often a coordinate. The other names stand even where the labels are unusable.
    called = [name for name in roles if name_key(name) in labels.LABEL_NAMES]
    called = called or [name for name in plausible if name.lower() == "y"]
    partial = optional and _have_gaps(cells, plausible)
    empty = [n for n, role in roles.items() if role.reason == "empty" and not UNNAMED.fullmatch(n)]
    unfilled = empty if optional and not partial else []  # labels that nobody has given yet
    for candidates in called, unfilled, plausible:
        if len(candidates) == 1:
            return candidates[0]
    filled = [name for name, role in roles.items() if role.reason != "empty"]
    if not named and plausible and plausible[-1] == filled[-1]:
        first = next(name for name, role in roles.items() if not role.reason)
        if first != plausible[0] or _outdoes_the_first([cells[name] for name in plausible]):
            return plausible[-1]
    if optional and not (called or partial):
        return None
    choices = f"could be any of: {listing(plausible, 20)}" if plausible else "is not evident"
    advice = ", or pass --target none if no row has a label" if optional else ""
    raise UserError(f"The column to predict {choices}. Name it with --target{advice}.")


def _have_gaps(cells: Mapping[str, RawColumn], names: list[str]) -> bool:
    """Whether any of these columns is shorter than the fullest. Empty rows are thus no gaps."""
    fullest = max(len(each.text) - each.text.null_count for each in cells.values())
    return any(cells[name].counts.total() < fullest for name in names)


def _outdoes_the_first(columns: list[RawColumn]) -> bool:
    """The UCI repository's files have the class last or first. Whether all signs are for last."""
    first, last = columns[0].counts, columns[-1].counts
    own_levels = not any(last.keys() <= other.counts.keys() for other in columns[:-1])
    return own_levels and len(last) <= len(first) and last.total() >= first.total()


def _plausible(cells: RawColumn, role: Role) -> bool:
    if role.reason or role.family == "text":
        return False
    if role.numeric:
        few = min(labels.FEW, max(2, len(cells.finite) / 2))
        return (
            is_whole(cells.finite[:100])
            and len(np.unique(cells.finite)) <= few
            and is_whole(cells.finite)
        )
    return len(cells.counts) < cells.counts.total()


def describe(
    cells: RawColumn, role: Role, keep_case: bool, forced: bool, partial: bool
) -> tuple[Column, bool]:
    """The label column, and whether its classes are integers.

    `forced` accepts any values, and `partial` one class or none.
    """
    name = cells.name
    if role.numeric and not forced:
        _check_classes(name, np.unique(cells.finite), len(cells.finite))
    if (spellings := len(cells.encoded.dictionary)) > limits.LEVELS:  # too many to merge first
        limits.check(spellings, limits.CLASSES, f"classes in {name!r}")
    # Letters of the alphabet, in both cases, are a usual set of classes.
    keep_case = keep_case or cells.declared is not None or case_matters(cells.counts, least=5)
    groups = [[v] for v in cells.counts] if cells.declared else variants(cells.counts, keep_case)
    classes = sorted(group[0] for group in groups)
    numbered = [label for label in classes if not is_dash(label)]
    if len(numbered) > 1 and not forced and all(_WHOLE.fullmatch(key(n)) for n in numbered):
        classes = numbered
    keys = {key(label) for label in classes}
    whole = 0 < len(keys) == len(classes) and all(map(_WHOLE.fullmatch, keys))
    if not forced:
        _check_classes(name, np.array(classes), cells.counts.total())
    if len(classes) < 2 and cells.doubtful_marks and not partial:
        advice = missing_advice({name: cells.doubtful_marks})
        raise UserError(f"The target {name!r} has fewer than two classes. {advice}")
    labels.check_count(np.array(classes), name, partial)
    levels = tuple(sorted(keys) if whole else classes)
    return Column(name, "categorical", levels, keep_case=keep_case), whole


def _check_classes(name: str, classes: np.ndarray, rows: int) -> None:
    if objection := labels.objection(classes, rows):
        raise UserError(
            f"The target {name!r} {objection}. Choose another with --target or, if each value is"
            f" a class, pass --family '{name}=categorical'."
        )
