"""A likelihood and its priors as a user writes them. Importing this loads nothing heavy."""

from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

from bayescmp.errors import UserError, unknown

type Value = Any  # a number or an array, or the PyTensor variable that stands for it

SHIPPED = ("student", "negative_binomial", "ordinal")  # each in the module of its name


class ColumnSummary(NamedTuple):
    """A training column over all classes, so that priors need not depend on its units."""

    mean: Value
    sd: Value
    median: Value
    spread: Value  # the sd of a normal with its interquartile range; `sd` if that range is 0
    minimum: Value
    maximum: Value
    cutpoints: Value  # if ranked: the normal quantiles of the cumulative shares of the ranks


@dataclass(frozen=True, repr=False)
class Likelihood:
    """A family, from a function that declares one class's model of one column in PyMC.

    The function takes a `ColumnSummary`, gives each parameter a scalar prior under its name, and
    returns the distribution of one value, made with `.dist`. Use this class as its decorator.

    Args:
        declare: That function. The family takes its name.
        ranked: Whether a value is read as its rank among the column's distinct values, from 0.
    """

    declare: Callable[[ColumnSummary], Value]
    ranked: bool = False

    def __post_init__(self) -> None:
        if not (callable(self.declare) and self.name.isidentifier()) or self.name == "class":
            raise UserError("A Likelihood takes a named function, which declares it in PyMC.")

    @property
    def name(self) -> str:
        return getattr(self.declare, "__name__", "")

    def __repr__(self) -> str:
        """It covers all that the declaration computes, so it can stand in a cache key."""
        from bayescmp.likelihoods.graph import graph_of

        return f"Likelihood({self.name}, {graph_of(self).digest})"

    def __reduce__(self) -> tuple[Any, ...] | str:
        """As a decorator it takes its function's name, under which pickle would look for that."""
        module = getattr(self.declare, "__module__", "__main__")
        if module != "__main__":
            try:
                if resolve_name(path := f"{module}:{self.name}") is self:
                    return resolve_name, (path,)
            except (ImportError, AttributeError):
                pass
        return Likelihood, (self.declare, self.ranked)


def shipped(name: str) -> Likelihood:
    if name not in SHIPPED:
        raise unknown("family", name, SHIPPED)
    return resolve_name(f"bayescmp.likelihoods.{name}:{name}")


def make_point(**values: Value) -> Any:
    """A named tuple of a declaration's parameters."""
    return _point_type(tuple(values))(**values)


@cache
def _point_type(names: tuple[str, ...]) -> type:
    def reduce(point: Any) -> tuple[Any, ...]:
        return partial(make_point, **point._asdict()), ()

    return type("Parameters", (Parameters, namedtuple("Fields", names)), {"__reduce__": reduce})


class Parameters:
    """Marks the tuples of `make_point`."""
