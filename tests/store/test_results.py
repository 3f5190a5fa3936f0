import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayescmp.analysis.metrics import score
from bayescmp.errors import UserError
from bayescmp.store.cells import Record
from bayescmp.store.manifest import Place
from bayescmp.store.results import Entry, Results, open_results

# Never regenerate these folders: they stand for the results that users already have.
FORMAT_1 = Path(__file__).with_name("format-1")


def test_format_1_still_opens():
    results = open_results(FORMAT_1)
    written = pd.read_csv(FORMAT_1 / "summary.csv", dtype={"smoothing": float})
    pd.testing.assert_frame_equal(results.summary, written)
    log_prob = results.log_prob("smoothed", smoothing=2)
    loss = -log_prob.sel({"class": log_prob["truth"]}).mean().item()
    stored = results.to_xarray()["mean"].loc["li-hang", "smoothed", "log_loss", 2]
    assert loss == pytest.approx(stored.item())


def test_format_2_still_opens_with_its_sample_of_probabilities():
    results = open_results(FORMAT_1.with_name("format-2"))
    written = pd.read_csv(FORMAT_1.with_name("format-2") / "summary.csv")
    np.testing.assert_allclose(score(results.runs()["mle"])["mean"], written["mean"])
    log_prob = results.log_prob("mle")
    assert (log_prob.shape, len(results.runs()["mle"].row)) == ((50, 3), 150)
    own = log_prob.sel({"class": log_prob["truth"]})
    np.testing.assert_array_equal(own, (run := results.runs()["mle"]).rows.log_truth[run.sample])


def test_a_shared_cell_is_timed_once_but_scored_at_every_point():
    results = open_results(FORMAT_1)
    assert results.timings["method"].tolist().count("mle") == 1
    assert set(results.table("summary", method="mle")["smoothing"]) == {1, 2}


def test_an_ambiguous_or_unknown_choice_is_refused():
    results = open_results(FORMAT_1)
    with pytest.raises(UserError, match="smoothing"):
        results.log_prob("smoothed")
    with pytest.raises(UserError, match="Did you mean 'smoothing'"):
        results.table("summary", smothing=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"format": 1', '"format": 9', "newer"), ("\n]}", "", "damaged"), ('"key"', '"k"', "damaged")],
)
def test_a_manifest_that_cannot_be_read_says_why(tmp_path, old, new, message):
    manifest = shutil.copytree(FORMAT_1, tmp_path / "copy") / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        open_results(manifest.parent)


def results_of(tables, simulated=()):
    entries = [
        Entry(Place("scores", dataset, "mle", seed, {}), Record({"summary": table}, {}, (), 0.0))
        for (dataset, seed), table in tables.items()
    ]
    datasets = {name: {"simulated": name in simulated} for name, _ in tables}
    return Results(entries, (), lambda: {"datasets": datasets})


def test_more_seeds_lower_the_error_only_where_they_draw_new_rows():
    tables = {
        (dataset, seed): {"metric": ["accuracy"], "mean": [seed / 10], "se": [0.2]}
        for dataset in ("real", "drawn")
        for seed in range(4)
    }
    summary = results_of(tables, simulated=["drawn"]).summary
    np.testing.assert_allclose(summary[["mean", "se"]], [[0.15, 0.2], [0.15, 0.1]])


def test_tables_with_other_columns_and_types_stack():
    tables = {("a", 0): {"class": [1], "x": [0.5]}, ("b", 0): {"class": ["1"]}}
    table = results_of(tables).table("summary")
    assert table["class"].tolist() == [1, "1"]
    np.testing.assert_array_equal(table["x"], [0.5, np.nan])
