"""Cox's calibration slope: 1 for honest probabilities, and less for overconfident ones."""

import numpy as np
from scipy import optimize, special

from bayescmp.analysis.binary import UNDEFINED
from bayescmp.analysis.estimate import Estimate, over_rows
from bayescmp.analysis.scored import LOG_FLOOR, Scored


def calibration_slope(scored: Scored) -> Estimate:
    """The slope of a logistic regression of the outcome on its predicted log odds.

    With over two classes, the outcome is whether the likeliest class is the true one. Folds are
    pooled, the odds are clipped as log loss is, and the error is the sandwich estimate.
    """
    if len(scored.classes) == 2:
        odds, outcome = scored.log_prob[:, 1] - scored.log_prob[:, 0], scored.truth == 1
    else:
        odds, outcome = special.logit(scored.rows.confidence.clip(0, 1)), scored.correct
    odds = odds.clip(LOG_FLOOR, -LOG_FLOOR).round(12)
    yes, no = odds[outcome], odds[~outcome]
    if not (len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max()):
        return UNDEFINED  # a threshold parts the outcomes, so the likelihood has no maximum
    X = np.column_stack([np.ones(len(odds)), (odds - odds.mean()) / odds.std()])

    def loss(beta: np.ndarray) -> tuple[float, np.ndarray]:
        z = X @ beta
        return (np.logaddexp(0, z) - outcome * z).mean(), (special.expit(z) - outcome) @ X / len(X)

    def curvature(beta: np.ndarray) -> np.ndarray:
        p = special.expit(X @ beta)
        return X.T * (p * (1 - p)) @ X / len(X)

    fit = optimize.minimize(loss, [0, 0], jac=True, hess=curvature, method="trust-exact", tol=1e-9)
    influence = (outcome - special.expit(X @ fit.x)) * (X @ np.linalg.pinv(curvature(fit.x))[1])
    return over_rows((fit.x[1] + influence - influence.mean()) / odds.std(), scored)
