"""A multinomial row's likelihood, averaged over draws of its probabilities."""

from typing import NamedTuple

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.families.sums import column_of
from bayescmp.kernels import exp, highest, summing_kernel

_BATCH = 100  # draws that are taken at a time
_PRECISE = 0.005  # a row needs no more batches once its average has this relative error
_LEAST = 1e-300


class OverDraws(NamedTuple):
    """weight · log of the mean over draws of Π θ^x."""

    places: np.ndarray  # (words,) each one's place in `logs`, or -1 if it is left out
    logs: np.ndarray  # (classes, batches, places, draws of a batch) log θ
    draws: int  # the last batch may be short
    weight: float = 1.0

    @classmethod
    def of(cls, shares: np.ndarray, slots: np.ndarray, others: np.ndarray) -> "OverDraws":
        """From (draws, classes, slots). The words marked in `others` share what those leave."""
        places = np.where(others, len(slots), -1)
        places[slots] = np.where(np.isnan(shares[0, 0]), -1, np.arange(len(slots)))
        draws, classes, _ = shares.shape
        order = np.random.default_rng(0).permutation(draws)  # so that a batch spans the chains
        shares = np.nan_to_num(shares[np.resize(order, -(-draws // _BATCH) * _BATCH)], copy=False)
        shares = np.concatenate([shares, 1 - shares.sum(axis=-1, keepdims=True)], axis=-1)
        logs = np.log(np.maximum(shares, _LEAST)).reshape(-1, _BATCH, classes, len(slots) + 1)
        return cls(places, np.ascontiguousarray(logs.transpose(2, 0, 3, 1)), draws)

    def add(self, x: Counts, out: np.ndarray) -> None:
        out += self.weight * _log_means(*x.arrays, self.places, self.logs, self.draws)

    def scaled(self, weights: np.ndarray) -> "OverDraws":
        return self._replace(weight=self.weight * weights[0])


@summing_kernel
def _log_means(
    data: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    places: np.ndarray,
    logs: np.ndarray,
    draws: int,
) -> np.ndarray:
    """Batch by batch over all the rows, so that a batch's draws stay in the processor's cache."""
    rows, work = len(indptr) - 1, np.empty(_BATCH)
    out = np.empty((rows, len(logs)))
    for k in range(len(logs)):
        top, total, squares = np.full(rows, -np.inf), np.zeros(rows), np.zeros(rows)
        done = np.zeros(rows, np.bool_)
        for batch, table in enumerate(logs[k]):
            taken = min((batch + 1) * _BATCH, draws)
            products = work[: taken - batch * _BATCH]
            for i in range(rows):
                if done[i]:
                    continue
                work[:] = 0.0
                for cell in range(indptr[i], indptr[i + 1]):
                    x, place = data[cell], places[column_of(indices, indptr[i], cell)]
                    if x > 0 and place >= 0:
                        word = table[place]
                        for s in range(_BATCH):
                            work[s] += x * word[s]
                peak = max(highest(products), top[i])
                shrink = exp(top[i] - peak)
                first, second = total[i] * shrink, squares[i] * shrink * shrink
                for s in range(len(products)):
                    ratio = exp(products[s] - peak)
                    first, second = first + ratio, second + ratio * ratio
                top[i], total[i], squares[i] = peak, first, second
                done[i] = second / (first * first) - 1 / taken < _PRECISE**2
                out[i, k] = peak + np.log(first / taken)
    return out
