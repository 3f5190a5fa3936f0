"""What both samplers share: gathering their chains, and how long a second run may be."""

from collections.abc import Callable, Sequence

import numpy as np

from bayescmp import threads
from bayescmp.families.base import Arrays, mapped
from bayescmp.families.part import Part
from bayescmp.models.latent.likelihood import Incomplete
from bayescmp.models.latent.relabelling import relabel
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.sample import Sample, Sampling, choose_slots

_MOST_THIN = 16

type Chain = tuple[list[Arrays], dict[str, np.ndarray]]  # draws, and the sampler's statistics


def run_chains(
    sampler: str, model: Incomplete, chain: Callable[[int], Chain], sampling: Sampling
) -> Sample:
    chains, parts = list(threads.spread(chain, range(sampling.chains))), model.fit.parts
    by_part = zip(*(points for points, _ in chains), strict=True)
    points = [each_field(np.concatenate, each) for each in by_part]
    if all_drawn(parts, sampling):
        relabel(model, points, np.random.default_rng([sampling.seed, sampling.chains]))
    statistics = {name: np.concatenate([it[name] for _, it in chains]) for name in chains[0][1]}
    diagnostics = diagnose(sampler, points, statistics, sampling.chains)
    slots = choose_slots(parts, sampling.total)
    return Sample(slots, points, [None] * len(points), statistics, diagnostics)


def affordable(work: float, most: float) -> int:
    """How many times as long a run may be: a power of 2."""
    return int(min(2 ** np.floor(np.log2(max(most / work, 1))), _MOST_THIN))


def each_field[T: Arrays](join: Callable[..., np.ndarray], points: Sequence[T]) -> T:
    return type(points[0])(*map(join, zip(*points, strict=True)))


def all_drawn(parts: Sequence[Part], sampling: Sampling) -> bool:
    pairs = zip(parts, choose_slots(parts, sampling.total), strict=True)
    return all(len(slots) == part.shape[1] for part, slots in pairs)


def one_draw(part: Part, conjugate: Arrays, rng: np.random.Generator) -> Arrays:
    return mapped(part.draw(conjugate, 1, rng), lambda each: each[0])
