"""The names of the methods, and the estimator behind each. Importing this loads nothing heavy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from bayescmp.errors import unknown

if TYPE_CHECKING:
    from bayescmp.models.base import NaiveBayes

PRIOR = tuple(f"prior.{key}" for key in ("alpha", "class_alpha", "mean", "kappa", "shape", "rate"))
_SAMPLER = ("draws", "chains")


class Method(NamedTuple):
    summary: str
    estimator: str  # its public name
    settings: tuple[str, ...]  # the keys that affect it
    defaults: Mapping[str, Any] = {}  # where they differ from the estimator's
    sampled: bool = False


METHODS = {
    "mle": Method("maximum likelihood", "FrequentistNB", ("ddof", "class_prior")),
    "smoothed": Method(
        "plug-in estimate with additive smoothing",
        "FrequentistNB",
        ("smoothing", "class_smoothing", "ddof", "class_prior"),
        {"smoothing": 1.0},
    ),
    "map": Method(
        "plug-in at the posterior mode", "BayesianNB", (*PRIOR, "class_prior"), {"inference": "map"}
    ),
    "exact": Method(
        "posterior predictive in closed form",
        "BayesianNB",
        (*PRIOR, "class_prior"),
        {"inference": "exact"},
    ),
    "pymc": Method(
        "the same model and priors, sampled in PyMC",
        "BayesianNB",
        (*PRIOR, *_SAMPLER, "class_prior"),
        {"inference": "pymc"},
        sampled=True,
    ),
    "hierarchical": Method(
        "the priors' own parameters learnt, sampled in PyMC",
        "BayesianNB",
        ("prior.class_alpha", *_SAMPLER, "class_prior"),
        {"inference": "hierarchical"},
        sampled=True,
    ),
    "weighted": Method(
        "hierarchical terms with one learnt weight each", "WeightedNB", ("class_prior",)
    ),
    "complement": Method(
        "complement naive Bayes for counts", "ComplementNB", ("smoothing",), {"families": None}
    ),
}
DEFAULT_METHODS = ("mle", "smoothed", "exact", "pymc", "weighted")


def make_estimator(name: str, settings: Mapping[str, Any] = {}, seed: int = 0) -> "NaiveBayes":
    """An unfitted estimator, given dotted `settings`, of which it takes those that affect it."""
    import bayescmp

    if name not in METHODS:
        raise unknown("method", name, METHODS)
    method = METHODS[name]
    given = {key: settings[key] for key in method.settings if settings.get(key) is not None}
    arguments = {**method.defaults, **{key: given[key] for key in given if key not in PRIOR}}
    if prior := {key.removeprefix("prior."): given[key] for key in given if key in PRIOR}:
        arguments["prior"] = bayescmp.Prior(**prior)
    if method.sampled:
        arguments["random_state"] = seed
    estimator = getattr(bayescmp, method.estimator)(**arguments)
    estimator.rules()
    return estimator
