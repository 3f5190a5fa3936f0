"""What the two schools say about each parameter, side by side."""

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from bayescmp.errors import unknown
from bayescmp.evaluation.listing import (
    Selection,
    busiest,
    conjugate_fit,
    extended,
    grouped,
    list_parameters,
)
from bayescmp.families.base import Interval, Rule
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.posterior import BayesianFit
from bayescmp.models.summaries import by_distinct, tails

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

_ENDS = "eti_lower", "eti_upper", "hdi_lower", "hdi_upper"
_BISECTIONS = 22
_CURVE_POINTS = 120
_PRIOR_DRAWS = 4_000


def compare_parameters(
    model: BayesianNB, level: float = 0.95, most: int | None = None
) -> pd.DataFrame:
    """Each parameter of a fitted model by maximum likelihood and under its posterior.

    Columns: `name, column, family, parameter, level, class, count`; `mle, se, ci_lower, ci_upper`;
    `mean, sd, eti_lower, eti_upper, hdi_lower, hdi_upper`; `shrinkage`, the prior's share of the
    estimate; `degenerate`; and `disagreement`, |mle - mean| over the equal-tailed interval's width,
    largest first. A block with over `most` parameters of one kind lists its most observed slots.

    The posterior is the exact one where it has a closed form. Any other is read from the model's
    draws: it has no `shrinkage`, and its `disagreement` is over the wider of the two intervals.
    """
    fit = conjugate_fit(model)
    model.require_labels("compare_parameters")

    @cache
    def intervals(at: int) -> dict[str, Interval]:
        part = fit.parts[at]
        return part.family.intervals(part.stats, Rule("estimate"), level, False)

    def measure(cells: Selection) -> dict[str, np.ndarray]:
        mle, se, lower, upper, degenerate = map(cells.pick, intervals(cells.at)[cells.parameter])
        closed = cells.part.is_conjugate
        summary = _exact(cells, level) if closed else _drawn(cells.drawn(fit.sample), level)
        with np.errstate(all="ignore"):
            width = summary["eti_upper"] - summary["eti_lower"]
            # Where a likelihood is all but flat, as in Student's nu, its maximum says little.
            apart = np.abs(mle - summary["mean"]) / (
                width if closed else np.fmax(width, upper - lower)
            )
        return {
            "mle": mle,
            "se": se,
            "ci_lower": lower,
            "ci_upper": upper,
            **summary,
            "degenerate": degenerate,
            "disagreement": np.where(np.isfinite(apart), apart, np.nan),
        }

    table = extended(fit, list_parameters(fit, busiest(fit, most)), measure)
    return table.sort_values("disagreement", ascending=False, kind="stable", ignore_index=True)


def _exact(cells: Selection, level: float) -> dict[str, np.ndarray]:
    part, posterior = cells.part, cells.part.posterior()
    summary = by_distinct(cells.marginal(posterior), partial(_summary, level=level))
    with np.errstate(all="ignore"):
        weights = part.conjugate.prior_weight(part.prior(), posterior)
    return summary | {"shrinkage": cells.pick(weights[cells.parameter])}


def _drawn(draws: np.ndarray, level: float) -> dict[str, np.ndarray]:
    from arviz_stats.base import array_stats

    ends = *np.quantile(draws, tails(level), axis=0), *array_stats.hdi(draws.T, level, axis=-1).T
    moments = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0)}
    return (
        moments | dict(zip(_ENDS, ends, strict=True)) | {"shrinkage": np.full_like(ends[0], np.nan)}
    )


def _summary(marginal: "rv_frozen", level: float) -> dict[str, np.ndarray]:
    ends = (*map(marginal.ppf, tails(level)), *highest_density(marginal, level))
    return {"mean": marginal.mean(), "sd": marginal.std()} | dict(zip(_ENDS, ends, strict=True))


def highest_density(marginal: "rv_frozen", level: float) -> np.ndarray:
    """(2, distributions) the shortest interval that holds `level` of each frozen distribution.

    The density is equal at its two ends, unless one of them is an end of the support.
    """
    spare = np.full(np.shape(marginal.args[0]), 1 - level)
    below, step, span = spare / 2, spare / 4, np.array([[0], [level]])
    for _ in range(_BISECTIONS):
        left, right = marginal.logpdf(marginal.ppf(below + span))
        below, step = below + np.where(left < right, step, -step), step / 2
    starts = np.array([below, np.zeros_like(spare), spare])
    ends = marginal.ppf(np.minimum(starts + span[..., None], 1))
    return ends[:, np.argmin(ends[1] - ends[0], axis=0), np.arange(len(spare))]


def parameter_curves(
    model: BayesianNB, names: Sequence[str], most: int | None = None
) -> pd.DataFrame:
    """Columns `name, x, prior, likelihood, posterior` for some of `compare_parameters`' names.

    Each curve has a peak of 1. The likelihood is the posterior over the prior, so a Gaussian's
    other parameter is integrated out of it. With no closed form, the prior and the posterior are
    smoothed from draws, and the likelihood, whose ratio would be mostly noise, is NaN.
    """
    fit, curves = conjugate_fit(model), {}
    model.require_labels("parameter_curves")
    table = list_parameters(fit, busiest(fit, most))
    for cells, rows in grouped(fit, table[table["name"].isin(names)]):
        with np.errstate(all="ignore"):
            x, logs = _exact_curves(cells) if cells.part.is_conjugate else _drawn_curves(cells, fit)
            heights = {"x": x} | {k: np.exp(each - each.max(axis=0)) for k, each in logs.items()}
        for at, name in enumerate(rows["name"]):
            curves[name] = pd.DataFrame({"name": name} | {k: v[:, at] for k, v in heights.items()})
    if absent := [name for name in names if name not in curves]:
        raise unknown("parameter", absent[0], table["name"])
    return pd.concat([curves[name] for name in names], ignore_index=True)


def _exact_curves(cells: Selection) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """(points, cells) values, and the logs of the curves there."""
    part = cells.part
    prior, posterior = cells.marginal(part.prior()), cells.marginal(part.posterior())
    mle = getattr(part.family.estimate(part.stats, Rule("estimate")), cells.parameter)
    marks = np.array([posterior.ppf(0.01), posterior.ppf(0.99), cells.pick(mle)])
    low, high = np.nanmin(marks, axis=0), np.nanmax(marks, axis=0)
    start, stop = np.clip([low - (high - low) / 4, high + (high - low) / 4], *posterior.support())
    # The ends themselves are left out, since a density may be infinite there.
    x = np.linspace(start, stop, 2 * _CURVE_POINTS + 1)[1::2]
    before, after = prior.logpdf(x), posterior.logpdf(x)
    return x, {"prior": before, "likelihood": after - before, "posterior": after}


def _drawn_curves(cells: Selection, fit: BayesianFit) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    draws = cells.drawn(fit.sample)
    start, stop = np.quantile(draws, [0.002, 0.998], axis=0)
    x = np.linspace(start, stop, _CURVE_POINTS)
    before = blank = np.full_like(x, np.nan)
    if point := cells.part.prior_draws(_PRIOR_DRAWS, np.random.default_rng(fit.sampling.seed)):
        before = _smoothed(getattr(point, cells.parameter)[:, cells.classes, cells.slots], x)
    return x, {"prior": before, "likelihood": blank, "posterior": _smoothed(draws, x)}


def _smoothed(draws: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A log kernel estimate, up to a constant. Positive draws are smoothed as logarithms."""
    positive = (draws > 0).all(axis=0) & (x > 0).all(axis=0)
    draws, at = (np.where(positive, np.log(each), each) for each in (draws, x))
    width = np.ptp(np.quantile(draws, [0.25, 0.75], axis=0), axis=0) * len(draws) ** -0.2
    logs = special.logsumexp(-(((at[:, None] - draws) / width) ** 2) / 2, axis=1)
    return np.where(positive, logs - at, logs)
