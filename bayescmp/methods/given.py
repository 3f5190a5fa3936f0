"""A classifier that the user brings, as an object or as "package.module:Name"."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sklearn.base import clone

from bayescmp.methods.base import Ability, Classifier, Method
from bayescmp.methods.fingerprint import fingerprint
from bayescmp.methods.fitting import blamed, check_classifier, final_name, is_ours, seeded, shown
from bayescmp.methods.importing import Parcel, imported
from bayescmp.methods.table import METHODS, NamedMethod
from bayescmp.models.base import NaiveBayes

_LONGEST_DESCRIPTION = 1_000


@dataclass(frozen=True, eq=False)
class GivenMethod(Method):
    """Its parameters are its own, so it reads no setting of the study."""

    parcel: Parcel[Classifier]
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
    found, beside = named, None
    if isinstance(named, str):
        found, beside = imported(named, folder, 'an estimator as "package.module:Name"')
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
    parcel, key = Parcel(model, final_name(model), beside), fingerprint(model)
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
