"""The methods that have names. Importing this loads nothing heavy."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from bayescmp.errors import UserError, unknown
from bayescmp.families.prior import Prior
from bayescmp.families.prior_keys import FIELDS, changed
from bayescmp.methods.base import Ability, Classifier, Method

if TYPE_CHECKING:
    from bayescmp.models.base import NaiveBayes

PRIOR = tuple(f"prior.{field}" for field in FIELDS if field != "family")
_MODEL = ("class_prior", "structure")
_SMOOTHING = ("smoothing", "class_smoothing", "variance_smoothing", "ddof", *_MODEL)
_EM = ("unlabelled", "unlabelled_weight", "restarts")
SAMPLER = ("draws", "chains")
_CLOSED_FORM = Ability.FROM_STATISTICS | Ability.LEAVE_ONE_OUT | Ability.ANY_COLUMNS


def setting_of(key: str) -> str:
    """The setting that a key is part of. A prior's keys go on with the user's own names.

    >>> setting_of("prior.columns.age.mean"), setting_of("recovery.sizes")
    ('prior.columns', 'recovery.sizes')
    """
    return ".".join(key.split(".", 2)[:2]) if key.startswith("prior.") else key


def among[T](settings: Mapping[str, T], names: Container[str]) -> dict[str, T]:
    """The keys that are part of the settings of these `names`, sorted."""
    return {key: settings[key] for key in sorted(settings) if setting_of(key) in names}


@dataclass(frozen=True, eq=False)
class NamedMethod(Method):
    """A class of this package, whose arguments are the method's settings."""

    home: str  # "module:Class", imported on use
    defaults: Mapping[str, object] = field(default_factory=dict)  # arguments, unless set

    def estimator(self, settings: Mapping[str, object], seed: int) -> Classifier:
        from bayescmp.methods.fitting import seeded

        given = {k: v for k, v in among(settings, self.settings).items() if v is not None}
        if prior := {key.removeprefix("prior."): given.pop(key) for key in among(given, PRIOR)}:
            given["prior"] = changed(Prior(), prior)
        estimator = resolve_name(self.home)(**{**self.defaults, **given})
        return seeded(estimator, seed) if self.can(Ability.SAMPLED) else estimator


_NAIVE_BAYES = (
    NamedMethod(
        "mle",
        "maximum likelihood",
        "frequentist",
        _CLOSED_FORM,
        ("ddof", *_MODEL, *_EM),
        "bayescmp:FrequentistNB",
        {"smoothing": 0.0, "class_smoothing": None, "variance_smoothing": 0.0},
    ),
    NamedMethod(
        "smoothed",
        "plug-in estimate with smoothed counts and variances",
        "frequentist",
        _CLOSED_FORM,
        (*_SMOOTHING, *_EM),
        "bayescmp:FrequentistNB",
        {"smoothing": 1.0, "variance_smoothing": 1.0},
    ),
    NamedMethod(
        "calibrated",
        "smoothed, with a temperature and class offsets from held-out training rows",
        "frequentist",
        Ability.ANY_COLUMNS,
        _SMOOTHING,
        "bayescmp:CalibratedNB",
    ),
    NamedMethod(
        "map",
        "plug-in at the posterior mode",
        "Bayesian",
        _CLOSED_FORM,
        (*PRIOR, *_MODEL, "unlabelled"),
        "bayescmp:BayesianNB",
        {"inference": "map"},
    ),
    NamedMethod(
        "exact",
        "posterior predictive in closed form",
        "Bayesian",
        _CLOSED_FORM | Ability.EXACT_POSTERIOR,
        (*PRIOR, *_MODEL),
        "bayescmp:BayesianNB",
        {"inference": "exact"},
    ),
    NamedMethod(
        "pymc",
        "posterior predictive, sampled in PyMC",
        "Bayesian",
        Ability.SAMPLED | Ability.FROM_STATISTICS | Ability.ANY_COLUMNS,
        (*PRIOR, *SAMPLER, *_MODEL, "unlabelled"),
        "bayescmp:BayesianNB",
        {"inference": "pymc"},
    ),
    NamedMethod(
        "hierarchical",
        "the priors' own parameters learnt, sampled in PyMC",
        "Bayesian",
        Ability.SAMPLED | Ability.ANY_COLUMNS,
        ("prior.class_alpha", "prior.allow_new", *SAMPLER, *_MODEL),
        "bayescmp:BayesianNB",
        {"inference": "hierarchical"},
    ),
    NamedMethod(
        "weighted",
        "hierarchical terms with one learnt weight each",
        "Bayesian",
        Ability.WEIGHTS | Ability.ANY_COLUMNS,
        _MODEL,
        "bayescmp:WeightedNB",
    ),
    NamedMethod(
        "stacked",
        "weighted, with terms for pairs of columns and for their covariance",
        "Bayesian",
        Ability.WEIGHTS | Ability.STACKS | Ability.ANY_COLUMNS,
        ("class_prior",),
        "bayescmp:StackedNB",
    ),
    NamedMethod(
        "complement",
        "complement naive Bayes for counts",
        "frequentist",
        Ability.FROM_STATISTICS,
        ("smoothing", "structure"),
        "bayescmp:ComplementNB",
        {"families": None},
    ),
    NamedMethod(
        "base_rate",
        "the classes' shares of the training rows, whatever the columns say",
        "reference",
        Ability.FROM_STATISTICS | Ability.LEAVE_ONE_OUT,
        (),
        "bayescmp.models.base_rate:BaseRate",
    ),
)
_OTHERS = (
    NamedMethod(
        "logistic",
        "scikit-learn's logistic regression",
        "reference",
        Ability.NONE,
        ("penalty",),
        "bayescmp.methods.references:Logistic",
    ),
    NamedMethod(
        "forest",
        "scikit-learn's random forest",
        "reference",
        Ability.NONE,
        ("n_estimators", "min_samples_leaf"),
        "bayescmp.methods.references:Forest",
    ),
)
METHODS = {method.name: method for method in (*_NAIVE_BAYES, *_OTHERS)}
SAVED_METHODS = tuple(method.name for method in _NAIVE_BAYES)
DEFAULT_METHODS = ("mle", "smoothed", "exact", "pymc", "weighted", "stacked")


def make_estimator(name: str, settings: Mapping[str, object] = {}, seed: int = 0) -> "NaiveBayes":
    """The unfitted estimator of a naive Bayes method, with its settings checked."""
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    if name not in SAVED_METHODS:
        raise UserError(
            f"{name} is a yardstick for `compare`, and only naive Bayes models can be saved. "
            f"Choose from: {', '.join(SAVED_METHODS)}."
        )
    estimator = cast("NaiveBayes", METHODS[name].estimator(settings, seed))
    estimator.rules()
    return estimator
