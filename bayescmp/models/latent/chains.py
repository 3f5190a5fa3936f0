"""Drawing from the posterior with unlabelled rows: by NUTS where that is quick, else by Gibbs."""

from collections.abc import Sequence

import numpy as np

from bayescmp.errors import UserError
from bayescmp.families.base import Arrays
from bayescmp.families.dependent import Dependent
from bayescmp.families.part import Part
from bayescmp.models.latent import em
from bayescmp.models.latent.gibbs import by_gibbs
from bayescmp.models.latent.likelihood import Incomplete, State
from bayescmp.models.latent.runs import Chain, affordable, all_drawn, one_draw, run_chains
from bayescmp.models.schema import Statistics
from bayescmp.sampling.sample import Sample, Sampling

MOST_NUTS_CELLS = 2**18  # patterns x classes x slots
_NEGLIGIBLE = 7.0  # nats below the highest mode
_STEP, _WORK = 2000, 2**32  # in cells: a step's overhead, and the most for a second run


def draw(model: Incomplete, sampling: Sampling) -> tuple[Sample, list[Statistics]]:
    """The draws, and any statistics that Gibbs has kept."""
    rng = np.random.default_rng(sampling.seed)
    modes = _modes(model, sampling)
    parts = [model.parts(mode.statistics) for mode in modes]
    starts = [[_scattered(part, rng) for part in each] for each in parts]
    whole = not (model.hidden.counts % 1).any()
    if _suits_nuts(model, parts[0], sampling, needed=not whole):
        return _by_nuts(model, parts, starts, sampling), []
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
    return one_draw(part, family.update(part.prior(), family.discounted(part.stats, 1 / 9)), rng)


def _suits_nuts(model: Incomplete, parts: Sequence[Part], sampling: Sampling, needed: bool) -> bool:
    """Whether it can run, and unless it is `needed`, whether it would do better than Gibbs."""
    cells = len(model.hidden.y) * model.size
    if (
        cells > MOST_NUTS_CELLS * (16 if needed else 1)
        or not all_drawn(parts, sampling)
        or any(isinstance(part.family, Dependent) for part in parts)
    ):
        return False
    from bayescmp.sampling.conjugate import LEAST_SHAPE_FOR_NUTS, MOST_FOR_NUTS
    from bayescmp.sampling.factors import FORMS

    forms = [FORMS[type(part.prior())](part) for part in parts]
    sizes = [len(form.variables) * form.size for form in forms]
    if not sum(sizes[model.fit.first_block :]):
        return False
    smooth = min(form.least_shape for form in forms) >= LEAST_SHAPE_FOR_NUTS
    return needed or (smooth and sum(sizes) <= MOST_FOR_NUTS)


def _by_nuts(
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

        return run_chains("nuts", model, chain, sampling)

    first = attempt(nuts.EFFORTS[0])
    found, steps = first.diagnostics, first.statistics["n_steps"].sum()
    thin = affordable(steps * (densities[0].data.size * model.classes + _STEP), _WORK)
    # Weakly identified parameters mix slowly, and their few patterns make a longer run cheap.
    if found.mixes_badly or (thin > 2 and found.ess_bulk < sampling.total / 2):
        longer = nuts.EFFORTS[-1] if found.divergences else nuts.EFFORTS[0]
        return attempt(longer._replace(thin=max(thin, 2)))
    return first
