"""Which methods learn from rows that have no label. Importing this loads nothing heavy."""

from collections.abc import Mapping

from bayescmp.methods.base import Classifier, Method, Tuned
from bayescmp.methods.table import NamedMethod
from bayescmp.methods.tuned import TunedMethod


def uses_unlabelled(estimator: Classifier | Tuned) -> bool:
    """It does if one of its candidates does, or a step of its pipeline."""
    if isinstance(estimator, Tuned):
        return any(map(uses_unlabelled, estimator.candidates))
    params = estimator.get_params()
    return any(params[key] == "use" for key in params if key.split("__")[-1] == "unlabelled")


def asks_for_unlabelled(method: Method, settings: Mapping[str, object]) -> bool:
    """The same of a method under a study's settings."""
    if isinstance(method, TunedMethod):
        return any(asks_for_unlabelled(x, {**settings, **own}) for x, own in method.candidates)
    if isinstance(method, NamedMethod):
        return "unlabelled" in method.settings and settings.get("unlabelled") == "use"
    return uses_unlabelled(method.estimator(settings, 0))
