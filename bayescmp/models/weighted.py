"""Naive Bayes whose terms each have a learnt weight."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd

from bayescmp import threads
from bayescmp.data.dataset import Families
from bayescmp.families.base import Arrays, Learnable, Rule, Scorer, learnable
from bayescmp.families.scorers import Sum
from bayescmp.models.bayesian import PosteriorNB, learning_refusal
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.heldout import HeldOutRows
from bayescmp.models.hypermode import hyper_mode
from bayescmp.models.labels import ClassShares, fixed_prior
from bayescmp.models.posterior import ConjugateFit
from bayescmp.models.regrouping import COLUMNS, allowing_for_groups
from bayescmp.models.schema import Schema
from bayescmp.models.stack.base import Learner, Training, Weighed
from bayescmp.models.stack.coarse import widths
from bayescmp.models.stack.covariance import MOST_SHARED
from bayescmp.models.stack.missing import MissingTerms
from bayescmp.models.stack.relevance import has_many_columns
from bayescmp.models.stack.term_table import TermTable, Weights
from bayescmp.sampling.sample import Sampling

MOST_CELLS = 2**23  # rows x numeric columns and levels; beyond it, a sample serves the weights
_FOR_POSTERIOR = Sampling(draws=1000, chains=4, seed=0)


@dataclass(frozen=True, eq=False)
class WeightedFit(ConjugateFit):
    """The rules hold each block's hyperparameters."""

    weights: Sequence[np.ndarray]  # for each block, one per term
    offsets: np.ndarray  # (classes,)
    across: Sequence[Weighed] = ()

    def combined(self, log_prior: np.ndarray, scorers: Sequence[Scorer]) -> Predictor:
        weighed = [scorer.scaled(each) for scorer, each in zip(scorers, self.weights, strict=True)]
        kinds = groupby(self.across, lambda each: each.terms.kind)
        across = {kind: Sum(list(own)) for kind, own in kinds}
        return Predictor(log_prior + self.offsets, weighed, across)

    def rescaled(self, scales: Mapping[str, float], offsets: np.ndarray) -> Self:
        weights = [scales[COLUMNS] * each for each in self.weights]
        across = [each.scaled(np.array(scales[each.terms.kind])) for each in self.across]
        return replace(self, weights=weights, offsets=offsets, across=across)


class WeightedNB(PosteriorNB):
    """Naive Bayes that learns how far to trust each column: p(c | x) ∝ p(c) · Π p(x_j | c)^w_j.

    The terms are the hierarchical model's predictives at the mode of its hyperparameters. A numeric
    column gives two, a Student-t and a binned one, and a column with gaps one for being missing.
    The weights minimise the log loss of the training rows, each left out. This is a generalised
    posterior, not Bayes's rule.

    Args:
        families: As for `FrequentistNB`.
        class_prior: "uniform", or probabilities by class, to fix it rather than learn it.
        structure: As for `FrequentistNB`.

    >>> from bayescmp import load
    >>> WeightedNB().fit(load("iris")).weights_.shape
    (8, 3)
    """

    learns_from_rows = True
    _kind_of_fit: ClassVar = WeightedFit
    _learners: ClassVar[tuple[Learner, ...]] = (MissingTerms.learn,)

    def __init__(
        self, families: Families = None, class_prior: ClassShares = None, structure: str = "naive"
    ) -> None:
        self.families = families
        self.class_prior = class_prior
        self.structure = structure

    def rules(self) -> tuple[Rule, Rule]:
        return Rule("predictive"), Rule("predictive")

    def refusal(self, schema: Schema) -> str | None:
        return learning_refusal(schema)

    def prepare(self, design: Design) -> Design:
        design = super().prepare(design)
        if self.refusal(design.schema):
            return design
        blocks = [(learnable(block), read) for block, read in design.blocks]
        return design.having(
            [(view, read) for each, read in blocks for view in each.for_weighing()]
        )

    def train(
        self, design: Design, y: np.ndarray, weights: np.ndarray | None = None, split: int = 0
    ) -> WeightedFit:
        fit = self.train_without((), design, y, weights)
        return allowing_for_groups(fit, partial(self.train_without, ()), design, y, weights)

    def train_without(
        self, kinds: Collection[str], design: Design, y: np.ndarray, weights: np.ndarray | None
    ) -> WeightedFit:
        """With none of these kinds of term, and as if the rows were independent."""
        plain, table = self.terms(design, y, weights)
        return self.weighed(plain, table.weights(without=kinds))

    def terms(
        self, design: Design, y: np.ndarray, weights: np.ndarray | None
    ) -> tuple[Fit, TermTable]:
        """The blocks with no weights, and every term's scores of the rows."""
        design = self.settled(design, y, weights)
        schema, (label, rule) = design.schema, self.rules()
        statistics = design.statistics(y, weights, len(schema.classes))
        pairs = zip(schema.blocks, statistics.blocks, strict=True)
        rules = [rule._replace(hyper=_hyper(learnable(block), stats)) for block, stats in pairs]
        plain = Fit(schema, statistics, label, rules, fixed_prior(self.class_prior, schema.classes))
        rows = HeldOutRows.of(plain, design, y, weights)
        width = widths(Training.of(rows), numbers=1).sum()
        rows = rows.at_most(MOST_CELLS // int(np.clip(width, 1, MOST_SHARED)))
        training = Training.of(rows)
        with threads.serial_blas():  # its threads would go on spinning beside the pool's
            across = [learn(training) for learn in self._learners]
        return plain, TermTable(rows, list(filter(None, across)))

    def weighed(self, plain: Fit, weights: Weights) -> WeightedFit:
        return self._kind_of_fit(
            **plain.common_fields(),
            sampling=_FOR_POSTERIOR,
            weights=weights.of_blocks,
            offsets=weights.offsets,
            across=weights.across,
        )

    @property
    def weights_(self) -> pd.DataFrame:
        """Each term's column, kind and weight. Plain naive Bayes gives every column 1."""
        fit = cast(WeightedFit, self.fitted)
        rows = [
            (name, block.name, weight)
            for block, weights in zip(fit.schema.blocks, fit.weights, strict=True)
            for name, weight in zip(block.term_names(), weights.tolist(), strict=True)
        ]
        rows += [
            (*names, weight)
            for terms, weights in fit.across
            for names, weight in zip(terms.names, weights.tolist(), strict=True)
        ]
        return pd.DataFrame(rows, columns=["column", "term", "weight"])


def _hyper(family: Learnable, stats: Arrays) -> np.ndarray:
    """A row that is left out has still helped to learn each column's prior, which adds up over
    many columns. Theirs stay at the centre of the hyperprior, and their relevance shrinks them.
    """
    if has_many_columns(family):
        return np.array([[prior.centre] * family.hyper_sets for prior in family.hyperpriors])
    return hyper_mode(family, stats)
