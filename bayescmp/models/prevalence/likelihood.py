"""The likelihood of the class shares π, with every other parameter held at a point.

    ℓ(π) = Σ over rows of count · log Σ over classes of π_c · p(x | c)

`table` is the (rows, classes) p(x | c), each row on a scale of its own. ℓ is concave.
"""

import numpy as np
from scipy import optimize, special

_MOST_STEPS, _SHARED_STEPS = 200, 8
_RIDGE = 1e-10  # keeps the shares where they start, in any direction that the rows say nothing of
_NOTHING = 1e-10  # a class that even one row needs has a share of at least 1 / rows


def log_likelihood(table: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> float:
    with np.errstate(divide="ignore"):
        return float(counts @ np.log(table @ shares))


def likeliest(
    table: np.ndarray, counts: np.ndarray, start: np.ndarray, within: float = 1e-7
) -> np.ndarray:
    """The shares whose ℓ is `within` of the maximum, by EM (Saerens et al. 2002).

    EM alone crawls where classes overlap or one is absent, so a Newton step follows each step.
    """
    if not (rows := counts.sum()):
        return start
    weights, shares = counts / rows, np.maximum(start, _NOTHING**2)
    for _ in range(_MOST_STEPS):
        gains = (weights / (table @ shares)) @ table
        shares = shares * gains
        if gains.max() - 1 < max(within / rows, 1e-12):  # by concavity, a bound on what is left
            break
        if (better := _newton_step(table, weights, shares)) is None:
            break
        shares = better
    shares = np.where(shares < _NOTHING, 0.0, shares)
    return shares / shares.sum()


def likeliest_of_each(
    tables: np.ndarray, counts: np.ndarray, start: np.ndarray, within: float
) -> np.ndarray:
    """(draws, classes) `likeliest` shares under (draws, classes, rows) tables that are much alike.

    All take Newton steps at once, each with its Hessian at the `start`. That settles most whose
    maximum is near it and has no share of 0, and the rest are climbed one by one.
    """
    shares, settled = np.tile(start, (len(tables), 1)), np.zeros(len(tables), bool)
    if (rows := counts.sum()) and start.all():
        weights, mixtures = counts / rows, np.maximum(start @ tables, _NOTHING)
        hessians = (tables * (weights / mixtures**2)[:, None]) @ tables.mT
        inverses = np.linalg.pinv(hessians, _RIDGE, hermitian=True)
        for _ in range(_SHARED_STEPS):
            with np.errstate(all="ignore"):
                excess = np.matvec(tables, weights / np.vecmat(shares, tables)) - 1
                moved = shares + np.matvec(inverses, excess)
            settled = excess.max(axis=1) < within / rows
            if not (moving := ~settled & (moved > 0).all(axis=1) & (moved < 1).all(axis=1)).any():
                break
            shares[moving] = moved[moving] / moved[moving].sum(axis=1, keepdims=True)
    for at in np.flatnonzero(~settled):
        shares[at] = likeliest(tables[at].T, counts, shares[at], within)
    return shares


def _newton_step(table: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
    """Of ℓ(π) / rows − Σπ over π ≥ 0, which has the same maximum. None if it gains nothing."""
    roots = np.sqrt(weights)
    ratios = table * (roots / (table @ shares))[:, None]
    hessian = ratios.T @ ratios
    hessian += np.diag(_RIDGE * (1 + hessian.diagonal()))
    factor = np.linalg.cholesky(hessian)
    pull = np.linalg.solve(factor, hessian @ shares + roots @ ratios - 1)
    target = optimize.nnls(factor.T, pull, maxiter=30 * len(shares))[0]
    before = log_likelihood(table, weights, shares)
    for step in (1 - 1e-6) * 0.5 ** np.arange(12):  # short of 0, which EM could never leave
        moved = shares + step * (target - shares)
        if log_likelihood(table, weights, moved := moved / moved.sum()) > before:
            return moved
    return None


def profile_interval(
    table: np.ndarray, counts: np.ndarray, best: np.ndarray, level: float
) -> np.ndarray:
    """(2, classes) the ends of the shares that a likelihood-ratio test would not reject."""
    top, reach = log_likelihood(table, counts, best), special.ndtri(0.5 + level / 2)

    def end(k: int, limit: float) -> float:
        others, start = np.delete(table, k, axis=1), np.delete(best, k) + _NOTHING

        def excess(share: float) -> float:
            # With this share held, each other class stands for its mixture with class k.
            mixed = (1 - share) * others + share * table[:, [k]]
            rest = likeliest(mixed, counts, start / start.sum(), within=1e-3)
            return np.sqrt(2 * max(top - log_likelihood(mixed, counts, rest), 0)) - reach

        # The end is no nearer than it would be with every row's class known, so look outwards.
        inner, outer = np.clip([best[k], limit], _NOTHING, 1 - _NOTHING)
        step = reach * np.sqrt(inner * (1 - inner) / counts.sum()) + 1 / counts.sum()
        while inner != outer:
            trial = np.clip(outer, inner - 2 * step, inner + 2 * step)
            if excess(trial) > 0:
                return optimize.brentq(excess, inner, trial, xtol=step / 1000)
            inner, step = trial, 4 * step
        return limit

    return np.array([[end(k, limit) for k in range(len(best))] for limit in (0.0, 1.0)])
