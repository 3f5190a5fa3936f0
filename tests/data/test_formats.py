import gzip
import hashlib
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.io import arff
from sklearn.datasets import _openml, dump_svmlight_file

from bayescmp import Text, UserError, load
from bayescmp.data.loading import load_frame, load_like

ARFF = r"""% a comment
@RELATION 'a test'
@attribute 'the size' INTEGER [0,9]
@attribute shade { '?', 'dark, very',light, unused}
@attribute day date "yyyy-MM-dd"
@attribute class {no,yes}
@attribute remark string
@data
1, '?', "2024-01-01", yes, 'it\'s 50% off, and that is all\nfolks' % a comment
?, ?, ?, no, ?
{0 3, 1 'dark, very', 4 "one more line of rather plain text"}
{1 light, 3 yes}, {2}
"""


def test_arff_rows_dense_and_sparse(write):
    dataset = load(write(ARFF, "no-extension"))
    np.testing.assert_array_equal(dataset.X["the size"], [1, np.nan, 3, 0])
    assert list(dataset.X["shade"].cat.categories) == ["?", "dark, very", "light", "unused"]
    assert list(dataset.X["shade"].cat.codes) == [0, -1, 1, 2]
    assert dataset.X["remark"][0] == "it's 50% off, and that is all\nfolks"
    assert list(dataset.y) == ["yes", "no", "no", "yes"]
    assert dataset.ignored == {"day": "a date"}
    assert "weights" in dataset.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("?, ?, ?, no, ?", "?, ?, no", "Line 10 has 3 values for 5"),
        ("?, no,", "?, maybe,", "'maybe' is not among the levels"),
        ("{1 light", "{9 light", "Line 12 is not a sparse row"),
        ("remark string", "remark relational", "relational"),
        ("@data", "", "@data"),
    ],
)
def test_faulty_arff(old, new, cause, write):
    with pytest.raises(UserError, match=cause):
        load(write(ARFF.replace(old, new), "data.arff"))


def test_sparse_arff_stays_sparse_unless_its_families_differ(write):
    header = "@attribute a numeric\n@attribute class {x,y}\n@attribute b numeric\n@data\n"
    path = write(header + "{0 2,1 y}\n{2 5}\n{}\n{0 ?,2 1}\n", "data.arff")
    expected = [[2, 0], [0, 5], [0, 0], [np.nan, 1]]
    dataset = load(path)
    np.testing.assert_array_equal(dataset.X.toarray(), expected)
    assert (dataset.families, dataset.columns) == ("multinomial", ("a", "b"))
    assert list(dataset.y) == ["y", "x", "x", "x"]
    assert load(path, drop="a").X.toarray().tolist() == [[0], [5], [0], [1]]
    np.testing.assert_array_equal(load(path, families={"a": "poisson"}).X, expected)


@pytest.mark.parametrize("name", ["credit-g", "hepatitis", "labor"])
def test_arff_equals_scipys(name, public_data):
    dataset = load(public_data / f"uci/{name}.arff")
    theirs = pd.DataFrame(arff.loadarff(public_data / f"uci/{name}.arff")[0])
    for column, values in dataset.X.items():
        if values.dtype == "category":
            expected = [cell.decode().strip("'") for cell in theirs[column]]
            assert list(values.astype(object).fillna("?")) == expected
        else:
            np.testing.assert_array_equal(values, theirs[column])


@pytest.mark.parametrize("zero_based", [True, False])
@pytest.mark.parametrize(
    ("scale", "family"), [(1, "bernoulli"), (3, "multinomial"), (-0.5, "gaussian")]
)
def test_svmlight(zero_based, scale, family, tmp_path):
    X, y = np.eye(6)[::-1] * scale, [1, -1] * 3
    dump_svmlight_file(X, y, str(tmp_path / "data.txt"), zero_based=zero_based, comment="hello")
    dataset = load(tmp_path / "data.txt")
    np.testing.assert_array_equal(dataset.X.toarray(), X)
    assert (dataset.y.tolist(), dataset.families) == (y, family)


def test_a_second_svmlight_file_may_be_narrower_or_wider(write):
    recipe = load(write("1 1:2 3:1\n0 2:4\n", "train")).recipe
    for line in "0 1:7\n", "0 1:7 9:1\n":
        assert load_like(write(line, "test"), recipe).X.toarray().tolist() == [[7, 0, 0]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("1 1:2\n0 2:4\n1 x\n", "Line 3"), ("1 1:2\n0 2000000000:4\n", "sparse columns")],
)
def test_faulty_svmlight(content, cause, write):
    with pytest.raises(UserError, match=cause):
        load(write(content))


def test_frames_parquet_and_json(frame, holds, tmp_path):
    frame.set_axis(frame.index[::-1] ** 2).to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.jsonl.gz", orient="records", lines=True)
    frame.to_json(tmp_path / "a.json", orient="records", indent=2)
    for source in frame, pl.from_pandas(frame), *tmp_path.iterdir():
        holds(load(source, "kind"))


def test_typed_columns(tmp_path):
    columns = {
        "level": pd.Categorical(["u", "v"] * 2, ["v", "u", "w"]),
        "flag": [True, False, None, True],
        "when": pd.date_range("2024", periods=4),
        "list": [[1], [2], [3], [4]],
        "bytes": [b"\xff", b"a", b"b", b"c"],
        "class": [True, False] * 2,
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    dataset = load(tmp_path / "a.parquet")
    assert dataset.families == {"level": "categorical", "flag": "categorical"}
    assert list(dataset.X["level"]) == ["u", "v", "u", "v"]
    assert list(dataset.y) == ["true", "false"] * 2


def test_json_with_nested_absent_and_mixed_values(write):
    records = [{"a": {"b": 1.5}, "y": "p"}, {"y": "q"}, {"a": {"b": "2.5"}, "y": "p"}]
    dataset = load(write("\n".join(map(json.dumps, records))))
    np.testing.assert_array_equal(dataset.X["a.b"], [1.5, np.nan, 2.5])
    with pytest.raises(UserError, match="Line 2 is not valid JSON"):
        load(write('{"a": 1}\n{"a": }\n'))


def test_a_workbook_with_a_cover_a_title_a_margin_and_totals(frame, holds, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["birds"]}).to_excel(book, sheet_name="Cover", index=False)
        frame.to_excel(book, sheet_name="Birds", index=False, startrow=3, startcol=1)
        frame[:9].to_excel(book, sheet_name="Few", index=False)
        sheet = book.sheets["Birds"]
        sheet["B1"], sheet["B45"], sheet["C45"] = "Birds of 2024", "Total", 130_000
        sheet["B5"] = str(frame["length"][0]).replace(".", ",")
    holds(load(path, "kind"))
    assert len(load(path, "kind", sheet="few").y) == len(load(path, "kind", sheet=3).y) == 9
    with pytest.raises(UserError, match="Did you mean 'Birds'"):
        load(path, sheet="Bird")


def test_a_merged_cell_labels_all_its_rows_and_a_vast_sheet_is_refused(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in ["class", "x"], ["a", 1.5], [None, 2.5], ["b", 0.5], ["b", 4.5]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(path)
    assert list(load(path).y) == ["a", "a", "b", "b"]
    book.active["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(UserError, match="cells in a sheet"):
        load(path)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_truncated_binary_file_is_named_as_such(suffix, frame, tmp_path):
    path = tmp_path / f"data.{suffix}"
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(UserError, match=r"damaged|cannot be read"):
        load(path, "kind")


def test_a_folder_for_each_class(write, tmp_path):
    write("win", "spam/1.txt")
    write("le café est très chaud, déjà".encode("latin-1"), "ham/1.txt")
    write("hello".encode("utf-16"), "ham/2.txt")
    write(b"\x00\xff", "ham/.DS_Store")
    dataset = load(tmp_path)
    assert list(dataset.X["text"]) == ["le café est très chaud, déjà", "hello", "win"]
    assert (list(dataset.y), dataset.families) == (["ham", "ham", "spam"], {"text": Text()})
    assert len(load_like(tmp_path / "ham", dataset.recipe, labelled=False).X) == 2


@pytest.mark.filterwarnings("ignore:Invalid cache")
def test_openml_from_a_local_cache(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("offline")

    monkeypatch.setattr(_openml, "urlopen", offline)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    rows = b"@relation r\n@attribute kind {a,b}\n@attribute x real\n@data\na,1.5\nb,2.5\na,?\n"
    common = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        common | {"index": "0", "name": "kind", "data_type": "nominal", "is_target": "true"},
        common | {"index": "1", "name": "x", "data_type": "numeric", "is_target": "false"},
    ]
    description = {"id": "7", "name": "r", "version": "1", "status": "active", "format": "ARFF"}
    description |= {"url": "https://example.invalid/rows", "description": "", "file_id": "7"}
    description["md5_checksum"] = hashlib.md5(rows).hexdigest()
    cache = {
        "api/v1/json/data/7": {"data_set_description": description},
        "api/v1/json/data/features/7": {"data_features": {"feature": features}},
        "api/v1/json/data/qualities/7": {"data_qualities": {"quality": []}},
    }
    for name, content in {
        **{k: json.dumps(v).encode() for k, v in cache.items()},
        "rows": rows,
    }.items():
        path = tmp_path / f"openml/openml.org/{name}.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content))
    dataset = load("openml:7")
    np.testing.assert_array_equal(dataset.X["x"], [1.5, 2.5, np.nan])
    assert (dataset.target, list(dataset.y)) == ("kind", ["a", "b", "a"])
    with pytest.raises(UserError, match="Cannot fetch OpenML set 8: offline"):
        load("openml:8")


def test_a_table_with_no_target(write):
    frame = load_frame(write(";ham;spam\nham;0;2,5\n;;\nspam;1;0\n"), header=True)
    assert frame.to_dict("list") == {"column1": ["ham", "spam"], "ham": [0, 1], "spam": [2.5, 0]}


def test_every_public_file_has_its_stated_rows(public_data):
    lines = (public_data / "SOURCES.md").read_text(encoding="utf-8").splitlines()
    entries = [[cell.strip() for cell in line.split("|")[1:6]] for line in lines]
    stated = [entry for entry in entries if len(entry) == 5 and entry[2].isdecimal()]
    assert len(stated) > 40
    for name, _, rows, _, target in stated:
        target = target.split()[0]
        conventional = name.endswith(".arff") or target in ("first", "last")
        dataset = load(public_data / name, None if conventional else target)
        assert dataset.X.shape[0] == len(dataset.y) == int(rows), name
        assert dataset.target == target or target in ("first", "last", "multi-label"), name
        assert sparse.issparse(dataset.X) == ("sparse" in name), name


@pytest.mark.parametrize(
    ("name", "target", "ignored"),
    [
        ("uci/splice.arff", None, ["Instance_name"]),
        ("uci/zoo.arff", None, ["animal"]),
        ("tables/titanic.csv", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"]),
        ("tables/adult-train.csv", None, []),
        ("text/spam.csv", None, ["column3", "column4", "column5"]),
    ],
)
def test_what_public_files_have_set_aside(name, target, ignored, public_data):
    assert list(load(public_data / name, target).ignored) == ignored


@pytest.mark.parametrize(("writer", "name"), [("to_stata", "Stata"), ("to_feather", "Feather")])
def test_another_programs_format_is_named(writer, name, frame, tmp_path):
    getattr(frame, writer)(tmp_path / "data")
    with pytest.raises(UserError, match=f"{name} format. Save its table as CSV"):
        load(tmp_path / "data")
