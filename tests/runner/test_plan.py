import hashlib
from collections import Counter

import pytest

from bayescmp.errors import UserError
from bayescmp.methods.table import METHODS
from bayescmp.runner import plan as planning
from bayescmp.runner.analyses import ANALYSES
from bayescmp.runner.config import make_study
from bayescmp.runner.plan import Plan
from bayescmp.runner.settings import SETTINGS


def plan(**declared):
    return Plan(
        make_study({"datasets": "iris", "analyses": "scores"} | declared), with_baseline=False
    )


def keys(**declared):
    return {cell.key for cell in plan(**declared).cells}


def test_a_method_is_not_rerun_for_a_key_that_does_not_affect_it():
    grid = {"smoothing": [1, 2, 3], "prior.alpha": [1, 2]}
    made = plan(methods="mle,smoothed,exact", grid=grid)
    assert Counter(cell.label for cell in made.cells) == {"mle": 1, "smoothed": 3, "exact": 2}
    assert len(made.places) == 18


def test_the_data_is_described_once_whatever_the_splits():
    made = plan(methods="mle", analyses="data", grid={"train_size": [10, 20]})
    assert [place.point for place, _ in made.places if place.analysis != "twins"] == [{}, {}]


def test_keys_depend_on_neither_order_nor_labels_nor_spelling():
    first = keys(datasets=["iris", "wine"], methods=["mle", "smoothed"], smoothing=2, ddof=1)
    labelled = {"method": "smoothed", "label": "two", "smoothing": "2.0"}
    assert first == keys(datasets=["wine", "iris"], ddof=1, methods=[labelled, "mle"])


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"folds": 5}, {"smoothing": 2}, {"target": "1"}, {"datasets": "wine"}]
)
def test_whatever_decides_a_result_changes_its_key(change):
    assert keys(methods="smoothed").isdisjoint(keys(methods="smoothed", **change))


def test_another_version_shares_no_cells(monkeypatch):
    before = keys()
    monkeypatch.setattr(planning, "__version__", "99")
    assert before.isdisjoint(keys())


def test_other_source_code_shares_no_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "__file__", tmp_path / "runner" / "plan.py")
    monkeypatch.setattr(planning, "source_digest", planning.source_digest.__wrapped__)
    (tmp_path / "model.py").write_text("alpha = 1")
    before = keys()
    assert before == keys()
    (tmp_path / "model.py").write_text("alpha = 2")
    assert before.isdisjoint(keys())


def test_the_bootstrap_is_run_again_for_other_smoothing():
    declared = {"methods": "smoothed", "analyses": "uncertainty"}
    assert keys(**declared).isdisjoint(keys(**declared, smoothing=2))


def test_a_wider_range_contains_the_narrower_ones_cells():
    narrow, wide = ({"smoothing": text} for text in ("log:0.1:10:5", "log:0.01:100:9"))
    assert keys(grid=narrow) < keys(grid=wide)


def test_own_settings_override_the_grid():
    methods = [{"method": "smoothed", "smoothing": 9}]
    datasets = [{"source": "iris", "folds": 3}]
    grid = {"smoothing": [1, 2], "folds": [5, 10]}
    (cell,) = plan(datasets=datasets, methods=methods, grid=grid).cells
    assert (cell.reads["smoothing"], cell.reads["folds"]) == (9, 3)


def test_a_simulator_draws_new_rows_for_each_seed_and_knob():
    made = plan(datasets="sim-gaussian", methods="mle", seeds=[3, 4], grid={"knobs.rows": [50]})
    assert [cell.options["knobs"] for cell in made.cells] == [
        {"seed": 3, "rows": 50},
        {"seed": 4, "rows": 50},
    ]


def test_the_manifest_has_a_files_hash_but_not_its_folder(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"x,y\n")
    manifest = Plan(make_study({"datasets": "a.csv"}, folder=tmp_path)).manifest()
    assert manifest["datasets"]["a"]["digest"] == hashlib.sha256(b"x,y\n").hexdigest()
    assert str(tmp_path) not in repr(manifest)


def test_a_vast_grid_is_refused_before_it_is_expanded():
    with pytest.raises(UserError, match="limit"):
        plan(grid=dict.fromkeys(["smoothing", "prior.alpha", "prior.kappa"], "log:1:9:1000"))


def test_every_setting_that_is_read_can_be_given():
    read = {key for each in (*METHODS.values(), *ANALYSES.values()) for key in each.settings}
    assert read <= SETTINGS.keys()
