"""Drawing from the posterior with unlabelled rows: by NUTS where that is quick, else by Gibbs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayescmp import threads
from bayescmp.errors import UserError
from bayescmp.families.base import Arrays, mapped
from bayescmp.families.dependent import Dependent
from bayescmp.families.part import Part
from bayescmp.kernels import kernel
from bayescmp.models.latent import em
from bayescmp.models.latent.likelihood import Incomplete, State, sum_out
from bayescmp.models.latent.relabelling import relabel
from bayescmp.models.schema import Statistics
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.sample import Sample, Sampling, choose_slots

MOST_NUTS_CELLS = 2**18  # patterns x classes x slots
_WARM_UP = 200  # sweeps of Gibbs
_MOST_KEPT, _KEPT_CELLS = 200, 2**22  # of its statistics, where slots are too many to draw
_NEGLIGIBLE = 7.0  # nats below the highest mode
_MOST_THIN = 16
# The work of a second, longer run: a step or a sweep counts as its cells, plus its overhead.
_STEP, _NUTS_WORK = 2000, 2**32
_SWEEP, _GIBBS_WORK = 2**17, 2**33

type Chain = tuple[list[Arrays], dict[str, np.ndarray]]  # draws, and the sampler's statistics


class Run(NamedTuple):
    sample: Sample
    kept: Sequence[Statistics] = ()  # given some draws of the labels, if some slots have no draws


def draw(model: Incomplete, sampling: Sampling) -> Run:
    rng = np.random.default_rng(sampling.seed)
    modes = _modes(model, sampling)
    parts = [model.parts(mode.statistics) for mode in modes]
    starts = [[_scattered(part, rng) for part in each] for each in parts]
    whole = not (model.hidden.counts % 1).any()
    if _suits_nuts(model, parts[0], sampling, preferred=not whole):
        return Run(by_nuts(model, parts, starts, sampling))
    if not whole:
        raise UserError(
            "This model needs Gibbs sampling, which gives each unlabelled row a class, so their "
            "sample_weight must be whole numbers."
        )
    return by_gibbs(model, starts, sampling)


def _modes(model: Incomplete, sampling: Sampling) -> list[State]:
    """One for each chain, in proportion to their heights.

    A chain seldom leaves its mode. Those that matter must each have one, so that R-hat sees them.
    """
    found = [each.state for each in em.maxima(model, None, sampling.seed, _NEGLIGIBLE, em.ROUGH)]
    mirrored = (em.swapped(model, found[0], pair) for pair in model.pairs)
    found += [each for each in mirrored if each.objective > found[0].objective - _NEGLIGIBLE]
    heights = np.array([each.objective for each in found])
    bounds = np.exp(heights - heights.max()).cumsum()
    places = (np.arange(sampling.chains) + 0.5) / sampling.chains * bounds[-1]
    return [found[at] for at in np.searchsorted(bounds, places)]


def _scattered(part: Part, rng: np.random.Generator) -> Arrays:
    """A point three times as far out as a draw would be, were the labels known."""
    family = part.conjugate
    return _draw(part, family.update(part.prior(), family.discounted(part.stats, 1 / 9)), rng)


def _draw(part: Part, conjugate: Arrays, rng: np.random.Generator) -> Arrays:
    return mapped(part.draw(conjugate, 1, rng), lambda each: each[0])


def _suits_nuts(
    model: Incomplete, parts: Sequence[Part], sampling: Sampling, preferred: bool
) -> bool:
    """Whether it can run, and if it is not `preferred`, whether it would do better than Gibbs."""
    cells = len(model.hidden.y) * model.size
    if (
        cells > MOST_NUTS_CELLS * (16 if preferred else 1)
        or not _all_drawn(parts, sampling)
        or any(isinstance(part.family, Dependent) for part in parts)
    ):
        return False
    from bayescmp.sampling.conjugate import LEAST_SHAPE_FOR_NUTS, MOST_FOR_NUTS
    from bayescmp.sampling.factors import FORMS

    forms = [FORMS[type(part.prior())](part) for part in parts]
    sizes = [len(form.variables) * form.size for form in forms]
    if not sum(sizes[model.fit.class_prior is None :]):
        return False
    smooth = min(form.least_shape for form in forms) >= LEAST_SHAPE_FOR_NUTS
    return preferred or (smooth and sum(sizes) <= MOST_FOR_NUTS)


def by_nuts(
    model: Incomplete,
    parts: Sequence[Sequence[Part]],
    starts: Sequence[Sequence[Arrays]],
    sampling: Sampling,
) -> Sample:
    """Each chain has its `parts`, with the statistics of its mode, and its start."""
    from bayescmp.sampling import nuts
    from bayescmp.sampling.halving import halved
    from bayescmp.sampling.summed_out import SummedOut

    labelled = model.given_labelled()
    rows = model.hidden.each(model.schema)
    forms = [SummedOut(each, model.fit.class_prior) for each in parts]
    densities = [form.compiled(labelled, rows, model.hidden.counts) for form in forms]
    seeds = np.random.default_rng(sampling.seed).integers(2**62, size=sampling.chains).tolist()

    def attempt(effort: nuts.Effort) -> Sample:
        def chain(at: int) -> Chain:
            one, start = Sampling(sampling.draws * effort.thin, 1, seeds[at]), starts[at]
            ((values,),), statistics = nuts.sample(
                [densities[at]], one, effort._replace(thin=1), forms[at].free(start)
            )
            kept = halved(values, sampling.draws, np.random.default_rng(seeds[at]))
            diverging = statistics["diverging"].reshape(sampling.draws, -1).any(axis=1)
            statistics = {name: each[kept] for name, each in statistics.items()}
            return forms[at].points(values[kept]), statistics | {"diverging": diverging}

        return _run("nuts", model, chain, sampling)

    first = attempt(nuts.EFFORTS[0])
    found, steps = first.diagnostics, first.statistics["n_steps"].sum()
    thin = _affordable(steps * (densities[0].data.size * model.classes + _STEP), _NUTS_WORK)
    # Weakly identified parameters mix slowly, and their few patterns make a longer run cheap.
    if found.mixes_badly or (thin > 2 and found.ess_bulk < sampling.total / 2):
        longer = nuts.EFFORTS[-1] if found.divergences else nuts.EFFORTS[0]
        return attempt(longer._replace(thin=max(thin, 2)))
    return first


def by_gibbs(model: Incomplete, starts: Sequence[Sequence[Arrays]], sampling: Sampling) -> Run:
    """Draw each hidden row's class given the parameters, and those given the statistics."""
    parts, hidden = model.fit.parts, model.hidden
    priors, slots = [part.prior() for part in parts], choose_slots(parts, sampling.total)
    undrawn = not _all_drawn(parts, sampling)
    room = int(
        np.clip(min(_KEPT_CELLS // model.size, _MOST_KEPT) // sampling.chains, 1, sampling.draws)
    )
    keep = set(((np.arange(room) + 1) * sampling.draws // room - 1).tolist() if undrawn else ())
    copies, single = hidden.counts.astype(np.int64), (hidden.counts == 1).all()

    def sweep(
        points: Sequence[Arrays], rng: np.random.Generator
    ) -> tuple[list[Arrays], Statistics]:
        sum_out(chances := model.joint(model.predictor(points), hidden))
        if single:
            more = hidden.assigned(model.schema, _pick(chances, rng.random(len(chances))))
        else:
            more = hidden.statistics(model.schema, 1.0 * rng.multinomial(copies, chances))
        statistics = model.schema.merge(model.labelled, more)
        pairs = zip(model.parts(statistics), priors, strict=True)
        points = [_draw(part, part.conjugate.update(it, part.stats), rng) for part, it in pairs]
        return points, statistics

    def attempt(thin: int) -> Run:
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

        sample = _run("gibbs", model, chain, sampling)
        return Run(sample, [each for own in kept for each in own])

    first = attempt(1)
    cells = hidden.cells * model.classes + 32 * model.size + _SWEEP
    thin = _affordable(sampling.chains * (sampling.draws + _WARM_UP) * cells, _GIBBS_WORK)
    again = first.sample.diagnostics.mixes_badly and thin > 1 and not undrawn
    return attempt(thin) if again else first


def _affordable(work: float, most: float) -> int:
    """How many times as long a run may be: a power of 2."""
    return int(min(2 ** np.floor(np.log2(max(most / work, 1))), _MOST_THIN))


def each_field[T: Arrays](join: Callable[..., np.ndarray], points: Sequence[T]) -> T:
    return type(points[0])(*map(join, zip(*points, strict=True)))


def _all_drawn(parts: Sequence[Part], sampling: Sampling) -> bool:
    pairs = zip(parts, choose_slots(parts, sampling.total), strict=True)
    return all(len(slots) == part.shape[1] for part, slots in pairs)


def _at_slots(part: Part, point: Arrays, slots: np.ndarray) -> Arrays:
    fields = point._asdict().items()
    return type(point)(*(each[:, part.family.places(name, slots)] for name, each in fields))


def _run(
    sampler: str, model: Incomplete, chain: Callable[[int], Chain], sampling: Sampling
) -> Sample:
    chains, parts = list(threads.spread(chain, range(sampling.chains))), model.fit.parts
    by_part = zip(*(points for points, _ in chains), strict=True)
    points = [each_field(np.concatenate, each) for each in by_part]
    if _all_drawn(parts, sampling):
        relabel(model, points, np.random.default_rng([sampling.seed, sampling.chains]))
    statistics = {name: np.concatenate([it[name] for _, it in chains]) for name in chains[0][1]}
    diagnostics = diagnose(sampler, points, statistics, sampling.chains)
    slots = choose_slots(parts, sampling.total)
    return Sample(slots, points, [None] * len(points), statistics, diagnostics)


@kernel
def _pick(chances: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    classes = np.zeros(len(chances), np.int32)
    for i in range(len(chances)):
        below = 0.0
        for k in range(chances.shape[1] - 1):
            below += chances[i, k]
            classes[i] += uniform[i] >= below
    return classes
