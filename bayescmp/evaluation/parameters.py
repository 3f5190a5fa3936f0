"""What the two schools say about each parameter, side by side."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.errors import unknown
from bayescmp.evaluation.listing import (
    Selection,
    busiest,
    conjugate_fit,
    extended,
    grouped,
    list_parameters,
)
from bayescmp.families.base import Rule
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.summaries import by_distinct, tails

_BISECTIONS = 22
_CURVE_POINTS = 120


def compare_parameters(
    model: BayesianNB, level: float = 0.95, most: int | None = None
) -> pd.DataFrame:
    """Each parameter of a fitted model by maximum likelihood and under its exact posterior.

    Columns: `name, column, family, parameter, level, class, count`; `mle, se, ci_lower, ci_upper`;
    `mean, sd, eti_lower, eti_upper, hdi_lower, hdi_upper`; `shrinkage`, the prior's share of the
    estimate; `degenerate`; and `disagreement`, |mle - mean| over the equal-tailed interval's width,
    largest first. A block with over `most` parameters of one kind lists its most observed slots.
    """
    fit = conjugate_fit(model)

    def measure(cells: Selection) -> dict[str, np.ndarray]:
        part, family = cells.part, cells.part.conjugate
        interval = family.intervals(part.stats, Rule("estimate"), level, False)[cells.parameter]
        mle, se, lower, upper, degenerate = map(cells.pick, interval)
        posterior = part.posterior()
        summary = by_distinct(cells.marginal(posterior), partial(_summary, level=level))
        with np.errstate(all="ignore"):
            shrinkage = cells.pick(family.prior_weight(part.prior(), posterior)[cells.parameter])
            apart = np.abs(mle - summary["mean"]) / (summary["eti_upper"] - summary["eti_lower"])
        return {
            "mle": mle,
            "se": se,
            "ci_lower": lower,
            "ci_upper": upper,
            **summary,
            "shrinkage": shrinkage,
            "degenerate": degenerate,
            "disagreement": np.where(np.isfinite(apart), apart, np.nan),
        }

    table = extended(fit, list_parameters(fit, busiest(fit, most)), measure)
    return table.sort_values("disagreement", ascending=False, kind="stable", ignore_index=True)


def _summary(marginal: Any, level: float) -> dict[str, np.ndarray]:
    ends = (*map(marginal.ppf, tails(level)), *highest_density(marginal, level))
    names = "eti_lower", "eti_upper", "hdi_lower", "hdi_upper"
    return {"mean": marginal.mean(), "sd": marginal.std()} | dict(zip(names, ends, strict=True))


def highest_density(marginal: Any, level: float) -> np.ndarray:
    """(2, distributions) the shortest interval that holds `level` of each frozen distribution.

    The density is equal at its two ends, unless one of them is an end of the support.
    """
    spare = np.full(np.shape(marginal.args[0]), 1 - level)
    below, step, span = spare / 2, spare / 4, np.array([[0], [level]])
    for _ in range(_BISECTIONS):
        left, right = marginal.logpdf(marginal.ppf(below + span))
        below, step = below + np.where(left < right, step, -step), step / 2
    ends = marginal.ppf(np.minimum(np.array([below, 0 * spare, spare]) + span[..., None], 1))
    return ends[:, np.argmin(ends[1] - ends[0], axis=0), np.arange(len(spare))]


def parameter_curves(
    model: BayesianNB, names: Sequence[str], most: int | None = None
) -> pd.DataFrame:
    """Columns `name, x, prior, likelihood, posterior` for some of `compare_parameters`' names.

    Each curve has a peak of 1. The likelihood is the posterior over the prior, so a Gaussian's
    other parameter is integrated out of it.
    """
    fit, curves = conjugate_fit(model), {}
    table = list_parameters(fit, busiest(fit, most))
    for cells, rows in grouped(fit, table[table["name"].isin(names)]):
        part = cells.part
        prior, posterior = cells.marginal(part.prior()), cells.marginal(part.posterior())
        mle = getattr(part.family.estimate(part.stats, Rule("estimate")), cells.parameter)
        marks = np.array([posterior.ppf(0.01), posterior.ppf(0.99), cells.pick(mle)])
        low, high = np.nanmin(marks, axis=0), np.nanmax(marks, axis=0)
        start, stop = np.clip(
            [low - (high - low) / 4, high + (high - low) / 4], *posterior.support()
        )
        # The ends themselves are left out, since a density may be infinite there.
        x = np.linspace(start, stop, 2 * _CURVE_POINTS + 1)[1::2]
        with np.errstate(all="ignore"):
            before, after = prior.logpdf(x), posterior.logpdf(x)
            logs = {"prior": before, "likelihood": after - before, "posterior": after}
            heights = {"x": x} | {k: np.exp(each - each.max(axis=0)) for k, each in logs.items()}
        for at, name in enumerate(rows["name"]):
            curves[name] = pd.DataFrame({"name": name} | {k: v[:, at] for k, v in heights.items()})
    if absent := [name for name in names if name not in curves]:
        raise unknown("parameter", absent[0], table["name"])
    return pd.concat([curves[name] for name in names], ignore_index=True)
