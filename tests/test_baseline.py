"""The base rate stands beside the methods, whether or not it was asked for."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from bayescmp import compare, open_results
from bayescmp.data.large import Stream
from bayescmp.data.options import ReadOptions
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.streaming import StreamedValidation
from bayescmp.methods.table import make_estimator
from bayescmp.reporting.report import write_report
from bayescmp.reporting.views import StudyView
from bayescmp.runner.config import make_study
from bayescmp.runner.plan import Plan


@pytest.mark.parametrize("protocol", [{"repeats": 2}, {"folds": "loo"}, {"train_size": 9}])
def test_it_is_scored_on_the_same_folds_and_is_not_a_method(protocol):
    comparison = compare("li-hang", methods=["mle", DummyClassifier()], **protocol)
    results, dummy = comparison.scores, comparison.scores.runs()["DummyClassifier"]
    assert results.methods == list(results.summary["method"].unique()) == ["mle", "DummyClassifier"]
    assert len(comparison.gaps) == 2
    np.testing.assert_array_equal(results.baseline().row, dummy.row)
    np.testing.assert_allclose(results.baseline().log_prob, dummy.log_prob)


@pytest.mark.parametrize(
    ("methods", "shown"),
    [
        (["mle"], ["mle", "base_rate"]),
        (["base_rate", "mle"], ["base_rate", "mle"]),
        ({"guess": "base_rate"}, ["guess"]),
        ({"base_rate": "mle"}, ["base_rate", "base_rate (baseline)"]),
    ],
)
def test_it_is_shown_once(methods, shown):
    lines = repr(compare("iris", methods=methods)).splitlines()[1:]
    assert [line.rpartition(" 0.")[0].partition(" 0.")[0].strip() for line in lines] == shown


def test_a_report_shows_it_and_the_summary_file_does_not(tmp_path):
    analyses = ["learning_curve", "sensitivity", "elpd"]
    compare("iris", methods=["exact"], folds=3, analyses=analyses).save(tmp_path)
    for name in "scores", "more-scores", "elpd":
        assert "base_rate" in set(pd.read_csv(tmp_path / f"tables/{name}.csv")["method"])
    for name in "learning-log-loss", "prior-sensitivity":
        assert ">base_rate<" in (tmp_path / f"figures/{name}.svg").read_text()
    assert set(pd.read_csv(tmp_path / "summary.csv")["method"]) == {"exact"}
    assert open_results(tmp_path).methods == ["exact"]


def test_a_sweep_scores_it_once():
    grid = {"smoothing": [1, 2, 3]}
    declared = {"datasets": ["iris"], "methods": ["smoothed"], "analyses": ["scores"]}
    plan = Plan(make_study(declared | {"grid": grid}))
    assert [cell.label for cell in plan.cells].count("base_rate") == 1
    assert [place.method for place, _ in plan.places].count("base_rate") == 3


def test_it_has_no_rank_even_if_it_was_asked_for():
    assert list(StudyView(compare("iris", methods=["base_rate", "mle"]).scores).ranked) == ["mle"]


def test_it_does_not_read_a_streamed_file_again(tmp_path):
    path = tmp_path / "rows.csv"
    pd.DataFrame({"x": np.arange(20) / 7, "class": list("aaab") * 5}).to_csv(path, index=False)
    validation = StreamedValidation(Stream.of(path, ReadOptions()), Protocol(5))
    validation.predict(make_estimator("mle"))
    path.unlink()
    shares = np.exp(validation.predict(make_estimator("base_rate")).log_prob)
    np.testing.assert_allclose(shares, [[0.75, 0.25]] * 20)


def test_format_1_has_none_and_still_has_a_report(tmp_path):
    results = open_results(
        shutil.copytree(Path(__file__).parent / "store/format-1", tmp_path / "a")
    )
    assert StudyView(results).cases[0].baseline is None
    assert write_report(results, tmp_path / "report") == []
