"""What an analysis is given, and what it gives back."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayescmp.data.dataset import Dataset
from bayescmp.data.kinds import has_closed_form, kind_name
from bayescmp.errors import UserError, listing
from bayescmp.evaluation.tuning import choose
from bayescmp.methods.base import Method, Tuned
from bayescmp.methods.fitting import fit_rows, shares_encoding
from bayescmp.methods.table import METHODS, PRIOR, among
from bayescmp.methods.unlabelled import uses_unlabelled
from bayescmp.models.frequentist import FrequentistNB
from bayescmp.models.named_priors import class_names

if TYPE_CHECKING:
    from bayescmp.evaluation.validation import Validation


@dataclass(frozen=True, eq=False)
class Context:
    """One dataset, seed and group of settings, and one method where the analysis is per method.

    The analyses that are given the same context share its one fit to all the rows.
    """

    dataset: Dataset
    splits: "Validation | None"  # None where too few rows have a label to score on
    settings: Mapping[str, Any]  # dotted keys; one that is absent takes its default
    seed: int
    method: Method = METHODS["exact"]  # which stands in where the analysis is not per method
    progress: Callable[..., object] | None = None  # passed to `Validation.predict`

    @property
    def scored(self) -> bool:
        return self.splits is not None

    @property
    def validation(self) -> "Validation":
        if self.splits is None:
            raise UserError("This needs labelled rows of two classes.")
        return self.splits

    def checked(self) -> Self:
        """With the prior's names checked against all the rows. The labelled may lack some."""
        if not (self.splits and self.dataset.unlabelled and among(self.settings, PRIOR)):
            return self
        self.splits.all_rows.encoded(self.estimator("exact"))
        return replace(self, settings={**self.settings, "prior.allow_new": True})

    def with_classes[T](self, model: T) -> T:
        """Where the labels lack a class, a model with no prior takes those of the study's."""
        prior = self.estimator("exact").prior
        if prior and not self.scored and isinstance(model, FrequentistNB) and model.classes is None:
            model.set_params(classes=list(class_names(prior).values()) or None)
        return model

    @cached_property
    def fits_unlabelled(self) -> bool:
        """Whether `model` learns from rows without a label, and so has no closed form."""
        return bool(self.dataset.unlabelled) and uses_unlabelled(self.estimator())

    def estimator(self, method: str | None = None) -> Any:
        """Not yet fitted: the method named, or else the context's own."""
        return (METHODS[method] if method else self.method).estimator(self.settings, self.seed)

    @cached_property
    def model(self) -> Any:
        """The context's method, fitted to all the rows."""
        model, rows = self.with_classes(self.estimator()), np.arange(len(self.dataset.y))
        if isinstance(model, Tuned):
            model = model.candidates[choose(model, self.validation, rows).candidate]
        if self.dataset.unlabelled and uses_unlabelled(model):
            whole = self.dataset.with_unlabelled()
            with warnings.catch_warnings(action="ignore"):  # the report says what they would
                return fit_rows(model, whole, np.arange(len(whole.y)))
        validation = self.validation
        if not shares_encoding(model, self.dataset):
            return fit_rows(model, self.dataset, rows)
        return model.adopt(
            model.train(model.prepare(validation.seen_by(model).design), validation.y)
        )

    @cached_property
    def sampled_families(self) -> list[str]:
        """The names of those in use that have no closed form."""
        families = self.dataset.column_families()
        return list(dict.fromkeys(kind_name(f) for f in families if not has_closed_form(f)))

    def left_out(self, study: str) -> tuple[str, ...]:
        """A note on those families, for a study that needs a closed form."""
        names = listing(self.sampled_families)
        note = f"{study} leaves out the {names} columns, which have no closed form."
        return (note,) if names else ()

    @property
    def all_sampled(self) -> bool:
        families = self.dataset.column_families()
        return bool(families) and not any(map(has_closed_form, families))

    @property
    def level(self) -> float:
        """The probability of every interval."""
        return self.settings.get("level", 0.95)

    def options(self, prefix: str) -> dict[str, Any]:
        """The settings named `prefix.key`, by key."""
        parts = ((key.partition("."), value) for key, value in self.settings.items())
        return {key: value for (head, _, key), value in parts if head == prefix}


@dataclass(frozen=True, eq=False)
class Output:
    """Tables have a plain index, and name classes, columns and levels by their text."""

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
