"""What a block of dependent columns provides, and which columns it ties if it cannot tie all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import special

from bayescmp.data.columns import Reader, chunks
from bayescmp.families.base import Family
from bayescmp.families.categorical import Categorical


class Dependent(ABC):
    """A family whose columns depend on each other within a class."""

    @abstractmethod
    def within_limits(
        self, read: Reader, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> Sequence[Family]:
        """The blocks that share out its columns, given these training rows.

        Past its limits it ties the `most_telling` columns, and the others stay naive.
        """

    @property
    @abstractmethod
    def note(self) -> str | None:
        """What it kept, as a sentence for the user. None if it ties all its columns."""


def count_levels(
    family: Categorical, read: Reader, y: np.ndarray, weights: np.ndarray, classes: int
) -> np.ndarray:
    """(classes, slots) of a categorical or a binned block."""
    counts = np.zeros((classes, family.encoding.width))
    columns = len(family.sizes)
    for rows in chunks(len(y), columns, least=counts.size // columns):
        counts += family.statistics(read(rows), y[rows], weights[rows], classes).counts
    return counts


def most_telling(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The columns, by how much each alone says of the class, given their (classes, slots) counts.

    That is Akaike's criterion: the log-likelihood gained, less the parameters spent on it. Ties
    keep their order, and columns that hold a single level come last.

    >>> most_telling(np.array([[5.0, 5, 9, 1], [5, 5, 1, 9]]), sizes=np.array([2, 2]))
    array([1, 0])
    """
    column = np.arange(len(sizes)).repeat(sizes)
    by_class = np.array([np.bincount(column, each, len(sizes)) for each in counts])
    by_level = counts.sum(axis=0)

    def n_log_n(n: np.ndarray) -> np.ndarray:
        return special.xlogy(n, n)

    gain = np.bincount(column, n_log_n(counts).sum(axis=0) - n_log_n(by_level), len(sizes))
    gain = gain - n_log_n(by_class).sum(axis=0) + n_log_n(by_class.sum(axis=0))
    levels, classes = np.bincount(column, by_level > 0, len(sizes)), (by_class > 0).sum(axis=0)
    score = np.where(levels > 1, gain - (levels - 1) * (classes - 1), -np.inf)
    return np.argsort(-score.round(6), kind="stable")
