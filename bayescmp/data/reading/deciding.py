"""From a table and the user's options to a recipe: the target, and each column's fate."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayescmp.data import limits
from bayescmp.data.dataset import under_auto
from bayescmp.data.kinds import FamilyChoice, OwnFamily, is_path, is_ranked, kind_name
from bayescmp.data.options import FAMILIES, MISSING, ReadOptions
from bayescmp.data.reading import copies, naming, ordering, roles, target, units
from bayescmp.data.reading.cells import RawColumn, cells_of, each_column, missing_advice
from bayescmp.data.reading.numbers import Marks, is_typed
from bayescmp.data.reading.raw import IDENTIFIER, INDEX, ROW_NUMBER, RawTable, unique_names
from bayescmp.data.reading.roles import UNNAMED, Role
from bayescmp.data.reading.spelling import case_matters, variants
from bayescmp.data.recipe import Column, Recipe
from bayescmp.data.text import Text
from bayescmp.errors import UserError, listing, unknown

_FALSE = {"no", "n", "false", "f", "0"}


class Decision(NamedTuple):
    recipe: Recipe
    table: RawTable
    cells: dict[str, RawColumn]  # the table's, with what has been read of them
    notes: tuple[str, ...]


class _Wishes(NamedTuple):
    """The options about columns, by the table's own names."""

    target: str | None
    no_target: bool  # the user says that no column holds labels
    groups: str | None
    drop: set[str]
    keep: set[str]
    families: dict[str, FamilyChoice]  # of columns named one by one
    patterns: dict[str, FamilyChoice]  # of columns matched by a pattern
    order: dict[str, tuple[str, ...]]
    missing: dict[str, tuple[str, ...]]


def decide(
    table: RawTable, options: ReadOptions, marks: Mapping[str, Marks], rows: int
) -> Decision:
    """`table` is the whole source or a sample of its `rows` rows."""
    if not rows:
        raise UserError("There are no rows of data.")
    names, wishes = table.names, _wishes(table, options)
    table, sparse_family = _settle_matrix(table, wishes)
    missing = options.missing.get("*", () if table.has_nulls else MISSING)
    cells = cells_of(table, marks, missing, wishes.missing)
    ignored = dict.fromkeys(wishes.drop - {wishes.target}, "dropped")
    if wishes.groups:
        ignored[wishes.groups] = "the groups"
    found = _judged(cells, [name for name in cells if name not in ignored], table, rows)
    partial, label = options.unlabelled == "use", wishes.target
    if not (label or wishes.no_target):
        label = target.guess(cells, found, table.named, optional=partial)
    levelled = [n for n, role in found.items() if role.levelled or n == label]
    lost = _lost_levels([cells[name] for name in levelled if not found[name].numeric])
    label_column, whole = Column(unique_names([*names, "class"])[-1], "categorical"), False
    if label:
        forced = wishes.families.get(label) == "categorical"
        label_column, whole = target.describe(
            cells[label], found.pop(label), options.keep_case, forced, partial
        )
    # A simulator's columns are known to be features, however well they tell the classes apart.
    may_copy = label_column.levels and table.truth is None
    for name in copies.of_target(cells, found, label_column) if may_copy else ():
        found[name] = found[name]._replace(reason=copies.REASON)
    found = {name: _overridden(cells[name], role, table, wishes) for name, role in found.items()}
    if found and not sparse_family and all(role.reason for role in found.values()):
        found = {name: _last_resort(role) for name, role in found.items()}
    ignored |= {name: role.reason for name, role in found.items() if role.reason}
    used = {name: role for name, role in found.items() if not role.reason}
    columns = [
        _column(cells[n], role, table, wishes, options.keep_case) for n, role in used.items()
    ]
    if not (columns or sparse_family) and (ignored or table.separator):
        raise UserError(_nothing_left(ignored))
    recipe = Recipe(
        names=tuple(names),
        named=table.named,
        separator=table.separator,
        missing=missing,
        column_missing=wishes.missing,
        target=label_column,
        whole_labels=whole,
        groups=wishes.groups,
        columns=tuple(columns),
        sparse_family=sparse_family,
        ignored={name: ignored[name] for name in names if name in ignored},
        text=_text(options),
    )
    guessed = [] if wishes.target or wishes.no_target else [_guess_note(label)]
    ordered = ordering.notes(each for each in columns if each.name not in wishes.order)
    repeated = [] if wishes.groups else _repeat_notes(cells, recipe.ignored)
    notes = *guessed, *_ignored_notes(recipe.ignored), *repeated, *lost, *ordered
    return Decision(recipe, table, cells, notes)


def _judged(
    cells: Mapping[str, RawColumn], names: list[str], table: RawTable, rows: int
) -> dict[str, Role]:
    """What each of these columns is, by its own cells."""
    each = each_column(lambda name: roles.judge(cells[name], rows, table.named), names, table.rows)
    found = dict(zip(names, each, strict=True))
    for name in roles.indices(cells, found, table.named):
        found[name] = found[name]._replace(reason=INDEX)
    return found


def _guess_note(label: str | None) -> str:
    if label:
        return f"Took {label!r} as the target; --target names another."
    return "Took no column as the target; --target names one."


def _text(options: ReadOptions) -> Text:
    return Text(
        options.text_family,  # type: ignore[arg-type]
        options.presence,
        options.min_df,
        options.ngrams,
        options.stop_words,
    )


def _wishes(table: RawTable, options: ReadOptions) -> _Wishes:
    names = table.names
    # Nobody means an empty column or an index by "first" and "last".
    empty = {name for name, column in table.cells.items() if column.null_count == table.rows}
    if partial := options.unlabelled == "use":  # but then the target itself may be empty
        empty = set(filter(UNNAMED.fullmatch, empty))
    filled = [name for name in names if name not in empty and table.aside.get(name) != INDEX]

    def find(given: str | None) -> str | None:
        ends = given is not None and given not in names and given.lower() in ("first", "last")
        return None if given is None else naming.find(given, filled if ends and filled else names)

    def select(given: Sequence[str]) -> set[str]:
        return {name for each in given for name in naming.select(each, names)}

    families: dict[str, FamilyChoice] = {}
    patterns: dict[str, FamilyChoice] = {}
    for given, family in options.families.items():
        into = patterns if naming.is_pattern(str(given), names) else families
        into |= dict.fromkeys(select([str(given)]), _known(family))
    order = {name: levels for given, levels in options.order.items() for name in select([given])}
    no_target = partial and options.target == "none" and "none" not in names
    label, groups = (
        None if no_target else find(options.target) or table.target,
        find(options.groups),
    )
    if groups and groups == label:
        raise UserError(f"{label!r} cannot be both the target and the groups.")
    drop, keep = select(options.drop), select(options.keep)
    missing = naming.by_column(options.missing, names)
    return _Wishes(label, no_target, groups, drop, keep, families, patterns, order, missing)


def _known(family: object) -> FamilyChoice:
    if isinstance(family, OwnFamily):
        return family
    if callable(family):
        raise UserError("A function is not a family. Decorate it with @bayescmp.Likelihood.")
    if is_path(name := str(family).strip()):
        return name
    if name.lower() not in FAMILIES:
        raise unknown("family", name.lower(), FAMILIES)
    return name.lower()


def _settle_matrix(table: RawTable, wishes: _Wishes) -> tuple[RawTable, FamilyChoice | None]:
    """A matrix stays sparse if it holds every feature, and one family serves them all."""
    aside = {wishes.target, wishes.groups, *(table.aside.keys() - wishes.keep)}
    table = table.densified(aside.union(wishes.missing, wishes.order))
    if table.matrix is None:
        return table, None
    asked = wishes.patterns | wishes.families
    families = {asked.get(name) for name in table.matrix_names if name not in wishes.drop}
    alone = (wishes.drop | aside).issuperset(table.cells)
    if alone and len(families) == 1 and not families & {"categorical", "text"}:
        if (family := families.pop()) != "auto":
            return table, family or _matrix_family(table.matrix)
        if (usual := under_auto(_matrix_family(table.matrix))) != "auto":
            return table, usual
    return table.densified(table.matrix_names), None


def _matrix_family(matrix: sparse.csr_array) -> str:
    values = matrix.data[np.isfinite(matrix.data)]
    if ((values == 0) | (values == 1)).all():
        return "bernoulli"
    measured = 2 * matrix.nnz > np.prod(matrix.shape) and not roles.is_whole(values)
    return "gaussian" if measured or (values < 0).any() else "multinomial"


def _overridden(cells: RawColumn, role: Role, table: RawTable, wishes: _Wishes) -> Role:
    if family := wishes.families.get(name := cells.name):
        usual = "ordinal" if name in wishes.order else table.declared.get(name, role.family)
        return Role(under_auto(usual) if family == "auto" else family, None, role.numeric)
    if name in wishes.order:
        matched = wishes.patterns.get(name, "ordinal")
        return Role(matched if is_ranked(matched) else "ordinal")
    if declared := table.declared.get(name):
        role = Role(declared, role.reason if role.reason == copies.REASON else None, role.numeric)
    role = role._replace(reason=table.aside.get(name, role.reason))
    if (family := wishes.patterns.get(name)) == "auto":
        role = role._replace(family=under_auto(role.family))
    elif family and (
        family == "categorical"
        or role.numeric != (family == "text")
        or (is_ranked(family) and cells.declared is not None)
    ):
        # A word that never occurs is still part of a multinomial's vocabulary.
        counted = family == "multinomial" and role.reason == "constant"
        role = Role(family, None if counted else role.reason, role.numeric)
    return role._replace(reason=None) if name in wishes.keep else role


def _last_resort(role: Role) -> Role:
    """With nothing else to learn from, short phrases are text and 1, 2, 3 ... is a measurement."""
    phrases = role.reason == IDENTIFIER and role.family == "text"
    return role._replace(reason=None) if phrases or role.reason == ROW_NUMBER else role


def _column(
    cells: RawColumn, role: Role, table: RawTable, wishes: _Wishes, keep_case: bool
) -> Column:
    name, family = cells.name, role.family
    if name in wishes.order:
        return ordering.stated(cells, family, wishes.order[name], keep_case)
    # Among numbers a word such as "5more" is a level, which must not become a missing cell.
    worded = is_ranked(family) and not role.numeric
    worded = worded and bool(len(cells.parsed.strays) or roles.are_grades(cells))
    if worded or (is_ranked(family) and cells.declared is not None):
        return ordering.declared(cells, family, name in table.merely_sorted, keep_case)
    if family == "text":
        return Column(name, family)
    if family == "categorical" or (family == "bernoulli" and not role.numeric):
        return _levelled(cells, family, keep_case)
    if len(strays := cells.parsed.strays) > len(cells.finite):
        raise UserError(
            f"{name!r} cannot be {kind_name(family)}: it holds words such as {strays[0].as_py()!r}."
        )
    return Column(name, family, decimal=cells.decimal, unit=units.of(cells))


def _levelled(cells: RawColumn, family: FamilyChoice, keep_case: bool) -> Column:
    name = cells.name
    limits.check(len(cells.encoded.dictionary), limits.LEVELS, f"levels in {name!r}", "Use --drop.")
    keep_case = keep_case or case_matters(cells.counts, least=1)
    levels = cells.declared or sorted(group[0] for group in variants(cells.counts, keep_case))
    if family == "categorical":
        return Column(name, family, tuple(levels), cells.declared is not None, keep_case)
    if len(levels) != 2:
        raise UserError(f"{name!r} cannot be bernoulli: it has {len(levels):,} levels, not two.")
    levels = sorted(levels, key=lambda level: level.lower() not in _FALSE)
    return Column(name, family, tuple(levels), True, keep_case)


def _lost_levels(columns: list[RawColumn]) -> list[str]:
    """A note on the columns of words in which a mark such as "NA" may have been meant as one."""
    words = {cells.name: cells.doubtful_marks for cells in columns if cells.doubtful_marks}
    return [missing_advice(words)] if words else []


def _repeat_notes(cells: Mapping[str, RawColumn], ignored: Mapping[str, str]) -> list[str]:
    """On an identifier that has two rows or more on average, and so may name a subject."""
    for name in (name for name, reason in ignored.items() if reason == IDENTIFIER):
        own = cells[name]
        filled = own.finite if is_typed(own.column) else own.encoded.indices.drop_null()
        if (each := len(filled) / len(pd.unique(np.asarray(filled)))) >= 2:
            return [
                f"Each {name!r} has about {each:.0f} rows. If those are of one subject, pass"
                f" --groups {name!r}, or the scores will be too good."
            ]
    return []


def _nothing_left(ignored: Mapping[str, str]) -> str:
    if not ignored:
        return "The file has only one column. If it has more, name the separator with --sep."
    reasons = listing(f"{name} ({reason})" for name, reason in ignored.items())
    return f"No column is left to learn from. Set aside: {reasons}. Use --keep to keep one."


def _ignored_notes(ignored: Mapping[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in ignored.items():
        if reason not in ("dropped", "the groups"):
            by_reason.setdefault(reason, []).append(repr(name))
    return [f"Set aside {listing(names)}: {reason}." for reason, names in by_reason.items()]
