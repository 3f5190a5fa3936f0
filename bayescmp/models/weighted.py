"""Naive Bayes whose terms each have a learnt weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from bayescmp import threads
from bayescmp.data.columns import CHUNK_CELLS
from bayescmp.data.dataset import Families
from bayescmp.families.base import LeavesOneOut, Rule, Scorer, learnable
from bayescmp.kernels import kernel
from bayescmp.models.bayesian import PosteriorNB, learning_refusal
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.heldout import held_out_priors, term_chunks
from bayescmp.models.hypermode import hyper_mode
from bayescmp.models.labels import fixed_prior
from bayescmp.models.posterior import ConjugateFit
from bayescmp.models.schema import Schema
from bayescmp.models.tempering import learn_weights
from bayescmp.sampling.sample import Sampling

MOST_TERMS_HELD = 2**24  # rows x classes x terms; beyond it the weights come from a sample of rows
_LEAST_ROWS = 200
_FOR_POSTERIOR = Sampling(draws=1000, chains=4, seed=0)


@dataclass(frozen=True, eq=False)
class WeightedFit(ConjugateFit):
    """The rules hold each block's hyperparameters."""

    weights: Sequence[np.ndarray]  # for each block, one per term
    offsets: np.ndarray  # (classes,)

    def combined(self, log_prior: np.ndarray, scorers: Sequence[Scorer]) -> Predictor:
        weighed = [scorer.scaled(each) for scorer, each in zip(scorers, self.weights, strict=True)]
        return Predictor(log_prior + self.offsets, weighed)


class WeightedNB(PosteriorNB):
    """Naive Bayes that learns how far to trust each column: p(c | x) ∝ p(c) · Π p(x_j | c)^w_j.

    The terms are the hierarchical model's predictives at the mode of its hyperparameters; a numeric
    column gives two, a Student-t and a binned one. The weights minimise the log loss of the
    training rows, each left out in closed form. This is a generalised posterior, not Bayes's rule.

    Args:
        families: As for `FrequentistNB`.
        class_prior: "uniform", or probabilities by class, to fix it rather than learn it.

    >>> from bayescmp import load
    >>> WeightedNB().fit(load("iris")).weights_.shape
    (8, 3)
    """

    learns_from_rows = True

    def __init__(self, families: Families = None, class_prior: Any = None) -> None:
        self.families = families
        self.class_prior = class_prior

    def rules(self) -> tuple[Rule, Rule]:
        return Rule("predictive"), Rule("predictive")

    def refusal(self, schema: Schema) -> str | None:
        return learning_refusal(schema)

    def prepare(self, design: Design) -> Design:
        if self.refusal(design.schema):
            return design
        blocks = [(learnable(block), read) for block, read in design.blocks]
        return design.having(
            [(view, read) for each, read in blocks for view in each.for_weighing()]
        )

    def train(
        self, design: Design, y: np.ndarray, weights: np.ndarray | None = None, split: int = 0
    ) -> WeightedFit:
        design = self.settled(design, y, weights)
        schema, (label, rule) = design.schema, self.rules()
        statistics = whole = design.statistics(y, weights, len(schema.classes))
        pairs = zip(schema.blocks, statistics.blocks, strict=True)
        rules = [rule._replace(hyper=hyper_mode(learnable(block), stats)) for block, stats in pairs]
        if weights is not None and (weights % 1).any():  # only a whole copy can be left out
            whole = design.statistics(y, np.ceil(weights), len(schema.classes))
        # The rows come with their own class frequencies, whatever prior is fixed for predicting.
        learnt = _learn(Fit(schema, whole, label, rules, None), design, y, weights)
        prior = fixed_prior(self.class_prior, schema.classes)
        return WeightedFit(schema, statistics, label, rules, prior, _FOR_POSTERIOR, *learnt)

    @property
    def weights_(self) -> pd.DataFrame:
        """Each term's column, kind and weight. Plain naive Bayes gives every term 1."""
        fit = cast(WeightedFit, self.fitted)
        rows = [
            (name, block.name, weight)
            for block, weights in zip(fit.schema.blocks, fit.weights, strict=True)
            for name, weight in zip(block.term_names(), weights.tolist(), strict=True)
        ]
        return pd.DataFrame(rows, columns=["column", "term", "weight"])


def _learn(
    fit: Fit, design: Design, y: np.ndarray, weights: np.ndarray | None
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each block's weights, and the classes' offsets."""
    classes = len(fit.schema.classes)
    bounds = np.cumsum([0, *(block.terms for block in design.schema.blocks)])
    if not bounds[-1]:
        return [], np.zeros(classes)
    rows = np.arange(design.rows) if weights is None else np.flatnonzero(weights)
    if len(rows) > (most := max(MOST_TERMS_HELD // (classes * bounds[-1]), _LEAST_ROWS)):
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    design, y = design if len(rows) == design.rows else design.take(rows), y[rows]
    shape = len(rows), classes, bounds[-1]
    terms = np.empty(shape, np.float32 if np.prod(shape) > CHUNK_CELLS else np.float64)
    blocks = list(zip(design.blocks, fit.statistics.blocks, fit.rules, bounds, strict=False))

    def fill(some: slice) -> None:
        for (family, read), stats, rule, start in blocks:
            held_out = cast(LeavesOneOut, family).leave_one_out(read(some), y[some], stats, rule)
            _store_relative(np.ascontiguousarray(held_out), y[some], terms[some], start)

    list(threads.spread(fill, term_chunks(design)))
    counts = np.ones(len(rows)) if weights is None else weights[rows]
    with threads.serial_blas():  # NumPy's and SciPy's would take turns, each spinning meanwhile
        learnt, offsets = learn_weights(terms, held_out_priors(fit), y, counts)
    return np.split(learnt, bounds[1:-1]), offsets


@kernel
def _store_relative(terms: np.ndarray, y: np.ndarray, out: np.ndarray, start: int) -> None:
    """Less the true class's, which float32 can hold. A row that needs a refit is left out."""
    for i in range(len(y)):
        lost, true = False, terms[i, y[i]]
        for k in range(terms.shape[1]):
            into = out[i, k, start:]
            for t in range(len(true)):
                into[t] = terms[i, k, t] - true[t]
                lost |= terms[i, k, t] != terms[i, k, t]
        if lost:
            out[i, :, start : start + len(true)] = 0
