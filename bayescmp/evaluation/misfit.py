"""Columns whose family is rejected, where another family would predict clearly better."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescmp.analysis.gaps import gaps
from bayescmp.analysis.metrics import log_losses
from bayescmp.data.dataset import Dataset
from bayescmp.evaluation.narrowing import narrowed
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.families.registry import FAMILIES
from bayescmp.models.frequentist import FrequentistNB

# What to try in place of a rejected family. One that is declared in PyMC is named but not tried, as
# it would have to be compiled.
INSTEAD = {
    "gaussian": ("lognormal", "student", "kernel", "binned"),
    "poisson": ("negative_binomial", "binned"),
}
_POSITIVE = {"lognormal"}  # these suit only columns above 0
ROWS, COLUMNS = 2_000, 60
_FAR = 5  # standard errors
_WORTH = 0.2  # of the log loss
_NAMES = ["column", "family", "instead", "untried", "log_loss", "log_loss_instead"]


def misfits(dataset: Dataset, described: pd.DataFrame) -> pd.DataFrame:
    """Columns `column, family, instead, untried, log_loss, log_loss_instead`.

    The worst fit comes first. The losses are a smoothed model's on a piece of the data, before and
    after all the listed changes. `described` is `used_columns`.
    """
    nothing = pd.DataFrame(columns=_NAMES)
    if not described["family"].isin(INSTEAD).any():
        return nothing
    piece = narrowed(dataset, ROWS, COLUMNS, seed=0)
    frame, families = pd.DataFrame(piece.X), pd.Series(piece.families)
    misfit = _misfit(frame, families, np.asarray(piece.y))
    if not len(rejected := misfit[misfit > _FAR].sort_values(ascending=False).index):
        return nothing
    family = families[rejected[0]]
    rejected = rejected[families[rejected] == family]
    trials = {
        other: [name for name in rejected if other not in _POSITIVE or frame[name].min() > 0]
        for other in INSTEAD[family]
        if other in FAMILIES
    }
    changed: dict[str, dict[str | int, str]] = {family: {}}
    changed |= {x: dict.fromkeys(names, x) for x, names in trials.items() if names}
    model = FrequentistNB(1, variance_smoothing=1)
    pieces = {x: replace(piece, families={**families, **each}) for x, each in changed.items()}
    runs = {x: Validation(each, Protocol(folds=5)).predict(model) for x, each in pieces.items()}
    loss = {x: log_losses(run).mean() for x, run in runs.items()}
    best = min(loss, key=loss.__getitem__)
    if loss[best] > (1 - _WORTH) * loss[family]:
        return nothing
    if gaps({x: runs[x] for x in (best, family)})["outcome"].iloc[0] != "better":
        return nothing
    untried = " or ".join(x for x in INSTEAD[family] if x not in FAMILIES)
    rows = [(name, family, best, untried, loss[family], loss[best]) for name in trials[best]]
    return pd.DataFrame(rows, columns=_NAMES)


def _misfit(frame: pd.DataFrame, families: pd.Series, y: np.ndarray) -> pd.Series:
    """How many standard errors each column's shape within the classes is from its family's."""
    x = frame.loc[:, families.isin(INSTEAD)].astype(float)
    by_class = x.groupby(y)
    mean, rows = by_class.transform("mean"), x.count()
    z = (x - mean) / by_class.transform("std", ddof=0).where(lambda sd: sd > 0)
    skewness, kurtosis = (z**3).mean() / np.sqrt(6), ((z**4).mean() - 3) / np.sqrt(24)
    normal = np.hypot(skewness, kurtosis) * np.sqrt(z.count())  # the root of Jarque and Bera's
    dispersion = (((x - mean) ** 2 / mean.where(mean > 0)).mean() - 1) * np.sqrt(rows / 2)
    return normal.where(families[x.columns] == "gaussian", dispersion)
