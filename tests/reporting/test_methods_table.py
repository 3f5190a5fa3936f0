from bayescmp.reporting.document import ReportTable, walk
from bayescmp.reporting.sections import provenance
from bayescmp.reporting.views import StudyView
from bayescmp.store.cells import Record
from bayescmp.store.results import Results


def test_a_method_that_was_left_out_is_not_listed_as_compared(invented):
    whole = invented({"mle": 1.0, "exact": 2.0, "smoothed": 3.0})
    refused = Record({}, {}, ["exact was left out"], 0.0)
    entries = [
        x._replace(record=refused) if x.place.method == "exact" else x for x in whole.entries
    ]
    (section,) = provenance.methods(StudyView(Results(entries, (), lambda: whole.manifest)))
    (table,) = (block for block in walk(section) if isinstance(block, ReportTable))
    assert table.data["method"].tolist() == ["mle", "smoothed"]
