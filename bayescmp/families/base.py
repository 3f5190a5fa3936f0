"""What every family provides.

A family models one *block* of columns. Its state is three small named tuples of arrays, all
shaped (classes, slots), where a slot is a column, a level or a word:

statistics  all that the training rows say; two sets merge into one
point       a value for each parameter; NaN where a slot is left out of the product
conjugate   a prior or a posterior; a prior's arrays lack the class axis
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
from scipy import special

from bayescmp.data.encoding import Numbers
from bayescmp.errors import UserError

SCIPY = SimpleNamespace(exp=np.exp, log=np.log, gammaln=special.gammaln)
MOST_TERMS = 500  # a block with more columns than this shares one set of hyperparameters


def check_number(name: str, value: Any, least: float, most: float = 1e12) -> None:
    is_number = isinstance(value, float | int | np.number) and not isinstance(value, bool)
    if not (is_number and least <= value <= most):
        raise UserError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")


@dataclass(frozen=True)
class Prior:
    """The conjugate priors. With `mean` and `rate` left as None, a column's units do not matter.

    Attributes:
        alpha: Dirichlet or Beta concentration of each level, word or outcome.
        class_alpha: Dirichlet concentration of each class.
        mean: Centre of a Gaussian's mean. None is the training column's mean.
        kappa: How many rows that centre is worth.
        shape: Gamma shape of a Gaussian's precision and of a Poisson's rate.
        rate: Gamma rate of both. None scales it to the training column.
    """

    alpha: float = 1.0
    class_alpha: float = 1.0
    mean: float | None = None
    kappa: float = 0.1
    shape: float = 1.0
    rate: float | None = None

    def __post_init__(self) -> None:
        for name in ("alpha", "class_alpha", "kappa", "shape"):
            check_number(f"prior.{name}", getattr(self, name), 1e-12)
        if self.mean is not None:
            check_number("prior.mean", self.mean, -1e150, 1e150)
        if self.rate is not None:
            check_number("prior.rate", self.rate, 1e-150, 1e150)

    @cached_property
    def for_classes(self) -> "Prior":
        """The prior of the class label, seen as a categorical column."""
        return Prior(alpha=self.class_alpha)


class Rule(NamedTuple):
    """How statistics become predictions."""

    kind: Literal["estimate", "complement", "mode", "predictive"]
    smoothing: float = 0.0
    ddof: int = 0
    prior: Prior = Prior()
    hyper: np.ndarray | None = None  # learnt hyperparameters, which stand in for `prior`


class Interval(NamedTuple):
    """A frequentist estimate of one parameter per class and slot."""

    estimate: np.ndarray
    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    degenerate: np.ndarray  # the maximum of the likelihood is on the boundary, or undefined


class Hyperprior(NamedTuple):
    """log(hyperparameter) ~ Normal(centre, spread), in units that are free of the column's."""

    name: str
    centre: float
    spread: float


class Scorer(Protocol):
    """A block's log-likelihood, up to a term that is the same for every class."""

    def add(self, x: Any, out: np.ndarray) -> None:
        """out[row, class] += log p(x[row] | class)."""

    def scaled(self, weights: np.ndarray) -> "Scorer":
        """The same with each of the block's terms multiplied by its weight."""


class Family(ABC):
    """A likelihood with its conjugate prior, bound to the encoding of one block."""

    name: ClassVar[str]
    encoder: ClassVar[type[Numbers]]
    hyperpriors: ClassVar[tuple[Hyperprior, ...]]
    closed_form: ClassVar[str]  # where an average over draws is too noisy to use
    interval_names: ClassVar[dict[str, tuple[str, ...]]]  # by parameter; a second is for `wald`
    shape_checks: ClassVar[tuple[str, ...]] = ()  # what predictive checks add to the estimates
    has_complement: ClassVar[bool] = False

    def __init__(self, encoding: Any) -> None:
        self.encoding = encoding

    @property
    def terms(self) -> int:
        """What can be weighted and explained apart: each column, or a bag of words as a whole."""
        return len(self.encoding.columns)

    @property
    def factors(self) -> int:
        """Independent factors that the block adds to a row's likelihood."""
        return self.terms

    @property
    def tied(self) -> bool:
        """One set of hyperparameters serves the whole block, rather than one each column."""
        return self.factors > MOST_TERMS

    @property
    def hyper_sets(self) -> int:
        return 1 if self.tied else self.terms

    def term_names(self) -> list[str]:
        names = self.encoding.names
        return list(names) if self.terms == len(names) else [f"{len(names):,} {self.name} columns"]

    def adapted(self, read: Any, weights: np.ndarray) -> Self:
        encoding = self.encoding.adapted(read, weights)
        return self if encoding is self.encoding else type(self)(encoding)

    # Statistics

    @abstractmethod
    def statistics(self, x: Any, y: np.ndarray, weights: np.ndarray, classes: int) -> Any:
        """One pass over encoded rows `x` with class codes `y`."""

    def merge(self, a: Any, b: Any) -> Any:
        """The statistics of both sets of rows. Nothing is ever subtracted."""
        return type(a)(*(None if p is None else p + q for p, q in zip(a, b, strict=True)))

    @abstractmethod
    def support(self, stats: Any) -> np.ndarray:
        """(classes, slots) the count that each parameter rests on."""

    def slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each slot's column, its level, and whether it is worth listing."""
        columns, levels = self.encoding.slots()
        return columns, levels, np.ones(len(columns), bool)

    # Maximum likelihood

    @abstractmethod
    def estimate(self, stats: Any, rule: Rule) -> Any:
        """The maximum-likelihood point, with the rule's smoothing and `ddof`."""

    @abstractmethod
    def intervals(self, stats: Any, rule: Rule, level: float, wald: bool) -> dict[str, Interval]:
        """Confidence intervals, by the names of the point's fields."""

    @abstractmethod
    def density(self, point: Any) -> Scorer:
        """The likelihood at a point."""

    @abstractmethod
    def simulate(self, point: Any, y: np.ndarray, rng: np.random.Generator, like: Any) -> Any:
        """New encoded rows of classes `y`, with the missing cells and lengths of rows `like`."""

    # Conjugate Bayes

    @abstractmethod
    def prior(self, stats: Any, prior: Prior) -> Any:
        """The user's prior for this block, scaled to the training columns where it asks."""

    @abstractmethod
    def update(self, prior: Any, stats: Any) -> Any:
        """The posterior."""

    @abstractmethod
    def prior_weight(self, prior: Any, posterior: Any) -> dict[str, np.ndarray]:
        """Shrinkage: the prior's share of each estimate, by the names of the point's fields."""

    @abstractmethod
    def mode(self, posterior: Any) -> Any:
        """The point where the posterior's density is highest."""

    @abstractmethod
    def marginals(self, posterior: Any) -> dict[str, Any]:
        """Frozen SciPy distributions, by the names of the point's fields."""

    @abstractmethod
    def draw(self, posterior: Any, rng: np.random.Generator) -> Any:
        """One point. Leading axes of the posterior give as many."""

    @abstractmethod
    def predictive(self, posterior: Any) -> Scorer:
        """The likelihood integrated over the posterior."""

    @abstractmethod
    def log_marginal(self, prior: Any, stats: Any) -> float:
        """log p(the training rows' x | their classes)."""

    @abstractmethod
    def averaged(self, posterior: Any, draws: Any, slots: np.ndarray, noise: float) -> Scorer:
        """The likelihood averaged over `draws` (draws, classes, `slots`), term by term.

        The closed form stands in for other slots, and wherever a term's coefficient of variation
        between draws exceeds `noise`.
        """

    @abstractmethod
    def leave_one_out(self, x: Any, y: np.ndarray, stats: Any, rule: Rule) -> np.ndarray:
        """(rows, classes, terms) log-likelihoods, each under `stats` less that very row.

        NaN marks a row whose removal cancels digits, and which the caller must refit.
        """

    def busiest(self, stats: Any, most: int) -> np.ndarray:
        """The `most` slots that rest on the most data, in order."""
        return np.sort(np.argsort(-self.support(stats).sum(axis=0), kind="stable")[:most])

    # Learnt priors

    def for_learning(self) -> "Family":
        """The form of this family whose prior can be learnt safely."""
        return self

    def for_weighing(self) -> "list[Family]":
        """The families, all reading these rows, whose terms stand for them in a weighted model."""
        return [self.for_learning()]

    @abstractmethod
    def learnt_prior(self, stats: Any, hyper: np.ndarray) -> Any:
        """The prior given log hyperparameters (hyperpriors, ..., terms or 1)."""

    @abstractmethod
    def evidence_cells(self, stats: Any) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The data as flat cells: each cell's term, and the arrays that `evidence` takes."""

    @staticmethod
    @abstractmethod
    def evidence(hyper: Any, cells: Any, xp: Any) -> Any:
        """Each cell's log marginal likelihood, given (hyperpriors, cells) log hyperparameters.

        `xp` supplies exp, log and gammaln, so that SciPy and PyMC share the formula.
        """

    @abstractmethod
    def mixed(self, posteriors: Any) -> Scorer:
        """The predictives of (draws, classes, slots) posteriors, averaged term by term."""

    # The same for every family

    def posterior(self, stats: Any, rule: Rule) -> Any:
        if rule.hyper is None:
            return self.update(self.prior(stats, rule.prior), stats)
        return self.update(self.learnt_prior(stats, rule.hyper), stats)

    def scorer(self, stats: Any, rule: Rule) -> Scorer:
        if rule.kind in ("estimate", "complement"):
            return self.density(self.estimate(stats, rule))
        posterior = self.posterior(stats, rule)
        if rule.kind == "mode":
            return self.density(self.mode(posterior))
        return self.predictive(posterior)


class Part(NamedTuple):
    """One factor of a fitted model: the class label, or a block of columns."""

    name: str  # the family's, "class" for the label, and numbered if it repeats
    family: Family
    stats: Any
    rule: Rule

    @property
    def width(self) -> int:
        return self.family.support(self.stats).shape[1]

    def prior(self) -> Any:
        return self.family.prior(self.stats, self.rule.prior)

    def posterior(self) -> Any:
        return self.family.posterior(self.stats, self.rule)
