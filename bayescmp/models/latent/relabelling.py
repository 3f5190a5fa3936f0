"""Which group of rows is which class: the one thing that a chain hardly ever reconsiders.

Swapping two classes' parameters leaves the likelihood of the unlabelled rows as it is. The labelled
rows and the prior alone decide between the two, and a few of them may leave both plausible.
"""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from scipy import special

from bayescmp.families.base import Arrays, mapped
from bayescmp.models.latent.likelihood import Incomplete, Pair
from bayescmp.models.latent.penalties import log_prior

_SWEEPS = 4
_SCREENED, _HOPELESS = 64, -12.0  # a swap with lower log odds at so many draws is not tried


def relabel(model: Incomplete, draws: Sequence[Arrays], rng: np.random.Generator) -> None:
    """Give each draw, in place, Gibbs steps between its own names and those with two swapped.

    Each naming then has its posterior weight. Classes with no labelled row are left to disagree.
    """
    fixed, posteriors = model.fit.class_prior, model.given_labelled()
    pairs = [
        (a, b)
        for a, b in model.pairs
        if model.labelled.rows[[a, b]].any() and (fixed is None or fixed[a] == fixed[b])
    ]

    def log_odds(points: Sequence[Arrays], pair: Pair) -> np.ndarray:
        others = map(log_prior, posteriors, model.exchanged(points, pair))
        return np.sum([*others], axis=0) - sum(map(log_prior, posteriors, points))

    for pair in pairs * _SWEEPS if draws else ():
        few = itemgetter(slice(None, None, len(draws[0][0]) // _SCREENED + 1))
        if log_odds([mapped(each, few) for each in draws], pair).max() > _HOPELESS:
            odds = log_odds(draws, pair)
            moved = rng.random(len(odds)) < special.expit(odds)
            for own, other in zip(draws, model.exchanged(draws, pair), strict=True):
                for values, swapped in zip(own, other, strict=True):
                    values[moved] = swapped[moved]


def swap_chances(model: Incomplete, points: Sequence[Arrays]) -> np.ndarray:
    """For each of the model's `pairs`, the chance of the less likely of its two namings.

    Labelled classes that look alike may swap freely, since it changes no prediction.
    """
    height, chances = model.evaluate(points)
    found = np.zeros(len(model.pairs))
    for at, pair in enumerate(model.pairs):
        a, b = model.hidden.counts * chances.T[list(pair)]
        apart = np.abs(a * b.sum() - b * a.sum()).sum() > a.sum() * b.sum()  # overlap under half
        if apart or not model.labelled.rows[list(pair)].any():
            gap = model.evaluate(model.exchanged(points, pair))[0] - height
            found[at] = special.expit(-abs(gap))
    return found
