"""Every term's score of the training rows, each row left out, and the weights that they earn."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from bayescmp import threads
from bayescmp.data.columns import CHUNK_CELLS
from bayescmp.kernels import kernel
from bayescmp.models.heldout import HeldOutRows, held_out_priors, term_chunks
from bayescmp.models.stack.base import Across, Weighed
from bayescmp.models.stack.relevance import Relevance, has_many_columns
from bayescmp.models.tempering import Pull, learn_weights

MOST_HELD = 2**24  # rows x classes x terms; beyond it the weights come from a sample of rows
LEAST_ROWS = 200


class Weights(NamedTuple):
    of_blocks: list[np.ndarray]  # for each, one a term
    offsets: np.ndarray  # (classes,)
    across: list[Weighed]


class TermTable:
    """(rows, classes, terms) scores, less the true class's: first the blocks', then the others."""

    def __init__(self, rows: HeldOutRows, across: Sequence[Across]) -> None:
        fit, self.across = rows.fit, across
        self.relevance = [
            Relevance.of(family, stats, rule) if has_many_columns(family) else None
            for family, stats, rule in zip(
                fit.schema.blocks, fit.statistics.blocks, fit.rules, strict=True
            )
        ]
        # The groups of terms of each block, and then of each of the others.
        self.pulls = [
            [Pull.of_columns(family.terms), *([Pull.of_columns(1)] if relevance else [])]
            for family, relevance in zip(fit.schema.blocks, self.relevance, strict=True)
        ] + [each.pulls for each in across]
        self.sizes = np.array([sum(pull.size for pull in own) for own in self.pulls], int)
        self.starts = self.sizes.cumsum() - self.sizes
        classes, width = len(fit.schema.classes), int(self.sizes.sum())
        self.rows = rows.at_most(max(MOST_HELD // (classes * max(width, 1)), LEAST_ROWS))
        shape = len(self.rows.y), classes, width
        self.terms = np.empty(shape, np.float32 if np.prod(shape) > CHUNK_CELLS else np.float64)
        # Longer chunks than usual, since each takes many calls into NumPy.
        pieces = term_chunks(self.rows.design, int(self.sizes.max(initial=0)) // 4)
        list(threads.spread(self._fill, pieces))

    def _fill(self, some: slice) -> None:
        rows, starts = self.rows, iter(self.starts.tolist())
        blocks = [read(some) for read in rows.design.readers]
        y, out = rows.y[some], self.terms[some]
        for at, relevance in enumerate(self.relevance):
            terms, start = rows.terms(at, blocks[at], some), next(starts)
            _store_relative(np.ascontiguousarray(terms), y, out, start)
            if relevance:
                _store_relative(
                    relevance.held_out(blocks[at], y, terms), y, out, start + terms.shape[2]
                )
        for each, start in zip(self.across, starts, strict=True):
            terms = each.held_out(blocks, y, rows.weights[some])
            _store_relative(np.ascontiguousarray(terms), y, out, start)

    def weights(self, without: Collection[str] = ()) -> Weights:
        """Those of least penalised log loss. The kinds of term in `without` take no part."""
        rows, blocks = self.rows, len(self.relevance)
        used = np.array([True] * blocks + [each.kind not in without for each in self.across], bool)
        if not self.sizes.sum():
            return Weights([], np.zeros(self.terms.shape[1]), [])
        terms = self.terms if used.all() else self.terms.compress(used.repeat(self.sizes), axis=2)
        pulls = [pull for own in compress(self.pulls, used) for pull in own]
        with threads.serial_blas():  # NumPy's and SciPy's would take turns, each spinning meanwhile
            found, offsets = learn_weights(
                terms, pulls, held_out_priors(rows.fit), rows.y, rows.weights
            )
        pieces = np.split(found, self.sizes[used].cumsum()[:-1])
        of_blocks = [
            own[:-1] + own[-1] * relevance.probability if relevance else own
            for own, relevance in zip(pieces, self.relevance, strict=False)
        ]
        across = map(Weighed, compress(self.across, used[blocks:]), pieces[blocks:])
        return Weights(of_blocks, offsets, list(across))


@kernel
def _store_relative(terms: np.ndarray, y: np.ndarray, out: np.ndarray, start: int) -> None:
    """Less the true class's, which float32 can hold. A row that needs a refit is left out."""
    for i in range(len(y)):
        lost, true = 0, terms[i, y[i]]
        for k in range(terms.shape[1]):
            into, own = out[i, k, start : start + len(true)], terms[i, k]
            for t in range(len(true)):
                into[t] = own[t] - true[t]
                lost += own[t] != own[t]
        if lost:
            out[i, :, start : start + len(true)] = 0
