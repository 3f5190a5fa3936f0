"""Any scikit-learn classifier is a method, and scores as scikit-learn would score it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from bayescmp import BayesianNB, ComplementNB, FrequentistNB, UserError, WeightedNB, compare, load
from bayescmp.evaluation import validation
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation

X, y = load_iris(return_X_y=True)
PENGUINS, POSTS = load("penguins"), load("abusive-words")


class Squared(FrequentistNB):
    def fit(self, X, y):
        return super().fit(X**2, y)

    def predict_proba(self, X):
        return super().predict_proba(X**2)


class Renamed(FrequentistNB):
    pass


class Broken(ClassifierMixin, BaseEstimator):
    def __init__(self, answer=None):
        self.answer = answer

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self if self.answer else 1 / 0

    def predict_proba(self, X):
        return np.tile(self.answer, (len(X), 1))


def by_row(run):
    return np.exp(run.log_prob)[run.row.argsort()]


def scikit_learns(model, X, y, run):
    folds = PredefinedSplit(run.split[run.row.argsort()])
    return cross_val_predict(model, X, y, cv=folds, method="predict_proba")


def by_island():
    columns = make_column_transformer((OneHotEncoder(), ["island"]))
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), X, y),
        (RandomForestClassifier(5, random_state=1), X, np.array(["c", "a", "b"])[y]),
        (MultinomialNB(), sparse.csr_matrix(X.round()), y),
        (by_island(), PENGUINS.X, PENGUINS.y),
        (GaussianNB(), X, pd.Series(y == 1, dtype="boolean")),
        (make_pipeline(CountVectorizer(), MultinomialNB()), POSTS.X.iloc[:, 0], POSTS.y),
        (FrequentistNB(1, families={0: "binned", 1: "categorical"}), X, y),
        (ComplementNB(), X.round(), y),
        (Squared(), X, y),
    ],
)
def test_probabilities_equal_cross_val_predicts(model, X, y):
    runs = compare(X, y, {"mine": model, "other": "mle"}, folds=4).scores.runs()
    expected = scikit_learns(model, X, y, runs["other"])
    np.testing.assert_allclose(by_row(runs["mine"]), expected, atol=1e-9)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    "protocol",
    [
        {"folds": "loo"},
        {"holdout": 0.3, "repeats": 2},
        {"train_size": 30},
        {"test": (X[1::2], y[1::2])},
        {"groups": np.arange(150) % 7, "folds": 3},
    ],
)
def test_every_protocol_gives_it_the_rows_that_mle_gets(protocol):
    runs = compare(X, y, ["mle", GaussianNB(var_smoothing=0)], **protocol).scores.runs()
    np.testing.assert_allclose(by_row(runs["GaussianNB"]), by_row(runs["mle"]), atol=1e-9)


def test_it_gets_the_original_labels():
    model = DummyClassifier(strategy="constant", constant="Gentoo")
    [run] = compare(PENGUINS, methods=[model]).scores.runs().values()
    assert set(run.classes[run.rows.predicted]) == {"Gentoo"}


def test_it_may_have_columns_that_no_family_models():
    dated = PENGUINS.X.assign(seen=pd.date_range("2020", periods=len(PENGUINS.y)))
    first, second = (compare(rows, PENGUINS.y, [by_island()]) for rows in (dated, PENGUINS.X))
    pd.testing.assert_frame_equal(first.summary, second.summary)


def hidden_signal():
    """Only the index, and a column that reading sets aside, tell the classes apart."""
    frame = pd.DataFrame({"x": X[::-1, 1], "id": np.arange(150), "tags": [["a"]] * 150})
    first = FunctionTransformer(lambda rows: np.c_[rows["id"], rows.index])
    return frame.set_axis(range(150, 0, -1)), make_pipeline(first, GaussianNB())


def test_it_gets_a_frame_as_it_was_passed_but_for_unlabelled_rows():
    (frame, model), labels = hidden_signal(), np.array(["a", "b", "c"])[y]
    labels[::10] = ""
    known = labels != ""
    [run] = compare(frame, labels, [model], test=(frame[::3], labels[::3])).scores.runs().values()
    expected = model.fit(frame[known], labels[known]).predict_proba(frame[::3][known[::3]])
    np.testing.assert_allclose(by_row(run), expected)


def test_a_column_that_was_set_aside_still_counts_in_its_key():
    frame, model = hidden_signal()
    manifests = (
        compare(frame.assign(id=frame["id"] + n), y, [model]).scores.manifest for n in (0, 1)
    )
    assert len({manifest["cells"][0]["key"] for manifest in manifests}) == 2


def test_a_column_that_is_dropped_is_hidden_from_it_too():
    frame, model = hidden_signal()
    with pytest.raises(UserError, match="KeyError: 'id'"):
        compare(frame, y, [model], drop=["id"])


def test_a_class_that_training_lacks_has_probability_zero_in_its_own_column():
    known = y != 1
    run = compare(X[known], y[known], [GaussianNB()], test=(X, y)).scores.runs()["GaussianNB"]
    assert not by_row(run)[:, 1].any()
    assert run.correct[known].all()


def test_validation_takes_any_classifier_and_seeds_it():
    def predicted(seed):
        model = make_pipeline(StandardScaler(), RandomForestClassifier(3))
        iris = load("iris")
        return Validation(iris, Protocol(seed=seed), iris).predict(model).log_prob

    assert np.array_equal(predicted(0), predicted(0))
    assert not np.array_equal(predicted(0), predicted(1))


def test_a_classifier_without_probabilities_is_calibrated_with_a_note():
    scores = compare(X, y, [RidgeClassifier()], folds=3).scores
    [run] = scores.runs().values()
    expected = scikit_learns(CalibratedClassifierCV(RidgeClassifier()), X, y, run)
    np.testing.assert_allclose(by_row(run), expected, atol=1e-9)
    assert scores.notes["note"].str.contains("CalibratedClassifierCV").any()


@pytest.mark.parametrize("rows", [101, 104])
def test_calibration_makes_do_with_a_rare_class(rows):
    [run] = compare(X[:rows], y[:rows], [RidgeClassifier()], folds=2).scores.runs().values()
    assert run.correct.mean() > 0.9


def test_labels_are_made_distinct():
    methods = [
        GaussianNB(),
        make_pipeline(StandardScaler(), GaussianNB()),
        {"method": "mle", "label": "GaussianNB 2"},
    ]
    assert list(compare(X, y, methods, folds=2).scores.methods) == [
        "GaussianNB",
        "GaussianNB 3",
        "GaussianNB 2",
    ]


@pytest.mark.parametrize(
    ("model", "name", "school"),
    [
        (FrequentistNB(), "mle", "frequentist"),
        (FrequentistNB(smoothing=1), "smoothed", "frequentist"),
        (ComplementNB(), "complement", "frequentist"),
        (BayesianNB("exact"), "exact", "Bayesian"),
        (WeightedNB(), "weighted", "Bayesian"),
    ],
)
def test_our_own_estimators_are_the_named_methods(model, name, school, monkeypatch):
    monkeypatch.delattr(validation, "fit_rows")
    mine, named = (compare(POSTS, methods={"it": each}, folds=3) for each in (model, name))
    described = mine.scores.manifest["methods"]["it"]
    assert (described["method"], described["school"]) == (name, school)
    pd.testing.assert_frame_equal(mine.summary, named.summary)
    assert mine.results.tables == named.results.tables


@pytest.mark.parametrize("dataset", [POSTS, load("sim-multinomial")])
def test_a_subclass_keeps_its_school_and_the_datasets_families(dataset):
    scores = compare(dataset, methods=[Renamed(1), "smoothed"], folds=2).scores
    np.testing.assert_allclose(*map(by_row, scores.runs().values()))
    assert scores.manifest["methods"]["Renamed"]["school"] == "frequentist"


def test_an_estimator_with_its_own_families_has_its_own_weights():
    model = WeightedNB(families={0: "categorical"})
    weights = compare(X, y, [model], folds=2).table("weights")
    assert weights["weight"].tolist() == clone(model).fit(X, y).weights_["weight"].tolist()


def test_a_learning_curve_starts_where_the_classifier_can_and_ends_at_its_score():
    comparison = compare(X, y, [KNeighborsClassifier(15)])
    curve = comparison.table("learning_curve").query("metric == 'accuracy'")
    assert 15 <= curve["train_rows"].min() < curve["train_rows"].max()
    assert curve["mean"].iloc[-1] == comparison.summary.query("metric == 'accuracy'")["mean"].item()


def test_a_report_shows_it_and_keeps_its_label_as_text(tmp_path):
    comparison = compare(X, y, {"<b>a/b</b>": GaussianNB(), "exact": "exact"}, folds=2)
    page = comparison.save(tmp_path).read_text()
    assert "GaussianNB()" in page and "&lt;b&gt;a/b" in page and "<b>a/b" not in page
    assert comparison.results.failures.empty


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearRegression(), "not a scikit-learn classifier"),
        (make_pipeline(StandardScaler()), "not a scikit-learn classifier"),
        (3, "not a scikit-learn classifier"),
        (LogisticRegression(tol=-1), "'tol' parameter"),
        (FrequentistNB(smoothing=-1), "smoothing must be"),
        (Broken(), "Fitting to 135 rows failed: ZeroDivisionError"),
        (Broken((1, 0)), "a column for each"),
        (Broken((np.nan, 0, 1)), "not probabilities"),
        ({"estimator": "sklearn.svm.SVC"}, "package.module:Name"),
        ({"estimator": "sklearn.svm:SVM"}, "Cannot import"),
        ({"estimator": "sklearn.svm:SVC", "c": 1}, "keyword argument 'c'"),
    ],
)
def test_a_mistake_names_the_label(model, message):
    with pytest.raises(UserError, match=f"mine: .*{message}"):
        compare(X, y, {"mine": model})


def test_leave_one_out_by_refits_has_a_limit():
    with pytest.raises(UserError, match="limited to 500 rows"):
        compare("digits", methods=[GaussianNB()], folds="loo")
