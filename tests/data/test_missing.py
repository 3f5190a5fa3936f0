import numpy as np
import pandas as pd
import pytest

from bayescmp import BayesianNB, UserError, load, load_model, save_model
from bayescmp.data.formats import delimited
from bayescmp.data.large import Stream
from bayescmp.data.loading import load_like
from bayescmp.data.options import ReadOptions
from bayescmp.runner.config import make_study

REGIONS = pd.DataFrame({"region": ["NA", "EU", "null"] * 4, "class": ["NA", "b"] * 6})
ROWS = ["0,0,NA", "210,2,EU", "185,NA,AS", "?,0,EU"] * 300
PATIENTS = "chol,births,region,class\n" + "".join(f"{r},{n % 3 + 1}\n" for n, r in enumerate(ROWS))


def test_na_is_a_value_where_the_format_has_missing_cells(tmp_path, write):
    REGIONS.to_parquet(tmp_path / "a.parquet")
    REGIONS.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    rows = REGIONS.to_csv(index=False, header=False)
    write("@attribute region string\n@attribute class string\n@data\n" + rows, "a.arff")
    for source in REGIONS, *tmp_path.iterdir():
        dataset = load(source)
        pd.testing.assert_frame_equal(dataset.X.join(dataset.y), REGIONS)
        assert load(source, missing="null").X["region"].isna().sum() == 4


def test_a_csv_file_after_a_frame_keeps_the_frames_levels_and_has_its_own_marks(write):
    test = load_like(write("region,class\nNA,NA\n?,b\nEU,?\n"), load(REGIONS).recipe)
    assert (list(test.X["region"].fillna("")), list(test.y)) == (["NA", ""], ["NA", "b"])


def test_na_among_the_words_of_a_csv_file_is_quoted_with_the_way_to_keep_it(write):
    path = write("x,class\n" + "1.5,NA\n2.5,EU\nNA,AS\n" * 4)
    assert any(
        "'NA' as missing in 'class'. " in note and "--missing 'class='" in note
        for note in load(path).notes
    )
    kept = load(path, missing="class=")
    assert (kept.recipe.classes, kept.X["x"].isna().sum()) == (["AS", "EU", "NA"], 4)
    with pytest.raises(UserError, match=r"'NA'.*--missing"):
        load(write(REGIONS.to_csv(index=False)))


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    "missing",
    [
        {"chol": 0, "region": []},
        {"ch*": [0.0], "3": ""},
        ["chol=0", "region="],
        {"*": 0, "births": []},
    ],
)
def test_marks_for_some_columns_only(missing, large, write, monkeypatch):
    if large:
        monkeypatch.setattr(delimited, "_HEAD", 2**10)
    path = write(PATIENTS)
    streamed = next(iter(Stream.of(path, ReadOptions(missing=missing))))
    for dataset in load(path, missing=missing), streamed:
        np.testing.assert_array_equal(dataset.X["chol"][:4], [np.nan, 210, 185, np.nan])
        np.testing.assert_array_equal(dataset.X["births"][:4], [0, 2, np.nan, 0])
        assert dataset.X["region"][0] == "NA"


def test_a_saved_model_keeps_each_columns_marks(write, tmp_path):
    dataset = load(write(PATIENTS), missing={"chol": 0})
    save_model(BayesianNB("exact").fit(dataset), tmp_path / "model.nc")
    recipe = load_model(tmp_path / "model.nc").recipe_
    assert recipe == dataset.recipe
    X = load_like(write("births,CHOL,region\n0,0,EU\n"), recipe, labelled=False).X
    np.testing.assert_array_equal(X[["chol", "births"]], [[np.nan, 0]])


@pytest.mark.parametrize(
    ("declared", "typed"),
    [({"missing": {"chol": 0}}, {}), ({}, {"missing": "{chol=0}"}), ({}, {"missing": "chol=0"})],
)
def test_a_study_takes_marks_by_column(declared, typed, write):
    study = make_study({"datasets": str(write(PATIENTS)), **declared}, typed)
    [source] = study.sources
    dataset, _ = source.load(source.options(study.settings, 0))
    assert dataset.X[["chol", "births"]].isna().sum().tolist() == [600, 300]


def test_marks_reach_declared_levels_and_sparse_columns(write):
    frame = REGIONS.astype("category")
    assert list(load(frame, missing={"region": "null"}).X["region"].cat.categories) == ["EU", "NA"]
    X = load(write("0 1:2\n1 2:3\n0 1:4 2:5\n"), missing={"2": 0}).X
    np.testing.assert_array_equal(X, [[2, np.nan], [0, 3], [4, 5]])


def test_marks_for_an_unknown_column_are_refused():
    with pytest.raises(UserError, match="Did you mean 'region'"):
        load(REGIONS, missing={"regoin": 0})
