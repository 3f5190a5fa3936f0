"""What a report says stays true of earlier results, of large files and of unlabelled rows."""

from dataclasses import replace

import pandas as pd

from bayescmp import __version__
from bayescmp.analysis.metrics import score
from bayescmp.models import tempering
from bayescmp.reporting.answer import one
from bayescmp.reporting.paper import models
from bayescmp.reporting.sections import data
from bayescmp.reporting.views import StudyView
from bayescmp.store.cells import Record
from bayescmp.store.manifest import Place
from bayescmp.store.results import Entry, Results


def test_todays_constants_describe_only_todays_results(invented):
    def paragraph(version):
        results = invented({"weighted": 1})
        results.manifest["version"] = version
        return " ".join(models.sentences(StudyView(results)))

    today, earlier = paragraph(__version__), paragraph("0.1.0")
    for constant in f"penalties of {tempering.SPREAD_COST:g} +", "Dirichlet concentration (":
        assert constant in today
        assert constant not in earlier
    assert "penalties of bayescmp 0.1.0" in earlier
    assert "hyperpriors of bayescmp 0.1.0" in earlier


def test_ruled_out_rows_are_counted_among_all_the_rows_of_a_large_file(invented):
    results = invented({"mle": 1})
    sample = replace(results.runs()["mle"], made=9_000)
    summary = score(sample)
    summary.loc[summary["metric"] == "impossible_rows", "mean"] = 450
    entry = Entry(results.entries[0].place, Record({"summary": summary}, sample.arrays(), (), 0.0))
    (case,) = StudyView(Results([entry], (), lambda: results.manifest)).cases
    assert any("on 450 of the 9,000 held-out rows" in text for text in one.findings(case))


def test_a_datasets_size_includes_its_unlabelled_rows(invented):
    def overview(name, **rows):
        table = pd.DataFrame([{"target": "y", "columns": 3, "classes": 2} | rows])
        return Entry(Place("data", name, None, 0, {}), Record({"overview": table}, {}, (), 0.0))

    entries = [overview("whole", rows=40), overview("part", rows=10, unlabelled_rows=90)]
    manifest = invented({"mle": 1}, datasets=("whole", "part")).manifest
    (section,) = data.of_many(StudyView(Results(entries, (), lambda: manifest)))
    (table,) = section.blocks
    assert table.columns["Rows"] == ["40", "100"]
    assert table.columns["Unlabelled"] == ["0", "90"]
