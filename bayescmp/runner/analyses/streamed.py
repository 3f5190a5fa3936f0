"""The analyses of a file that is read in chunks: its scores, and no other."""

from dataclasses import replace
from typing import Any

from bayescmp.analysis.costs import cost_matrix
from bayescmp.analysis.totals import Totals
from bayescmp.runner.analyses.accuracy import scores
from bayescmp.runner.analyses.base import Context, Output

_SKIPPED = (
    "The file was read in chunks, so there are scores but no other analyses, which need all the "
    "rows at once. If it fits in memory, pass --no-stream."
)


def run_streamed(analysis: str, context: Context) -> Output:
    return _scores(context) if analysis == "scores" else Output(notes=(_SKIPPED,))


def _scores(context: Context) -> Output:
    """`scores`, which sees only the predictions that are kept, corrected by the sums over all."""
    validation: Any = context.validation
    costs = context.settings.get("costs")
    totals = Totals(validation.classes, costs and cost_matrix(costs, validation.classes))
    output = scores(replace(context, validation=validation.watched(totals.add)))
    kept, repeats = len(output.arrays["row"]), int(output.arrays["repeats"])
    if kept == totals.predictions:
        return output
    share = float(output.arrays["test_share"])
    summary = totals.corrected(output.tables["summary"], repeats, share)
    note = (
        f"All {totals.predictions // repeats:,} rows were scored. ROC AUC, calibration, the paired "
        f"tests and the figures use a sample of {kept // repeats:,}, the same for every method."
    )
    return Output({**output.tables, "summary": summary}, output.arrays, (*output.notes, note))
