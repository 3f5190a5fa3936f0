"""Scores as one thing changes: the amount of training data, or the strength of the prior."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from bayescmp.analysis.metrics import score
from bayescmp.evaluation.validation import Validation
from bayescmp.families.prior import Prior
from bayescmp.methods.base import Classifier
from bayescmp.methods.fitting import ClassifierError
from bayescmp.models.bayesian import BayesianNB

STRENGTHS = (0.01, 0.1, 1.0, 10.0, 100.0)
_SIZES = 6


def learning_curve(
    model: Classifier, validation: Validation, sizes: Sequence[float] | None = None
) -> pd.DataFrame:
    """Columns `train_rows, metric, mean, se`, on nested subsets of each split's training rows.

    The default sizes rise geometrically from two rows a class to all of them, without those that
    are too small for the classifier to work.
    """

    def at(size: float | None) -> pd.DataFrame:
        scored = validation.resized(size).predict(model, bounded=True)
        table = score(scored)
        table.insert(0, "train_rows", scored.train_rows)
        return table

    if sizes is not None:
        return pd.concat(map(at, sizes), ignore_index=True)
    whole = at(validation.protocol.train_size)
    most, least = whole["train_rows"].iloc[0], 2 * len(validation.classes)
    steps = np.unique(np.geomspace(least, most, _SIZES).astype(int)[:-1]).tolist()
    smaller = []
    for size in (size for size in steps if size < int(most)):
        with suppress(ClassifierError):
            smaller.append(at(size))
    return pd.concat([*smaller, whole], ignore_index=True)


def prior_sensitivity(
    model: BayesianNB, validation: Validation, strengths: Sequence[float] = STRENGTHS
) -> pd.DataFrame:
    """Columns `strength, metric, mean, se`, with the model's prior worth `strength` times as much.

    The prior's centre stays where it is.
    """
    prior, tables = model.prior or Prior(), []
    for strength in strengths:
        stronger = BayesianNB(**model.get_params() | {"prior": prior.scaled(strength)})
        tables.append(score(validation.predict(stronger, bounded=True)))
        tables[-1].insert(0, "strength", strength)
    return pd.concat(tables, ignore_index=True)
