"""The methods as the answer speaks of them: their schools, and their names in plain words."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bayescmp.data.kinds import has_closed_form
from bayescmp.methods.base import Ability
from bayescmp.methods.table import METHODS
from bayescmp.reporting.wording import exactly, sentence, shortened

# Within a school, the plainest comes first.
_TITLES = {
    "mle": "maximum likelihood",
    "smoothed": "",  # depends on the data
    "calibrated": "calibrated smoothing",
    "complement": "complement naive Bayes",
    "exact": "Bayes",
    "pymc": "sampled Bayes",
    "hierarchical": "Bayes with learnt priors",
    "map": "the posterior mode",
    "weighted": "Bayes with column weights",
    "stacked": "a stack tuned to predict",
    "base_rate": "the base rate",
    "logistic": "logistic regression",
    "forest": "a random forest",
}
_WITH_VARIANCES = {"gaussian", "lognormal", "auto"}  # and those with no closed form


@dataclass(frozen=True, eq=False)
class Cast:
    described: Mapping[str, Mapping[str, Any]]  # as `StudyView.described`
    settings: Mapping[str, Any] = field(default_factory=dict)
    families: Collection[str] | None = None  # of the data's columns, if they are known

    def method(self, label: str) -> str:
        return self.described[label]["method"] if label in self.described else "base_rate"

    def school(self, label: str) -> str:
        return self.described[label]["school"] if label in self.described else "reference"

    def of_school(self, school: str, labels: Iterable[str]) -> list[str]:
        """Those of `labels` in that school: the plainest first, and otherwise in their order."""
        places = {name: place for place, name in enumerate(_TITLES)}
        members = (label for label in labels if self.school(label) == school)
        return sorted(members, key=lambda label: places.get(self.method(label), len(places)))

    def calibrates(self, label: str) -> bool:
        """Learnt weights temper the probabilities, as calibrating does."""
        method = METHODS.get(self.method(label))
        return bool(method and method.can(Ability.WEIGHTS))

    def has_structure(self, label: str) -> bool:
        method = METHODS.get(self.method(label))
        return "structure" in method.settings if method else self.school(label) != "reference"

    def class_prior(self, label: str) -> str | None:
        """In words. None for a method that has no such setting."""
        own = self.described.get(label, {})
        if "class_prior" not in own.get("reads", ()):
            return None
        shares = {**self.settings, **own["settings"]}.get("class_prior")
        return exactly(shares) if shares else "learnt"

    def ran(self, method: str) -> bool:
        return any(each["method"] == method for each in self.described.values())

    def name(self, label: str) -> str:
        """Such as "maximum likelihood (mle)"."""
        method = self.method(label)
        title = self.smoothing(label) if method == "smoothed" else _TITLES.get(method)
        return f"{title} ({shortened(label)})" if title else shortened(label)

    def smoothing(self, label: str) -> str:
        """What a method that is `smoothed` does to these columns."""
        own = self.described[label]
        if self.families is None or own.get("description"):
            return "regularising"
        settings, families = {**self.settings, **own["settings"]}, set(self.families)
        spread = {x for x in families if x in _WITH_VARIANCES or not has_closed_form(x)}
        counts = families - spread and settings.get("smoothing") != 0
        if spread and settings.get("variance_smoothing") != 0:
            return "smoothing counts and variances" if counts else "shrinking the variances"
        return "smoothing the counts" if counts else "the plug-in estimate"

    def sentence(self, clause: str) -> str:
        """With a full stop, and a capital unless that would change a label."""
        labels = tuple(f"{shortened(x)}{y}" for x in self.described for y in " ,'")
        titles = tuple(f"{title} (" for title in _TITLES.values())
        labelled = clause.startswith(labels) and not clause.startswith(titles)
        return f"{clause if labelled else sentence(clause)}."
