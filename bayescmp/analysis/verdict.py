"""The comparison on one dataset, in a few plain sentences."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from bayescmp.analysis.agreement import coinciding
from bayescmp.analysis.estimate import average
from bayescmp.analysis.gaps import ROPE, SURE, gaps
from bayescmp.analysis.metrics import METRICS, log_losses
from bayescmp.analysis.scored import Scored

# Each rung adds one thing to the one before, and so is credited only with what that adds.
_PLUG_INS = {"mle": "", "smoothed": "smoothing", "map": "the prior"}
_INTEGRATED = ("exact", "pymc")
_LEARNT = {"hierarchical": "learning the priors", "weighted": "weighting the columns"}


def verdict(
    runs: Mapping[str, Scored], methods: Mapping[str, str] | None = None, rope: float = ROPE
) -> list[str]:
    """Which method predicts better, by how much, how surely, and what earns the gain.

    `runs` holds each label's predictions on the same splits. `methods` names the method behind
    any label that is not itself a method's name.
    """
    loss = {label: average(log_losses(scored), scored).mean for label, scored in runs.items()}
    ranked = sorted(runs, key=lambda label: round(loss[label], 9))
    if len(ranked) < 2:
        return [
            f"{label} has a log loss of {loss[label]:.3f} and an accuracy of "
            f"{average(scored.correct, scored).mean:.1%}; there is no other method to compare."
            for label, scored in runs.items()
        ]
    # Of several labels for one method, the best stands for it.
    label_of = {(methods or {}).get(label, label): label for label in reversed(ranked)}
    same = coinciding(runs)
    best, rival = ranked[0], _rival(ranked, label_of, same)
    tests = gaps({best: runs[best], rival: runs[rival]}, rope).itertuples()
    return [
        *map(_sentence, tests),
        *_credit(runs, label_of, loss, rope),
        *(f"{_joined(group)} coincide mathematically on this data." for group in same),
    ]


def _rival(ranked: list[str], label_of: Mapping[str, str], same: list[tuple[str, ...]]) -> str:
    """What the best method is held against: the best of the other school, if there is one."""
    plug_ins = {label_of[name] for name in ("mle", "smoothed", "complement") if name in label_of}
    twins = next((group for group in same if ranked[0] in group), ())
    opposed = [label for label in ranked if (label in plug_ins) != (ranked[0] in plug_ins)]
    return (opposed or [label for label in ranked[1:] if label not in twins] or ranked[1:])[0]


def _sentence(gap: Any) -> str:
    title = METRICS[gap.metric].title
    if np.isnan(gap.lower):
        return f"There is too little data to tell {gap.a} from {gap.b} in {title}."
    sign = 1 if METRICS[gap.metric].higher_is_better else -1
    leader, other = (gap.a, gap.b) if sign * gap.difference >= 0 else (gap.b, gap.a)
    scale, digits, unit = (100, 1, " points") if gap.metric == "accuracy" else (1, 3, "")
    ends = np.sort(np.copysign(1, gap.difference) * np.array([gap.lower, gap.upper]))
    size, lower, upper, rope = (
        f"{value * scale:z.{digits}f}" for value in (abs(gap.difference), *ends, gap.rope)
    )
    lead = f"{size}{unit} (95% interval {lower} to {upper})"
    ahead = _chance(gap.p_better if leader == gap.a else gap.p_worse)
    within = f"{_chance(gap.p_equivalent)} that they are within {rope}{unit}"
    if gap.outcome == "equivalent":
        pair = f"between {gap.a} and {gap.b}"
        return f"There is no practical difference in {title} {pair}: the probability is {within}."
    odds = f"the probability is {ahead} that the lead exceeds {rope}{unit}, and {within}"
    if gap.outcome == "unclear" and gap.p_value < 1 - SURE:
        return (
            f"{leader} leads {other} in {title} by {lead}, but there is too little data to tell "
            f"whether that matters: {odds}."
        )
    if gap.outcome == "unclear" and not float(size):
        tie = f"they are level, with a gap of {lead}"
        return f"There is too little data to tell {gap.a} from {gap.b} in {title}: {tie}."
    if gap.outcome == "unclear":
        return (
            f"There is too little data to tell {gap.a} from {gap.b} in {title}: {leader} leads by "
            f"{lead}; {odds}."
        )
    return (
        f"{leader} predicts better than {other} in {title}, by {lead}; the probability that the "
        f"gain exceeds {rope}{unit} is {ahead}."
    )


def _credit(
    runs: Mapping[str, Scored], label_of: Mapping[str, str], loss: Mapping[str, float], rope: float
) -> Iterator[str]:
    """The change in log loss at each step from maximum likelihood to the fullest method."""
    plug_ins = [name for name in _PLUG_INS if name in label_of]
    # The mode smooths counts less than the predictive does. Where smoothing matters, a step from
    # the one to the other would credit integration with it.
    plain = [loss[label_of[name]] for name in ("mle", "smoothed") if name in label_of]
    parted = "map" in plug_ins and len(plain) == 2 and np.ptp(plain) <= rope
    plug_ins = [name for name in plug_ins if name != "map" or parted or not plain]
    rungs = [(label_of[name], _PLUG_INS[name]) for name in plug_ins]
    if integrated := [label_of[name] for name in _INTEGRATED if name in label_of]:
        rest = "the prior" if "smoothed" in label_of else "smoothing"
        adds = "integration" if parted else f"{rest} together with integration"
        rungs.append((integrated[0], adds))
    for name, adds in _LEARNT.items():
        if name in label_of:
            alone = integrated or "smoothed" in label_of
            rungs.append((label_of[name], adds if alone else f"smoothing together with {adds}"))
    steps = []
    for (before, _), (after, adds) in pairwise(rungs):
        gap = gaps({after: runs[after], before: runs[before]}, rope).iloc[0]
        steps.append(f"{adds} {_change(gap)} ({after} against {before})")
    if steps:
        yield f"Step by step, in log loss: {'; '.join(steps)}."


def _change(gap: Any) -> str:
    if abs(gap.difference) < 0.0005:
        return "changes nothing"
    doubt = {"equivalent": ", too little to matter", "unclear": ", which may be chance"}
    if gap.outcome == "unclear" and gap.p_value < 1 - SURE:
        doubt["unclear"] = ", which may be too little to matter"
    verb = "gains" if gap.difference < 0 else "loses"
    return f"{verb} {abs(gap.difference):.3f}{doubt.get(gap.outcome, '')}"


def _chance(probability: float) -> str:
    if 0.005 <= probability < 0.995:
        return f"{probability:.0%}"
    return "over 99%" if probability > 0.5 else "under 1%"


def _joined(labels: tuple[str, ...]) -> str:
    return f"{', '.join(labels[:-1])} and {labels[-1]}"
