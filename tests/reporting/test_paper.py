"""What a paper takes from a report: the methods paragraph, and the scores beside the main ones."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bayescmp import UserError, compare
from bayescmp.evaluation import streaming
from bayescmp.reporting.answer import Answer
from bayescmp.reporting.document import Figure, Passage, ReportTable, walk
from bayescmp.reporting.report import _document
from bayescmp.reporting.views import StudyView
from bayescmp.runner.computing import CellComputer
from bayescmp.runner.config import make_study
from bayescmp.runner.plan import Plan, provenance
from bayescmp.store.results import Entry, Results
from bayescmp.studies import score_table

Y = np.array(["well", "well", "ill"] * 20)
X = np.random.default_rng(0).normal(Y == "ill", size=(2, 60)).T
SITES = np.array(["=north", "<south>", "east", "west"]).repeat(15)


def studied(**declared):
    plan, computer = Plan(make_study({"methods": "mle,exact"} | declared)), CellComputer()
    entries = [Entry(place, computer.compute(cell)) for place, cell in plan.places]
    manifest = plan.manifest() | provenance(plan.study, "")
    return Results(entries, plan.study.grid, lambda: manifest, plan.unasked)


def blocks(results):
    """By name, with no figure drawn."""
    every = list(walk(_document(Answer(StudyView(results)))))
    assert not [each for each in every if getattr(each, "fault", False)]
    return {each.name: each for each in every if isinstance(each, Figure | ReportTable | Passage)}


def paragraph(results):
    return " ".join(blocks(results)["methods-paragraph"].paragraphs)


@pytest.mark.parametrize(
    ("protocol", "words"),
    [
        ({"folds": 4, "repeats": 2, "seed": 7}, "4-fold cross-validation, repeated 2 .* seed 7"),
        ({"groups": SITES}, "grouped 4-fold cross-validation, with each of 4 groups kept whole"),
        ({"groups": SITES, "folds": "loo"}, "leave-one-group-out"),
        ({"folds": "loo"}, "leave-one-out cross-validation.* paired t-test"),
        ({"holdout": 0.25, "train_size": 0.5}, "hold-out of 25% .* sample of 50% of each training"),
        ({"test": (X[:9], Y[:9]), "rope": 0.02}, "test set .* of 9 rows.* ±0.02"),
        ({"cv": TimeSeriesSplit(3)}, r"3 splits from TimeSeriesSplit\(.* correlated t-test"),
    ],
)
def test_the_paragraph_gives_the_protocol_and_its_test(protocol, words):
    assert re.search(words, paragraph(compare(X, Y, ["mle"], **protocol).scores))


def test_the_paragraph_gives_every_setting_in_force():
    methods = {
        "plain": "exact",
        "firm": {"method": "exact", "prior.kappa": 0.123456},
        "tuned": {"method": "smoothed", "tune": {"smoothing": [0.5, 2]}},
        "mine": make_pipeline(StandardScaler(), GaussianNB()),
    }
    text = paragraph(compare(X, Y, methods, folds=2, prior={"alpha": 3}).scores)
    plain, firm, tuned, mine = re.split(r"\b(?:plain|firm|tuned|mine): ", text)[1:]
    assert all(x in plain for x in ("alpha = 3,", "kappa = 0.1,", "rate = scaled to the column"))
    assert all(x in firm for x in ("alpha = 3,", "kappa = 0.123456,"))
    assert all(x in tuned for x in ("smoothing from 0.5, 2", "inner_folds = 5", "ddof = 0"))
    assert " smoothing = " not in tuned
    assert all(x in mine for x in ("gaussiannb__var_smoothing = 1e-09", "with_mean = True"))


def test_the_paragraph_leaves_out_a_method_that_gave_nothing(invented):
    text = paragraph(invented({"mle": 1, "weighted": None}))
    assert "mle: maximum likelihood" in text
    assert "weight" not in text


def test_a_studys_paragraph_says_what_differs_by_dataset_and_what_was_swept():
    datasets = ["iris", "wine", {"source": "li-hang", "folds": 2, "prior.kappa": 5}]
    text = paragraph(studied(datasets=datasets, folds=3, grid={"prior.alpha": [1, 2]}))
    assert re.search("On iris and wine, .* 3-fold .* On li-hang, .* 2-fold", text)
    assert "prior.alpha was varied over 1 and 2" in text
    assert "prior.kappa = 0.1 (but 5 on li-hang)" in text


@pytest.mark.parametrize(("setting", "positive"), [({}, "ill"), ({"positive": "well"}, "well")])
def test_two_classes_get_their_scores_and_curves(setting, positive):
    found = blocks(compare(X, Y, ["mle"], **setting).scores)
    table = found["two-class-scores"].data.query("metric == 'sensitivity'")
    recall = found["recall"].data
    assert list(table["method"]) == ["mle", "base_rate"]
    np.testing.assert_allclose(table["mean"], recall.loc[recall["class"] == positive, "recall"])
    assert all(positive in found[name].caption for name in ("roc", "precision-recall"))


@pytest.mark.parametrize(("data", "message"), [((X, Y), "well"), (("iris",), "two classes")])
def test_a_positive_class_that_cannot_be_is_refused(data, message):
    with pytest.raises(UserError, match=message):
        compare(*data, methods=["mle"], positive="sick")


def test_groups_keep_their_names_through_the_store_and_several_seeds(tmp_path):
    compare(X, Y, ["mle"], groups=SITES, seed=[0, 1], analyses="scores").save(tmp_path)
    table = pd.read_csv(tmp_path / "tables/accuracy-by-group.csv")
    assert set(table["group"]) == {"'=north", "<south>", "east", "west"}
    assert (set(table["rows"]), set(table["method"])) == ({15}, {"mle", "base_rate"})


@pytest.mark.parametrize("kept", [30, 60])
def test_scores_from_a_sample_of_a_streamed_file_say_so(tmp_path, monkeypatch, kept):
    monkeypatch.setattr(streaming, "MOST_KEPT", kept)
    pd.DataFrame({"x": X[:, 0], "class": Y}).to_csv(tmp_path / "rows.csv", index=False)
    found = blocks(compare(tmp_path / "rows.csv", methods=["mle"], folds=2, stream=True).scores)
    for name in "calibration-slope", "two-class-scores":
        assert ("a sample of" in found[name].caption) == (kept < 60)


@pytest.mark.parametrize(("sets", "grid"), [(8, {}), (2, {"ddof": [0, 1]})])
def test_many_datasets_show_their_learning_curves_and_say_where_the_rest_is(sets, grid):
    datasets = [{"source": "li-hang", "name": f"set{number}"} for number in range(sets)]
    found = blocks(studied(datasets=datasets, folds=2, grid=grid, analyses="learning_curve,elpd"))
    assert len(found["learning-curves"].columns["Dataset"]) == sets
    assert "learning-log-loss" in found
    assert list(found["analyses"].data["shown"]) == ["Learning curves", "only stored"]


def test_every_analysis_of_one_dataset_is_shown():
    methods, settings = "exact,weighted", {"recovery.repeats": 5, "recovery.sizes": [3]}
    results = studied(
        datasets="iris", methods=methods, folds=2, analyses="default,recovery", **settings
    )
    assert "only stored" not in list(blocks(results)["analyses"].data["shown"])


def test_close_scores_keep_the_digits_that_tell_them_apart(invented):
    skill = {"mle": 1, "exact": 1.00002, "map": 2}
    one, many = blocks(invented(skill)), blocks(invented(skill, ["a", "b"]))
    by_dataset = many["log-loss-by-dataset"].columns
    terminal = [row[-1] for row in score_table(invented(skill))[1:]]
    for cells in one["scores"].columns["Log loss"], [by_dataset[x][0] for x in skill], terminal:
        assert len({cell.split(" ± ")[0] for cell in cells}) == 3
        assert all("±" in cell for cell in cells)
