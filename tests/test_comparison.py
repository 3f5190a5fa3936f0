import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, log_loss
from sklearn.naive_bayes import GaussianNB

from bayescmp import Prior, Text, UserError, compare, load
from bayescmp.data.dataset import Dataset
from bayescmp.methods.table import METHODS
from bayescmp.runner.computing import CellComputer
from bayescmp.store.results import open_results

X, y = load_iris(return_X_y=True)


def means(comparison):
    return comparison.summary.set_index(["method", "metric"])["mean"]


def test_scores_on_a_test_set_equal_scikit_learns():
    scores = means(compare(X[::2], y[::2], ["mle"], test=(X[1::2], y[1::2])))["mle"]
    theirs = GaussianNB(var_smoothing=0).fit(X[::2], y[::2]).predict_proba(X[1::2])
    assert scores["log_loss"] == pytest.approx(log_loss(y[1::2], theirs), rel=1e-6)
    assert scores["accuracy"] == pytest.approx(accuracy_score(y[1::2], theirs.argmax(axis=1)))


def test_the_summary_needs_no_hash_and_no_other_analysis(monkeypatch):
    analyses, compute = [], CellComputer.compute
    monkeypatch.setattr(
        CellComputer, "compute", lambda b, c: analyses.append(c.analysis) or compute(b, c)
    )
    monkeypatch.delattr(Dataset, "digest")
    comparison = compare(X, y, methods=["mle", "exact"])
    assert list(comparison.summary) == ["dataset", "method", "metric", "mean", "se"]
    assert analyses == ["scores", "scores"]
    assert len(comparison.table("parameters")) > 20
    assert analyses[2:] == ["parameters"]


def test_arrays_a_dataset_and_a_name_give_the_same_scores():
    forms = [(X, y), (load("iris"),), ("iris",)]
    first, *others = (means(compare(*form, methods=["exact"])) for form in forms)
    for other in others:
        pd.testing.assert_series_equal(first, other)


def test_settings_reach_the_methods_that_they_affect():
    methods = ["mle", "exact", {"method": "exact", "label": "own", "prior": {"kappa": 50}}]
    plain = means(compare(X, y, methods))[:, "log_loss"]
    strong = means(compare(X, y, methods, prior=Prior(kappa=50)))[:, "log_loss"]
    assert strong["mle"] == plain["mle"]
    assert strong["exact"] == plain["own"] != plain["exact"]


def test_a_setting_may_be_for_an_analysis_that_is_asked_for_later():
    comparisons = (compare(X, y, ["mle"], analyses="data", level=each) for each in (0.5, 0.99))
    narrow, wide = (each.table("parameters")["eti_upper"].sum() for each in comparisons)
    assert narrow < wide


def test_log_probabilities_are_labelled():
    comparison = compare("iris", methods=["mle"], repeats=2)
    log_prob = comparison.log_prob("mle")
    assert list(log_prob["class"]) == ["setosa", "versicolor", "virginica"]
    assert np.bincount(log_prob["row"]).tolist() == [2] * 150
    right = (log_prob.idxmax("class") == log_prob["truth"]).mean().item()
    assert right == pytest.approx(means(comparison)["mle", "accuracy"])


def test_saved_results_open_as_they_were(tmp_path):
    comparison = compare("penguins", methods=["mle", "exact"], analyses=["data", "parameters"])
    assert comparison.save(tmp_path) == tmp_path / "report.html"
    opened = open_results(tmp_path)
    assert opened.tables == comparison.results.tables
    for name in opened.tables:
        pd.testing.assert_frame_equal(opened.table(name), comparison.results.table(name))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "summary.csv"), comparison.summary)


def test_a_method_that_cannot_run_is_left_out_unless_it_was_named(monkeypatch):
    for name in ("pymc", "hierarchical"):
        monkeypatch.delitem(METHODS, name)
    comparison = compare(X, y, methods="all", folds=2)
    assert set(comparison.summary["method"]) == METHODS.keys() - {"complement"}
    assert comparison.scores.notes["note"].str.contains("complement was left out").any()


def test_a_comparison_shows_its_scores_and_verdict():
    comparison = compare(X, y, methods=["mle", "exact"])
    assert "log loss" in repr(comparison)
    assert "exact" in comparison.verdict and "<table" in comparison._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": None}, "labels"),
        ({"y": np.zeros(150, int)}, "one class"),
        ({"methods": ["exakt"]}, "Did you mean 'exact'"),
        ({"methods": ["complement"]}, "count"),
        ({"smothing": 1}, "Did you mean 'smoothing'"),
        ({"smoothing": 1}, "affects nothing"),
        ({"drop": ["x"]}, "reading a file"),
        ({"costs": {0: {1: 5}}}, "needs a cost"),
    ],
)
def test_a_mistake_is_raised_at_once(arguments, message):
    with pytest.raises(UserError, match=message):
        compare(X, **{"y": y, "methods": ["mle"]} | arguments)


@pytest.fixture
def posts():
    """Text, an identifier, a date and a flag, under an index that is not the rows' order."""
    data, rng = load("abusive-words"), np.random.default_rng(0)
    frame = data.X.assign(user=[f"u{n}" for n in range(40)], flag=rng.integers(2, size=40))
    frame = frame.assign(sent=pd.date_range("2024", periods=40), label=data.y)
    return frame.set_axis(rng.permutation(40))


def test_a_frame_is_read_as_load_reads_it(posts):
    features, labels, methods = posts.drop(columns="label"), posts["label"], ["mle", "exact"]
    loaded = compare(load(posts), methods=methods)
    for given in features, posts:
        apart = compare(given, labels, methods)
        pd.testing.assert_frame_equal(apart.summary, loaded.summary)
        assert apart.verdict == loaded.verdict


@pytest.mark.parametrize("form", ["frame", "reordered", "array"])
def test_a_test_pair_is_read_as_the_training_frame_was(form, posts, tmp_path):
    train, test = posts[:30], posts[30:]
    test.to_csv(tmp_path / "test.csv", index=False)
    expected = compare(load(train), methods=["exact"], test=tmp_path / "test.csv").summary
    rows = test.drop(columns="label")
    rows = {"frame": rows, "reordered": rows.iloc[:, ::-1], "array": rows.to_numpy()}[form]
    for given in (train.drop(columns="label"), train["label"]), (load(train),):
        found = compare(*given, methods=["exact"], test=(rows, test["label"]))
        pd.testing.assert_frame_equal(found.summary, expected)


def test_a_frame_takes_families_groups_and_reading_options_and_keeps_its_labels(posts):
    groups, abusive = np.arange(40) // 4, posts["label"] == "abusive"
    options = {"families": {0: Text(presence=True), "flag": "poisson"}, "keep": "user"}
    found = compare(posts.drop(columns="label"), abusive, ["exact"], groups=groups, **options)
    by_hand = Dataset.from_arrays(
        posts[["text", "user", "flag"]], abusive, options["families"], groups
    )
    pd.testing.assert_frame_equal(found.summary, compare(by_hand, methods=["exact"]).summary)
    assert found.log_prob("exact")["class"].equals(
        compare(by_hand, methods=["exact"]).log_prob("exact")["class"]
    )


def test_boolean_labels_meet_those_of_a_test_file(posts, tmp_path):
    rows, abusive = posts[["text"]], posts["label"] == "abusive"
    rows.assign(label=abusive).to_csv(tmp_path / "test.csv", index=False)
    for test in tmp_path / "test.csv", (rows, abusive):
        assert means(compare(rows, abusive, ["exact"], test=test))["exact", "accuracy"] > 0.9


def test_classes_of_one_row_cannot_be_validated_without_a_test_set():
    rows, labels = X[:9], [*"abcdefg", "h", "h"]
    with pytest.raises(UserError, match="Nothing can be validated: 7 of the 9 rows"):
        compare(rows, labels, ["exact"])
    assert means(compare(rows, labels, ["exact"], test=(rows, labels)))["exact", "accuracy"] > 0
