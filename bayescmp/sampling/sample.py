"""Draws from a posterior, how many a model may hold, and drawing them directly."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayescmp.families.base import Arrays, NonConjugate, learnable
from bayescmp.families.part import Part
from bayescmp.sampling.diagnostics import Diagnostics, diagnose

MOST_FOR_NUTS = 500  # parameters
MOST_VALUES = 2**24  # draws x parameters that are kept: 128 MB
MOST_OF_A_BAG = 1000  # parameters drawn from one vocabulary, or from a block of very many columns


class Sampling(NamedTuple):
    draws: int
    chains: int
    seed: int

    @property
    def total(self) -> int:
        return self.draws * self.chains

    def spaced(self, count: int) -> np.ndarray:
        """The places of so many draws, spread evenly over all the chains."""
        return np.arange(count) * self.total // count


class Sample(NamedTuple):
    """Sequences have an entry for each part. Draws run chain after chain along one axis."""

    slots: Sequence[np.ndarray]  # those drawn
    points: Sequence[Arrays]  # (draws, classes, slots)
    hyper: Sequence[np.ndarray | None]  # (hyperpriors, draws, sets) logs, where a prior is learnt
    statistics: dict[str, np.ndarray]  # the sampler's own, such as "diverging"
    diagnostics: Diagnostics


def choose_slots(parts: Sequence[Part], draws: int) -> list[np.ndarray]:
    """Every slot if there is room. Else each part's busiest, small parts being served first."""
    room, chosen = MOST_VALUES // draws, {}
    for done, at in enumerate(np.argsort([part.size for part in parts], kind="stable")):
        (classes, width), part = parts[at].shape, parts[at]
        share = room // (len(parts) - done)
        share = min(share, MOST_OF_A_BAG) if part.family.tied else share
        most = part.slots_within(share)
        chosen[at] = np.arange(width) if most == width else part.family.busiest(part.stats, most)
        room -= part.family.size(classes, len(chosen[at]))
    return [chosen[at] for at in range(len(parts))]


def undrawn(parts: Sequence[Part], slots: Sequence[np.ndarray]) -> tuple[int, int]:
    """How many of a point's values have no draws, and how many there are."""
    drawn = every = 0
    for part, some in zip(parts, slots, strict=True):
        listed, classes = part.listed_slots(), part.shape[0]
        drawn += part.family.size(classes, len(np.intersect1d(listed, some)))
        every += part.family.size(classes, len(listed))
    return every - drawn, every


def draw_posterior(
    part: Part,
    hyper: np.ndarray | None,
    draws: int,
    rng: np.random.Generator,
    slots: np.ndarray | None = None,
) -> Arrays:
    """Independent (draws, classes, slots) points. With `hyper`, each has its own prior."""
    if hyper is None:
        return part.draw(part.posterior(), draws, rng, slots)
    slots, rule = np.arange(part.shape[1]) if slots is None else slots, part.given(hyper).rule
    pieces = list(learnable(part.family).learnt_draws(part.stats, rule, slots, rng))
    return type(pieces[0])(*map(np.concatenate, zip(*pieces, strict=True)))


def draw_directly(
    parts: Sequence[Part], sampling: Sampling, learnt: Sample | None = None
) -> Sample:
    """From the conjugate posterior, given each of the `learnt` hyperparameters if there are any."""
    rng, slots = np.random.default_rng(sampling.seed), choose_slots(parts, sampling.total)
    hyper = learnt.hyper if learnt else [None] * len(parts)
    points = [
        draw_posterior(part, values, sampling.total, rng, some)
        for part, values, some in zip(parts, hyper, slots, strict=True)
    ]
    if learnt:
        return learnt._replace(slots=slots, points=points)
    statistics = {"diverging": np.zeros(sampling.total, bool)}
    diagnostics = diagnose("direct", points, statistics, sampling.chains)
    return Sample(slots, points, hyper, statistics, diagnostics)


def sample_all(
    parts: Sequence[Part], sampling: Sampling, sampler: Callable[[Sequence[Part], Sampling], Sample]
) -> Sample:
    """Parts are independent: `sampler` takes the conjugate ones, and the others have their own."""
    runs = [sampler([part for part in parts if part.is_conjugate], sampling)]
    drawn = list(zip(runs[0].slots, runs[0].points, strict=True))
    for at, part in enumerate(parts):
        if isinstance(part.family, NonConjugate):
            seed = int(np.random.default_rng([sampling.seed, at]).integers(2**62))
            runs.append(part.family.sample(part.stats, sampling._replace(seed=seed)))
            drawn.insert(at, (runs[-1].slots[0], runs[-1].points[0]))
    if len(runs) == 1:
        return runs[0]
    slots, points = zip(*drawn, strict=True)
    diverging = np.any([run.statistics["diverging"] for run in runs], axis=0)
    statistics = runs[-1].statistics | {"diverging": diverging}
    used = {run.diagnostics.sampler for run in runs}
    name = " and ".join(each for each in ("nuts", "grid") if each in used) or "direct"
    diagnostics = diagnose(name, points, statistics, sampling.chains)
    return Sample(slots, points, [None] * len(parts), statistics, diagnostics)
