"""What one dataset says."""

from collections.abc import Iterator

from bayescmp.analysis.verdict import verdict
from bayescmp.reporting.study import Case
from bayescmp.reporting.wording import counted, estimate, shortened


def prediction(case: Case) -> list[str]:
    """Who predicts better comes first, then what earns the gain, and who coincides."""
    return verdict(case.runs, case.study.methods, case.study.rope) if case.runs else []


def parameters(case: Case) -> Iterator[str]:
    if (table := case.table("parameters")).empty:
        return
    top = next(table.itertuples())
    text = (
        f"The two schools differ most on {shortened(top.name, 40)}: maximum likelihood gives "
        f"{estimate(top.mle, top.ci_lower, top.ci_upper)} and the posterior "
        f"{estimate(top.mean, top.eti_lower, top.eti_upper)}, with {case.study.level} intervals."
    )
    if degenerate := table["degenerate"].sum():
        text += (
            f" Maximum likelihood is degenerate (a probability of 0 or 1, or no variance) for "
            f"{degenerate:,} of the {counted(len(table), 'parameter')} listed."
        )
    yield text
