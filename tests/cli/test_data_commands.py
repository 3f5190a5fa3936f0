import json

import pytest
import typer
from typer.testing import CliRunner

from bayescmp import UserError
from bayescmp.cli import data
from bayescmp.data.catalog import DATASETS

app = typer.Typer()
app.command()(data.inspect)
app.command()(data.datasets)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_inspect_prints_only_json_and_follows_the_flags(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("1:2:0,5:u:a\n2:0:1,5:v:b\n3:2:2,5:u:a\n4:7:0,25:v:b\n5:1:1:u:\n")
    flags = "--sep : --no-header --decimal , --target last --family 2=poisson --drop 1,4"
    assert json.loads(run("inspect", path, "--json", *flags.split())) == {
        "rows": 4,
        "target": "column5",
        "classes": ["a", "b"],
        "columns": {
            "column1": "ignored",
            "column2": "poisson",
            "column3": "gaussian",
            "column4": "ignored",
        },
    }


def test_inspect_counts_classes_levels_and_missing_cells():
    rows = [line.split() for line in run("inspect", "penguins", "--drop", "year").splitlines()]
    assert ["Adelie", "152", "44.2%"] in rows
    assert ["sex", "categorical", "2", "11"] in rows
    assert ["year", "ignored", "dropped"] in rows


def test_knobs_and_a_family_for_every_column():
    flags = "--knob rows=30 --knob columns=2 --family binned --json"
    found = json.loads(run("inspect", "sim-gaussian", *flags.split()))
    assert (found["rows"], found["columns"]) == (30, {"x1": "binned", "x2": "binned"})
    with pytest.raises(UserError, match="key=value"):
        run("inspect", "sim-gaussian", "--knob", "rows")


def test_datasets_lists_every_name():
    assert set(DATASETS) <= set(run("datasets").split())
