import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bayescmp import UserError, load
from bayescmp.data import limits
from bayescmp.data.formats import delimited
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import concatenate


def text(frame, **how):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | how)


def below_header(frame, line):
    return text(frame).replace("\n", f"\n{line}\n", 1)


def styled(frame, mass, length="{}", swap=None, **how):
    cells = {"mass": mass.format, "length": length.format}
    written = {name: frame[name].map(style, na_action="ignore") for name, style in cells.items()}
    swapped = {name: cells.str.translate(swap or {}) for name, cells in written.items()}
    return text(frame.assign(**swapped), **how)


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", content)
    return buffer.getvalue()


def cells(path, **options):
    table = concatenate(list(delimited.read(path, ReadOptions(**options), ())))
    return {
        name: column.cast("string").fill_null("").to_pylist()
        for name, column in table.cells.items()
    }


EUROPEAN = str.maketrans(".,", ",.")
FORMS = {
    "clean": text,
    "semicolons": lambda f: text(f, sep=";"),
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f, sep=" ", na_rep="NA"),
    "quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "quoted tabs": lambda f: text(f, sep="\t", quoting=csv.QUOTE_NONNUMERIC),
    "spaces around cells": lambda f: text(f).replace(",", " , "),
    "spaces before quotes": lambda f: text(f, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "decimal commas, no header": lambda f: text(f, sep=";", decimal=",", header=False),
    "thousands": lambda f: styled(f, "{:,.0f}"),
    "thousands with tabs": lambda f: styled(f, "{:,.0f}", sep="\t"),
    "thousands with points": lambda f: styled(f, "{:,.0f}", swap=EUROPEAN, sep=";"),
    "thousands with spaces": lambda f: styled(f, "{:,.2f}", swap={44: "\u202f", 46: ","}, sep=";"),
    "thousands with apostrophes": lambda f: styled(f, "{:,.0f}", swap={44: "'"}),
    "currency and per cent": lambda f: styled(f, "${:,.2f}", "{} %"),
    "units": lambda f: styled(f, "{:.0f}g", "{} mm"),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f, lineterminator="\r"),
    "bom": lambda f: text(f).encode("utf-8-sig"),
    "latin-1": lambda f: text(f).encode("latin-1"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "utf-16 without bom": lambda f: text(f).encode("utf-16-le"),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "bzip2": lambda f: bz2.compress(text(f).encode()),
    "xz": lambda f: lzma.compress(text(f).encode()),
    "zip": lambda f: zipped(text(f)),
    "title": lambda f: "Birds, as counted in 2024\n\n" + text(f),
    "title full of commas": lambda f: "Birds, big, small, tame, wild, all\n" + text(f),
    "padded title": lambda f: "Birds;;;\nRows;40;;\n;;;\n" + text(f, sep=";"),
    "title, no header": lambda f: "Birds\n" + text(f, header=False),
    "comments": lambda f: "# made by: a, b\n# on Monday\n" + text(f),
    "separator hint": lambda f: "sep=;\n" + text(f, sep=";"),
    "no header": lambda f: text(f, header=False),
    "groups above the header": lambda f: "size,,place,\n" + text(f),
    "units row": lambda f: below_header(f, "mm,g,,"),
    "empty rows": lambda f: below_header(f, ",,,\n\n  ") + ",,,\n\n",
    "empty columns": lambda f: "".join(f",{line},\n" for line in text(f).splitlines()),
    "separator ends each data row": lambda f: text(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "totals": lambda f: text(f) + "Total,130000,,\n",
    "footnote": lambda f: text(f) + "\nSource: a field trip\n",
    "code fence": lambda f: f"```csv\n{text(f)}```",
    "joined files": lambda f: text(f[:20]) + text(f[20:]),
    "pandas index": lambda f: text(f, index=True),
    "R row names": lambda f: text(f, index=True, index_label=False),
    "question marks": lambda f: text(f, na_rep="?"),
    "dashes": lambda f: text(f, na_rep="-"),
}


@pytest.mark.parametrize("head", [2**20, 600], ids=["small", "large"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form, head, frame, write, holds, monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD", head)
    holds(load(write(FORMS[form](frame)), "last"))


def test_a_stray_word_in_a_late_block_leaves_the_other_numbers_exact(write, monkeypatch):
    for name in "_HEAD", "_BLOCK":
        monkeypatch.setattr(delimited, name, 2**12)
    values = np.random.default_rng(0).normal(size=3_000)
    frame = pd.DataFrame({"x": [*values[:-1], "broken"], "class": ["1.10", "1.1"] * 1_500})
    dataset = load(write(text(frame)), families={"class": "categorical"})
    np.testing.assert_array_equal(dataset.X["x"], [*values[:-1], np.nan])
    assert dataset.recipe.classes == ["1.1", "1.10"]


def test_gbk_is_recognised(write):
    rows = "青绿,蜷缩,是\n乌黑,稍蜷,否\n浅白,硬挺,否\n乌黑,蜷缩,是\n" * 3
    dataset = load(write(f"色泽,根蒂,好瓜\n{rows}".encode("gbk")), "好瓜")
    assert list(dataset.X["色泽"][:2]) == ["青绿", "乌黑"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding, write):
    content = "drink,class\n" + "tea,a\nmilk,b\n" * 30_000 + "Köln Grüße,a\n"
    assert load(write(content.encode(encoding))).X["drink"].iloc[-1] == "Köln Grüße"


@pytest.mark.parametrize("odd", ['"Hi" he said', '"Open and never closed', '5" nails'])
def test_quotes_in_tab_separated_text_are_literal(odd, write):
    texts = ["see you at home", odd, "win a prize now", 'ends in a quote"', "call me, please"]
    content = "".join(f"{'ham' if i % 2 else 'spam'}\t{each}\n" for i, each in enumerate(texts))
    assert cells(write(content))["column2"] == texts


@given(
    rows=st.lists(st.tuples(*[st.text('ab,;" \né', max_size=6)] * 2), min_size=1, max_size=30),
    block=st.integers(1, 50),
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_what_the_csv_module_writes_is_read_back_at_any_block_size(rows, block, write, monkeypatch):
    for name in "_HEAD", "_BLOCK", "_AHEAD":
        monkeypatch.setattr(delimited, name, block)
    monkeypatch.setattr(delimited, "_PER_COLUMN", 1)
    plain = [(str(number), "a", "b") for number in range(10)]
    rows = plain + [(str(number), f"a{x}b", f"b{y}a") for number, (x, y) in enumerate(rows)]
    csv.writer(buffer := io.StringIO()).writerows([("n", "x", "y"), *rows])
    assert list(zip(*cells(write(buffer.getvalue())).values(), strict=True)) == rows


def test_csv_spectrum(public_data):
    folder = public_data / "formats/csv-spectrum"
    for path in (folder / "csvs").iterdir():
        expected = pd.DataFrame(json.loads((folder / f"json/{path.stem}.json").read_bytes()))
        assert cells(path) == expected.replace("\r\n", "\n", regex=True).to_dict("list"), path.name


@pytest.mark.parametrize("names", ["0 1 2 3", "2019 2020 2021 kind", "400.5 7 410 kind"])
def test_numbers_can_be_column_names(names, write):
    names = names.split()
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3))).assign(y=[0, 1] * 10)
    assert load(write(text(frame, header=names)), names[-1]).X.shape == (20, 3)


@pytest.mark.parametrize("header", [True, False])
def test_a_header_is_found_with_no_numbers_to_go_by(header, frame, write):
    assert len(load(write(text(frame[["city", "kind"]], header=header)), "last").y) == 40


def test_a_header_may_share_its_names_with_levels(write):
    assert len(load(write("a,b,class\n" + "a,b,p\nb,a,q\nb,b,p\n" * 5)).y) == 15


def test_quotes_may_be_escaped_by_backslashes(write):
    assert cells(write('t,y\n"say \\"no, no\\" now",a\n"fine",b\n'))["t"][0] == 'say "no, no" now'


def test_a_short_row_keeps_its_place(write):
    dataset = load(write("class,u,v\na,1,5\nb,2\na,4,7\nb,3,9\n"))
    np.testing.assert_array_equal(dataset.X["v"], [5, np.nan, 7, 9])
    assert "Line 3 ends early" in dataset.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("x,class\n", "no rows"),
        ("<html><table></table></html>", "HTML"),
        ("x\n1\n2\n", "--target|only one column"),
        ("x,class\n1,a\n2,b\n3,5,a\n4,b\n", "Line 4 has 3 cells"),
        ('class,x\na,one\nb,"two\na,three\nb,four\n', "Line 3 opens a quote.*--no-quotes"),
        ('class,x\na,one\nb,"two\na,three\nb,"four" more\na,five\n', "Line 3 opens a quote"),
        ("x\tclass\n1,234\ta\n2,500\tb\n7,125\ta\n", "1,234.*--decimal"),
        ("x;class\n1.234;a\n950;b\n7.125;a\n", "1.234.*--decimal"),
        (gzip.compress(b"x,class\n" + b"1,a\n2,b\n" * 999, mtime=0)[:-20], "cut short"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR" + bytes(range(256)), "--encoding"),
    ],
)
def test_a_faulty_or_ambiguous_file_gets_its_cause_named(content, cause, write):
    with pytest.raises(UserError, match=cause):
        load(write(content))


def test_options_settle_what_is_ambiguous(write):
    path = write("x;class\n1.234;a\n950;b\n7.125;a\n")
    assert list(load(path, decimal=",").X["x"]) == [1234, 950, 7125]
    assert list(load(path, decimal=".").X["x"]) == [1.234, 950, 7.125]
    assert cells(write('a,b\n"x,1\ny,2\n'), quotes=False)["a"] == ['"x', "y"]
    assert cells(write("p:q\na:b\n1:2\n"), sep=":", skip=1) == {"a": ["1"], "b": ["2"]}
    assert cells(write("a,b\n1,2\n"), header=False)["column1"] == ["a", "1"]
    assert cells(write("7,3\n1,2\n"), header=True) == {"7": ["1"], "3": ["2"]}
    assert cells(write("a,b\nя,2\n".encode("koi8-r")), encoding="koi8-r")["a"] == ["я"]


@pytest.mark.parametrize(
    ("limit", "content", "cause"),
    [
        ("EXPANDED", gzip.compress(b"1,a\n2,b\n" * 200_000, mtime=0), "decompressed"),
        ("COLUMNS", "1," * 200 + "a\n", "columns"),
        ("CELLS", "x,class\n" + "1,a\n2,b\n" * 40, "cells"),
        ("CLASSES", "x,class\n" + "".join(f"{i % 7},c{i % 101}\n" for i in range(999)), "classes"),
        ("LEVELS", "x,class\n" + "".join(f"v{i % 101},c{i % 2}\n" for i in range(999)), "levels"),
        ("LINE", "x" * 2**21, "line is longer"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_input_past_a_limit_is_refused(limit, content, cause, write, monkeypatch):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(UserError, match=cause):
        load(write(content))


@pytest.mark.parametrize("sep", [",", ";", "\t"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
def test_single_quotes_enclose_cells(sep, quoting, frame, holds, write):
    holds(load(write(frame.to_csv(index=False, sep=sep, quotechar="'", quoting=quoting)), "kind"))


@pytest.mark.parametrize("written", ["'it''s, well'", r"'it\'s, well'"])
def test_an_apostrophe_within_single_quotes(written, write):
    assert load(write("x,class\n" + f"1.5,{written}\n2.5,no\n" * 3)).y[0] == "it's, well"


def test_an_apostrophe_that_opens_a_cell_is_no_quote(write):
    dataset = load(write("x,class\n" + "1.5,'80s\n2.5,'90s\n" * 3))
    assert list(dataset.y) == ["'80s", "'90s"] * 3


def test_oranges_three_header_rows(write):
    header = "fruit\tgrade\tmass\tshelf\tlot\napple pear\tdiscrete\tc\td\tc\nclass\t\t\tmeta\ti\n"
    rows = [f"{['apple', 'pear'][n % 2]}\t{n % 3}\t{n}.5\t{n % 4}\t{n}.25\n" for n in range(12)]
    dataset = load(write(header + "".join(rows), "fruit.tab"))
    assert (dataset.target, list(dataset.y)) == ("fruit", ["apple", "pear"] * 6)
    assert dataset.families == {"grade": "categorical", "mass": "gaussian"}


def test_rows_of_oranges_letters_are_data(write):
    assert len(load(write("u,class\nd,c\nm,c\nd,m\nm,m\n")).y) == 4
