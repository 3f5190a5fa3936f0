"""What one dataset says beyond the answer."""

from collections.abc import Iterator

from bayescmp.analysis.agreement import coinciding
from bayescmp.analysis.scored import LOG_FLOOR
from bayescmp.reporting.answer import ladder
from bayescmp.reporting.answer.contest import OneDataset
from bayescmp.reporting.answer.sampler import trust
from bayescmp.reporting.views import LEAST_TRAINING, Case
from bayescmp.reporting.wording import count, counted, estimate, joined, number, shortened

_CLOSE = 0.1  # of the credible interval's width
_WIDE = 1.25  # a ratio of log losses that is worth a sentence
_DOUBTS = {
    "equivalent": ", too little to matter",
    "slight": ", which may be too little to matter",
    "unclear": ", which may be chance",
}


def findings(case: Case) -> Iterator[str]:
    if case.runs:
        contest = OneDataset.of(case)
        yield from _steps(contest)
        yield from (
            f"{joined(x)} coincide mathematically on this data." for x in coinciding(case.runs)
        )
        yield from _ruled_out(case)
        yield from _few_rows(case, contest)
    yield from _parameters(case)
    yield from trust(case)


def _steps(contest: OneDataset) -> Iterator[str]:
    """The change in log loss at each step from maximum likelihood to the fullest method."""
    steps = []
    for before, after, adds in ladder.steps(contest.cast, contest.losses_alike(), contest.rope):
        size, doubt = contest.gain(after, before)[0], contest.gap(after, before).outcome
        change = f"{'gains' if size > 0 else 'loses'} {abs(size):.3f}{_DOUBTS.get(doubt, '')}"
        change = "changes nothing" if abs(size) < 0.0005 else change
        steps.append(f"{adds} {change} ({after} against {before})")
    if steps:
        yield f"Step by step, in log loss: {'; '.join(steps)}."


def _ruled_out(case: Case) -> Iterator[str]:
    """Such rows can make up most of a gap in log loss, whose size is then the clip's doing."""
    scores = case.results.summary
    scores = scores[(scores["metric"] == "impossible_rows") & (scores["mean"] > 0)]
    if len(scores):
        run = next(iter(case.runs.values()))
        counts = joined(f"by {x.method} on {count(x.mean)}" for x in scores.itertuples())
        yield (
            f"The true class is all but ruled out {counts} of the "
            f"{count(run.predictions / run.repeats)} held-out rows. Each counts as a log loss of "
            f"{-LOG_FLOOR:.1f}, where it is clipped."
        )


def _few_rows(case: Case, contest: OneDataset) -> Iterator[str]:
    """The left end of the learning curve, where a prior has the most to give."""
    if (curve := case.table("learning_curve")).empty or curve["train_rows"].nunique() < 2:
        return
    # The curve of a method that learns weights may be on folds of its own.
    shared = [label for label in contest.loss.index if not contest.cast.calibrates(label)]
    shared = [label for label in shared if contest.alike(label, contest.reference)]
    curve = curve[curve["method"].isin(shared) & (curve["train_rows"] >= LEAST_TRAINING)]
    fewest = curve["train_rows"].min()
    start = curve[(curve["train_rows"] == fewest) & (curve["metric"] == "log_loss")]
    losses = start.set_index("method")["mean"].round(9)
    if losses.max() > _WIDE * losses.min():
        yield (
            f"Trained on only {counted(round(fewest), 'row')}, {losses.idxmin()} has a log loss "
            f"of {number(losses.min())}, against {number(losses.max())} for {losses.idxmax()}."
        )


def _parameters(case: Case) -> Iterator[str]:
    if (table := case.table("parameters")).empty:
        return
    top = next(table.itertuples())
    close = top.disagreement < _CLOSE and not table["degenerate"].any()
    alone = "On the labelled rows alone, the" if len(case.table("unlabelled_fit")) else "The"
    text = (
        f"{alone} two schools' estimates {'all but agree, and ' if close else ''}differ most "
        f"on {shortened(top.name, 40)}: maximum likelihood gives "
        f"{estimate(top.mle, top.ci_lower, top.ci_upper)} and the posterior "
        f"{estimate(top.mean, top.eti_lower, top.eti_upper)}, with {case.study.level} intervals."
    )
    if degenerate := table["degenerate"].sum():
        drawn = (table["degenerate"] & table["shrinkage"].isna()).any()
        what = "at a bound, or without one" if drawn else "a probability of 0 or 1, or no variance"
        text += (
            f" Maximum likelihood is degenerate ({what}) for "
            f"{degenerate:,} of the {counted(len(table), 'parameter')} listed."
        )
    yield text + case.study.prior_remark
