"""The encoding of numeric columns that have a covariance, and how many of them may."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Self

import numpy as np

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

    def at(self, some: np.ndarray) -> Self:
        """Of some of its columns."""
        names = [self.names[at] for at in some.tolist()]
        return replace(self, columns=self.columns[some], names=names)

    def apart(self) -> Numbers:
        """The same columns, for the naive model."""
        return Numbers(self.columns, self.names)


@dataclass(frozen=True, eq=False)
class RoundedJointly(Rounded, Jointly):
    """For a learnt prior, which a copied column would mislead as a constant one does."""

    def at(self, some: np.ndarray) -> Self:
        return replace(super().at(some), step=self.step[some])

    def apart(self) -> Rounded:
        return Rounded(self.columns, self.names, self.step)
