"""Does one column alone give the class away?"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayescmp.data.columns import at_most
from bayescmp.data.dataset import Dataset
from bayescmp.evaluation.ranges import Ranges

_CELLS = 2_000_000  # that are screened
_ROWS = 20_000  # on which a suspect is tested
_SUSPECTS = 3
_LEFT = 1 / 15  # of the base rate's mistakes, at most
_LEAST_ACCURACY = 0.97
_CHANCE = 1e-4  # that any unrelated column does as well


class Giveaway(NamedTuple):
    column: str
    accuracy: float  # of a rule on that column alone, on rows that it was not learnt from


def giveaways(dataset: Dataset, described: pd.DataFrame) -> list[Giveaway]:
    """The columns that all but decide the class, best first. `described` is `used_columns`."""
    y = pd.factorize(dataset.y)[0]
    rows = np.random.default_rng(0).permutation(at_most(np.arange(len(y)), _ROWS, seed=0))
    sizes = np.bincount(y[rows])
    guessed = len(rows) - sizes.max()  # the base rate's mistakes
    found = []
    for at in _suspects(dataset, y, rows, np.flatnonzero(described["family"] != "text")):
        levelled = described["family"].iloc[at] == "categorical"
        wrong = _mistakes(_numbers(dataset, rows, np.array([at]))[:, 0], y[rows], levelled)
        chance = special.bdtr(wrong, len(rows), guessed / len(rows)) * len(described)
        if wrong <= min(_LEFT * guessed, (1 - _LEAST_ACCURACY) * len(rows)) and chance < _CHANCE:
            found.append(Giveaway(described["column"].iloc[at], 1 - wrong / len(rows)))
    return sorted(found, key=lambda each: -each.accuracy)


def _suspects(dataset: Dataset, y: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The columns along whose sorted values the class seldom changes."""
    if sparse.issparse(X := dataset.X):  # a rare word decides few rows
        holders = np.bincount(sparse.csr_array(X).indices, minlength=X.shape[1])
        columns = np.argsort(-holders, kind="stable")[:1_000]
    if not len(columns):
        return columns
    # As many rows of each class, so that a rare one counts.
    each = max(min(_CELLS // len(columns), 1_000) // (y.max() + 1), 10)
    rows = rows[pd.Series(rows).groupby(y[rows]).cumcount() < each]
    rows = np.random.default_rng(0).permutation(rows)
    along = y[rows][np.argsort(_numbers(dataset, rows, columns), axis=0, kind="stable")]
    changes = (along[1:] != along[:-1]).sum(axis=0) - y.max()
    best = np.argsort(changes, kind="stable")[:_SUSPECTS]
    return columns[best[changes[best] < len(rows) / 5]]


def _numbers(dataset: Dataset, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(rows, columns) with codes for levels. A missing cell is a value above all the others."""
    if sparse.issparse(X := dataset.X):
        return np.nan_to_num(sparse.csr_array(X)[rows][:, columns].toarray(), nan=np.inf)
    frame = pd.DataFrame(X, copy=False).iloc[rows, columns]
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    values = np.empty(frame.shape)
    values[:, numeric] = frame.loc[:, numeric].to_numpy(float, na_value=np.inf)
    for at in np.flatnonzero(~numeric):
        values[:, at] = pd.factorize(frame.iloc[:, at].astype(str))[0]
    return values


def _mistakes(values: np.ndarray, y: np.ndarray, levelled: bool) -> int:
    """Over ten folds, of the rule that gives each level, or each of a few ranges, one class."""
    order = values.argsort()
    ranks, y, fold = np.unique(values, return_inverse=True)[1][order], y[order], order % 10
    most, wrong = None if levelled else 2 * int(y.max()) + 2, 0
    for held in (fold == each for each in range(fold.max() + 1)):
        wrong += (Ranges.fit(ranks[~held], y[~held], most).predict(ranks[held]) != y[held]).sum()
    return int(wrong)
