"""Every analysis that was run, with where to find it: in the report, or in the stored tables."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from bayescmp.reporting.document import (
    Block,
    Figure,
    Paragraph,
    ReportTable,
    Section,
    section,
    walk,
)
from bayescmp.reporting.tables import tabulate
from bayescmp.reporting.views import StudyView
from bayescmp.reporting.wording import joined

# The tables and figures that show an analysis, where they do not have its name.
_SHOWN_BY = {
    "scores": {"scores", "sweep", "log loss-by-dataset"},
    "learning_curve": {"learning-log loss"},
    "regions": {"decision-regions"},
    "data": {"columns", "datasets"},
    "twins": {"screening", "caveats"},
    "screening": {"screening", "caveats"},
    "uncertainty": {"uncertain-rows"},
    "sensitivity": {"prior-sensitivity"},
    "checks": {"predictive-checks", "dependence"},
    "unlabelled": {"parameters-from-all-rows", "probabilities-from-all-rows"},
}


def of_study(study: StudyView, body: Sequence[Section]) -> list[Section]:
    def analyses(study: StudyView) -> Iterator[Block]:
        return _analyses(study, body)

    return section("Where each analysis is", study, analyses)


def _analyses(study: StudyView, body: Sequence[Section]) -> Iterator[Block]:
    names = dict.fromkeys(entry.place.analysis for entry in study.results.entries)
    if "scores" in names and len(study.cases) > 1 and not _sections_with({"scores"}, body):
        yield Paragraph(
            "With no chapter for each dataset, the other metrics are in summary.csv. Two-class "
            "scores and curves, calibration slopes and scores by group come from the stored "
            "predictions: pass one of open_results(folder).runs(dataset=...) to the functions in "
            "bayescmp.analysis.binary, slope or groups, or run that dataset alone."
        )
    if list(names) == ["scores"]:
        return
    table = pd.DataFrame(map(partial(_row, study, body), names))
    which = ["the first seed"] if len(study.results.manifest["seeds"]) > 1 else []
    if study.keys:
        which.append(study.best_setting if study.points else "the grid's first point")
    part = f" Other than scores, the report shows those at {joined(which)}." if which else ""
    yield tabulate(
        "analyses",
        "The analyses that were run. bayescmp.open_results(folder).table(name) gives any stored "
        f"table, for every dataset, seed and setting.{part}",
        table,
        {"Analysis": table["analysis"]},
        {},
        {"In this report": table["shown"], "Stored tables": table["tables"]},
    )


def _row(study: StudyView, body: Sequence[Section], analysis: str) -> dict[str, str]:
    results = study.results.select(analysis=analysis)
    if titles := _sections_with(_SHOWN_BY.get(analysis, {analysis}), body):
        shown = joined(titles)
    elif results.tables:
        shown = "only stored"
    else:
        shown = "failed" if results.failed else "does not apply to these data"
    return {"analysis": analysis, "shown": shown, "tables": ", ".join(results.tables)}


def _sections_with(names: set[str], body: Sequence[Section]) -> list[str]:
    sections = (each for top in body for each in walk(top) if isinstance(each, Section))
    titles = (
        each.title
        for each in sections
        if any(isinstance(x, Figure | ReportTable) and x.name in names for x in each.blocks)
    )
    return list(dict.fromkeys(titles))
