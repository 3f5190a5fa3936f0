import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bayescmp.reporting import escape

PUNCTUATED = st.text("ab1 _*`[]()<>|~$#&!\\:.-+=@w好", min_size=1, max_size=12)


def written(table):
    text = io.StringIO(newline="")
    escape.write_csv(table, text)
    return text.getvalue()


def cells(table):
    return list(csv.reader(io.StringIO(written(table), newline="")))


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-1+1", "@SUM(A1)", "\t=1", " =A1"])
def test_a_formula_stays_text_in_a_cell_and_in_a_heading(formula, dtype):
    table = pd.DataFrame({formula: pd.Series([formula, "plain"], dtype=dtype)})
    assert cells(table) == [[f"'{formula}"], [f"'{formula}"], ["plain"]]
    assert table.iloc[0, 0] == formula


@pytest.mark.parametrize(
    "label", ["-1", "+1", "-0.5", "-1e-3", "+", "-", "<=50K", "a\rb", '"', "是"]
)
def test_numbers_and_harmless_labels_are_written_as_they_are(label):
    assert cells(pd.DataFrame({"y": [label]})) == [["y"], [label]]


@given(st.lists(st.floats(), min_size=1))
def test_floats_survive_a_csv_exactly(values):
    table = pd.DataFrame({"row": range(len(values)), "x": values}, index=[0] * len(values))
    back = [float(x or "nan") for _, x in cells(table)[1:]]
    np.testing.assert_array_equal(back, values)


def test_a_csv_keeps_missing_cells_mixed_types_and_repeated_headings():
    table = pd.DataFrame([[None, 1.5, "=a"], ["=b", np.nan, 2]], columns=["x", "x", 3])
    assert cells(table) == [["x", "x", "3"], ["", "1.5", "'=a"], ["'=b", "", "2"]]


@given(PUNCTUATED.filter(str.strip))
def test_a_markdown_parser_reads_escaped_text_back_unchanged(text):
    parser, safe = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]),
        escape.markdown(text),
    )
    for source in (safe, f"# {safe}", f"| {safe} |\n| -- |"):
        (inline,) = (token for token in parser.parse(source) if token.type == "inline")
        assert [(part.type, part.content) for part in inline.children] == [("text", text.strip())]


@given(st.text())
def test_a_file_name_is_plain_and_short(text):
    assert re.fullmatch(r"([a-z0-9][a-z0-9-]{0,79})?", escape.file_name(text))


def test_every_greek_letter_is_spelt_in_ascii_for_latex():
    letters = "αβγδεζηθικλμνξοπρςστυφχψω"
    assert escape.latex(letters + letters.upper()).isascii()
    assert escape.latex("IL-1β Δ Α") == r"IL-1$\beta$ $\Delta$ $\mathrm{A}$"
