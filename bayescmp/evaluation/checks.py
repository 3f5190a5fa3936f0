"""Could the model have produced these columns? Prior and posterior predictive checks."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.data.counts import Counts
from bayescmp.data.dataset import Dataset
from bayescmp.errors import check_number
from bayescmp.evaluation.narrowing import narrowed, prior_for
from bayescmp.families.base import Arrays, Conjugate, Family, Rule, mapped
from bayescmp.families.part import Part
from bayescmp.families.prior import Prior
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.draws import as_classes
from bayescmp.models.posterior import BayesianFit
from bayescmp.models.summaries import tails

ROWS, COLUMNS = 500, 30
_LABELS = ["column", "class", "statistic", "observed"]
_RANGES = ["prior_lower", "prior_upper", "posterior_lower", "posterior_upper"]


def _moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviation and the skewness, rounded so that two rows give exactly 0."""
    centred = x - np.nanmean(x, axis=1, keepdims=True)
    squares = centred * centred
    sd = np.sqrt(np.nanmean(squares, axis=1))
    return sd, np.round(np.nanmean(squares * centred, axis=1) / sd**3, 9)


# Each takes (replicates, rows, columns) with NaN for missing. A family names those that suit it.
_SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda x: np.nanmean(x, axis=1),
    "sd": lambda x: _moments(x)[0],
    "skewness": lambda x: _moments(x)[1],
    "minimum": lambda x: np.fmin.reduce(x, axis=1, initial=np.nan),
    "maximum": lambda x: np.fmax.reduce(x, axis=1, initial=np.nan),
    "zeros": lambda x: (x == 0).sum(axis=1) / (~np.isnan(x)).sum(axis=1),
}


def predictive_checks(
    dataset: Dataset,
    prior: Prior | None = None,
    replicates: int = 200,
    level: float = 0.95,
    rows: int = ROWS,
    columns: int = COLUMNS,
    seed: int = 0,
) -> pd.DataFrame:
    """Statistics of each column within each class, beside those of simulated copies of the data.

    Columns: `column, class, statistic, observed`; `prior_lower, prior_upper, posterior_lower,
    posterior_upper`, the range of the copies; and the two-sided posterior predictive `p_value`.
    The worst fit comes first.
    """
    check_number("replicates", replicates, 2)
    piece = narrowed(dataset, rows, columns, seed)
    prior = prior_for(piece, dataset, prior)
    model = BayesianNB("map", prior, random_state=seed).fit(piece)  # it samples only if it must
    rng = np.random.default_rng(seed)
    design, classes = model.encode(piece).held(), model.classes_
    y = np.searchsorted(classes, piece.y).astype(np.int32)
    tables = []
    for at, (part, read) in enumerate(zip(model.fitted.parts[1:], design.readers, strict=True), 1):
        like = read(np.tile(np.arange(len(y)), replicates))
        observed = _statistics(part.family, read(slice(None)), y, len(classes))
        simulated = partial(_simulated, part.family, like, y, len(classes), rng)
        drawn = part.prior_draws(replicates, rng)
        before = (
            simulated(drawn)
            if drawn
            else {k: np.full(v.shape, np.nan) for k, v in observed.items()}
        )
        after = simulated(_posterior_draws(model.fitted, at, replicates, rng))
        known = _known(part, level)
        observed = {name: np.where(known, each[0], np.nan) for name, each in observed.items()}
        tables += [
            _table(part.family, name, classes, each, before[name], after[name], level)
            for name, each in observed.items()
        ]
    if not tables:
        return pd.DataFrame(columns=[*_LABELS, *_RANGES, "p_value"])
    table = pd.concat(tables).sort_values(["p_value", "excess"], ascending=[True, False])
    return table.drop(columns="excess").reset_index(drop=True)


def _posterior_draws(fit: BayesianFit, at: int, draws: int, rng: np.random.Generator) -> Arrays:
    if (part := fit.parts[at]).is_conjugate:
        return part.draw(part.posterior(), draws, rng)
    spaced = fit.sampling.spaced(draws)
    return mapped(fit.sample.points[at], lambda each: each[spaced])


def _known(part: Part, level: float) -> np.ndarray:
    """False where a class has too few values or a column is left out: an estimate is a stand-in."""
    if not part.is_conjugate:
        return part.family.support(part.stats) > 1
    intervals = part.family.intervals(part.stats, Rule("estimate"), level, False).values()
    return np.all([np.isfinite(each.estimate * each.se) for each in intervals], axis=0)


def _simulated(
    family: Family, like: Any, y: np.ndarray, classes: int, rng: np.random.Generator, draws: Arrays
) -> dict[str, np.ndarray]:
    x = family.simulate(as_classes(draws), _as_copies(y, classes, len(like)), rng, like)
    return _statistics(family, x, y, classes)


def _as_copies(y: np.ndarray, classes: int, rows: int) -> np.ndarray:
    """Codes for `rows` rows of copies of y, in which each copy has classes of its own."""
    return (y + classes * np.arange(rows // len(y), dtype=np.int32)[:, None]).ravel()


def _statistics(family: Family, x: Any, y: np.ndarray, classes: int) -> dict[str, np.ndarray]:
    """(copies, classes, slots) of each estimate and each of the family's checks of shape.

    Estimates with no closed form would take a search for each copy, so the mean stands for them.
    """
    copies, found, shapes = len(x) // len(y), {}, ("mean", *family.shape_checks)
    if isinstance(family, Conjugate):
        codes, shapes = _as_copies(y, classes, len(x)), family.shape_checks
        stats = family.statistics(x, codes, np.ones(len(x)), copies * classes)
        point = family.estimate(stats, Rule("estimate"))
        found = {name: each.reshape(copies, classes, -1) for name, each in point._asdict().items()}
    values = (x.dense() if isinstance(x, Counts) else x).reshape(copies, len(y), -1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all cells missing
        for name in shapes:
            found[name] = np.stack([_SHAPES[name](values[:, y == k]) for k in range(classes)], 1)
    return found


def _table(
    family: Family,
    statistic: str,
    classes: np.ndarray,
    observed: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    level: float,
) -> pd.DataFrame:
    columns, levels, listed = family.slots()
    k, slot = (listed & np.isfinite(observed) & np.isfinite(after).all(axis=0)).nonzero()
    observed, before, after = observed[k, slot], before[:, k, slot], after[:, k, slot]
    ranges = np.vstack([np.quantile(each, tails(level), axis=0) for each in (before, after)])
    beyond = np.minimum((after >= observed).sum(axis=0), (after <= observed).sum(axis=0))
    names = np.where(levels[slot] == "", statistic, f"{statistic} of " + levels[slot])
    values = columns[slot], classes[k].astype(str), names, observed, *ranges
    return pd.DataFrame(dict(zip(_LABELS + _RANGES, values, strict=True))).assign(
        p_value=np.minimum(2 * (beyond + 1) / (len(after) + 1), 1),
        excess=np.abs(observed - after.mean(axis=0)) / np.maximum(after.std(axis=0), 1e-100),
    )
