import numpy as np
import pandas as pd
import pytest

from bayescmp import FrequentistNB, UserError, load, load_model, save_model
from bayescmp.data import survey
from bayescmp.data.formats import delimited, parquet
from bayescmp.data.loading import chunks, load_like
from bayescmp.data.options import ReadOptions


@pytest.fixture
def recipe(frame):
    return load(frame, "kind").recipe


@pytest.mark.parametrize("name", ["penguins", "abusive-words", "sim-mixed", "li-hang"])
def test_a_recipe_survives_saving_and_reproduces_its_dataset(name, tmp_path):
    dataset = load(name)
    save_model(FrequentistNB().fit(dataset), tmp_path / "model.nc")
    recipe = load_model(tmp_path / "model.nc").recipe_
    assert recipe == dataset.recipe
    assert load_like(name, recipe).digest == dataset.digest


def test_a_second_file_is_matched_by_name_and_spelling(frame, recipe, write, holds):
    other = frame.assign(kind=frame["kind"].str.upper(), city=frame["city"].str.lower(), more=1)
    other = other.rename(columns=str.title).iloc[:, ::-1]
    holds(load_like(write(other.to_csv(index=False, sep=";", decimal=",")), recipe))


def test_nothing_is_judged_again_and_every_row_is_kept(recipe, write):
    path = write("city,mass,length\n7,1.234,\n,,\nOslo,heavy,\n")
    X = load_like(path, recipe, labelled=False).X
    assert list(X) == ["length", "mass", "city"]
    assert list(X["city"].fillna("")) == ["7", "", "Oslo"]
    np.testing.assert_array_equal(X["mass"], [1.234, np.nan, np.nan])
    assert X["length"].dtype == float


def test_absent_columns_are_named(recipe, write):
    with pytest.raises(UserError, match="missing: mass"):
        load_like(write("length,city\n1,Oslo\n"), recipe, labelled=False)
    with pytest.raises(UserError, match="missing: kind"):
        load_like(write("length,mass,city\n1,2,Oslo\n"), recipe)


def test_columns_are_matched_by_order_only_with_no_header(frame, recipe, write, holds):
    path = write(frame.to_csv(index=False, header=False))
    with pytest.raises(UserError, match="--no-header"):
        load_like(path, recipe)
    holds(load_like(path, recipe, ReadOptions(header=False)))
    X = load_like(write("1,2,Oslo\n", "new.csv"), load(path, "last").recipe, labelled=False).X
    assert X.to_numpy().tolist() == [[1, 2, "Oslo"]]


@pytest.mark.parametrize("header", ["", "text\n"])
def test_bare_lines_of_text_are_not_cut(header, write):
    posts = load("abusive-words")
    table = pd.DataFrame({"label": posts.y, "text": posts.X["text"]})
    recipe = load(write(table.to_csv(index=False, sep="\t", header=bool(header)))).recipe
    lines = ["well, thank you", "go away, fool"]
    X = load_like(write(header + "\n".join(lines)), recipe, labelled=False).X
    assert list(X.iloc[:, 0]) == lines


def test_a_new_label_is_kept_if_it_is_of_the_same_kind(write):
    recipe = load("six-points").recipe
    assert load_like(write("x1,x2,class\n0,0,4\n0,0,1.0\n"), recipe).y.tolist() == [4, 1]
    with pytest.raises(UserError, match="'one' is unlike"):
        load_like(write("x1,x2,class\n0,0,one\n"), recipe)


@pytest.mark.parametrize("sample_bytes", [2**26, 2**15])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_streaming_equals_loading(suffix, sample_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_BYTES", sample_bytes)
    monkeypatch.setattr(parquet, "_CELLS", 1)
    for name in "_HEAD", "_BLOCK":
        monkeypatch.setattr(delimited, name, 2**14)
    simulated = load("sim-mixed", knobs={"rows": 5_000, "missing": 0.1})
    frame = simulated.X.assign(label=simulated.y).sort_values("label", ignore_index=True)
    frame = frame.assign(row=frame.index, rare=0.0, late=pd.Series(dtype="str"))
    frame.loc[4_321, ["label", "rare", "late"]] = "lone", 2.5, "u"
    frame.loc[4_400:, "late"] = "v"
    frame.loc[77, "label"] = None
    path = tmp_path / f"data.{suffix}"
    getattr(frame, f"to_{suffix}")(path, index=False)

    whole = load(path)
    recipe, rows, _ = survey.survey(path, ReadOptions())
    assert (recipe, rows) == (whole.recipe, 5_000)
    pieces = list(chunks(path, recipe))
    assert len(pieces) > 3
    pd.testing.assert_frame_equal(pd.concat([p.X for p in pieces], ignore_index=True), whole.X)
    assert [label for piece in pieces for label in piece.y] == list(whole.y)


def test_a_code_is_known_without_the_zeros_that_a_spreadsheet_drops(write):
    recipe = load(write("area,class\n" + "02139,a\n10001,b\n" * 5)).recipe
    found = load_like(write("area,class\n2139,a\n10001,b\n"), recipe)
    assert found.X["area"].tolist() == ["02139", "10001"]
