"""A column's family as the readers know it: by its name, or as a likelihood of the user's own."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

CONJUGATE = (
    *("gaussian", "categorical", "bernoulli", "multinomial"),
    *("poisson", "binned", "lognormal", "text", "auto"),
)


@runtime_checkable
class OwnFamily(Protocol):
    """As much of a `Likelihood` as reading needs."""

    @property
    def name(self) -> str: ...
    @property
    def ranked(self) -> bool: ...


type FamilyChoice = str | OwnFamily


def kind_name(family: object) -> str:
    return str(getattr(family, "name", family))


def is_ranked(family: FamilyChoice) -> bool:
    """Whether it reads levels in their order."""
    return family == "ordinal" if isinstance(family, str) else family.ranked


def has_closed_form(family: object) -> bool:
    """Whether its posterior is sure to have one. A `Text` has, as has the family of None."""
    if isinstance(family, str):
        return family.strip().lower() in CONJUGATE
    return not isinstance(family, OwnFamily)


def is_conjugate(families: object, order: object = None) -> bool:
    """Whether a whole model is, given one family or a mapping of them, and the option `order`."""
    each = families.values() if isinstance(families, Mapping) else [families]
    return not order and all(map(has_closed_form, each))


def is_path(family: object) -> bool:
    """Whether it is "package.module:name". Reading imports nothing, and passes it on."""
    return isinstance(family, str) and ":" in family
