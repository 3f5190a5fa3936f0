import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

from bayescmp import (
    BayesianNB,
    CalibratedNB,
    Dataset,
    FrequentistNB,
    InnerFolds,
    UserError,
    compare,
    open_results,
)
from bayescmp.cli import app

RNG = np.random.default_rng(0)
Y = RNG.permutation(90) % 3
X = RNG.normal(0.4 * Y[:, None], 1 + 0.3 * Y[:, None], (90, 4))
COUNTS = RNG.poisson(RNG.uniform(0.1, 0.5, (3, 40))[Y])
MIXED = pd.DataFrame(
    {
        "size": X[:, 0],
        "level": (Y + RNG.integers(0, 12, 90)).astype(str),
        "words": [" ".join(f"w{at}" for at in row.nonzero()[0]) for row in COUNTS],
    }
)
TEXT = {"words": "text"}
VALUES = [0.1, 0.5, 1.0, 2.0, 4.0, 30.0]
TUNED = {"method": "smoothed", "label": "tuned", "tune": {"variance_smoothing": VALUES}}
KNN = make_pipeline(StandardScaler(), KNeighborsClassifier())


@pytest.mark.parametrize("groups", [None, RNG.integers(0, 15, 90)])
@pytest.mark.parametrize(
    ("data", "families", "ours", "peer", "tune", "renamed"),
    [
        (
            MIXED,
            TEXT,
            {"method": "smoothed"},
            FrequentistNB(families=TEXT),
            {"variance_smoothing": [0.1, 30.0], "smoothing": [0.5, 2.0, 4.0]},
            {},
        ),
        (
            COUNTS,
            "multinomial",
            {"method": "smoothed", "class_smoothing": 0},
            MultinomialNB(),
            {"smoothing": VALUES},
            {"smoothing": "alpha"},
        ),
        (
            X,
            None,
            {"method": "exact"},
            BayesianNB("exact"),
            {"prior.kappa": VALUES},
            {"prior.kappa": "prior__kappa"},
        ),
        (X, None, {"method": "calibrated"}, CalibratedNB(), {"variance_smoothing": [0.1, 9.0]}, {}),
        (X, None, {"estimator": KNN}, KNN, {"kneighborsclassifier__n_neighbors": [9, 15, 25]}, {}),
    ],
)
def test_it_equals_a_nested_grid_search(data, families, ours, peer, tune, renamed, groups):
    if groups is not None and isinstance(peer, CalibratedNB):
        pytest.skip("It reads the groups, which a grid search does not pass on to it.")
    outer = StratifiedKFold(3) if groups is None else GroupKFold(3)
    method = {**ours, "label": "tuned", "tune": tune, "inner_folds": 4}
    found = compare(
        Dataset(data, Y, families=families, groups=groups), None, [method], seed=7, cv=outer
    )
    grid = {renamed.get(key, key): values for key, values in tune.items()}
    search = GridSearchCV(peer, grid, scoring="neg_log_loss", cv=InnerFolds(4, seed=7))
    log_prob, rows = found.log_prob("tuned"), getattr(data, "iloc", data)
    for split, (train, test) in enumerate(outer.split(data, Y, groups)):
        search.fit(rows[train], Y[train], groups=None if groups is None else groups[train])
        table = found.scores.table("tuning").query(f"split == {split}")
        chosen = {
            renamed.get(row.setting, row.setting): float(row.value) for row in table.itertuples()
        }
        assert chosen == search.best_params_
        np.testing.assert_allclose(table["inner_log_loss"], -search.best_score_)
        prob = np.exp(log_prob[log_prob.split == split])
        np.testing.assert_allclose(prob, search.predict_proba(rows[test]), atol=1e-12)


def test_inner_folds_keep_groups_whole():
    groups = np.arange(90) % 11
    splits = list(InnerFolds().split(X, Y, groups))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(90))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)


def test_on_noise_it_does_not_beat_chance():
    method = TUNED | {"tune": {"smoothing": "log:0.01:1e4:13"}}
    scores = []
    for seed in range(20):
        levels = np.random.default_rng(seed).integers(0, 4, (40, 30))
        found = compare(levels, np.arange(40) % 2, [method], 4, families="categorical")
        scores.append(found.summary.set_index("metric")["mean"])
    mean = pd.DataFrame(scores).mean()
    assert mean["log_loss"] > np.log(2)
    assert mean["accuracy"] < 0.5 + 2 * 0.5 / np.sqrt(20 * 40)


@pytest.mark.parametrize(
    "method", [TUNED, {"estimator": GaussianNB, "tune": {"var_smoothing": VALUES}}]
)
def test_a_test_set_has_no_say(method):
    tests = (X[:30], Y[:30]), (5 * X[:9], Y[9:18])
    first, second = (compare(X, Y, [method], test=each).scores.table("tuning") for each in tests)
    pd.testing.assert_frame_equal(first, second)
    assert len(first) == 1


@pytest.mark.parametrize(
    ("protocol", "fits"),
    [
        ({"holdout": 0.3, "repeats": 2}, 2),
        ({"folds": 3, "train_size": 12}, 3),
        ({"folds": "loo"}, 90),
        ({"folds": 2, "groups": np.arange(90) % 2}, 2),  # which leaves no group to hold out
    ],
)
def test_a_single_candidate_is_the_plain_method_under_any_protocol(protocol, fits):
    single = TUNED | {"tune": {"variance_smoothing": 1}}
    found = compare(X, Y, [single, "smoothed"], **protocol)
    np.testing.assert_allclose(found.log_prob("tuned"), found.log_prob("smoothed"))
    assert found.scores.table("tuning")["split"].tolist() == list(range(fits))


def test_a_range_is_rounded_for_a_whole_parameter_of_a_classifier():
    methods = [
        {"estimator": KNeighborsClassifier, "tune": {"n_neighbors": "log:1:10:3"}},
        {"estimator": GaussianNB, "tune": {"var_smoothing": "log:1:10:3"}},
    ]
    whole, real = compare(X, Y, methods, 2).scores.manifest["methods"].values()
    assert whole["description"].endswith("from 1, 3, 10")
    assert real["description"].endswith("from 1.0, 3.16228, 10.0")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tune": {"smothing": [1]}}, "Did you mean 'smoothing'"),
        ({"method": "exact", "tune": {"alpha": [1]}}, "Did you mean 'prior.alpha'"),
        ({"tune": {"folds": [2, 3]}}, "Choose from: smoothing"),
        ({"method": "base_rate"}, "no settings to tune"),
        ({"tune": [1, 2]}, "Expected a table"),
        ({"tune": {}}, "Expected a table"),
        ({"tune": {"smoothing": []}}, "smoothing: Give at least one"),
        ({"tune": {"smoothing": [1, -1]}}, "smoothing: Expected a number of 0 or more"),
        ({"tune": {"smoothing": "log:1:9:2000"}}, "the limit is 1,000"),
        ({"variance_smoothing": 2}, "both fixed and tuned"),
        ({"inner_folds": 1}, "inner_folds: Expected a whole number from 2"),
        ({"tune": None, "inner_folds": 3}, "only a method that has `tune`"),
        ({"method": KNN, "tune": {"n_neighbors": [1]}}, "'kneighborsclassifier__n_neighbors'"),
        ({"method": GaussianNB(), "tune": {"var_smoothing": [-1]}}, "must be a float"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        compare(X, Y, [TUNED | changes])


def test_what_needs_too_many_fits_or_all_the_rows_is_refused(tmp_path):
    with pytest.raises(UserError, match="limited to 500 rows"):
        compare(X.repeat(6, axis=0), Y.repeat(6), [TUNED], "loo")
    pd.DataFrame(X).add_prefix("x").assign(label=Y).to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(UserError, match="--no-stream"):
        compare(tmp_path / "rows.csv", methods=[TUNED], stream=True)


def test_a_study_reports_the_choices_and_reruns_only_what_changed(tmp_path):
    def run(values, inner_folds):
        (tmp_path / "study.toml").write_text(f"""
            datasets = ["iris"]
            analyses = ["scores"]
            folds = 3
            methods = [
                {{ method = "exact", tune.prior.kappa = {values}, inner_folds = {inner_folds} }},
                {{ estimator = "sklearn.naive_bayes:GaussianNB", tune.var_smoothing = [9, 1e-9] }},
            ]
        """)
        line = ["run", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out"), "--jobs", "1"]
        assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
        return len(list((tmp_path / "out" / "cells").glob("*.zip")))

    cells = [run([99, 0.1], 3), run([99, 0.1], 3), run([99, 0.2], 3), run([99, 0.2], 4)]
    assert cells == [3, 3, 4, 5]  # one is the base rate's
    chosen = open_results(tmp_path / "out").table("tuning")["value"].tolist()
    assert chosen == ["0.2"] * 3 + ["1e-09"] * 3
    assert "0.2, 0.2 and 0.2" in (tmp_path / "out" / "report.md").read_text()
