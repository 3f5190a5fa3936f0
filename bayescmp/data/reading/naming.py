"""Finding the columns that a user, or a recipe, means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from bayescmp.data.reading.raw import RawTable
from bayescmp.data.reading.spelling import name_key
from bayescmp.data.recipe import Recipe
from bayescmp.errors import UserError, listing, unknown


def find(given: str, names: Sequence[str]) -> str:
    """The column with this name, however it is spelt, or at this position.

    >>> [find(given, ["Body mass", "sex"]) for given in ("body_mass", "2", "last")]
    ['Body mass', 'sex', 'sex']
    """
    if given in names:
        return given
    wanted = name_key(given)
    alike = [name for name in names if name_key(name) == wanted]
    index = position(given)
    if 0 < abs(index) <= len(names):
        return names[index - 1 if index > 0 else index]
    if len(alike) == 1:
        return alike[0]
    if given == "0":
        raise UserError("Columns are counted from 1: the first is '1', or 'first'.")
    raise unknown("column", given, names)


def position(given: str) -> int:
    """Counted from 1, or back from -1. It is 0 where `given` is no position."""
    given = {"first": "1", "last": "-1"}.get(given.lower(), given)
    return int(given) if given.removeprefix("-").isdecimal() else 0


def is_pattern(given: str, names: Sequence[str]) -> bool:
    return any(sign in given for sign in "*?") and given not in names


def select(given: str, names: Sequence[str]) -> list[str]:
    """The columns that a pattern matches, or those named, with commas between."""
    if is_pattern(given, names):
        if matched := [name for name in names if fnmatchcase(name, given)]:
            return matched
    elif "," in given and given not in names:
        return [name for part in given.split(",") for name in select(part.strip(), names)]
    return [find(given, names)]


def by_column[T](given: Mapping[str, T], names: Sequence[str]) -> dict[str, T]:
    """The values under the table's own names. That of "*" is left to the caller."""
    return {name: v for each, v in given.items() if each != "*" for name in select(each, names)}


def align(table: RawTable, recipe: Recipe, labelled: bool, positional: bool) -> RawTable:
    """The table with the recipe's names. `positional` allows columns to be matched by order."""
    needed = [*recipe.features, *([recipe.target.name] if labelled else [])]
    present, wanted = set(table.names), set(needed)
    if table.named and present.issuperset(needed):
        return table
    spare = {name_key(name): name for name in table.names if table.named and name not in wanted}
    renamed = {
        spare[k]: name for name in needed if name not in present and (k := name_key(name)) in spare
    }
    matched = present.union(renamed.values()) if table.named else set()
    absent = [name for name in needed if name not in matched]
    if absent and positional:
        but_target = [name for name in recipe.names if name != recipe.target.name]
        for names in [recipe.names] if labelled else [recipe.names, but_target, needed]:
            if len(names) == len(table.names):
                renamed, absent = dict(zip(table.names, names, strict=True)), []
                break
        else:
            raise UserError(
                f"With no header, the file needs {len(recipe.names)} columns in the training data's"
                f" order, but it has {len(table.names)}."
            )
    if absent:
        advice = "" if table.named else " If the file has no header, pass --no-header."
        raise UserError(f"Columns of the training data are missing: {listing(absent)}.{advice}")
    return replace(
        table,
        cells={renamed.get(name, name): column for name, column in table.cells.items()},
        matrix_names=tuple(renamed.get(name, name) for name in table.matrix_names),
    )
