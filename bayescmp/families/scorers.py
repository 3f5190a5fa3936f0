"""Scorers that several families are built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.families.base import Scorer
from bayescmp.families.sums import add_products


def log_or_zero(probability: np.ndarray) -> np.ndarray:
    """log, which is -inf at 0, and 0 at NaN: a slot that is left out adds nothing."""
    with np.errstate(divide="ignore"):
        return np.log(np.where(np.isnan(probability), 1.0, probability))


def weigh(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scale a (slots, classes) table's rows. A weight of 0 silences even -inf."""
    return np.where(weights[:, None] == 0, 0.0, table) * weights[:, None]


def by_slot(table: np.ndarray) -> np.ndarray:
    """(classes, slots) to (slots, classes), so that one cell of x reads one run of memory."""
    return np.ascontiguousarray(table.T)


class Sum(NamedTuple):
    parts: Sequence[Scorer]

    def add(self, x: Any, out: np.ndarray) -> None:
        for part in self.parts:
            part.add(x, out)

    def scaled(self, weights: np.ndarray) -> "Sum":
        return Sum([part.scaled(weights) for part in self.parts])


class Mixture(NamedTuple):
    """The log of the mean of several likelihoods of a whole block."""

    parts: Sequence[Scorer]

    def add(self, x: Any, out: np.ndarray) -> None:
        each = np.zeros((len(self.parts), *out.shape))
        for part, scores in zip(self.parts, each, strict=True):
            part.add(x, scores)
        out += np.logaddexp.reduce(each) - np.log(len(self.parts))

    def scaled(self, weights: np.ndarray) -> "Mixture":
        return Mixture([part.scaled(weights) for part in self.parts])


@dataclass(frozen=True)
class Linear:
    """Σ over observed columns of (intercept + slope · x), where 0 · -inf is 0."""

    slope: np.ndarray  # (columns, classes)
    intercept: np.ndarray | None = None  # (columns, classes), finite

    @cached_property
    def _finite(self) -> bool:
        return bool(np.isfinite(self.slope).all())

    @cached_property
    def _offset(self) -> Any:
        return None if self.intercept is None else self.intercept.sum(axis=0)

    def add(self, x: Counts, out: np.ndarray) -> None:
        if x.indices is None and self._finite and x.complete:
            out += x.matrix() @ self.slope
        else:
            add_products(*x.arrays, self.slope, out)
        if self.intercept is None:
            return
        out += self._offset if x.known is None else x.known[:, None] * self._offset
        if not x.complete:
            gaps = np.zeros_like(out)
            Linear(self.intercept).add(x.missing(), gaps)
            out -= gaps

    def scaled(self, weights: np.ndarray) -> Self:
        intercept = None if self.intercept is None else weigh(self.intercept, weights)
        return replace(self, slope=weigh(self.slope, weights), intercept=intercept)
