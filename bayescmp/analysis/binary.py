"""Two classes as a diagnostic test: how well the positive one is found.

With two classes every probability is stored, so a bounded `Scored` needs no care here.
"""

import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescmp.analysis.estimate import Estimate, over_folds, over_rows
from bayescmp.analysis.scored import Scored
from bayescmp.errors import UserError, listing

UNDEFINED = Estimate(np.nan, np.nan, 0)
_NEGATIVE_NAMES = {"0.0", "-1.0", "-"}
_NEGATIVE_WORDS = {"no", "non", "not", "none", "false", "neg", "negative", "absent", "absence"}
_NEGATIVE_WORDS |= {"normal", "healthy", "benign", "control", "ham"}


def named_class(classes: np.ndarray, name: object) -> int:
    """The position of the one of two classes that `name` means, whatever its case or type."""
    if len(classes) != 2:
        raise UserError(f"`positive` needs two classes, and there are {len(classes):,}.")
    for form in str, _loosely:
        if form(name) in (names := list(map(form, classes))):
            return names.index(form(name))
    raise UserError(f"`positive` must be one of the classes ({listing(classes)}), not {name!r}.")


def _loosely(name: object) -> str:
    with suppress(ValueError):
        return str(float(str(name)))
    return str(name).strip().casefold()


def positive_class(scored: Scored, name: object = None) -> int:
    """The class so named. By default, the opposite of one like "no" or 0, or else the rarer."""
    if name is not None:
        return named_class(scored.classes, name)
    if len(scored.classes) != 2:
        raise UserError(f"These scores need two classes, and there are {len(scored.classes):,}.")
    first, second = (
        text in _NEGATIVE_NAMES or not _NEGATIVE_WORDS.isdisjoint(re.findall("[a-z]+", text))
        for text in map(_loosely, scored.classes)
    )
    return int(first) if first != second else int(scored.truth.mean() <= 0.5)


def binary_scores(scored: Scored, positive: object = None) -> pd.DataFrame:
    """Columns `metric, mean, se`. A row is called positive if that is its likelier class."""
    at = positive_class(scored, positive)
    actual, called = scored.truth == at, scored.rows.predicted == at
    among = {"sensitivity": actual, "specificity": ~actual, "ppv": called, "npv": ~called}
    estimates = {"average_precision": _average_precision(scored, scored.log_prob[:, at], actual)}
    estimates |= {name: _share_right(scored, rows) for name, rows in among.items()}
    rows = [(name, each.mean, each.se) for name, each in estimates.items()]
    return pd.DataFrame(rows, columns=["metric", "mean", "se"])


def operating_points(scored: Scored, positive: object = None) -> pd.DataFrame:
    """Columns `false_positive_rate, recall, precision` as the threshold falls. Folds are pooled."""
    at = positive_class(scored, positive)
    _, found, called = _ranking(scored.log_prob[:, at], scored.truth == at)
    with np.errstate(invalid="ignore"):  # NaN where the rows are of one class
        rates = {"false_positive_rate": (called - found) / (called - found)[-1]}
        return pd.DataFrame(rates | {"recall": found / found[-1], "precision": found / called})


class _Ranking(NamedTuple):
    """Equal scores share a tier, and the highest come first."""

    tier: np.ndarray  # of each row
    found: np.ndarray  # positive rows in each tier and those before it
    called: np.ndarray  # all rows, likewise


def _ranking(scores: np.ndarray, actual: np.ndarray) -> _Ranking:
    tier = np.unique(-scores, return_inverse=True)[1]
    return _Ranking(tier, np.bincount(tier, actual).cumsum(), np.bincount(tier).cumsum())


def _share_right(scored: Scored, among: np.ndarray) -> Estimate:
    """A ratio over all the folds together, with its error by the delta method."""
    if not among.any():
        return UNDEFINED
    share = scored.correct[among].mean()
    return over_rows(share + among * (scored.correct - share) / among.mean(), scored)


def _average_precision(scored: Scored, scores: np.ndarray, actual: np.ndarray) -> Estimate:
    """The mean over folds if each holds both classes, and otherwise that of all the rows."""
    if scored.folded and scored.by_split(scored.truth, 2).all():
        folds = (slice(*ends) for ends in pairwise(scored.starts))
        areas = [_precision_values(scores[fold], actual[fold]).mean() for fold in folds]
        return over_folds(np.array(areas), scored.test_share)
    return over_rows(_precision_values(scores, actual), scored) if actual.any() else UNDEFINED


def _precision_values(scores: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """The average precision, plus each row's influence on it.

    AP is the mean, over positive rows i, of precisionᵢ = foundᵢ / calledᵢ. Row k adds its own term
    if it is positive, and moves that of each i at or below it by (actualₖ − precisionᵢ) / calledᵢ.
    """
    tier, found, called = _ranking(scores, actual)
    precision, positives = found / called, np.diff(found, prepend=0)
    area = positives @ precision / found[-1]
    pull = positives / called
    gain, loss = (each[::-1].cumsum()[::-1][tier] for each in (pull, pull * precision))
    return area + (actual * (precision[tier] - area + gain) - loss) / actual.mean()
