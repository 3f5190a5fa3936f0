"""Expectation-maximisation (Dempster, Laird and Rubin 1977), from several starts."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayescmp.models.latent.likelihood import Incomplete, State, sum_out

MOST_STEPS = 1000
MOST_SMALL = 2000  # parameters. A larger model is climbed roughly, by plain steps
ROUGH, FINE = 1e-6, 1e-13  # the gain for each row at which a climb ends
_RESTARTS, _FEWEST_RESTARTS, _RESTART_CELLS = 10, 2, 2**23
_DIFFERENT = 0.05  # in some row's class probability, between two maxima


class Climb(NamedTuple):
    state: State
    trace: list[float]  # the objective after each step
    converged: bool = False

    @classmethod
    def starting_at(cls, state: State) -> "Climb":
        return cls(state, [state.objective])


def maxima(model: Incomplete, restarts: int | None, seed: int) -> list[Climb]:
    """The end of the climb from the labelled rows and from each random start, the best first."""
    rng = np.random.default_rng(seed)
    climbs = [climb(model, Climb.starting_at(_from_labels(model)), ROUGH)]
    for _ in range(_usual_restarts(model) if restarts is None else restarts):
        start = Climb.starting_at(_from_random_rows(model, rng))
        climbs.append(_relabelled(model, climb(model, start, ROUGH)))
    # Spikes are ranked by nothing: the first is the one that the labels lead to.
    sound = [each for each in climbs if not model.is_spike(each.state)] or climbs[:1]
    return sorted(sound, key=lambda each: -each.state.objective)


def climb(model: Incomplete, start: Climb, tolerance: float) -> Climb:
    """Onwards, until a step gains less than `tolerance` for each row."""
    state, trace = start.state, list(start.trace)
    least, reach = tolerance * model.fit.statistics.rows.sum(), 4.0
    for _ in range(MOST_STEPS):
        after = model.step(state.chances)
        if model.size <= MOST_SMALL and len(trace) > 2:
            after, reach = _extrapolated(model, state, after, reach)
        gain = after.objective - state.objective
        if gain >= 0 or not np.isfinite(state.objective):
            state = after
            trace.append(state.objective)
        if not gain > least:  # a fall is rounding, unless the M step was not a maximum
            return Climb(state, trace, gain > -1e-9 * abs(state.objective) - least)
    return Climb(state, trace)


def _extrapolated(model: Incomplete, start: State, one: State, reach: float) -> tuple[State, float]:
    """SQUAREM (Varadhan and Roland 2008) on the log chances, kept only if it beats two steps.

    Also the longest stride to try next.
    """
    two = model.step(one.chances)
    a, b, c = (np.log(each.chances + 1e-300) for each in (start, one, two))
    first, second = b - a, c - 2 * b + a
    weights = two.chances * model.hidden.counts[:, None]
    speed, bend = np.vdot(weights * first, first), np.vdot(weights * second, second)
    if not speed > bend > 0:
        return two, reach
    stride = min(np.sqrt(speed / bend), reach)
    # No chance may leap to 0, from which it would never return.
    ahead = np.maximum(a + stride * (2 * first + stride * second), c - 10)
    sum_out(ahead)
    leap = model.step(model.step(ahead).chances)
    if leap.objective > two.objective:
        return leap, max(reach, 4 * stride)
    return two, max(stride / 4, 2.0)


def _usual_restarts(model: Incomplete) -> int:
    """Fewer for many rows. In a large model, random starts do not beat the labelled rows'."""
    if model.size > MOST_SMALL:
        return 0 if model.labelled.rows.all() else _FEWEST_RESTARTS
    affordable = _RESTART_CELLS // (len(model.hidden.y) * max(model.size, 1))
    return int(np.clip(affordable, _FEWEST_RESTARTS, _RESTARTS))


def _average_row(model: Incomplete) -> np.ndarray:
    """Shares that add one average row to each class: no level or variance then starts at 0."""
    return model.evenly(model.hidden.counts / model.hidden.counts.sum())


def _from_labels(model: Incomplete) -> State:
    blocks = model.fit.parts[model.fit.class_prior is None :]
    if model.labelled.rows.all() and all(
        p.family.has_complement and p.rule.smoothing for p in blocks
    ):
        return _first_step(model, model.maximised(model.labelled))  # as Nigam et al. (2000) start
    more = model.hidden.statistics(model.schema, _average_row(model))
    return _first_step(model, model.maximised(model.schema.merge(model.labelled, more)))


def _from_random_rows(model: Incomplete, rng: np.random.Generator) -> State:
    """Each class is centred on one hidden row."""
    shares, counts = _average_row(model), model.hidden.counts
    few = len(counts) < model.classes
    rows = rng.choice(len(counts), model.classes, few, counts / counts.sum())
    shares[rows, np.arange(model.classes)] += rng.uniform(1, 3, model.classes)
    return _first_step(model, model.maximised(model.hidden.statistics(model.schema, shares)))


def _first_step(model: Incomplete, start: State) -> State:
    """A start has seen only some rows, and may leave out columns, so its objective is not kept."""
    return model.step(start.chances)


def swapped(model: Incomplete, state: State, pair: tuple[int, int]) -> State:
    """After two classes have exchanged their hidden rows."""
    return model.step(state.chances.take(exchange(model.classes, pair), axis=1))


def exchange(classes: int, pair: tuple[int, int]) -> np.ndarray:
    order = np.arange(classes)
    order[list(pair)] = pair[::-1]
    return order


def _relabelled(model: Incomplete, found: Climb) -> Climb:
    """EM finds groups of rows far more readily than which class each group is."""
    for _ in range(model.classes):
        state, trace = found.state, list(found.trace)
        for pair in combinations(range(model.classes), 2):
            if (other := swapped(model, state, pair)).objective > state.objective + 0.01:
                state = other
                trace.append(state.objective)
        if state is found.state:
            break
        found = climb(model, Climb(state, trace), ROUGH)
    return found


def differ(a: State, b: State) -> bool:
    return bool(np.abs(a.chances - b.chances).max() > _DIFFERENT)
