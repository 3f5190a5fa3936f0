"""A report under a structure: its tree, its notes and its methods paragraph."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from bayescmp import open_results
from bayescmp.cli import app
from bayescmp.reporting.figures.tree import tree


def run(tmp_path, frame, *options, out="out"):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    line = ["sweep", str(tmp_path / "rows.csv"), "--folds", "3", "--out", str(tmp_path / out)]
    result = CliRunner().invoke(app, [*line, *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return open_results(tmp_path / out), (tmp_path / out / "report.md").read_text()


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    y, a, c = rng.integers(2, size=(3, 200))
    b = np.where(rng.random(200) < 0.9, a ^ y, c)
    return pd.DataFrame({"<b>a$_$": a, "b": b, "c": c, "y": y}).replace({0: "u", 1: "v"})


def test_every_default_analysis_runs_and_the_tree_is_drawn(tmp_path, frame):
    options = "--methods", "mle,exact", "--grid", "structure=naive,tan,lda", "--analyses", "default"
    results, text = run(tmp_path, frame, *options)
    assert not results.failed
    assert results.table("edges", method="exact").iloc[0][["parent", "child"]].tolist() == [
        "<b>a$_$",
        "b",
    ]
    assert "&lt;b&gt;a$_$" in (tmp_path / "out" / "figures" / "tree.svg").read_text()
    for words in "The tree of mle and exact", "Chow and Liu", "so the model is naive Bayes":
        assert words in text


def test_a_file_in_chunks_gives_the_same_scores_and_tree(tmp_path, frame):
    options = "--methods", "smoothed", "--grid", "structure=naive,tan,aode"
    whole, chunked = (
        run(tmp_path, frame, *options, flag, out=flag[2:])[0]
        for flag in ("--no-stream", "--stream")
    )
    np.testing.assert_allclose(chunked.summary["mean"], whole.summary["mean"])
    pd.testing.assert_frame_equal(chunked.table("edges"), whole.table("edges"))


def test_a_long_chain_stays_within_the_figure():
    names = [f"column {at}" for at in range(100)]
    edges = pd.DataFrame({"parent": names[:-1], "child": names[1:], "information": 0.1})
    labels = tree(edges).axes[1].texts
    assert [each.get_text() for each in labels] == names
    assert max(each.get_position()[0] for each in labels) < 20
