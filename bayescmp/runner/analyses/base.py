"""What an analysis is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescmp.data.dataset import Dataset
from bayescmp.models.methods import make_estimator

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
    method: str | None = None  # a name in METHODS, not a label
    progress: Callable[..., object] | None = None  # passed to `Validation.predict`

    def estimator(self, method: str | None = None) -> Any:
        """The context's own method, or another under the same settings, not yet fitted."""
        return make_estimator(method or str(self.method), self.settings, self.seed)

    @cached_property
    def model(self) -> Any:
        """The context's method, fitted to all the rows."""
        return self.estimator().fit(self.dataset)

    @property
    def level(self) -> float:
        """The probability of every interval."""
        return self.settings.get("level", 0.95)


@dataclass(frozen=True, eq=False)
class Output:
    """Tables have a plain index, and name classes, columns and levels by their text."""

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
