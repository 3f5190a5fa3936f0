"""What an analysis is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescmp.data.dataset import Dataset
from bayescmp.evaluation.tuning import choose
from bayescmp.methods.base import Method, Tuned
from bayescmp.methods.fitting import fit_rows, shares_encoding
from bayescmp.methods.table import METHODS

if TYPE_CHECKING:
    from bayescmp.evaluation.validation import Validation


@dataclass(frozen=True, eq=False)
class Context:
    """One dataset, seed and group of settings, and one method where the analysis is per method.

    The analyses that are given the same context share its one fit to all the rows.
    """

    dataset: Dataset
    validation: "Validation"
    settings: Mapping[str, Any]  # dotted keys; one that is absent takes its default
    seed: int
    method: Method = METHODS["exact"]  # which stands in where the analysis is not per method
    progress: Callable[..., object] | None = None  # passed to `Validation.predict`

    def estimator(self, method: str | None = None) -> Any:
        """Not yet fitted: the method named, or else the context's own."""
        return (METHODS[method] if method else self.method).estimator(self.settings, self.seed)

    @cached_property
    def model(self) -> Any:
        """The context's method, fitted to all the rows."""
        model, validation = self.estimator(), self.validation
        rows = np.arange(len(validation.y))
        if isinstance(model, Tuned):
            model = model.candidates[choose(model, validation, rows).candidate]
        if not shares_encoding(model, self.dataset):
            return fit_rows(model, self.dataset, rows)
        return model.adopt(
            model.train(model.prepare(validation.seen_by(model).design), validation.y)
        )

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
