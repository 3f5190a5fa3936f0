"""Each method's settings where the study gives none.

They are stored with the results, since the version that draws a report may have other defaults.
"""

from typing import cast

from bayescmp.families.prior import Prior
from bayescmp.families.prior_keys import FIELDS, as_keys
from bayescmp.methods.base import Classifier, Method
from bayescmp.methods.fitting import is_ours, shown
from bayescmp.methods.given import GivenMethod
from bayescmp.methods.tuned import INNER_FOLDS, TunedMethod

_LONGEST = 200
_USUAL = {name: getattr(Prior(), name) for name in FIELDS[: FIELDS.index("columns")]}


def defaults(method: Method) -> dict[str, str | None]:
    """As text, by key. For a user's classifier, they are all its parameters."""
    if isinstance(method, TunedMethod):
        plain, tuned = method.candidates[0]
        fixed = {key: text for key, text in defaults(plain).items() if key not in tuned}
        return fixed | {"inner_folds": str(INNER_FOLDS)}
    if isinstance(method, GivenMethod):
        return _parameters(method.parcel.model)
    every = _parameters(cast(Classifier, method.estimator({}, 0)))
    return {key: every[key] for key in method.settings if key in every}


def _parameters(model: Classifier) -> dict[str, str | None]:
    """A step of a pipeline is named by its class, as its own parameters follow."""
    params = model.get_params()
    if is_ours(type(model)) and "prior" in params:
        keys = as_keys(params.pop("prior") or Prior())
        params |= {f"prior.{key}": value for key, value in (_USUAL | keys).items()}
    return {key: _text(value) for key, value in params.items() if key.split("__")[-1] != "steps"}


def _text(value: object) -> str | None:
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value).__name__
    text = shown(value)
    return None if value is None else text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
