import gzip
import hashlib
import json
import tarfile
import zipfile
from datetime import date, time, timedelta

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


@pytest.mark.parametrize(
    "content",
    [
        "@attribute x real\n@attribute\n class\n{a, % the first\n b\n}\n@data\n1.5,a\n2.5,b\n",
        "@attribute x real%cm\n@attribute class {a b}\n@data\n1.5 a%one\n2.5\t,,b {2}\n",
        "@attribute x real\n@attribute class {a b,c}\n@data\n{0 1.5}\n{0 2.5 1 b}\n1.5 ?\n",
    ],
)
def test_arff_by_wekas_rules_for_whitespace_and_comments(content, write):
    dataset = load(write(content))
    assert (list(dataset.X["x"]), list(dataset.y)) == ([1.5, 2.5], ["a", "b"])


def test_bare_phrases_in_arff_are_levels_but_a_bare_per_cent_sign_is_a_comment(write):
    content = "@attribute x real\n@attribute class {very low,high}\n@data\n1.5,very low\n2,high\n"
    assert list(load(write(content)).y) == ["very low", "high"]
    with pytest.raises(UserError, match=r"Line 2.*Put quotes"):
        load(write(content.replace("very low", "5%")))


@pytest.mark.parametrize("name", ["@@class@@", "topic"])
def test_a_word_is_not_the_target_of_wekas_word_vectors(name, write):
    words = "".join(f"@attribute {word} numeric\n" for word in ("art", "class", "zebra"))
    dataset = load(write(f"@attribute {name} {{x,y}}\n{words}@data\n{{1 1}}\n{{0 y,2 1,3 1}}\n"))
    assert (dataset.target, dataset.columns) == (name, ("art", "class", "zebra"))


def test_scattered_svmlight_indices_give_only_the_columns_that_occur(write):
    dataset = load(write("1 7:2 3000000:1\n0 90000:4\n", "train"))
    assert dataset.columns == ("7", "90000", "3000000")
    assert dataset.X.toarray().tolist() == [[2, 0, 1], [0, 4, 0]]
    test = load_like(write("0 8:1 90000:5 4000000:1\n", "test"), dataset.recipe)
    assert test.X.toarray().tolist() == [[0, 5, 0]]


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
def test_a_tar_archive_is_named_as_such(mode, frame, write, tmp_path):
    with tarfile.open(tmp_path / "packed", mode) as archive:
        archive.add(write(frame.to_csv()), "birds.csv")
    with pytest.raises(UserError, match=r"tar archive\. Unpack"):
        load(tmp_path / "packed")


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
    for sheet in book.active, book.create_sheet():
        sheet["XFD1000000"].number_format = "0.0"
    book.save(path)
    assert load(path).X.shape == (4, 1)
    book.active["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(UserError, match="cells in a sheet"):
        load(path)


@pytest.mark.parametrize("stray", [date(2024, 5, 1), time(10, 30), timedelta(hours=30)])
def test_a_date_at_the_top_of_numbers_is_one_stray_cell(stray, frame, tmp_path):
    frame = frame.assign(mass=[stray, *frame["mass"][1:]])
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    for source in frame, tmp_path / "book.xlsx":
        assert list(load(source, "kind").X["mass"][1:]) == list(frame["mass"][1:])


def test_merged_cells_in_ods(tmp_path):
    def row(label, x, span=1):
        first = f'<table:table-cell table:number-rows-spanned="{span}" office:value-type="string">'
        first = f"{first}<text:p>{label}</text:p></table:table-cell>"
        return (
            '<table:table-row><table:table-cell table:number-columns-repeated="2"/>'
            f"{first if label else '<table:covered-table-cell/>'}"
            f'<table:table-cell office:value-type="string"><text:p>{x}</text:p></table:table-cell>'
            "</table:table-row>"
        )

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    rows = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    rows += row("class", "x") + row("a", 1.5, 3) + row("", 2.5) + row("", 0.5) + row("b", 4.5)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="one">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert list(load(tmp_path / "book.ods").y) == ["a", "a", "a", "b"]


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


@pytest.fixture
def openml(tmp_path, monkeypatch):
    """Puts a set into scikit-learn's cache as number 7, and cuts off the network."""

    def offline(*_, **__):
        raise OSError("offline")

    monkeypatch.setattr(_openml, "urlopen", offline)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))

    def cache(rows, checksum=None, **flags):
        checksum = checksum or hashlib.md5(rows).hexdigest()
        description = {"url": "https://example.invalid/rows", "md5_checksum": checksum}
        features = [{"name": name, flag: "true"} for name, flag in flags.items()]
        answers = {
            "api/v1/json/data/7": {"data_set_description": description},
            "api/v1/json/data/features/7": {"data_features": {"feature": features}},
        }
        files = {name: json.dumps(answer).encode() for name, answer in answers.items()}
        for name, content in (files | {"rows": rows}).items():
            path = tmp_path / f"openml/openml.org/{name}.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(content))

    return cache


@pytest.mark.parametrize(
    "rows", [b"a,'5-10%',1.5\nb,low,2.5\na,low,?\n", b"{1 '5-10%',2 1.5}\n{0 b,2 2.5}\n{2 ?}\n"]
)
def test_openml_gives_what_the_same_file_does(rows, openml, write):
    content = b"@attribute kind {a,b}\n@attribute rate {low,'5-10%'}\n@attribute x real\n@data\n"
    openml(content + rows, kind="is_target")
    dataset = load("openml:7")
    assert (list(dataset.X["rate"]), list(dataset.y)) == (["5-10%", "low", "low"], ["a", "b", "a"])
    assert dataset.digest == load(write(content + rows), "kind").digest
    openml(content + rows, kind="is_target", x="is_row_identifier")
    assert load("openml:7").ignored == {"x": "an identifier"}


def test_openml_absent_or_damaged(openml):
    openml(b"@relation cut", checksum="0")
    with pytest.raises(UserError, match="damaged"):
        load("openml:7")
    with pytest.raises(UserError, match="Cannot fetch OpenML set 7: offline"):
        load("openml:7")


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
