"""The encoding of numeric columns that have a covariance, and how many of them may."""

from dataclasses import dataclass
from math import isqrt

from bayescmp.data.bins import Rounded
from bayescmp.data.encoding import Numbers

MOST_COLUMNS = 500
MOST_PRODUCTS = 2**22  # classes x columns²


def most_columns(classes: int) -> int:
    return min(MOST_COLUMNS, max(isqrt(MOST_PRODUCTS // classes), 1))


@dataclass(frozen=True, eq=False)
class Jointly(Numbers):
    among: int = 0  # how many columns the labels choose these from, if they were too many

    @property
    def mergeable(self) -> bool:  # type: ignore[override]
        return not self.among

    @property
    def cells(self) -> int:
        return min(self.width, MOST_COLUMNS) ** 2


@dataclass(frozen=True, eq=False)
class RoundedJointly(Rounded, Jointly):
    """For a learnt prior, which a copied column would mislead as a constant one does."""
