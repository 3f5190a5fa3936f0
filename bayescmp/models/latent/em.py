"""Expectation-maximisation (Dempster, Laird and Rubin 1977), from several starts."""

from typing import NamedTuple

import numpy as np

from bayescmp.models.latent.likelihood import Incomplete, Pair, State, sum_out

MOST_STEPS = 1000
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


def maxima(
    model: Incomplete, restarts: int | None, seed: int, window: float = 0.1, tolerance: float = FINE
) -> list[Climb]:
    """The maxima within `window` nats of the best, which is first. No two group the rows alike."""
    rng = np.random.default_rng(seed)
    climbs = [climb(model, Climb.starting_at(_from_labels(model)), ROUGH)]
    for _ in range(_usual_restarts(model) if restarts is None else int(restarts)):
        start = Climb.starting_at(_from_random_rows(model, rng))
        climbs.append(_relabelled(model, climb(model, start, ROUGH)))
    # A spike's height means nothing. If there is nothing else, the labels' own is kept.
    climbs = _distinct([each for each in climbs if not model.is_spike(each.state)] or climbs[:1])
    short = 100 * ROUGH * model.fit.statistics.rows.sum()  # of its top, that a rough climb may be
    near = [it for it in climbs if it.state.objective >= climbs[0].state.objective - window - short]
    if model.is_small and tolerance < ROUGH:
        near = _distinct([climb(model, each, tolerance) for each in near])
    return near


def _distinct(climbs: list[Climb]) -> list[Climb]:
    """The highest first, and of those that group the rows alike, only the highest."""
    kept: list[Climb] = []
    for each in sorted(climbs, key=lambda each: -each.state.objective):
        if all(_regroups(each.state.chances, other.state.chances) for other in kept):
            kept.append(each)
    return kept


def _regroups(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether they differ however the classes are named."""
    from scipy.optimize import linear_sum_assignment

    return differ(a, b[:, linear_sum_assignment(a.T @ b, maximize=True)[1]])


def differ(a: np.ndarray, b: np.ndarray) -> bool:
    """Of two maxima's (patterns, classes) chances."""
    return bool(np.abs(a - b).max() > _DIFFERENT)


def climb(model: Incomplete, start: Climb, tolerance: float) -> Climb:
    """Onwards, until a step gains less than `tolerance` for each row."""
    state, trace = start.state, list(start.trace)
    rows, reach = model.fit.statistics.rows.sum(), 4.0
    for _ in range(MOST_STEPS):
        after = model.step(state.chances)
        if model.is_small and len(trace) > 2:
            after, reach = _extrapolated(model, state, after, reach)
        gain = after.objective - state.objective
        if gain >= 0 or not np.isfinite(state.objective):
            state = after
            trace.append(state.objective)
        if not gain > tolerance * rows:  # a slight fall is rounding, or a numerical M step's error
            return Climb(state, trace, bool(gain > -ROUGH * rows))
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
    if not model.is_small:
        return 0 if model.labelled.rows.all() else _FEWEST_RESTARTS
    if not all(part.is_conjugate for part in model.fit.parts):  # whose M step is itself a search
        return _FEWEST_RESTARTS
    affordable = _RESTART_CELLS // ((len(model.hidden.y) + len(model.known.y)) * max(model.size, 1))
    return int(np.clip(affordable, _FEWEST_RESTARTS, _RESTARTS))


def _average_row(model: Incomplete) -> np.ndarray:
    """Shares that add one average row to each class: no level or variance then starts at 0."""
    return model.evenly(model.hidden.counts / model.hidden.counts.sum())


def _from_labels(model: Incomplete) -> State:
    words = all(
        part.family.has_complement and part.rule.smoothing for part in model.fit.block_parts
    )
    if words and model.labelled.rows.all():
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


def swapped(model: Incomplete, state: State, pair: Pair) -> State:
    """After two classes have exchanged their hidden rows."""
    return model.step(state.chances.take(model.exchange(pair), axis=1))


def _relabelled(model: Incomplete, found: Climb) -> Climb:
    """EM finds groups of rows far more readily than which class each group is."""
    for _ in range(model.classes):
        state, trace = found.state, list(found.trace)
        for pair in model.pairs:
            if (other := swapped(model, state, pair)).objective > state.objective + 0.01:
                state = other
                trace.append(state.objective)
        if state is found.state:
            break
        found = climb(model, Climb(state, trace), ROUGH)
    return found
