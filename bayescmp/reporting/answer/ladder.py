"""Which methods to set against each other, on one dataset or on many.

Each rung from maximum likelihood up adds one thing, and is credited only with what that adds.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

# The plainest of each school comes first.
FREQUENTIST = ("mle", "smoothed", "complement")
BAYESIAN = ("exact", "pymc", "hierarchical", "map", "weighted")
_PLUG_INS = {"mle": "", "smoothed": "smoothing", "map": "the prior"}


class Step(NamedTuple):
    before: str
    after: str
    adds: str


def best_labels(ranked: Sequence[str], methods: Mapping[str, str]) -> dict[str, str]:
    """Method -> the best of its labels, which stands for it."""
    return {methods.get(label, label): label for label in reversed(ranked)}


def plainest(label_of: Mapping[str, str]) -> tuple[str, str] | None:
    """The plainest Bayesian method and the plainest frequentist one, if there are both."""
    ours, theirs = (
        [label_of[x] for x in each if x in label_of] for each in (BAYESIAN, FREQUENTIST)
    )
    return (ours[0], theirs[0]) if ours and theirs else None


def steps(label_of: Mapping[str, str], loss: Mapping[str, float], rope: float) -> list[Step]:
    """From maximum likelihood to the fullest method, given each label's log loss."""
    # The mode smooths counts less than the predictive does. Where smoothing matters, a step from
    # the one to the other would credit integration with it.
    plain = [loss[label_of[name]] for name in ("mle", "smoothed") if name in label_of]
    parted = "map" in label_of and len(plain) == 2 and abs(plain[0] - plain[1]) <= rope
    names = [x for x in _PLUG_INS if x in label_of and (x != "map" or parted or not plain)]
    rungs = [(label_of[name], _PLUG_INS[name]) for name in names]
    if integrated := label_of.get("exact") or label_of.get("pymc"):
        rest = "the prior" if "smoothed" in label_of else "smoothing"
        rungs.append((integrated, "integration" if parted else f"{rest} together with integration"))
    if "hierarchical" in label_of:
        also = "" if integrated or "smoothed" in label_of else "smoothing together with "
        rungs.append((label_of["hierarchical"], f"{also}learning the priors"))
    return [Step(before, after, adds) for (before, _), (after, adds) in pairwise(rungs)]
