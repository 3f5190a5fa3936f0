"""The two moves of a Markov chain that read the rows: new class shares, and new classes.

`tables` is the (chains, classes, rows) p(x | class, θ), and the shares' prior is uniform.
"""

import numpy as np

from bayescmp.kernels import exp, kernel, log, summing_kernel


def partners_of(table: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(classes, classes) cumulative chances that a class trades its share with each other one.

    Half go to the classes that it is confused with, since those trades are the least certain.
    """
    others = 1 - np.eye(table.shape[1])
    overlap = ((table.T * counts) @ table + 1e-9) * others
    chances = overlap / overlap.sum(axis=1, keepdims=True) + others / (len(others) - 1)
    return chances.cumsum(axis=1) / 2


@kernel
def by_chain(joint: np.ndarray) -> np.ndarray:
    """`tables` from (rows, chains, classes) logs. A row that no class could produce has all 1."""
    rows, chains, classes = joint.shape
    tables, top = np.empty((chains, classes, rows)), np.empty(rows)
    for chain in range(chains):
        top[:] = -np.inf
        for k in range(classes):
            own = tables[chain, k]
            for i in range(rows):
                own[i] = joint[i, chain, k]
                top[i] = max(top[i], own[i])
        for own in tables[chain]:
            for i in range(rows):
                own[i] = exp(own[i] - top[i] if top[i] > -np.inf else 0.0)
    return tables


@summing_kernel
def _gain(counts: np.ndarray, slope: np.ndarray, step: float) -> float:
    total = 0.0
    for i in range(len(counts)):
        total += counts[i] * log(max(1 + step * slope[i], 1e-300))
    return total


@kernel
def move_shares(
    tables: np.ndarray,
    counts: np.ndarray,
    shares: np.ndarray,
    partners: np.ndarray,
    trades: int,
    rng: np.random.Generator,
) -> None:
    """Change the (chains, classes) `shares` in place, with the rows' classes summed out.

    Each trade between two classes is slice sampled (Neal 2003). Shares that were drawn given the
    classes would hardly move where the rows are many and say little.
    """
    classes, rows = tables.shape[1:]
    mixture, slope = np.empty(rows), np.empty(rows)
    for chain in range(len(tables)):
        table, own, first = tables[chain], shares[chain], int(rng.random() * classes)
        mixture[:] = 1e-300
        for k in range(classes):
            for i in range(rows):
                mixture[i] += own[k] * table[k, i]
        for trade in range(trades):
            a = (first + trade) % classes
            b = min(np.searchsorted(partners[a], rng.random()), classes - 1)
            for i in range(rows):
                slope[i] = (table[a, i] - table[b, i]) / mixture[i]
            low, high, floor = -own[a], own[b], np.log(rng.random())
            step = low + rng.random() * (high - low)
            while _gain(counts, slope, step) < floor:
                low, high = (step, high) if step < 0 else (low, step)
                step = low + rng.random() * (high - low)
            own[a] += step
            own[b] -= step
            for i in range(rows):
                mixture[i] = max(mixture[i] * (1 + step * slope[i]), 1e-300)


@kernel
def draw_classes(
    tables: np.ndarray, counts: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labelled rows for all the chains: each one's number, chain · classes + class, and weight."""
    chains, classes, rows = tables.shape
    room = chains * int(np.minimum(counts, classes).sum())
    which, codes, weights = np.empty(room, np.intp), np.empty(room, np.int32), np.empty(room)
    mass, at = np.zeros(classes + 1), 0
    for chain in range(chains):
        for i in range(rows):
            for k in range(classes):
                mass[k + 1] = mass[k] + shares[chain, k] * tables[chain, k, i]
            left, k = int(counts[i]), classes - 1
            while left:  # from the last class down, so that `mass` holds what remains
                taken = left
                if left == 1:
                    pick = rng.random() * mass[k + 1]
                    k = 0
                    for below in range(1, classes):
                        k += mass[below] < pick
                elif mass[k] > 0:
                    taken = rng.binomial(left, 1 - mass[k] / mass[k + 1])
                if taken:
                    which[at], codes[at], weights[at] = i, chain * classes + k, taken
                    at += 1
                left, k = left - taken, k - 1
    return which[:at], codes[:at], weights[:at]
