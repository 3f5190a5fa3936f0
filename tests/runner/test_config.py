import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayescmp.errors import UserError
from bayescmp.runner.config import make_study, read_study
from bayescmp.runner.plan import Plan
from bayescmp.runner.settings import READING, SETTINGS, SIMULATION, read_setting


def study(folder, text, **overrides):
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return read_study(folder / "study.toml", overrides)


def test_all_mistakes_are_reported_at_once_by_key(tmp_path):
    text = """
        datasets = ["irsi", {source = "absent.csv", traget = "y"}]
        methods = ["mel", {method = "mle", prior.alpha = 2}]
        analyses = ["paramters"]
        folds = 1
        seeds = [-1]
        alpha = 2
        [grid]
        smoothing = [1, -1]
        train_size = []
    """
    with pytest.raises(UserError) as caught:
        study(tmp_path, text)
    head, *lines = str(caught.value).splitlines()
    mistakes = dict(line.strip().split(": ", 1) for line in lines)
    assert head == "11 mistakes:"
    assert "Did you mean 'iris'" in mistakes["datasets[1]"]
    assert "No such file" in mistakes["datasets[2]"]
    assert "Did you mean 'target'" in mistakes["datasets[2].traget"]
    assert "Did you mean 'mle'" in mistakes["methods"]
    assert "does not affect mle" in mistakes["methods[2].prior.alpha"]
    assert "Did you mean 'prior.alpha'" in mistakes["alpha"]
    assert {"analyses", "folds", "seeds", "grid.smoothing", "grid.train_size"} < mistakes.keys()


def test_paths_start_at_the_file_and_may_use_variables(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    for name in ("b.csv", "a.csv.gz", ".hidden.csv"):
        (tmp_path / "data" / name).touch()
    monkeypatch.setenv("FOLDER", str(tmp_path / "data"))
    sources = study(tmp_path, 'datasets = ["$FOLDER/*.csv", "data/a.csv.gz"]').sources
    assert [(each.name, each.origin.typed) for each in sources] == [
        ("b", "$FOLDER/b.csv"),
        ("a", "data/a.csv.gz"),
    ]
    monkeypatch.delenv("FOLDER")
    with pytest.raises(UserError, match="variable FOLDER"):
        study(tmp_path, 'datasets = ["$FOLDER/*.csv"]')


def test_files_with_one_stem_get_distinct_names(tmp_path):
    for name in ("a.csv", "a.arff"):
        (tmp_path / name).touch()
    sources = study(tmp_path, 'datasets = "a.*"').sources
    assert [source.name for source in sources] == ["a.arff", "a.csv"]


def test_set_overrides_the_file_and_its_grid(tmp_path):
    text = 'datasets = "iris"\nseeds = [1, 2]\nprior.alpha = 3\n[grid]\nsmoothing = [1, 2]'
    changes = {"smoothing": "5", "seed": "7", "grid.folds": "[3, 'loo']", "methods": "smoothed,map"}
    read = study(tmp_path, text, **changes)
    assert (read.seeds, read.grid) == ([7], {"folds": [3, "loo"]})
    assert (read.settings["smoothing"], read.settings["prior.alpha"]) == (5, 3)


@pytest.mark.parametrize(
    ("key", "spellings", "canonical"),
    [
        ("smoothing", [".5", " 5e-1", np.float32(0.5)], "0.5"),
        ("smoothing", [0, "-0.0"], "0.0"),
        ("folds", [5.0, "5", np.int64(5)], "5"),
        ("folds", ["LOO"], '"loo"'),
        ("train_size", [1, "1.0"], "1.0"),
        ("train_size", [20.0, "2e1"], "20"),
        (
            "class_prior",
            ["A=.25, B=.75", pd.Series({"A": 0.25, "B": 0.75})],
            '{"A": 0.25, "B": 0.75}',
        ),
        ("class_prior", ["0,1", np.array([0, 1]), (0, 1)], "[0.0, 1.0]"),
        ("pair", ["1,B", [1, "B"]], '["1", "B"]'),
        ("missing", [{"a": 0, "b": ["x"]}, {"a": ["0"], "b": "x"}], '{"a": ["0"], "b": ["x"]}'),
        ("drop", ["a,b"], '["a,b"]'),
        ("header", ["False", False], "false"),
        ("costs", [pd.DataFrame([[0, 2]]), {0: {0: 0, 1: "2"}}], '{"0": {"0": 0.0, "1": 2.0}}'),
    ],
)
def test_every_spelling_gives_one_json_value(key, spellings, canonical):
    assert {json.dumps(read_setting(key, each)) for each in spellings} == {canonical}


@pytest.mark.parametrize(
    ("key", "value"),
    [("smoothing", True), ("smoothing", "inf"), ("folds", 2.5), ("train_size", 1.5), ("sep", [])],
)
def test_a_value_of_another_kind_is_refused(key, value):
    with pytest.raises(UserError, match="Expected"):
        read_setting(key, value)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    read = study(tmp_path, '\ufefftitle = "鸢尾"\r\ndatasets = ["iris"]\r\n')
    assert read.title == "鸢尾"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "datasets: Give at least one"),
        ("datasets = iris", "line 1"),
        (r'datasets = "C:\data\iris.csv"', "with /"),
        ('datasets = "iris"\nmethods = "mle"\ngrid.prior.alpha = [1, 2]', "affects nothing"),
        (
            'datasets = "iris"\nmethods = "exact"\nanalyses = "all"\nsmoothing = 2',
            "affects nothing",
        ),
        ('datasets = [{source = "iris", draws = 50}]\nmethods = "mle"', r"iris\].draws: This aff"),
        ('datasets = [{source = "iris", knobs.rows = 20}, "sim-mixed"]', "affects nothing"),
        ('datasets = "iris"\nlevel = 0.9', "It affects parameters"),
        ('datasets = "iris"\nknobs.rows = 20', "affects nothing"),
        ('datasets = "iris"\nmethods = ["mle", "mle"]', "appears twice"),
        ('datasets = "iris"\nclass_prior = [0.5, 0.2]', "add up to 0.7"),
        ('datasets = "iris"\ngrid.smoothing = "log:0:1:5"', "above 0"),
        ('datasets = "iris"\nsmoothing = nan', "smoothing: Expected"),
        ('[[datasets]]\nsource = "iris"\nmethods = ["mle"]', "belongs at the top"),
    ],
)
def test_a_mistake_names_its_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        study(tmp_path, text)


def test_the_manuals_study_is_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "experiments.md").read_text(encoding="utf-8")
    read = study(tmp_path, page.split("```toml")[1].split("```")[0])
    assert [each.label for each in read.contenders] == ["mle", "exact", "Jeffreys"]
    assert all(f"`{key}`" in page for key in SETTINGS.keys() - READING.keys() - SIMULATION.keys())


KEYS = st.sampled_from([*SETTINGS, "datasets", "methods", "analyses", "seeds", "grid", "source"])
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.dates() | st.text("ab1.,=", max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.dictionaries(KEYS, VALUES, min_size=10, max_size=25))
def test_any_toml_gives_a_plan_or_a_users_error(table):
    try:
        assert Plan(make_study({"datasets": "iris"} | table)).cells
    except UserError as error:
        assert any(key in str(error) for key in table)
