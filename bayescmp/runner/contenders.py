"""The methods of a study: from names, tables and classifiers to methods under labels."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from bayescmp.errors import UserError, listing, unknown
from bayescmp.methods.base import Method
from bayescmp.methods.table import METHODS, setting_of
from bayescmp.runner.candidates import tuned_given, tuned_named
from bayescmp.runner.earlier import with_earlier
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
    tune, inner = table.pop("tune", None), {}
    if (folds := table.pop("inner_folds", None)) is not None:
        with at("inner_folds"):
            if tune is None:
                raise UserError("This affects only a method that has `tune`.")
            inner["inner_folds"] = read_setting("inner_folds", folds)
    if "estimator" in table:
        return _classifier(label, table, tune, folder, at)._replace(settings=inner)
    if "method" not in table:
        raise UserError(f"Give an `estimator`, or a `method`: {listing(METHODS, 20)}.")
    name = converted(table.pop("method"), TEXT)
    method: Method | None = METHODS.get(name.strip().lower())
    if not method:
        raise unknown("method", name, METHODS)
    own, typed = {}, flattened(table)
    if "prior.from" in typed:  # which stands for more keys than a label has room for
        label = label or _described(method.name, typed)
    for key, value in with_earlier(typed, folder).items():
        with at(key):
            own[key] = read_setting(key, value, {"label": TEXT, "tune": None})
            if setting_of(key) not in method.settings:
                takes = listing(method.settings, 20) or "no settings"
                raise UserError(f"This does not affect {method.name}, which takes {takes}.")
    if tune is not None:
        with at("tune"):
            method = tuned_named(method, tune, own)
    own |= inner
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


def _classifier(label: str, table: Settings, tune: object, folder: Path, at: At) -> Contender:
    from bayescmp.methods.given import given_method

    named, params = table.pop("estimator"), table.pop("params", {})
    if not isinstance(params, Mapping):
        raise UserError(f"`params` must be a table, not {params!r}.")
    if twice := params.keys() & table.keys():
        raise UserError(f"{listing(sorted(twice))} is given both inline and in `params`.")
    params = {**params, **table}
    try:
        name, method = given_method(named, params, folder)
    except UserError as error:
        raise UserError(f"{label}: {error}" if label else str(error)) from error
    made: Method = method
    if tune is not None:
        name = f"tuned {name}"
        with at("tune"):
            made = tuned_given(
                method, tune, params, lambda more: given_method(named, params | more, folder)[1]
            )
    return Contender(label or _described(name, params), made, {}, not label)


def _described(name: str, settings: Mapping[str, object]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in settings.items())
    return f"{name} ({listed})" if settings else name
