"""Does a method use the columns at all, and is it surer than it should be?"""

from dataclasses import replace

import numpy as np

from bayescmp.analysis.estimate import Estimate, average
from bayescmp.analysis.scored import Outcomes, Scored


def fallback_share(scored: Scored) -> float:
    """The share of predictions that ruled out every class, and so got the class prior."""
    return min(scored.impossible / scored.predictions, 1.0)


def spread(scored: Scored) -> float:
    """The variance of the probabilities from row to row, over that of a perfect method's."""
    shares = np.bincount(scored.truth) / len(scored.truth)
    most = (shares * (1 - shares)).sum()
    return float(np.exp(scored.log_prob).var(axis=0).sum() / most) if most else np.nan


def overconfidence(scored: Scored) -> Estimate:
    """The probability given to the predicted class, less the share predicted rightly."""
    return average(scored.rows.confidence - scored.correct, scored)


def class_shares(like: Scored) -> Scored:
    """A stand-in for a base rate that was not scored: the shares of the held-out rows."""
    shares = np.bincount(like.truth, minlength=len(like.classes)) / len(like.truth)
    with np.errstate(divide="ignore"):
        logs = np.log(shares)
    same = np.ones(len(like.truth), int)
    errors = 1 - 2 * shares[like.truth] + (shares**2).sum()
    rows = Outcomes(same * shares.argmax(), same * shares.max(), logs[like.truth], errors)
    log_prob = np.broadcast_to(logs, like.log_prob.shape)
    return replace(like, log_prob=log_prob, summaries=rows, impossible=0, totals=None)
