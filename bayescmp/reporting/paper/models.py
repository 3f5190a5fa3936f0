"""Each method with every setting and prior that was in force, in words."""

from collections.abc import Iterator, Mapping

from bayescmp.data.kinds import has_closed_form
from bayescmp.data.options import FAMILIES
from bayescmp.families.base import Hyperprior
from bayescmp.families.gaussian import FLOOR, Gaussian
from bayescmp.families.learnt_wishart import HYPERPRIORS
from bayescmp.families.poisson import Poisson
from bayescmp.families.proportions import Proportions
from bayescmp.methods.table import among
from bayescmp.reporting.paper import weights
from bayescmp.reporting.views import StudyView
from bayescmp.reporting.wording import exactly, joined

_LONGEST_PRIORS = 600  # characters; an earlier study's posterior can name every word
_UNSET = {
    "class_prior": "learnt",
    "class_smoothing": "smoothing",
    "prior.mean": "the column's mean",
    "prior.rate": "scaled to the column",
}
_PRIORS = (
    "The priors are Dirichlet(class_alpha) on the classes, Dirichlet(alpha) on a column's levels "
    "or words, Gamma(shape, rate) on a Poisson rate and on a Gaussian's precision t, and "
    "Normal(mean, 1 / (kappa t)) on its mean. A rate that is scaled to the column is shape times "
    "half its variance, or for Poisson counts shape over its mean, from the training rows alone."
)
_LEARNT = {
    "Dirichlet": Proportions.hyperpriors,
    "Gaussian": Gaussian.hyperpriors,
    "Poisson": Poisson.hyperpriors,
}
_STRUCTURES = {
    "tan": (
        "With structure = tan (tree-augmented naive Bayes), each column also depends on one other. "
        "The tree is Chow and Liu's, on mutual information given the class; under a learnt prior "
        "it is the forest of the highest marginal likelihood. Missing cells are summed out."
    ),
    "aode": (
        "With structure = aode (averaged one-dependence estimators), the joint probability is the "
        "mean over models in each of which one column is the parent of all the others."
    ),
    "lda": (
        "With structure = lda, the Gaussian columns are jointly normal, with one covariance for "
        "all the classes."
    ),
    "qda": (
        "With structure = qda, the Gaussian columns are jointly normal, with a covariance for each "
        "class."
    ),
}
_COVARIANCES = (
    "Missing cells are integrated out in predicting; in training, each correlation comes from the "
    "rows that have both columns, adjusted to keep the matrix positive definite. Where an "
    "estimated covariance is singular, a direction with no variance gets "
    f"{FLOOR:g} of the columns' own."
)
_WISHART = (
    "A covariance S of p columns has the prior inverse Wishart(2 shape + p - 1, diag(2 rate)), "
    "and a mean vector Normal(mean, S / kappa)."
)
_LEARNT_WISHART = (
    "A covariance's learnt prior is inverse Wishart, centred on the variances within the classes, "
    "and under qda on their pooled correlations too; its kappa is set by moments."
)
_TABLES = (
    "Under tan and aode, numeric columns are cut into at most 10 quantile bins, and a learnt prior "
    "shrinks each table to the column's parentless one. Bins and edges come from each split's "
    "training rows alone."
)


def sentences(study: StudyView) -> Iterator[str]:
    manifest = study.results.manifest
    # Not those that failed, or did not suit the data.
    labels = study.compared
    recorded = {x: keys for x, keys in manifest.get("defaults", {}).items() if x in labels}
    for label in labels:
        described = study.described[label]
        settings = _in_force(study, label, recorded.get(label, {}))
        listed = ", ".join(f"{key} = {value}" for key, value in settings.items())
        about = f" ({described['description']})" if described["description"] else ""
        what = described["summary"] or described["method"]
        yield f"{label}: {what}{about}{f', with {listed}' if listed else ''}."
    if "defaults" not in manifest:
        yield f"Any other setting had its default in bayescmp {manifest['version']}."
    if study.baseline and study.baseline not in study.methods:
        yield f"The baseline, {study.baseline}, gives each class its share of the training rows."
    if any("inner_folds" in keys for keys in recorded.values()):
        yield (
            "Tuning took the values with the least log loss over inner_folds stratified folds of "
            "each split's training rows alone, with any groups kept whole."
        )
    if any(keys.keys() & {"prior.alpha", "prior.shape"} for keys in recorded.values()):
        yield _PRIORS
        yield from _own_priors(study)
    if len(study.table("chosen_families")):
        yield (
            "A column left to auto was modelled as Gaussian, lognormal or binned, whichever best "
            "predicted the class from that column, by leave-one-out log loss within each split's "
            "training rows."
        )
    kinds = {study.methods[label].removeprefix("tuned ") for label in labels}
    yield from _structures(study, kinds)
    if kinds & {"logistic", "forest"}:
        yield (
            "For the package's logistic regression and forest, numbers were imputed by the median "
            "(with an indicator) and scaled, levels one-hot encoded, and word counts taken as "
            "log(1 + count), all learnt from the training rows."
        )
    if kinds & {"hierarchical", "weighted", "stacked"}:
        yield _hyperpriors(study, _LEARNT)
    yield from weights.sentences(study, kinds)


def _structures(study: StudyView, kinds: set[str]) -> Iterator[str]:
    table = study.table("structure")
    used = set(table["structure"]) if len(table) else set()
    used |= {x.value for x in study.table("tuning").itertuples() if x.setting == "structure"}
    yield from (text for name, text in _STRUCTURES.items() if name in used)
    if used & {"tan", "aode"}:
        yield _TABLES
    if used & {"lda", "qda"}:
        yield _COVARIANCES
        if kinds & {"map", "exact", "pymc"}:
            yield _WISHART
        if kinds & {"hierarchical", "weighted"}:
            yield f"{_LEARNT_WISHART} {_hyperpriors(study, {'Wishart': HYPERPRIORS})}"
    if len(table) and (table["note"] != "").any():
        yield "Columns that a structure does not take, or that are past its limits, stayed naive."


def _in_force(study: StudyView, label: str, defaults: Mapping[str, str | None]) -> dict[str, str]:
    """A method's own setting overrides a dataset's, that the grid, and the grid the study's."""
    manifest, described = study.results.manifest, study.described[label]
    texts = {key: text or _UNSET.get(key, "None") for key, text in defaults.items()}
    options = {key: None for about in manifest["datasets"].values() for key in about["options"]}
    for key in among({**study.settings, **options}, described["reads"]):
        if key in study.settings:
            swept = key in study.keys
            texts[key] = "(varied)" if swept else exactly(study.settings[key])
        apart = [
            f"{exactly(about['options'][key])} on {name}"
            for name, about in manifest["datasets"].items()
            if key in about["options"]
        ]
        if apart:
            texts[key] = f"{texts.get(key, 'its default')} (but {joined(apart, len(apart))})"
    texts |= {key: exactly(value) for key, value in described["settings"].items()}
    by_column = among(texts, ["prior.columns"])
    if sum(map(len, [*by_column, *by_column.values()])) > _LONGEST_PRIORS:
        texts = {key: text for key, text in texts.items() if key not in by_column}
        texts["prior.columns"] = "(as listed in manifest.json)"
    return texts


def _own_priors(study: StudyView) -> Iterator[str]:
    """Of the families that have no closed form."""
    table = study.table("families")
    used = table["family"].unique() if len(table) else ()
    for name in (name for name in used if not has_closed_form(name)):
        source = "bayescmp's manual" if name in FAMILIES else "its declaration"
        yield f"The {name} columns have instead the likelihood and priors given in {source}."


def _hyperpriors(study: StudyView, families: Mapping[str, tuple[Hyperprior, ...]]) -> str:
    if not study.is_current:
        return (
            f"Learnt priors have the hyperpriors of bayescmp {study.results.manifest['version']}."
        )
    listed = [
        f"{name} {each.name.replace('_', ' ')} ({each.centre:g}, {each.spread:g})"
        for name, hyperpriors in families.items()
        for each in hyperpriors
    ]
    return f"Learnt priors have log-normal hyperpriors (centre, sd of the log): {joined(listed)}."
