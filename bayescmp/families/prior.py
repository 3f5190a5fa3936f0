"""What the user believes before seeing the rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from bayescmp.errors import UserError, check_number

if TYPE_CHECKING:
    import numpy as np

OTHERS = "(others)"  # in a table of pseudo-counts, every name that it does not list

type Alpha = float | Mapping[Any, "Alpha"]  # one pseudo-count for all, or a table of them by name


class _Default(float):
    """The value of a field that was not set, and which a column's prior therefore inherits."""


_ONE, _TENTH = _Default(1.0), _Default(0.1)


@dataclass(frozen=True, repr=False, eq=False)
class Prior:
    """The conjugate priors. With `mean` and `rate` left as None, a column's units do not matter.

    Attributes:
        alpha: Dirichlet or Beta concentration of each level, word or outcome, or a table by name.
        class_alpha: Dirichlet concentration of each class, or a table by class.
        mean: Centre of a Gaussian's mean. None is the training column's mean.
        kappa: How many rows that centre is worth.
        shape: Gamma shape of a Gaussian's precision and of a Poisson's rate.
        rate: Gamma rate of both. None scales it to the training column.
        columns: Priors by column, or by (column, class). What one leaves unset comes from the
            column's, and then from this one.
        family: In a column's prior, the family that it is meant for. Any other is an error.
        allow_new: Whether it may name classes, levels and words that no training row shows.

    >>> Prior(columns={("angina", "sick"): Prior(alpha={"yes": 30, "no": 10})}).alpha
    1.0
    """

    alpha: Alpha = _ONE
    class_alpha: Alpha = _ONE
    mean: float | None = None
    kappa: float = _TENTH
    shape: float = _ONE
    rate: float | None = None
    columns: Mapping[Any, "Prior"] = field(default_factory=dict)
    family: str | None = None
    allow_new: bool = False

    def __post_init__(self) -> None:
        for name in ("kappa", "shape"):
            check_number(f"prior.{name}", getattr(self, name), 1e-12)
        if self.mean is not None:
            check_number("prior.mean", self.mean, -1e150, 1e150)
        if self.rate is not None:
            check_number("prior.rate", self.rate, 1e-150, 1e150)
        # Copies, so that changing the caller's tables later cannot change a fitted model.
        vars(self).update(
            alpha=_checked_alpha("prior.alpha", self.alpha, depth=2),
            class_alpha=_checked_alpha("prior.class_alpha", self.class_alpha, depth=1),
            columns=_checked_columns(self.columns),
        )

    @property
    def given(self) -> dict[str, Any]:
        """The fields that were set."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if _is_set(value)}

    @property
    def names_columns(self) -> bool:
        """Whether it tells columns or levels apart."""
        return bool(self.columns) or isinstance(self.alpha, dict)

    @property
    def has_names(self) -> bool:
        """Whether it says anything that must be matched to the data."""
        return self.names_columns or isinstance(self.class_alpha, dict) or bool(self.family)

    @cached_property
    def for_classes(self) -> "Prior":
        """The prior of the class label, seen as a categorical column."""
        return Prior(alpha=self.class_alpha)

    def scaled(self, strength: float) -> "Prior":
        """With the same centres, and worth `strength` times as many rows."""

        def times(value: Alpha) -> Alpha:
            if isinstance(value, Mapping):
                return {name: times(each) for name, each in value.items()}
            return value * strength

        def stronger(given: dict[str, Any]) -> Prior:
            names = given.keys() & {"alpha", "class_alpha", "kappa", "shape", "rate"}
            values: dict[str, Any] = {name: times(given[name]) for name in names}
            return Prior(**given | values)

        whole = self.given | {"kappa": self.kappa, "shape": self.shape}
        for name in ("alpha", "class_alpha"):
            value = getattr(self, name)
            whole[name] = {OTHERS: 1.0} | value if isinstance(value, dict) else value
        columns = {key: stronger(each.given) for key, each in self.columns.items()}
        return replace(stronger(whole), columns=columns)

    def __repr__(self) -> str:
        return f"Prior({', '.join(f'{name}={value!r}' for name, value in self.given.items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self._meaning() == other._meaning()

    def __hash__(self) -> int:
        return hash((self.mean, self.kappa, self.shape, self.rate))

    def _meaning(self) -> dict[str, Any]:
        """Setting a field to its default changes nothing, except in a column's prior."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return values | {"columns": {key: each.given for key, each in self.columns.items()}}


class PriorArrays(NamedTuple):
    """A `Prior` laid out for one block: (classes, slots) of each field that its family reads."""

    named: "np.ndarray"  # (slots,) True for a level or word that counts as declared
    alpha: "np.ndarray | None" = None
    mean: "np.ndarray | None" = None  # NaN, here and in `rate`, where it is scaled to the column
    kappa: "np.ndarray | None" = None
    shape: "np.ndarray | None" = None
    rate: "np.ndarray | None" = None


type BlockPrior = Prior | PriorArrays  # a `Prior` here is one that names nothing


def column_and_class(key: Hashable) -> tuple[Hashable, Hashable | None]:
    """Of a key of `Prior.columns`. The class is None where it stands for all."""
    return (key[0], key[1]) if isinstance(key, tuple) else (key, None)


def _is_set(value: object) -> bool:
    return not (isinstance(value, _Default) or value is None or value is False or value == {})


def _checked_alpha(name: str, value: Any, depth: int) -> Alpha:
    """Tables go two deep only for the outcomes of a word under the Bernoulli family."""
    if not (depth and hasattr(value, "items")):
        check_number(name, value, 1e-12)
        return value
    return {key: _checked_alpha(f"{name}[{key!r}]", each, depth - 1) for key, each in value.items()}


def _checked_columns(columns: object) -> dict[Any, Prior]:
    if not isinstance(columns, Mapping | None):
        raise UserError(f"prior.columns must map columns to priors, not be {columns!r}.")
    for key, prior in (columns or {}).items():
        if isinstance(key, tuple) and (len(key) != 2 or key[1] is None):
            raise UserError(f"A key of prior.columns is a column or (column, class), not {key!r}.")
        if not isinstance(prior, Prior):
            raise UserError(f"The prior of {key!r} must be a bayescmp.Prior, not {prior!r}.")
        if outer := sorted(prior.given.keys() & {"class_alpha", "columns", "allow_new"}):
            raise UserError(f"{outer[0]} belongs in the outer Prior, not in that of {key!r}.")
    return dict(columns or {})
