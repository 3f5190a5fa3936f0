"""Draws from a posterior, and how many of them a model may hold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayescmp.families.base import Part
from bayescmp.sampling.diagnostics import Diagnostics

MOST_VALUES = 2**24  # draws x parameters that are kept: 128 MB
MOST_OF_A_BAG = 1000  # parameters drawn from one vocabulary, or from a block of very many columns


class Settings(NamedTuple):
    draws: int
    chains: int
    seed: int

    @property
    def total(self) -> int:
        return self.draws * self.chains


class Sample(NamedTuple):
    """Arrays lead with one axis of chains · draws, chain after chain."""

    slots: Sequence[np.ndarray]  # for each part, those drawn
    points: Sequence[Any]  # for each part, its family's point: (draws, classes, slots)
    statistics: dict[str, np.ndarray]  # the sampler's own, such as "diverging"
    diagnostics: Diagnostics


class Learnt(NamedTuple):
    """Draws of the hierarchical model's hyperparameters."""

    hyper: Sequence[np.ndarray]  # for each block, (hyperpriors, draws, sets) logarithms
    statistics: dict[str, np.ndarray]
    diagnostics: Diagnostics


def choose_slots(parts: Sequence[Part], draws: int) -> list[np.ndarray]:
    """Every slot if there is room. Else each part's busiest, small parts being served first."""
    shapes = [part.family.support(part.stats).shape for part in parts]
    room, chosen = MOST_VALUES // draws, {}
    for done, at in enumerate(np.argsort([k * width for k, width in shapes], kind="stable")):
        (classes, width), part = shapes[at], parts[at]
        share = room // (len(parts) - done)
        share = min(share, MOST_OF_A_BAG) if part.family.tied else share
        fits = classes * width <= share
        chosen[at] = np.arange(width) if fits else part.family.busiest(part.stats, share // classes)
        room -= classes * len(chosen[at])
    return [chosen[at] for at in range(len(parts))]
