"""What one dataset says."""

from collections.abc import Iterator

from bayescmp.analysis.scored import LOG_FLOOR
from bayescmp.reporting.answer.verdict import verdict
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import count, counted, estimate, joined, number, shortened

_CLOSE = 0.1  # of the credible interval's width
_WIDE = 1.25  # a ratio of log losses that is worth a sentence


def prediction(case: Case) -> list[str]:
    """Who predicts better comes first, then what earns the gain, and who coincides."""
    return verdict(case.runs, case.study.methods, case.study.rope) if case.runs else []


def findings(case: Case) -> Iterator[str]:
    yield from prediction(case)
    yield from _ruled_out(case)
    yield from _few_rows(case)
    yield from _parameters(case)


def _ruled_out(case: Case) -> Iterator[str]:
    """Such rows can make up most of a gap in log loss, whose size is then the clip's doing."""
    scores = case.results.summary
    scores = scores[(scores["metric"] == "impossible_rows") & (scores["mean"] > 0)]
    if len(scores):
        run = next(iter(case.runs.values()))
        counts = joined(f"by {x.method} on {count(x.mean)}" for x in scores.itertuples())
        yield (
            f"The true class is all but ruled out {counts} of the "
            f"{count(len(run.row) / run.repeats)} held-out rows. Each counts as a log loss of "
            f"{-LOG_FLOOR:.1f}, where it is clipped."
        )


def _few_rows(case: Case) -> Iterator[str]:
    """The left end of the learning curve, where a prior has the most to give."""
    if (curve := case.table("learning_curve")).empty or curve["train_rows"].nunique() < 2:
        return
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
    text = (
        f"The two schools' estimates {'all but agree, and ' if close else ''}differ most on "
        f"{shortened(top.name, 40)}: maximum likelihood gives "
        f"{estimate(top.mle, top.ci_lower, top.ci_upper)} and the posterior "
        f"{estimate(top.mean, top.eti_lower, top.eti_upper)}, with {case.study.level} intervals."
    )
    if degenerate := table["degenerate"].sum():
        text += (
            " Maximum likelihood is degenerate (a probability of 0 or 1, or no variance) for "
            f"{degenerate:,} of the {counted(len(table), 'parameter')} listed."
        )
    yield text
