"""The comparison on one dataset, in a few plain sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayescmp.analysis.agreement import coinciding
from bayescmp.analysis.estimate import average
from bayescmp.analysis.gaps import ROPE, SURE, gaps
from bayescmp.analysis.metrics import METRICS, log_losses
from bayescmp.analysis.scored import Scored
from bayescmp.reporting.answer import ladder
from bayescmp.reporting.wording import chance, joined


def verdict(
    runs: Mapping[str, Scored], methods: Mapping[str, str] | None = None, rope: float = ROPE
) -> list[str]:
    """Bayes against maximum likelihood, what earns the gain, and whether any method does better.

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
    label_of, same = ladder.best_labels(ranked, methods or {}), coinciding(runs)
    # With one school alone, the two best that differ.
    twins = next((group for group in same if ranked[0] in group), ())
    rival = next((label for label in ranked[1:] if label not in twins), ranked[1])
    pair = ladder.plainest(label_of) or (ranked[0], rival)
    on_loss, on_accuracy = gaps({label: runs[label] for label in pair}, rope).itertuples()
    return [
        f"{_sentence(on_loss)} {_in_accuracy(on_accuracy)}",
        *_credit(runs, label_of, loss, rope),
        *_beyond(runs, ranked, pair, label_of, rope),
        *(f"{joined(group)} coincide mathematically on this data." for group in same),
    ]


def _beyond(
    runs: Mapping[str, Scored],
    ranked: list[str],
    pair: tuple[str, str],
    label_of: Mapping[str, str],
    rope: float,
) -> Iterator[str]:
    """The best method, if it is clear of the pair, or else `weighted`, against the pair's best."""
    base = min(pair, key=ranked.index)
    weighted = label_of.get("weighted")
    for label in (ranked[0], weighted):
        if not label or label in pair:
            continue
        on_loss, on_accuracy = gaps({label: runs[label], base: runs[base]}, rope).itertuples()
        leads = label == ranked[0] and on_loss.difference < -rope
        if leads or label == weighted:
            opening = f"{label} has the lowest log loss: it" if leads else f"In log loss, {label}"
            cost = f" {_in_accuracy(on_accuracy)}" if on_accuracy.outcome == "worse" else ""
            yield f"{opening} {_change(on_loss, _size(on_loss), f' against {base}')}.{cost}"
            return


def _lead(gap: Any) -> tuple[str, str, str]:
    """Who is ahead, of whom, and by how much."""
    sign = 1 if METRICS[gap.metric].higher_is_better else -1
    leader, other = (gap.a, gap.b) if sign * gap.difference >= 0 else (gap.b, gap.a)
    return leader, other, _size(gap)


def _size(gap: Any) -> str:
    scale, digits, unit = (100, 1, " percentage points") if gap.metric == "accuracy" else (1, 3, "")
    ends = np.sort(np.copysign(1, gap.difference) * np.array([gap.lower, gap.upper]))
    size, lower, upper = (f"{x * scale:z.{digits}f}" for x in (abs(gap.difference), *ends))
    return f"{size}{unit}" + ("" if np.isnan(gap.lower) else f" (95% interval {lower} to {upper})")


def _sentence(gap: Any) -> str:
    leader, other, size = _lead(gap)
    if gap.outcome == "equivalent":
        return (
            f"There is no practical difference in log loss between {gap.a} and {gap.b}: they are "
            f"within {gap.rope:g} with probability {chance(gap.p_equivalent)}."
        )
    if gap.outcome != "unclear":
        return f"{leader} predicts better than {other} in log loss, by {size}."
    if gap.p_value < 1 - SURE:
        return f"{leader} leads {other} in log loss by {size}, which may be too little to matter."
    lead = f"{leader} leads in log loss by {size}"
    return f"There is too little data to tell {gap.a} from {gap.b}: {lead}."


def _in_accuracy(gap: Any) -> str:
    leader, _, size = _lead(gap)
    if abs(gap.difference) < 0.0005:
        return "In accuracy they are level."
    return f"In accuracy {leader} leads by {size}{_doubt(gap)}."


def _credit(
    runs: Mapping[str, Scored], label_of: Mapping[str, str], loss: Mapping[str, float], rope: float
) -> Iterator[str]:
    """The change in log loss at each step from maximum likelihood to the fullest method."""
    steps = []
    for before, after, adds in ladder.steps(label_of, loss, rope):
        gap = gaps({after: runs[after], before: runs[before]}, rope).iloc[0]
        steps.append(f"{adds} {_change(gap)} ({after} against {before})")
    if steps:
        yield f"Step by step, in log loss: {'; '.join(steps)}."


def _change(gap: Any, size: str = "", against: str = "") -> str:
    if abs(gap.difference) < 0.0005:
        return f"changes nothing{against}"
    verb = "gains" if gap.difference < 0 else "loses"
    return f"{verb} {size or f'{abs(gap.difference):.3f}'}{against}{_doubt(gap)}"


def _doubt(gap: Any) -> str:
    if gap.outcome != "unclear":
        return ", too little to matter" * (gap.outcome == "equivalent")
    return f", which may be {'too little to matter' if gap.p_value < 1 - SURE else 'chance'}"
