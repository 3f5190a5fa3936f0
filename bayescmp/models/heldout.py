"""What leave-one-out scoring and the learning of weights have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, cast

import numpy as np

from bayescmp.data.columns import at_most
from bayescmp.families.base import LeavesOneOut, Scorer, whole_copies
from bayescmp.families.categorical import LevelCounts
from bayescmp.families.scorers import evaluate
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit

FOLDS = 8  # for a block that cannot leave single rows out


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """Training rows, which each block scores as if it had not seen them.

    A block leaves the one row out in closed form if it can, and else a whole fold of the rows.
    """

    fit: Fit
    design: Design
    y: np.ndarray
    weights: np.ndarray
    fold: np.ndarray
    cross_fitted: Mapping[int, list[Scorer]]  # by block, a scorer without each fold

    @classmethod
    def of(cls, fit: Fit, design: Design, y: np.ndarray, weights: np.ndarray | None) -> Self:
        """From the fit to these rows. They keep their class shares, whatever prior it has fixed."""
        weights = np.ones(len(y)) if weights is None else weights
        schema, statistics, classes = fit.schema, fit.statistics, len(fit.schema.classes)
        if (weights % 1).any():
            statistics = design.statistics(y, whole_copies(weights), classes)
        fit = Fit(schema, statistics, fit.label_rule, fit.rules, None)
        if not weights.all():
            rows = np.flatnonzero(weights)
            design, y, weights = design.take(rows), y[rows], weights[rows]
        folded = [at for at, each in enumerate(schema.blocks) if not isinstance(each, LeavesOneOut)]
        fold = dealt(y, FOLDS) if folded else np.zeros(len(y), np.int8)
        scorers = {
            at: [_refitted(fit, at, design, y, weights * (fold != out)) for out in range(FOLDS)]
            for at in folded
        }
        return cls(fit, design, y, weights, fold, scorers)

    def at_most(self, count: int) -> Self:
        """A fixed sample of the rows. The fit stays that of them all."""
        if len(self.y) <= count:
            return self
        rows = at_most(np.arange(len(self.y)), count)
        some = {name: getattr(self, name)[rows] for name in ("y", "weights", "fold")}
        return replace(self, design=self.design.take(rows), **some)

    def terms(self, block: int, x: Any, rows: slice, summed: bool = False) -> np.ndarray:
        """(rows, classes, terms) of one block, given its encoded rows. NaN where digits cancel.

        If `summed`, any sums of the terms will do.
        """
        fit, family = self.fit, self.fit.schema.blocks[block]
        if isinstance(family, LeavesOneOut):
            stats, rule = fit.statistics.blocks[block], fit.rules[block]
            return family.leave_one_out(x, self.y[rows], stats, rule)
        terms = np.zeros((len(x), len(fit.schema.classes), 1 if summed else family.terms))
        for out, scorer in enumerate(self.cross_fitted[block]):
            if not len(some := np.flatnonzero(self.fold[rows] == out)):
                continue
            if terms.shape[2] > 1:
                terms[some] = cast(ByTerm, scorer).by_term(x[some]).swapaxes(1, 2)
            else:
                terms[some, :, 0] = evaluate(scorer, x[some], (len(some), terms.shape[1]))
        return terms

    def likelihoods(self, rows: slice) -> np.ndarray:
        """(rows, classes) log p(x | class)."""
        total = np.zeros((len(self.y[rows]), len(self.fit.schema.classes)))
        for block, read in enumerate(self.design.readers):
            total += np.einsum("ikt->ik", self.terms(block, read(rows), rows, summed=True))
        return total


class ByTerm(Protocol):
    def by_term(self, x: Any) -> np.ndarray:
        """(rows, terms, classes), whose sum over the terms is the score."""


def dealt(y: np.ndarray, folds: int) -> np.ndarray:
    """Each row's fold. Each class is dealt out evenly, in a fixed random order."""
    shuffled, fold = np.random.default_rng(0).permutation(len(y)), np.empty(len(y), np.int8)
    fold[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % folds
    return fold


def _refitted(fit: Fit, block: int, design: Design, y: np.ndarray, weights: np.ndarray) -> Scorer:
    alone = design.having([design.blocks[block]])
    statistics = alone.statistics(y, weights, len(fit.schema.classes))
    refit = Fit(alone.schema, statistics, fit.label_rule, [fit.rules[block]], None)
    return refit.predictor.scorers[0]


def held_out_priors(fit: Fit) -> np.ndarray:
    """(classes, classes) the log class prior once a row of each class has been left out."""
    classes = len(fit.schema.classes)
    if fit.class_prior is not None:
        return np.tile(fit.predictor.log_prior, (classes, 1))
    rule = fit.label_rule
    pseudo = fit.schema.label.pseudo_counts(LevelCounts(fit.statistics.rows), rule)
    mass = np.maximum(fit.statistics.rows - np.eye(classes) + pseudo, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(mass / mass.sum(axis=1, keepdims=True))


def term_chunks(design: Design, terms: int = 0) -> list[slice]:
    """Chunks whose (rows, classes, terms) stay small, yet are worth each block's set-up.

    Unless the number of `terms` is given, it is that of all the blocks.
    """
    blocks, classes = design.schema.blocks, len(design.schema.classes)
    terms = max(terms or sum(block.terms for block in blocks), 1)
    slots = sum(block.encoding.width for block in blocks)
    return design.chunks(classes * terms, least=8 * slots // max(int(design.cells_per_row), terms))
