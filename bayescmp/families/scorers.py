"""Scorers that several families are built from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.families.base import Scorer
from bayescmp.families.sums import add_products
from bayescmp.kernels import kernel, log

_NEVER = -1e250  # stands for -inf: times any count from 1e-125 up, it is below -1e125


@kernel
def log_or_zero(table: np.ndarray) -> np.ndarray:
    """log, which is -inf at 0, and 0 at NaN: a slot that is left out adds nothing."""
    logs = np.empty(table.shape)
    for k in range(table.shape[0]):
        for slot in range(table.shape[1]):
            value = table[k, slot]
            logs[k, slot] = log(value) if value > 0 else (-np.inf if value == 0 else 0.0)
    return logs


def weigh(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scale a (slots, classes) table's rows. A weight of 0 silences even -inf."""
    return np.where(weights[:, None] == 0, 0.0, table) * weights[:, None]


def by_slot(table: np.ndarray) -> np.ndarray:
    """(classes, slots) to (slots, classes), so that one cell of x reads one run of memory."""
    return np.ascontiguousarray(table.T)


def evaluate(scorer: Scorer, x: object, shape: tuple[int, ...]) -> np.ndarray:
    """Its (rows, classes) scores on their own."""
    scores = np.zeros(shape)
    scorer.add(x, scores)
    return scores


class Sum(NamedTuple):
    parts: Sequence[Scorer]

    def add(self, x: object, out: np.ndarray) -> None:
        for part in self.parts:
            part.add(x, out)

    def scaled(self, weights: np.ndarray) -> "Sum":
        return Sum([part.scaled(weights) for part in self.parts])


def with_rest(drawn: Scorer, closed_form: Scorer, columns: np.ndarray, width: int) -> Scorer:
    """`drawn` for its own columns, and `closed_form` for any others."""
    if len(columns) == width:
        return drawn
    return Sum([drawn, closed_form.scaled(1.0 - np.isin(np.arange(width), columns))])


class Mixture(NamedTuple):
    """The log of the mean of several likelihoods of a whole block."""

    parts: Sequence[Scorer]

    def add(self, x: object, out: np.ndarray) -> None:
        each = np.zeros((len(self.parts), *out.shape))
        for part, scores in zip(self.parts, each, strict=True):
            part.add(x, scores)
        out += np.logaddexp.reduce(each) - np.log(len(self.parts))

    def scaled(self, weights: np.ndarray) -> "Mixture":
        return Mixture([part.scaled(weights) for part in self.parts])


@dataclass(frozen=True)
class Linear:
    """Σ over observed columns of slope · x, where 0 · -inf is 0."""

    slope: np.ndarray  # (columns, classes)

    @cached_property
    def _finite(self) -> np.ndarray | None:
        """For BLAS, to which 0 · -inf is NaN. None if there is +inf, which is rare."""
        if np.isfinite(self.slope).all():
            return self.slope
        return np.maximum(self.slope, _NEVER) if (self.slope < np.inf).all() else None

    def add(self, x: Counts, out: np.ndarray) -> None:
        if x.indices is None and self._finite is not None:
            _add_scores(x.filled().matrix() @ self._finite, self._finite is not self.slope, out)
        else:
            add_products(*x.arrays, self.slope, out)

    def scaled(self, weights: np.ndarray) -> "Linear":
        return Linear(weigh(self.slope, weights))


@kernel
def _add_scores(scores: np.ndarray, has_never: bool, out: np.ndarray) -> None:
    least = -np.sqrt(-_NEVER) if has_never else -np.inf
    for i in range(len(out)):
        for k in range(out.shape[1]):
            out[i, k] += -np.inf if scores[i, k] < least else scores[i, k]


@dataclass(frozen=True)
class Intercepts:
    """Σ over observed columns of what each scores at x = 0, so that sparse rows stay sparse."""

    table: np.ndarray  # (columns, classes), finite

    @cached_property
    def _total(self) -> np.ndarray:
        return np.ones(len(self.table)) @ self.table

    @cached_property
    def _refund(self) -> Linear:
        return Linear(-self.table)

    def add(self, x: Counts, out: np.ndarray) -> None:
        out += self._total if x.known is None else x.known[:, None] * self._total
        if not x.complete:
            self._refund.add(x.missing(), out)

    def scaled(self, weights: np.ndarray) -> "Intercepts":
        return Intercepts(weigh(self.table, weights))
