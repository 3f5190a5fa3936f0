"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021).

They are ArviZ's definitions, computed for all parameters at once: ArviZ's own functions would
take several times as long as the sampling.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescmp import threads
from bayescmp.families.gaussian import Normal
from bayescmp.families.lognormal import NormalOfLog
from bayescmp.kernels import kernel, summing_kernel

MOST_R_HAT = 1.01
LEAST_ESS = 400
MOST_SWAPPED = 0.05
_STUCK = 1.3  # an R-hat of chains in different modes
_TAILS = 1 - 0.89, 0.89  # the quantiles of tail ESS in `az.summary`, at its default `ci_prob`


class Diagnostics(NamedTuple):
    """The worst value of each check, over every parameter that was drawn."""

    # "nuts"; "direct" for independent draws from the conjugate posterior; "grid" for those from a
    # tabulated one; "nuts and grid"; "gibbs", for unlabelled rows; "metropolis", for the
    # hyperparameters of a large model; or "given"
    sampler: str
    parameters: int
    draws: int  # over all chains
    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    closed_form: str = ""  # what predictions integrate exactly, instead of averaging over draws
    undrawn_share: float = 0.0  # of the parameters: those that were too many to sample
    swapped: float = 0.0  # the chance that two classes have swapped names, with unlabelled rows

    @property
    def mixes_badly(self) -> bool:
        """Whether it fails a check that a longer run might pass."""
        return self.r_hat < _STUCK and bool(self.problems)

    @property
    def problems(self) -> list[str]:
        """A sentence for each failed check."""
        checks = [
            (self.r_hat >= MOST_R_HAT, f"R-hat reaches {self.r_hat:.3f}, above {MOST_R_HAT}."),
            (
                self.ess_bulk < LEAST_ESS,
                f"Bulk ESS falls to {self.ess_bulk:.0f}, under {LEAST_ESS}.",
            ),
            (
                self.ess_tail < LEAST_ESS,
                f"Tail ESS falls to {self.ess_tail:.0f}, under {LEAST_ESS}.",
            ),
            (self.divergences > 0, f"{self.divergences:,} of {self.draws:,} draws diverged."),
            (
                self.swapped > MOST_SWAPPED,
                f"Two classes swap labels, with probability {self.swapped:.2f}: the labelled rows "
                "and the prior do not settle which is which.",
            ),
        ]
        return [sentence for failed, sentence in checks if failed]


def diagnose(
    sampler: str,
    draws: Iterable[Iterable[np.ndarray]],
    statistics: Mapping[str, np.ndarray],
    chains: int,
) -> Diagnostics:
    """From each part's variables and the sampler's statistics, all shaped (chains · draws, ...)."""
    total, divergences = len(statistics["diverging"]), int(statistics["diverging"].sum())
    parts = list(draws) if total >= 4 * chains else []

    def checked(variables: Iterable[np.ndarray]) -> np.ndarray:
        tables = [convergence(each.reshape(total, -1), chains) for each in variables]
        table = np.vstack([np.empty((0, 3)), *tables])
        return table[~np.isnan(table[:, 0])]

    own = checked(each for part in parts for each in part)
    # The posterior lists a precision beside each variance, and folding makes their R-hats differ.
    precisions = checked(1 / part[1] for part in parts if isinstance(part, Normal | NormalOfLog))
    table = np.vstack([own, precisions])
    worst = (table[:, 0].max(), *table[:, 1:].min(axis=0)) if len(table) else (1.0, total, total)
    r_hat, bulk, tail = map(float, worst)
    return Diagnostics(sampler, len(own), total, r_hat, bulk, tail, divergences)


def convergence(draws: np.ndarray, chains: int) -> np.ndarray:
    """(parameters, 3) R-hat, bulk ESS and tail ESS. NaN for a parameter that never varies."""
    length = len(draws) // chains
    half = np.arange(length // 2)
    rows = (length * np.arange(chains)[:, None] + np.r_[half, length - len(half) + half]).ravel()
    # The normal score of each rank, by halves, since ties share the mean of theirs.
    scores = special.ndtri((np.arange(2 * len(rows)) / 2 + 1 - 3 / 8) / (len(rows) + 1 / 4))
    table = np.full((draws.shape[1], 3), np.nan)

    def check(some: slice) -> None:
        values = np.ascontiguousarray(draws[rows, some].T)
        order = values.argsort(axis=1)
        if length % 2:  # each chain's middle draw is in neither half, but counts in a quantile
            tails = np.quantile(draws[:, some], _TAILS, axis=0).T.copy()
        else:
            ranks = np.multiply(_TAILS, len(rows) - 1).astype(int)
            tails = np.take_along_axis(values, order.take(ranks, axis=1), axis=1)
        _check(values, order, tails, scores, 2 * chains, table[some])

    list(threads.spread(check, [slice(start, start + 32) for start in range(0, len(table), 32)]))
    return table


@kernel
def _check(
    values: np.ndarray,
    orders: np.ndarray,
    tails: np.ndarray,
    scores: np.ndarray,
    halves: int,
    out: np.ndarray,
) -> None:
    size = values.shape[1]
    work, distance, outwards = np.empty(size), np.empty(size), np.empty(size, orders.dtype)
    split = work.reshape(halves, -1)
    for p in range(len(values)):
        x, order = values[p], orders[p]
        if not x[order[0]] < x[order[-1]]:
            continue
        _normal_scores(x, order, scores, work)
        bulk_r_hat, out[p, 1] = _mixing(split)
        # Walking outwards from the median sorts the distances from it.
        low, high = size // 2 - 1, size // 2
        median = (x[order[low]] + x[order[high]]) / 2
        for at in range(size):
            if high == size or (low >= 0 and median - x[order[low]] <= x[order[high]] - median):
                outwards[at], low = order[low], low - 1
            else:
                outwards[at], high = order[high], high + 1
            distance[at] = abs(x[at] - median)
        _normal_scores(distance, outwards, scores, work)
        out[p, 0], out[p, 2] = max(bulk_r_hat, _mixing(split)[0]), np.inf
        for bound in tails[p]:
            for at in range(size):
                work[at] = x[at] <= bound
            out[p, 2] = min(out[p, 2], _mixing(split)[1])


@kernel
def _normal_scores(x: np.ndarray, order: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    start = 0
    for stop in range(1, len(x) + 1):
        if stop == len(x) or x[order[stop]] != x[order[start]]:
            for at in range(start, stop):
                out[order[at]] = scores[start + stop - 1]
            start = stop


@summing_kernel
def _covariance(centred: np.ndarray, lag: np.int64) -> float:
    total = 0.0
    for chain in range(len(centred)):
        early, late = centred[chain], centred[chain, lag:]
        for at in range(len(late)):
            total += early[at] * late[at]
    return total / centred.size


@summing_kernel
def _mixing(chains: np.ndarray) -> tuple[float, float]:
    """R-hat and ESS of (chains, draws), which are centred in place."""
    count, length = chains.shape
    total = squares = 0.0
    for chain in range(count):
        mean = 0.0
        for at in range(length):
            mean += chains[chain, at] / length
        for at in range(length):
            chains[chain, at] -= mean
        total, squares = total + mean, squares + mean * mean
    lag = np.int64(0)  # a literal would have `_covariance` compiled once more for its value
    variance = _covariance(chains, lag)
    within = variance * length / (length - 1)
    overall = variance + (squares - total * total / count) / (count - 1)
    if not overall > 1e-20:
        return 1.0, float(chains.size)
    # Geyer's initial monotone sequence: sum pairs of autocorrelations while they are positive.
    time, even = -1.0, 1.0
    pair = least = even + 1 - (within - _covariance(chains, lag + 1)) / overall
    while lag < length - 4 and pair > 0:
        least = min(least, pair)
        time, lag = time + 2 * least, lag + 2
        even = 1 - (within - _covariance(chains, lag)) / overall
        pair = even + 1 - (within - _covariance(chains, lag + 1)) / overall
    time = max(time + max(even, 0.0), 1 / np.log10(chains.size))
    return np.sqrt(overall / within), chains.size / time
