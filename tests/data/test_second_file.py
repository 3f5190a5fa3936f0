"""A second file's numbers mean what the first file's did, or it is refused."""

import numpy as np
import pandas as pd
import pytest

from bayescmp import UserError, load
from bayescmp.data.loading import load_like
from bayescmp.data.options import ReadOptions


def written(path, cell, sep=","):
    rows = [f"{cell(value)}{sep}{'yes' if value % 2 else 'no'}" for value in range(11, 41)]
    path.write_text("\n".join([f"x{sep}label", *rows]))
    return path


def test_another_separator_does_not_inherit_the_decimal_mark(tmp_path):
    first = load(written(tmp_path / "a.csv", lambda v: f"{v}.125"))
    second = written(tmp_path / "b.csv", lambda v: f"{v},125", ";")
    with pytest.raises(UserError, match="decimal mark or a thousands"):
        load_like(second, first.recipe)
    assert load_like(second, first.recipe, ReadOptions(decimal=",")).X.equals(first.X)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("{} kg", "{}000 g", "in g, but .* in kg"),
        ("0.{}", "{}%", "in %, but .* plain numbers"),
        ("{}%", "0.{}", "plain numbers .* in %"),
    ],
)
def test_another_unit_is_refused(tmp_path, first, second, message):
    recipe = load(written(tmp_path / "a.csv", first.format)).recipe
    with pytest.raises(UserError, match=message):
        load_like(written(tmp_path / "b.csv", second.format), recipe)


@pytest.mark.parametrize(
    ("first", "second"),
    [("{} kg", "{}"), ("{}", "{} kg"), ("{} years", "{} Year"), ("{}%", "{}"), ("0.{} m", "0.{}")],
)
def test_a_unit_may_be_left_out_or_respelt(tmp_path, first, second):
    data = load(written(tmp_path / "a.csv", first.format))
    assert load_like(written(tmp_path / "b.csv", second.format), data.recipe).X.equals(data.X)


def test_an_error_names_the_sheet_that_was_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        about = pd.DataFrame({"variable": list("abcde"), "meaning": list("vwxyz")})
        about.to_excel(book, sheet_name="Codebook", index=False)
        pd.DataFrame({"a": np.arange(9.0), "y": 1}).to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(UserError, match="'Codebook'; --sheet picks from: Data"):
        load(tmp_path / "book.xlsx", "outcome")
