"""Where the stack's gain over naive Bayes comes from."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayescmp.analysis.scored import LOG_FLOOR
from bayescmp.evaluation.tuning import InnerFolds
from bayescmp.evaluation.validation import Validation
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit
from bayescmp.models.regrouping import allowing_for_groups
from bayescmp.models.stack.covariance import CovarianceTerm
from bayescmp.models.stack.pairs import PairTerms
from bayescmp.models.stacked import StackedNB
from bayescmp.models.weighted import WeightedFit

FOLDS = 5
_PAIRS, _COVARIANCE = PairTerms.kind, CovarianceTerm.kind
_LEFT_OUT = (_PAIRS, _COVARIANCE), (_COVARIANCE,), (_PAIRS,), ()


def stack_gains(model: StackedNB, validation: Validation) -> pd.DataFrame:
    """Each `source`'s `gain` in held-out log loss, from `before` to `after`, and the gain's `se`.

    Calibration is the step from `exact` to weights on single columns. Pairs and covariance share
    the rest: each gets the mean of what it adds first and what it adds last (Shapley's value).
    """
    y, groups = validation.y, validation.dataset.groups
    fold = InnerFolds(FOLDS, validation.protocol.seed).assign(y, groups)
    if not fold.any():
        return pd.DataFrame()
    naive = BayesianNB("exact", class_prior=model.class_prior)
    design = model.prepare(validation.design)
    losses = np.empty((1 + len(_LEFT_OUT), len(y)))
    for each in range(fold.max() + 1):
        train, test = np.flatnonzero(fold != each), np.flatnonzero(fold == each)
        fits: list[tuple[Fit, Design]] = [
            (naive.train(validation.design.take(train), y[train]), validation.design)
        ]
        fits += [(fit, design) for fit in _variants(model, design.take(train), y[train])]
        for loss, (fit, rows) in zip(losses, fits, strict=True):
            log_prob = fit.predictor.predict(rows.following(fit.schema).take(test))[0]
            loss[test] = -np.maximum(log_prob[np.arange(len(test)), y[test]], LOG_FLOOR)
    exact, columns, pairs, covariance, both = losses
    gains = {
        "calibration": exact - columns,
        _PAIRS: (columns - pairs + covariance - both) / 2,
        _COVARIANCE: (columns - covariance + pairs - both) / 2,
    }
    by_row = np.array(list(gains.values()))
    gain, se = by_row.mean(axis=1), _standard_errors(by_row, groups)
    after = exact.mean() - gain.cumsum()
    return pd.DataFrame(
        {"source": list(gains), "gain": gain, "se": se, "before": after + gain, "after": after}
    )


def _standard_errors(by_row: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Of (sources, rows) values' means. The rows of a group err together, so theirs are summed."""
    rows = by_row.shape[1]
    group = np.arange(rows) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    totals = np.array([np.bincount(group, each - each.mean()) for each in by_row])
    return totals.std(axis=1, ddof=1) * np.sqrt(totals.shape[1]) / rows


def _variants(model: StackedNB, design: Design, y: np.ndarray) -> Iterator[WeightedFit]:
    """One for each of `_LEFT_OUT`. They share the terms, and differ in their weights."""
    plain, table = model.terms(design, y, None)
    for kinds in _LEFT_OUT:
        fit = model.weighed(plain, table.weights(without=kinds))
        yield allowing_for_groups(fit, partial(model.train_without, kinds), design, y, None)
