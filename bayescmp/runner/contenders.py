"""The methods of a study: from names, tables and classifiers to methods under labels."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from bayescmp.errors import UserError, listing, unknown
from bayescmp.methods.base import Method
from bayescmp.methods.table import METHODS
from bayescmp.runner.settings import TEXT, Settings, converted, flattened, items, read_setting

type At = Callable[[str], AbstractContextManager[None]]  # notes a mistake under a key, and goes on


class Contender(NamedTuple):
    """A method under a label, with the settings that hold for it alone."""

    label: str
    method: Method
    settings: Settings
    may_be_numbered: bool = False  # the label is only a classifier's name, which others may share


def entries(given: object) -> list[object]:
    """One for each method, from a list, from "all", or from a mapping of labels to methods."""
    if isinstance(given, Mapping) and not given.keys() & {"method", "estimator"}:
        return [_as_table(entry) | {"label": label} for label, entry in given.items()]
    return list(METHODS) if items(given) == ["all"] else items(given)


def contender(entry: object, folder: Path, at: At) -> Contender:
    table = _as_table(entry)
    label = converted(table.pop("label", None) or "", TEXT).strip()
    if "estimator" in table:
        return _classifier(label, table, folder)
    if "method" not in table:
        raise UserError(f"Give an `estimator`, or a `method`: {listing(METHODS, 20)}.")
    name = converted(table.pop("method"), TEXT)
    if not (method := METHODS.get(name.strip().lower())):
        raise unknown("method", name, METHODS)
    own = {}
    for key, value in flattened(table).items():
        with at(key):
            own[key] = read_setting(key, value, {"label": TEXT})
            if key not in method.settings:
                takes = listing(method.settings, 20) or "no settings"
                raise UserError(f"This does not affect {method.name}, which takes {takes}.")
    return Contender(label or _described(method.name, own), method, own)


def numbered(contenders: list[Contender]) -> list[Contender]:
    """With labels such as "SVC 2" for classifiers whose name is taken."""
    taken, distinct = {each.label for each in contenders if not each.may_be_numbered}, []
    for each in contenders:
        if each.may_be_numbered:
            labels = (f"{each.label} {number}" if number > 1 else each.label for number in count(1))
            each = each._replace(label=next(label for label in labels if label not in taken))
            taken.add(each.label)
        distinct.append(each)
    return distinct


def _as_table(entry: object) -> Settings:
    table = dict(entry) if isinstance(entry, Mapping) else {"method": entry}
    method = table.get("method", "")
    if "estimator" not in table and (not isinstance(method, str) or ":" in method):
        table["estimator"] = table.pop("method")
    return table


def _classifier(label: str, table: Settings, folder: Path) -> Contender:
    from bayescmp.methods.given import given_method

    named, params = table.pop("estimator"), table.pop("params", {})
    if not isinstance(params, Mapping):
        raise UserError(f"`params` must be a table, not {params!r}.")
    if twice := params.keys() & table.keys():
        raise UserError(f"{listing(sorted(twice))} is given both inline and in `params`.")
    try:
        name, method = given_method(named, params := {**params, **table}, folder)
    except UserError as error:
        raise UserError(f"{label}: {error}" if label else str(error)) from error
    return Contender(label or _described(name, params), method, {}, not label)


def _described(name: str, settings: Mapping[str, object]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in settings.items())
    return f"{name} ({listed})" if settings else name
