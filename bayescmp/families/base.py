"""What every family provides, and what one may provide besides.

A family models one *block* of columns, which it reads as encoded rows X. Its state is small named
tuples of arrays, shaped (classes, slots), where a slot is a column, a level or a word:

S  statistics  all that the training rows say; two sets merge into one
P  point       a value for each parameter; NaN where a slot is left out of the product
C  conjugate   a prior or a posterior; a prior's arrays may lack the class axis

A parameter that ranges over something else, such as pairs of columns, says so in its `Extent`.

`Family` is enough for maximum likelihood. `Conjugate` adds a posterior in closed form, `Learnable`
a prior that is learnt, and `NonConjugate` a posterior that must be sampled. `LeavesOneOut` spares
leave-one-out its refits.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
from scipy import special

from bayescmp.data.columns import Reader, chunks
from bayescmp.data.encoding import Numbers
from bayescmp.errors import UserError
from bayescmp.families.prior import BlockPrior, Prior

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

    from bayescmp.sampling.sample import Sample, Sampling

SCIPY = SimpleNamespace(log=np.log, gammaln=special.gammaln)
MOST_TERMS = 500  # a block with more columns than this shares one set of hyperparameters
# Of a hyperparameter: ten prior sds out. Further on, log-gammas cancel to noise that traps chains.
HIGHEST_LOG = 15.0


class Arrays(Protocol):
    """A named tuple of arrays: statistics, a point or a conjugate."""

    def __init__(self, *fields: Any) -> None: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __getitem__(self, at: int, /) -> Any: ...
    def _asdict(self) -> dict[str, Any]: ...


def mapped[T: Arrays](arrays: T, change: Callable[[np.ndarray], np.ndarray]) -> T:
    """With each array changed. A field that is None or a scalar stays."""
    return type(arrays)(*[change(each) if getattr(each, "ndim", 0) else each for each in arrays])


def at_slots[T: Arrays](arrays: T, slots: np.ndarray) -> T:
    return mapped(arrays, lambda each: each.take(slots, axis=-1))


def in_all_or_none(values: np.ndarray) -> np.ndarray:
    """(..., classes, slots). A slot that one class leaves out, as NaN, every class must."""
    if values.ndim < 2:
        return values
    return np.where(np.isnan(values).any(axis=-2, keepdims=True), np.nan, values)


class Rule(NamedTuple):
    """How statistics become predictions."""

    kind: Literal["estimate", "complement", "mode", "predictive"]
    smoothing: float = 0.0
    ddof: int = 0
    prior: BlockPrior = Prior()
    hyper: np.ndarray | None = None  # (hyperpriors, ..., sets) logs, which stand in for `prior`
    variance_smoothing: float = 0.0


class Interval(NamedTuple):
    """A frequentist estimate of one parameter per class and slot."""

    estimate: np.ndarray
    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    degenerate: np.ndarray  # the maximum of the likelihood is on the boundary, or undefined


class Extent(NamedTuple):
    """What one parameter ranges over. Its arrays are (classes, places): as a rule, the slots."""

    labels: dict[str, np.ndarray]  # (places,) "column", "level" and any more headings of a table
    listed: np.ndarray  # (places,) False for one that is not worth listing
    counts: np.ndarray  # (classes, places) that each value rests on
    shared: bool = False  # by all the classes, whose axis then has length 1


class Hyperprior(NamedTuple):
    """log(hyperparameter) ~ Normal(centre, spread), in units that are free of the column's."""

    name: str
    centre: float
    spread: float


class Scorer[X](Protocol):
    """A block's log-likelihood, up to a term that is the same for every class."""

    def add(self, x: X, out: np.ndarray) -> None:
        """out[row, class] += log p(x[row] | class)."""

    def scaled(self, weights: np.ndarray) -> "Scorer[X]":
        """The same with each of the block's terms multiplied by its weight."""


class Family[X, S: Arrays, P: Arrays](ABC):
    """A likelihood, bound to the encoding of one block."""

    name: str
    encoder: ClassVar[type[Numbers]] = Numbers
    interval_names: ClassVar[dict[str, tuple[str, ...]]]  # by parameter; a second is for `wald`
    shape_checks: ClassVar[tuple[str, ...]] = ()  # what predictive checks add to the estimates
    has_complement: ClassVar[bool] = False
    prior_fields: ClassVar[tuple[str, ...]] = ()  # of `Prior`, in the order of its conjugate's

    def __init__(self, encoding: Any) -> None:
        self.encoding = encoding

    @abstractmethod
    def statistics(self, x: X, y: np.ndarray, weights: np.ndarray, classes: int) -> S:
        """One pass over encoded rows `x` with class codes `y`."""

    def merge(self, a: S, b: S) -> S:
        """The statistics of both sets of rows. Nothing is ever subtracted."""
        return type(a)(*(None if p is None else p + q for p, q in zip(a, b, strict=True)))

    def support(self, stats: S) -> np.ndarray:
        """(classes, slots) the count that each parameter rests on."""
        return stats[0]

    @abstractmethod
    def estimate(self, stats: S, rule: Rule) -> P:
        """The maximum-likelihood point, with the rule's smoothing and `ddof`."""

    @abstractmethod
    def intervals(self, stats: S, rule: Rule, level: float, wald: bool) -> dict[str, Interval]:
        """Confidence intervals, by the names of the point's fields."""

    @abstractmethod
    def density(self, point: P) -> Scorer[X]:
        """The likelihood at a point."""

    @abstractmethod
    def simulate(self, point: P, y: np.ndarray, rng: np.random.Generator, like: X) -> X:
        """New encoded rows of classes `y`, with the missing cells and lengths of rows `like`."""

    def scorer(self, stats: S, rule: Rule) -> Scorer[X]:
        return self.density(self.estimate(stats, rule))

    def common_terms(self, stats: S, rule: Rule) -> list[Scorer[X]]:
        """Any part of log p(x | class) that `scorer` leaves out, as every class shares it."""
        return []

    @property
    def terms(self) -> int:
        """What can be weighted and explained apart: each column, or a bag of words as a whole."""
        return len(self.encoding.columns)

    @property
    def tied(self) -> bool:
        """Whether its slots are too many, or too entwined, to be taken column by column."""
        return self.terms > MOST_TERMS

    @property
    def has_gaps(self) -> bool:
        """Whether it cannot score the values that lie between counts or ranks."""
        return False

    def term_names(self) -> list[str]:
        names = self.encoding.names
        return list(names) if self.terms == len(names) else [f"{len(names):,} {self.name} columns"]

    def slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each slot's column, its level, and whether it is worth listing."""
        columns, levels = self.encoding.slots()
        return columns, levels, np.ones(len(columns), bool)

    def labels(self) -> dict[str, np.ndarray]:
        """(slots,) further columns of a table of parameters, or plainer ones."""
        return {}

    def extent(self, parameter: str, stats: S) -> Extent:
        columns, levels, listed = self.slots()
        labels = {"column": columns, "level": levels} | self.labels()
        return Extent(labels, listed, self.support(stats))

    def places(self, parameter: str, slots: np.ndarray) -> np.ndarray:
        """Those of a parameter that concern these slots alone. Both are in order."""
        return slots

    def size(self, classes: int, slots: int) -> int:
        """About how many values a point has, for so many of the slots."""
        return classes * slots

    def busiest(self, stats: S, most: int) -> np.ndarray:
        """The `most` slots that rest on the most data, in order."""
        return largest(self.support(stats).sum(axis=0), most)

    def adapted(self, read: Reader, weights: np.ndarray) -> Self:
        encoding = self.encoding.adapted(read, weights)
        return self if encoding is self.encoding else self.having(encoding)

    def having(self, encoding: Numbers) -> Self:
        return type(self)(encoding)

    def bound(self, stats: S) -> Self:
        """The family of one fit, for a likelihood that needs more of training than its point."""
        return self

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the point's fields."""
        return tuple(self.interval_names)

    def in_use(self, stats: S, rule: Rule) -> np.ndarray:
        """(slots,) False for those left out of the product."""
        return ~np.isnan(self.estimate(stats, rule)[-1][0])


def largest(values: np.ndarray, most: int) -> np.ndarray:
    """The positions of the `most` largest, in order."""
    return np.sort(np.argsort(-values, kind="stable")[:most])


class LeavesOneOut[X, S](ABC):
    @abstractmethod
    def leave_one_out(self, x: X, y: np.ndarray, stats: S, rule: Rule) -> np.ndarray:
        """(rows, classes, terms) log-likelihoods, each under `stats` less that very row.

        NaN marks a row whose removal cancels digits, and which the caller must refit.
        """


def whole_copies(weights: np.ndarray) -> np.ndarray:
    """The nearest weights from which one copy of a row can be left out, and leave no part of it."""
    return np.maximum(np.rint(weights), weights > 0)


class Conjugate[X, S: Arrays, P: Arrays, C: Arrays](Family[X, S, P]):
    """A family whose posterior has a closed form."""

    @abstractmethod
    def prior(self, stats: S, rule: Rule) -> C:
        """The rule's prior for this block, scaled to the training columns where it asks."""

    @abstractmethod
    def update(self, prior: C, stats: S) -> C:
        """The posterior."""

    @abstractmethod
    def prior_weight(self, prior: C, posterior: C) -> dict[str, np.ndarray]:
        """Shrinkage: the prior's share of each estimate, by the names of the point's fields."""

    @abstractmethod
    def mode(self, posterior: C) -> P:
        """The point where the posterior's density is highest."""

    @abstractmethod
    def marginals(self, posterior: C) -> "dict[str, rv_frozen]":
        """By the names of the point's fields."""

    @abstractmethod
    def predictive(self, posterior: C) -> Scorer[X]:
        """The likelihood integrated over the posterior."""

    @abstractmethod
    def log_marginal(self, prior: C, stats: S) -> np.ndarray | float:
        """log p(the training rows' x | their classes): by column, if they are independent."""

    @abstractmethod
    def draw(
        self, conjugate: C, slots: np.ndarray, size: tuple[int, ...], rng: np.random.Generator
    ) -> P:
        """Independent points for these slots, of shape `size`: (..., classes, slots)."""

    @abstractmethod
    def averaged(self, draws: P, slots: np.ndarray, rest: C) -> Scorer[X]:
        """The likelihood averaged over (draws, classes, `slots`), term by term.

        Only the other slots are integrated over their posterior, `rest`.
        """

    def overlaid(self, point: P, known: P, slots: np.ndarray) -> P:
        """`point`, changed in place to have the `known` values at `slots`."""
        for whole, values in zip(point, known, strict=True):
            whole[..., slots] = values
        return point

    def in_use(self, stats: S, rule: Rule) -> np.ndarray:
        return ~np.isnan(self.mode(self.posterior(stats, rule))[-1][0])

    def discounted(self, stats: S, share: float) -> S:
        """As if each row weighed `share` times as much."""
        return mapped(stats, lambda each: each * share)

    def posterior(self, stats: S, rule: Rule) -> C:
        return self.update(self.prior(stats, rule), stats)

    def scorer(self, stats: S, rule: Rule) -> Scorer[X]:
        if rule.kind == "predictive":
            return self.predictive(self.posterior(stats, rule))
        if rule.kind == "mode":
            return self.density(self.mode(self.posterior(stats, rule)))
        return super().scorer(stats, rule)


class Learnable[X, S: Arrays, P: Arrays, C: Arrays](Conjugate[X, S, P, C]):
    """A conjugate family whose prior's own parameters can be learnt from all the classes.

    Hyperparameters come in *sets*: one for each column, or a single one if the block is tied.
    """

    hyperpriors: ClassVar[tuple[Hyperprior, ...]]

    @property
    def hyper_sets(self) -> int:
        return 1 if self.tied else self.terms

    def for_learning(self) -> "Learnable[X, S, P, C]":
        """The form of this family whose prior can be learnt safely."""
        return self

    def for_weighing(self) -> "list[Learnable]":
        """The families, all reading these rows, whose terms stand for them in a weighted model."""
        return [self.for_learning()]

    def prior(self, stats: S, rule: Rule) -> C:
        if rule.hyper is None:
            return self.fixed_prior(stats, rule.prior)
        return self.learnt_prior(stats, *np.exp(rule.hyper[..., None, :]))

    @abstractmethod
    def fixed_prior(self, stats: S, prior: BlockPrior) -> C: ...

    @abstractmethod
    def learnt_prior(self, stats: S, *hyper: np.ndarray) -> C:
        """The prior given each hyperparameter's (..., sets) values, as arrays or PyMC variables."""

    @abstractmethod
    def evidence_cells(self, stats: S) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The data as flat cells: each cell's term, and the arrays that `evidence` takes."""

    def cells_by_set(self, stats: S) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The same, with each cell's set of hyperparameters in place of its term."""
        term, cells = self.evidence_cells(stats)
        return np.zeros_like(term) if self.tied else term, cells

    @staticmethod
    @abstractmethod
    def evidence(
        hyper: Sequence[np.ndarray], cells: Sequence[np.ndarray], xp: SimpleNamespace
    ) -> np.ndarray:
        """Each cell's log marginal likelihood, given each hyperparameter's value for it.

        `xp` supplies log and gammaln, so that SciPy and PyMC share the formula.
        """

    def mixed(self, posteriors: C) -> Scorer[X]:
        """The predictives of (draws, classes, slots) posteriors, averaged term by term."""
        raise NotImplementedError("A family defines this, or its own `learnt_predictive`.")

    def learnt_predictive(self, stats: S, rule: Rule) -> Scorer[X]:
        """Averaged over the draws in the rule's `hyper`."""
        return self.mixed(self.posterior(stats, rule))

    def learnt_draws(
        self, stats: S, rule: Rule, slots: np.ndarray, rng: np.random.Generator
    ) -> Iterator[P]:
        """A point of these slots for each draw in the rule's `hyper`, a batch at a time.

        As it stands, for slots that are independent columns.
        """
        assert rule.hyper is not None
        own, hyper = at_slots(stats, slots), rule.hyper if self.tied else rule.hyper[..., slots]
        shape, every = self.support(own).shape, np.arange(len(slots))
        for some in chunks(hyper.shape[1], self.size(*shape)):
            posterior = self.posterior(own, rule._replace(hyper=hyper[:, some]))
            yield self.draw(posterior, every, (some.stop - some.start, *shape), rng)


class NonConjugate[X, S: Arrays, P: Arrays](Family[X, S, P]):
    """A family that brings its own priors, and whose posterior is known only by its draws."""

    @abstractmethod
    def as_point(self, values: np.ndarray) -> P:
        """From (parameters, ..., classes, slots)."""

    @abstractmethod
    def mode(self, stats: S) -> P:
        """The point where the posterior's density is highest."""

    @abstractmethod
    def sample(self, stats: S, sampling: "Sampling") -> "Sample":
        """Of this one part, with every slot."""

    @abstractmethod
    def averaged(self, stats: S, draws: P) -> Scorer[X]:
        """The likelihood averaged over (draws, classes, slots), term by term."""

    def prior_draws(self, stats: S, draws: int, rng: np.random.Generator) -> P | None:
        """Independent (draws, classes, slots) points. None if its prior cannot be drawn from."""
        return None

    def scorer(self, stats: S, rule: Rule) -> Scorer[X]:
        assert rule.kind != "predictive", "it has none in closed form"
        if rule.kind == "mode":
            return self.density(self.mode(stats))
        return super().scorer(stats, rule)


def conjugate(family: Family) -> Conjugate:
    if not isinstance(family, Conjugate):
        raise UserError(f"The {family.name} family has no posterior in closed form.")
    return family


def learnable(family: Family) -> Learnable:
    if not isinstance(family, Learnable):
        raise UserError(f"The prior of the {family.name} family cannot be learnt.")
    return family
