"""The steps from maximum likelihood up. Each adds one thing, and is credited only with that."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from bayescmp.reporting.answer.cast import Cast


class Step(NamedTuple):
    before: str
    after: str
    adds: str


def steps(cast: Cast, loss: Mapping[str, float], rope: float) -> list[Step]:
    """From maximum likelihood to the fullest method. The best of its labels stands for each."""
    label_of = {cast.method(x): x for x in sorted(loss, key=loss.__getitem__, reverse=True)}
    smoothing = cast.smoothing(label_of["smoothed"]) if "smoothed" in label_of else ""
    plug_ins = {"mle": "", "smoothed": smoothing, "map": "the prior"}
    # The mode smooths counts less than the predictive does. Where smoothing matters, a step from
    # the one to the other would credit integration with it.
    plain = [loss[label_of[name]] for name in ("mle", "smoothed") if name in label_of]
    parted = "map" in label_of and len(plain) == 2 and abs(plain[0] - plain[1]) <= rope
    names = [x for x in plug_ins if x in label_of and (x != "map" or parted or not plain)]
    rungs = [(label_of[name], plug_ins[name]) for name in names]
    if integrated := label_of.get("exact") or label_of.get("pymc"):
        rest = "the prior" if smoothing else "the prior's regularising"
        rungs.append((integrated, "integration" if parted else f"{rest} together with integration"))
    if "hierarchical" in label_of:
        also = "" if integrated or smoothing else "regularising together with "
        rungs.append((label_of["hierarchical"], f"{also}learning the priors"))
    return [Step(before, after, adds) for (before, _), (after, adds) in pairwise(rungs)]
