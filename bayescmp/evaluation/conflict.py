"""Where a prior and the data disagree: prior-predictive tail probabilities (Box 1980).

Each parameter has a sufficient statistic, whose distribution under the prior has a closed form.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pandas as pd

from bayescmp.evaluation.listing import (
    Selection,
    busiest,
    conjugate_fit,
    extended,
    list_parameters,
)
from bayescmp.families.base import Conjugate, mapped
from bayescmp.families.gaussian import Moments, NormalGamma
from bayescmp.families.poisson import Events, Gamma
from bayescmp.families.prior import Prior
from bayescmp.families.proportions import Dirichlet, Proportions
from bayescmp.families.scatter import Scatter
from bayescmp.families.wishart import NormalInverseWishart
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.fit import Fit
from bayescmp.models.summaries import tails

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

MOST_CHECKED = 1_000  # of one kind in one block
_NUMBERS = ["observed", "expected", "p_value"]


class _Check(NamedTuple):
    """Of some cells. The statistic over `per` is on the scale of the parameter."""

    statistic: np.ndarray
    per: np.ndarray | float
    expected: np.ndarray  # the centre of the prior
    predictive: "rv_frozen"
    step: int  # 1 for a count
    is_set: np.ndarray  # the prior differs from the default


def prior_conflict(model: BayesianNB, level: float = 0.95) -> pd.DataFrame:
    """How surprising the rows are under the prior, for each parameter whose prior was set.

    Columns: `name, column, family, parameter, level, class, count`; the sample's `observed` value
    and the prior's `expected` one; the two-sided `p_value`, smallest first; and `conflict`, which
    is True under (1 - level) / the number of parameters checked.
    """
    fit, tail = _closed_forms(conjugate_fit(model)), tails(level)[0]
    model.require_labels("prior_conflict")
    if not fit.parts:
        return pd.DataFrame(columns=["name", *_NUMBERS, "conflict"])
    table = list_parameters(fit, busiest(fit, MOST_CHECKED))
    table = extended(fit, table, _measure).dropna(subset="p_value")
    table["conflict"] = table["p_value"] * len(table) < 2 * tail
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _closed_forms(fit: Fit) -> Fit:
    """Without the families that bring priors of their own."""
    kept = [isinstance(block, Conjugate) for block in fit.schema.blocks]
    schema = replace(fit.schema, blocks=tuple(compress(fit.schema.blocks, kept)))
    statistics = fit.statistics._replace(blocks=tuple(compress(fit.statistics.blocks, kept)))
    rules = list(compress(fit.rules, kept))
    return replace(fit, schema=schema, statistics=statistics, rules=rules)


def _measure(cells: Selection) -> dict[str, np.ndarray]:
    with np.errstate(all="ignore"):
        check = _CHECKS[type(cells.part.prior())](cells)
        p_value = np.full(len(cells.slots), np.nan)
        observed = check.statistic / check.per
        tested = check.is_set & np.isfinite(observed)
        if tested.any():
            arguments = np.broadcast_arrays(*check.predictive.args)
            law = check.predictive.dist(*(each[tested] for each in arguments))
            statistic = check.statistic[tested]
            smaller = np.minimum(law.cdf(statistic), law.sf(statistic - check.step))
            p_value[tested] = np.clip(2 * smaller, 0, 1)
    return dict(zip(_NUMBERS, (observed, check.expected, p_value), strict=True))


def _priors(cells: Selection) -> tuple[np.ndarray, np.ndarray]:
    """(fields, cells) the prior, and whether each value differs from the default prior's."""
    part, fields = cells.part, range(len(cells.part.family.prior_fields))
    priors = part.prior(), part.conjugate.prior(part.stats, part.rule._replace(prior=Prior()))
    cells = cells._replace(shape=part.shape)  # a shared variance is beside each class's mean
    given, usual = (np.array([cells.pick(each[at]) for at in fields]) for each in priors)
    return given, ~np.isclose(given, usual, rtol=1e-9, atol=0)


def _normal(cells: Selection, own: Moments | None = None) -> _Check:
    """The sample mean is Student's t, and the sample variance a multiple of F."""
    from scipy import stats

    (mean, kappa, shape, rate), differs = _priors(cells)
    n, sample_mean, squares = cast(Moments, mapped(own or cells.part.stats, cells.pick))
    if cells.parameter == cells.part.family.parameters[0]:
        law = stats.t(2 * shape, mean, np.sqrt(rate / shape * (1 / kappa + 1 / n)))
        return _Check(np.where(n > 0, sample_mean, np.nan), 1.0, mean, law, 0, differs[:2].any(0))
    variance = np.where(n > 1, squares / (n - 1), np.nan)
    law = stats.f(n - 1, 2 * shape, 0, rate / shape)
    return _Check(variance, 1.0, rate / shape, law, 0, differs[2:].any(0))


def _with_covariance(cells: Selection) -> _Check:
    """Each column's own. A `Prior` says nothing of correlations."""
    from scipy import stats

    if cells.parameter == "correlation":
        zeros = np.zeros(len(cells.slots))
        return _Check(zeros, 1.0, zeros, stats.norm(), 0, zeros > 0)
    own = cast(Scatter, cells.part.stats).columns
    if cells.part.family.extent(cells.parameter, cells.part.stats).shared:
        dof = np.maximum(own.count - 1, 0).sum(axis=0)
        own = Moments(dof + 1, own.mean[0], own.squares.sum(axis=0))
    return _normal(cells, own)


def _poisson(cells: Selection) -> _Check:
    """The total is negative binomial."""
    from scipy import stats

    (shape, rate), differs = _priors(cells)
    n, total, _ = cast(Events, mapped(cells.part.stats, cells.pick))
    law = stats.nbinom(shape, rate / (rate + n))
    return _Check(np.rint(total), n, shape / rate, law, 1, differs.any(0))


def _proportion(cells: Selection) -> _Check:
    """A level's count is beta-binomial."""
    from scipy import stats

    family, alpha = cast(Proportions, cells.part.family), cells.part.prior()[0]
    counts = family.support(cells.part.stats) * (alpha > 0)
    own, whole = cells.pick(alpha), cells.pick(family.totals(alpha))
    n = np.rint(cells.pick(family.totals(counts)))
    is_set = cells.pick(family.totals(1.0 * ((alpha > 0) & (alpha != 1)))) > 0
    law = stats.betabinom(n, own, whole - own)
    return _Check(np.rint(cells.pick(counts)), n, own / whole, law, 1, is_set & (own < whole))


_CHECKS: dict[type, Callable[[Selection], _Check]] = {
    NormalGamma: _normal,
    NormalInverseWishart: _with_covariance,
    Gamma: _poisson,
    Dirichlet: _proportion,
}
