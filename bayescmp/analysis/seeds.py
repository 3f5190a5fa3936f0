"""One method's predictions at several seeds, as further repeats of one run."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, repeat

import numpy as np

from bayescmp.analysis.scored import Outcomes, Scored


def as_repeats(runs: Sequence[Scored], fresh: bool) -> Scored:
    """A simulator's rows are `fresh` at each seed, and so get numbers of their own."""
    if len(runs) == 1:
        return runs[0]

    def chained(name: str, steps: Iterable[int] = repeat(0)) -> np.ndarray:
        """One array from every run, each moved on by the `steps` of those before it."""
        starts = accumulate(steps, initial=0)
        return np.concatenate([getattr(run, name) + next(starts) for run in runs])

    sample = None
    if any(run.sample is not None for run in runs):
        sample = np.flatnonzero(np.concatenate([_is_held(run) for run in runs]))
    return Scored(
        log_prob=np.concatenate([run.log_prob for run in runs]),
        truth=chained("truth"),
        row=chained("row", (int(run.row.max()) + 1 if fresh else 0 for run in runs)),
        split=chained("split", (int(run.split.max()) + 1 for run in runs)),
        classes=runs[0].classes,
        repeats=sum(run.repeats for run in runs),
        test_share=runs[0].test_share,
        group=None if runs[0].group is None else chained("group"),
        impossible=sum(run.impossible for run in runs),
        made=sum(run.made for run in runs),
        sample=sample,
        summaries=Outcomes(*map(np.concatenate, zip(*(run.rows for run in runs), strict=True))),
        group_names=runs[0].group_names,
    )


def _is_held(run: Scored) -> np.ndarray:
    """Whether `log_prob` holds each prediction."""
    held = np.zeros(len(run.row), bool)
    held[run.held] = True
    return held
