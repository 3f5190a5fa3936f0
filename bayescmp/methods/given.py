"""A classifier that the user brings, as an object or as "package.module:Name"."""

import pickle
import re
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from inspect import signature
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import cloudpickle
from sklearn.base import clone

from bayescmp.errors import UserError
from bayescmp.methods.base import Ability, Classifier, Method
from bayescmp.methods.fingerprint import fingerprint
from bayescmp.methods.fitting import blamed, check_classifier, final_name, is_ours, seeded, shown
from bayescmp.methods.table import METHODS, NamedMethod
from bayescmp.models.base import NaiveBayes

_LONGEST_DESCRIPTION = 1_000


class _Parcel:
    """Carries a classifier to a worker, which opens it on use: a failure is then one cell's."""

    def __init__(self, model: Classifier, folder: str | None) -> None:
        self.model, self._folder, self._pickled = model, folder, b""

    @cached_property
    def model(self) -> Classifier:
        _search_first(self._folder)
        with blamed("The classifier could not be loaded in a worker"):
            return pickle.loads(self._pickled)

    def __getstate__(self) -> dict[str, object]:
        if not self._pickled:
            with blamed(f"{final_name(self.model)} could not be sent to a worker"):
                self._pickled = _pickled(self.model, self._folder)
        return {"_folder": self._folder, "_pickled": self._pickled}


def _pickled(model: Classifier, folder: str | None) -> bytes:
    """With the code of the modules in `folder`, which a worker may lack or hold an old copy of."""
    with ExitStack() as registered:
        for name, module in list(sys.modules.items()) if folder else ():
            stem, file = Path(str(folder), *name.split(".")), getattr(module, "__file__", None)
            beside = file in (f"{stem}.py", str(stem / "__init__.py"))
            if beside and name.partition(".")[0] != "bayescmp":
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(model)


@dataclass(frozen=True, eq=False)
class GivenMethod(Method):
    """Its parameters are its own, so it reads no setting of the study."""

    parcel: _Parcel
    fingerprint: str
    arguments: tuple[str, ...]  # of the class or factory that made it, if one did

    def estimator(self, settings: Mapping[str, object], seed: int) -> Classifier:
        return seeded(self.parcel.model, seed)

    @property
    def key(self) -> str:
        return self.fingerprint

    @property
    def description(self) -> str:
        return shown(self.parcel.model)[:_LONGEST_DESCRIPTION]

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            f"{self.name} has no predict_proba, so its probabilities come from scikit-learn's "
            "CalibratedClassifierCV, fitted to the training rows."
        )
        return () if hasattr(self.parcel.model, "predict_proba") else (note,)


def given_method(
    named: object, params: Mapping[str, object], folder: Path
) -> tuple[str, GivenMethod]:
    """A label and a method, from a classifier, a class, a factory, or the path to one of them.

    A module in `folder` can be imported.
    """
    found, beside = _imported(named, folder) if isinstance(named, str) else (named, None)
    model = _built(found, params)
    label = named.rpartition(":")[2] if isinstance(named, str) else final_name(model)
    name, abilities = final_name(model), Ability.NONE
    if not (like := _namesake(model)):
        summary = "a classifier that the study supplied"
    elif _is_variant(model):  # which the analyses of the shared encoding would not fit
        summary = f"a variant of {like.name}"
        abilities = like.abilities & (Ability.SAMPLED | Ability.WEIGHTS)
    else:
        name, summary, abilities = like.name, like.summary, like.abilities
    school = like.school if like else "reference"
    parcel, key = _Parcel(model, beside), fingerprint(model)
    return label, GivenMethod(name, summary, school, abilities, (), parcel, key, _arguments(found))


def _namesake(model: Classifier) -> NamedMethod | None:
    """The named method that this is, but for its settings and families."""
    for kind, method in product(type(model).__mro__, METHODS.values()):  # the nearest class first
        fixed = method.defaults.keys() - {*method.settings, "families"}
        agrees = (getattr(model, name, None) == method.defaults[name] for name in fixed)
        named = method.home.endswith(f":{kind.__name__}")  # spares importing the others
        if named and resolve_name(method.home) is kind and all(agrees):
            return method
    return None


def _is_variant(model: Classifier) -> bool:
    """Whether it is a user's subclass, or has families of its own."""
    if not is_ours(kind := type(model)):
        return True
    return model.get_params().get("families") not in (None, kind().get_params().get("families"))


def _imported(path: str, folder: Path) -> tuple[object, str | None]:
    """What `path` names, and the folder if the module is there."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", path):
        raise UserError(f'Write an estimator as "package.module:Name", not {path!r}.')
    package, place = re.split("[.:]", path)[0], str(folder.resolve())
    invalidate_caches()
    spec = PathFinder.find_spec(package, [place])
    if spec and spec.origin and package in sys.modules:
        loaded = getattr(sys.modules[package], "__file__", None)
        if not loaded or Path(loaded).resolve() != Path(spec.origin).resolve():
            raise UserError(f"Another module is already called {package!r}. Rename yours.")
    _search_first(beside := place if spec else None)
    with blamed(f"Cannot import {path!r}"):
        return resolve_name(path), beside


def _search_first(folder: str | None) -> None:
    if folder and folder not in sys.path:
        sys.path.insert(0, folder)


def _is_maker(found: object) -> bool:
    return isinstance(found, type) or (callable(found) and not hasattr(found, "fit"))


def _arguments(found: Any) -> tuple[str, ...]:
    return tuple(signature(found).parameters) if _is_maker(found) else ()


def _built(found: Any, params: Mapping[str, object]) -> Classifier:
    """A checked copy. A class or factory takes the parameters, but for those like `step__C`."""
    later = dict(params)
    if _is_maker(found):
        with blamed(f"Cannot make {getattr(found, '__name__', 'the classifier')}"):
            found = found(**{name: later.pop(name) for name in params if "__" not in name})
    check_classifier(found)
    with blamed(f"Cannot set up {final_name(found)}"):
        model = clone(found)
        for name, value in later.items():
            # TOML has no tuples, which some parameters insist on.
            as_tuple = isinstance(value, list) and isinstance(model.get_params().get(name), tuple)
            model.set_params(**{name: tuple(value) if as_tuple else value})  # type: ignore[arg-type]
        if isinstance(model, NaiveBayes):
            model.rules()
        elif hasattr(model, "_parameter_constraints"):
            model._validate_params()
    return model
