"""How sure a prediction is: each probability's credible interval."""

from typing import Any

import numpy as np

from bayescmp import threads
from bayescmp.models.base import NaiveBayes
from bayescmp.models.design import Design
from bayescmp.models.draws import Draws
from bayescmp.models.summaries import tails


def credible_intervals(
    model: NaiveBayes, X: Any, level: float = 0.95, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, classes) lower and upper ends of each probability's equal-tailed interval.

    They are quantiles of p(class | x, parameters) over the posterior of the parameters. A row's
    interval does not depend on the other rows.

    >>> from bayescmp import BayesianNB
    >>> model = BayesianNB("exact").fit([["u"], ["u"], ["v"]], ["a", "a", "b"])
    >>> lower, upper = credible_intervals(model, [["u"]])
    >>> bool(lower[0, 0] < model.predict_proba([["u"]])[0, 0] < upper[0, 0])
    True
    """
    return bounds(Draws(model.fitted, seed=seed), model.encode(X), level)


def bounds(draws: Draws, design: Design, level: float) -> tuple[np.ndarray, np.ndarray]:
    """`credible_intervals` of encoded rows, for a caller that keeps its draws between batches."""
    # The k-th smallest of n draws has on average k / (n + 1) of the posterior below it.
    ranks = np.rint(np.multiply(tails(level), draws.count + 1)).clip(1, draws.count).astype(int) - 1
    ends = np.empty((design.rows, len(design.schema.classes), 2))
    # Logarithms keep their digits in single precision, for probabilities near 0 and near 1.
    for rows, logs in draws.log_probs(design, np.float32):
        list(threads.spread(np.ndarray.sort, np.array_split(logs, threads.count())))
        ends[rows] = logs[..., ranks]
    return np.exp(ends[..., 0]), np.exp(ends[..., 1])
