"""Is the gap between two methods on one dataset real?

The Bayesian correlated t-test (Benavoli et al. 2017): under a flat prior, the mean difference
is Student-t around its estimate, with the standard error that allows for correlated folds. The
region of practical equivalence, ±rope, cuts that posterior into three.
"""

from collections.abc import Mapping
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from bayescmp.analysis.estimate import Estimate, average, over_folds
from bayescmp.analysis.metrics import METRICS, log_losses
from bayescmp.analysis.scored import LOG_FLOOR, Scored
from bayescmp.errors import UserError

ROPE = 0.01  # a point of accuracy; in log loss, 1% of the probability given to the true class
SURE = 0.95
FEWEST_ROWS = 10  # held out, for any outcome but "unclear"
_WIDEST = {"log_loss": -LOG_FLOOR, "accuracy": 1.0}  # no gap can be larger
_OUTCOMES = ("better", "equivalent", "worse")
_COLUMNS = "a b metric difference lower upper rope p_better p_equivalent p_worse p_value outcome"


def correlated_t_test(
    a: ArrayLike, b: ArrayLike, rope: float = ROPE, runs: int = 1
) -> tuple[float, float, float]:
    """P(a better), P(equivalent), P(b better), from scores on the same `runs` x k folds.

    Higher scores are better.

    >>> [round(p, 2) for p in correlated_t_test([0.90, 0.94, 0.92], [0.88, 0.89, 0.90], rope=0.01)]
    [0.83, 0.1, 0.06]
    """
    difference = differences(a, b, rope)
    if runs < 1 or len(difference) % runs or len(difference) < 2 * runs:
        raise UserError(f"{len(difference)} scores are not {runs} run(s) of two or more folds.")
    return _chances(over_folds(difference, runs / len(difference)), rope)


def differences(a: ArrayLike, b: ArrayLike, rope: float) -> np.ndarray:
    """a - b as one flat array, once the arguments of a paired test have been checked."""
    first, second = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if first.shape != second.shape or not first.size:
        raise UserError(f"Scores must be paired, but have shapes {first.shape} and {second.shape}.")
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise UserError("Scores must be finite, but some are missing or infinite.")
    _check_rope(rope)
    return (first - second).ravel()


def gaps(runs: Mapping[str, Scored], rope: float = ROPE, level: float = 0.95) -> pd.DataFrame:
    """Every pair of methods, scored on the same splits, in log loss and in accuracy.

    Columns: `a, b, metric`; the `difference` a - b with its `lower` and `upper` limits; `rope`;
    `p_better, p_equivalent, p_worse` for a; the corrected two-sided `p_value`; and `outcome`, which
    is "better", "equivalent" or "worse" if that has a probability of 0.95, and else "unclear".
    It is unclear on under 10 rows, and never better or worse while the interval holds 0.
    """
    _check_rope(rope)
    check_paired(runs)
    per_row = {
        "log_loss": {label: log_losses(scored) for label, scored in runs.items()},
        "accuracy": {label: scored.correct.astype(float) for label, scored in runs.items()},
    }
    table, enough = [], all(each.held_out >= FEWEST_ROWS for each in runs.values())
    for a, b in combinations(runs, 2):
        for metric, values in per_row.items():
            gap = average(values[a] - values[b], runs[a])
            if metric == "accuracy":
                gap = _allow_for_unseen_changes(gap, runs[a], runs[b])
            chances = _chances(gap, rope)
            if not METRICS[metric].higher_is_better:
                chances = chances[::-1]
            ends = np.clip(gap.interval(level), -_WIDEST[metric], _WIDEST[metric])
            outcome = _OUTCOMES[np.argmax(chances)]
            signed = outcome == "equivalent" or ends.prod() > 0
            clear = enough and signed and max(chances) >= SURE
            tests = *chances, _p_value(gap), outcome if clear else "unclear"
            table.append((a, b, metric, gap.mean, *ends, rope, *tests))
    return pd.DataFrame(table, columns=_COLUMNS.split())


def check_paired(runs: Mapping[str, Scored]) -> None:
    """Refuse methods that were not scored on the same rows in the same splits."""
    for (a, first), (b, second) in pairwise(runs.items()):
        if not (
            np.array_equal(first.row, second.row) and np.array_equal(first.split, second.split)
        ):
            raise UserError(f"{a!r} and {b!r} were not scored on the same splits.")


def _check_rope(rope: float) -> None:
    if not 0 <= rope < np.inf:
        raise UserError(f"The equivalence region (rope) must be 0 or more, not {rope}.")


def _allow_for_unseen_changes(gap: Estimate, a: Scored, b: Scored) -> Estimate:
    """Two different methods that tie on a few rows have a standard error of 0, yet prove nothing.

    The error is therefore at least what one row, right under one method alone, would cause.
    """
    if coincide(a, b):
        return gap
    return gap._replace(se=np.maximum(gap.se, a.repeats / len(a.row)))


def coincide(a: Scored, b: Scored) -> bool:
    """Whether two methods give the same probabilities, but for rounding, on every row."""
    pairs = (a.rows.log_truth, b.rows.log_truth), (a.log_prob, b.log_prob)  # the quick one first
    return all(np.allclose(first, second, rtol=1e-9, atol=1e-9) for first, second in pairs)


def _chances(gap: Estimate, rope: float) -> tuple[float, float, float]:
    """The posterior mass above, inside and below ±rope."""
    if gap.se == 0:
        above, below = float(gap.mean > rope), float(gap.mean < -rope)
    else:
        tails = special.stdtr(gap.df, np.array([gap.mean - rope, -rope - gap.mean]) / gap.se)
        above, below = tails.tolist()
    return above, float(np.maximum(1 - above - below, 0)), below


def _p_value(gap: Estimate) -> float:
    if abs(gap.mean) < 1e-12:  # rounding error, however consistent, is no difference
        return 1.0
    return 0.0 if gap.se == 0 else float(2 * special.stdtr(gap.df, -abs(gap.mean) / gap.se))
