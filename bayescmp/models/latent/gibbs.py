"""Gibbs sampling on the statistics, for a model with too many rows or slots for NUTS.

Each unlabelled row's class is drawn given the parameters. Given the classes, the statistics are
those of labelled rows, and the parameters are drawn from their conjugate posterior.
"""

from collections.abc import Sequence

import numpy as np

from bayescmp.families.base import Arrays
from bayescmp.families.part import Part
from bayescmp.kernels import kernel
from bayescmp.models.latent.likelihood import Incomplete, sum_out
from bayescmp.models.latent.patterns import Patterns
from bayescmp.models.latent.runs import (
    Chain,
    affordable,
    all_drawn,
    each_field,
    one_draw,
    run_chains,
)
from bayescmp.models.schema import Statistics
from bayescmp.sampling.sample import Sample, Sampling, choose_slots

_WARM_UP = 200
_MOST_KEPT, _KEPT_CELLS = 200, 2**22  # of the statistics, where slots are too many to draw
_SWEEP, _WORK = 2**17, 2**33  # in cells: a sweep's overhead, and the most for a second run


def by_gibbs(
    model: Incomplete, starts: Sequence[Sequence[Arrays]], sampling: Sampling
) -> tuple[Sample, list[Statistics]]:
    """The draws. If some slots have none, also the statistics at evenly spaced draws."""
    parts, hidden = model.fit.parts, model.hidden
    priors, slots = [part.prior() for part in parts], choose_slots(parts, sampling.total)
    room = 0 if all_drawn(parts, sampling) else _room(model, sampling)
    keep = {(at + 1) * sampling.draws // room - 1 for at in range(room)}
    kinds = hidden.counts == 1, hidden.counts > 1
    groups = [hidden.take(np.flatnonzero(some)) for some in kinds if some.any()]

    def sweep(
        points: Sequence[Arrays], rng: np.random.Generator
    ) -> tuple[list[Arrays], Statistics]:
        predictor, statistics = model.predictor(points), model.labelled
        for rows in groups:
            sum_out(chances := model.joint(predictor, rows))
            statistics = model.schema.merge(statistics, _assigned(model, rows, chances, rng))
        pairs = zip(model.parts(statistics), priors, strict=True)
        points = [one_draw(part, part.conjugate.update(it, part.stats), rng) for part, it in pairs]
        return points, statistics

    def attempt(thin: int) -> tuple[Sample, list[Statistics]]:
        kept: list[list[Statistics]] = [[] for _ in starts]

        def chain(at: int) -> Chain:
            rng, points, draws = np.random.default_rng([sampling.seed, at]), starts[at], []
            for step in range(-_WARM_UP, sampling.draws):
                for _ in range(thin):
                    points, statistics = sweep(points, rng)
                if step >= 0:
                    draws.append(list(map(_at_slots, parts, points, slots)))
                if step in keep:
                    kept[at].append(statistics)
            stacked = [each_field(np.array, each) for each in zip(*draws, strict=True)]
            return stacked, {"diverging": np.zeros(sampling.draws, bool)}

        return run_chains("gibbs", model, chain, sampling), [it for own in kept for it in own]

    sample, kept = attempt(1)
    cells = hidden.cells * model.classes + 32 * model.size + _SWEEP
    thin = affordable(sampling.chains * (sampling.draws + _WARM_UP) * cells, _WORK)
    again = sample.diagnostics.mixes_badly and thin > 1 and not kept
    return attempt(thin) if again else (sample, kept)


def _room(model: Incomplete, sampling: Sampling) -> int:
    """How many statistics each chain may keep."""
    total = min(_KEPT_CELLS // model.size, _MOST_KEPT)
    return int(np.clip(total // sampling.chains, 1, sampling.draws))


def _assigned(
    model: Incomplete, rows: Patterns, chances: np.ndarray, rng: np.random.Generator
) -> Statistics:
    """Given a draw of the classes of patterns that are all single rows, or all repeated."""
    if rows.counts[0] == 1:
        return rows.assigned(model.schema, _pick(chances, rng.random(len(chances))))
    shares = rng.multinomial(rows.counts.astype(np.int64), chances)
    return rows.statistics(model.schema, shares.astype(np.float64))


def _at_slots(part: Part, point: Arrays, slots: np.ndarray) -> Arrays:
    fields = point._asdict().items()
    return type(point)(*(each[:, part.family.places(name, slots)] for name, each in fields))


@kernel
def _pick(chances: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    classes = np.zeros(len(chances), np.int32)
    for i in range(len(chances)):
        below = 0.0
        for k in range(chances.shape[1] - 1):
            below += chances[i, k]
            classes[i] += uniform[i] >= below
    return classes
