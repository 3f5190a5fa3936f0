"""The words that point most surely to each class."""

import numpy as np
import pandas as pd

from bayescmp.evaluation.listing import conjugate_fit
from bayescmp.families.base import mapped
from bayescmp.families.part import Part
from bayescmp.families.proportions import Dirichlet
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.summaries import tails

_DRAWS = 2_000
_COLUMNS = ["column", "term", "class", "count", "log_ratio", "lower", "upper"]


def telling_words(
    model: BayesianNB, most: int = 20, level: float = 0.95, seed: int = 0
) -> pd.DataFrame:
    """Up to `most` words for each class, from every text column and bag of counts.

    Columns `column, term, class, count, log_ratio, lower, upper`: the posterior median and interval
    of the log of the word's probability in the class over that in all other classes together.
    Words are ranked by the lower limit, so one seen once does not outrank one seen a hundred times.
    """
    fit, rng = conjugate_fit(model), np.random.default_rng(seed)
    tables = [
        _telling(part, fit.schema.classes, most, level, rng)
        for part in fit.parts
        if not part.family.encoding.dense and part.family.terms == 1 < part.family.encoding.width
    ]
    table = pd.concat(tables) if tables else pd.DataFrame(columns=_COLUMNS)
    return table.sort_values("lower", ascending=False, kind="stable", ignore_index=True)


def _telling(
    part: Part, classes: np.ndarray, most: int, level: float, rng: np.random.Generator
) -> pd.DataFrame:
    family, others = part.conjugate, mapped(part.stats, lambda each: each.sum(axis=0) - each)
    # The other classes together have the pseudo-counts that all share once, and the rest summed.
    alpha = np.atleast_2d(part.prior()[0])
    own = alpha - alpha.min(axis=0)
    pooled = Dirichlet(alpha.min(axis=0) + own.sum(axis=0) - own)
    (a, b), (c, d) = (
        np.broadcast_arrays(*family.marginals(posterior)["probability"].args)
        for posterior in (part.posterior(), family.update(pooled, others))
    )
    columns, terms, listed = family.slots()
    counts = family.support(part.stats)
    # A count's square root has a standard deviation near 1/2, which bounds each ratio cheaply.
    bound = (np.maximum(np.sqrt(a) - 1, 0.1) / (np.sqrt(c) + 1)) ** 2 * (c + d) / (a + b)
    bound = np.where(listed & (counts > 0), np.nan_to_num(bound), 0)
    most = min(most, bound.shape[1])
    slot = np.argpartition(-bound, most - 1, axis=1)[:, :most].ravel()
    k = np.arange(len(classes)).repeat(most)
    k, slot = k[bound[k, slot] > 0], slot[bound[k, slot] > 0]
    inside, outside = (
        np.log(np.maximum(rng.beta(p[k, slot], q[k, slot], (_DRAWS, len(k))), 1e-300))
        for p, q in ((a, b), (c, d))
    )
    summary = np.quantile(inside - outside, [0.5, *tails(level)], axis=0)
    names = np.where(terms[slot] == "", columns[slot], terms[slot])
    values = columns[slot], names, classes[k].astype(str), counts[k, slot], *summary
    return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))
