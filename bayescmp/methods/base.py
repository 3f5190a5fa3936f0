"""What every method declares. The runner asks a method what it can do, never what it is called."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np

type School = Literal["frequentist", "Bayesian", "reference"]


class Ability(Flag):
    NONE = 0
    FROM_STATISTICS = auto()  # sufficient statistics determine the fit
    LEAVE_ONE_OUT = auto()  # its own predictions for left-out rows have a closed form
    EXACT_POSTERIOR = auto()  # it predicts by integrating in closed form
    SAMPLED = auto()
    WEIGHTS = auto()  # it learns a weight for each term
    STACKS = auto()  # some of those terms are of columns taken together
    ANY_COLUMNS = auto()  # it can be fitted to a choice of the columns, whatever their kinds


class Classifier(Protocol):
    """As much of scikit-learn's interface as a method needs."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...
    def set_params(self, **params: object) -> "Classifier": ...
    def fit(self, X: Any, y: Any) -> object: ...
    def predict_proba(self, X: Any) -> "np.ndarray": ...


class Tuned(NamedTuple):
    """Classifiers, of which each split takes the best on inner folds of its training rows."""

    candidates: Sequence[Classifier]
    values: Sequence[Mapping[str, object]]  # what sets each apart
    folds: int


class Choice(NamedTuple):
    candidate: int
    log_loss: float  # over the inner folds; NaN if there was no row to hold out


@dataclass(frozen=True, eq=False)
class Method(ABC):
    """A way from training rows to predictions. It travels to workers, so it must pickle."""

    name: str
    summary: str
    school: School
    abilities: Ability
    settings: tuple[str, ...]  # the keys of a study that affect it

    @abstractmethod
    def estimator(self, settings: Mapping[str, object], seed: int) -> Classifier | Tuned:
        """A new, unfitted classifier. Of the dotted `settings` it takes those that it declares."""

    @property
    def key(self) -> str:
        """With its settings and this package's source, all that decides its results."""
        return self.name

    @property
    def description(self) -> str:
        """What a reader needs, besides its name and settings, to run it again."""
        return ""

    @property
    def notes(self) -> tuple[str, ...]:
        """What to tell the user beside its scores."""
        return ()

    def can(self, abilities: Ability) -> bool:
        return abilities in self.abilities
