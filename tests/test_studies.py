"""Nothing is lost: after any interruption, the same study ends with the same summary."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from bayescmp.errors import UserError
from bayescmp.reporting import report
from bayescmp.runner.computing import CellComputer
from bayescmp.runner.config import make_study, read_study
from bayescmp.runner.plan import Plan
from bayescmp.runner.pool import TRIES, WORKER_DIED
from bayescmp.store.results import open_results
from bayescmp.studies import rebuild_report, run_plan

LONG_STUDY = """
datasets = ["sim-categorical", "sim-bernoulli"]
methods = ["mle", "smoothed"]
analyses = ["scores"]
repeats = 5
grid.smoothing = "log:0.01:100:40"
"""


class Silent:
    def note(self, *_): ...
    def stage(self, *_): ...
    def advance(self, *_): ...


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """Drawing takes most of a small study's time, and has its own tests."""

    def list_methods(results, folder, answer):
        (folder / "report.html").write_text(" ".join(results.methods))
        return []

    monkeypatch.setattr(report, "write_report", list_methods)


@pytest.fixture
def computed(monkeypatch):
    """The cells that are computed in this process, other than the baseline's."""
    cells, compute = [], CellComputer.compute

    def noting(computer, cell):
        cells.extend([cell] * (cell.label != "base_rate"))
        return compute(computer, cell)

    monkeypatch.setattr(CellComputer, "compute", noting)
    return cells


def run(out, **declared):
    declared = {"datasets": "sim-categorical", "methods": "smoothed"} | declared
    return run_plan(Plan(make_study({"analyses": "scores"} | declared)), out, "", Silent(), 1)


def summary(out):
    return (out / "summary.csv").read_text()


def write_data(path, shift):
    noise = np.random.default_rng(0).normal(size=40)
    pd.DataFrame({"x": noise + [0, shift] * 20, "class": ["a", "b"] * 20}).to_csv(path, index=False)
    return str(path)


def test_a_finished_study_is_neither_run_nor_redrawn(tmp_path, computed):
    first = run(tmp_path)
    written = (tmp_path / "report.html").stat().st_mtime_ns
    assert run(tmp_path) == first
    assert (len(computed), (tmp_path / "report.html").stat().st_mtime_ns) == (1, written)


def test_a_wider_grid_runs_only_the_new_cells(tmp_path, computed):
    run(tmp_path / "widened", grid={"smoothing": [1, 2]})
    run(tmp_path / "widened", grid={"smoothing": [0.5, 1, 2]})
    assert [cell.settings["smoothing"] for cell in computed] == [1, 2, 0.5]
    run(tmp_path / "direct", grid={"smoothing": [0.5, 1, 2]})
    assert summary(tmp_path / "widened") == summary(tmp_path / "direct")


def test_a_narrower_plan_shows_nothing_of_the_earlier(tmp_path):
    run(tmp_path, methods="mle,smoothed")
    run(tmp_path, methods="mle")
    assert "smoothed" not in summary(tmp_path) + (tmp_path / "report.html").read_text()


def test_changed_data_is_not_answered_from_old_cells(tmp_path):
    data = write_data(tmp_path / "data.csv", shift=0)
    run(tmp_path / "out", datasets=data)
    before, status = summary(tmp_path / "out"), Path(data).stat()
    write_data(tmp_path / "data.csv", shift=9)
    os.utime(data, ns=(status.st_atime_ns, status.st_mtime_ns))
    run(tmp_path / "out", datasets=data)
    run(tmp_path / "fresh", datasets=data)
    assert before != summary(tmp_path / "out") == summary(tmp_path / "fresh")


def test_data_that_changes_after_it_was_hashed_is_refused(tmp_path):
    plan = Plan(make_study({"datasets": write_data(tmp_path / "data.csv", 0), "methods": "mle"}))
    plan.manifest()
    write_data(tmp_path / "data.csv", shift=90)
    with pytest.raises(UserError, match="changed while"):
        CellComputer().compute(plan.cells[0])


def test_a_damaged_cell_and_a_deleted_summary_are_made_again(tmp_path, computed):
    run(tmp_path, methods="mle,smoothed")
    before = summary(tmp_path)
    cell = tmp_path / f"cells/{open_results(tmp_path).manifest['cells'][0]['key']}.zip"
    cell.write_bytes(cell.read_bytes()[:-30])
    assert "damaged" in open_results(tmp_path).failures["error"].item()
    run(tmp_path, methods="mle,smoothed")
    (tmp_path / "summary.csv").unlink()
    run(tmp_path, methods="mle,smoothed")
    assert (len(computed), summary(tmp_path)) == (3, before)


def test_a_failing_cell_is_recorded_and_tried_again(tmp_path, monkeypatch, computed):
    compute = CellComputer.compute
    with monkeypatch.context() as patch:
        patch.setattr(
            CellComputer, "compute", lambda b, c: 1 / 0 if c.label == "mle" else compute(b, c)
        )
        (failure,) = run(tmp_path, methods="mle,smoothed").failures
    assert failure.startswith("sim-categorical, mle: ZeroDivisionError")
    assert rebuild_report(tmp_path, Silent()).failures == [failure]
    assert set(open_results(tmp_path).summary["method"]) == {"smoothed"}
    assert not run(tmp_path, methods="mle,smoothed").failures
    assert [cell.label for cell in computed] == ["smoothed", "mle"]


def test_a_bad_dataset_fails_alone_among_several_and_is_refused_on_its_own(tmp_path):
    (tmp_path / "one.csv").write_text("x,class\n1,a\n2,a\n3,a\n")
    with pytest.raises(UserError, match="one class"):
        run(tmp_path / "out", datasets=str(tmp_path / "one.csv"))
    assert not (tmp_path / "out").exists()
    outcome = run(tmp_path / "out", datasets=[str(tmp_path / "one.csv"), "sim-gaussian"])
    assert ["one class" in failure for failure in outcome.failures] == [True]
    assert "sim-gaussian" in summary(tmp_path / "out")


def test_a_disk_that_fills_at_any_write_loses_nothing(tmp_path, monkeypatch):
    run(tmp_path / "calm", methods="mle,smoothed")
    for room in count():
        out, writes = tmp_path / str(room), count()

        def place(scratch, target, room=room, writes=writes, replace=Path.replace):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(scratch, target)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(Path, "replace", place)
                run(out, methods="mle,smoothed")
            break
        except OSError:
            run(out, methods="mle,smoothed")
        assert summary(out) == summary(tmp_path / "calm")
        assert not list(out.rglob("*.partial")) + list(out.rglob("*.edited*"))
    assert room > 4


def contents(out):
    return {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}


@pytest.mark.parametrize("loss", ["all", "one", "truncated", "flipped"])
def test_a_report_is_not_rebuilt_from_lost_cells(tmp_path, loss):
    first = run(tmp_path, methods="mle,smoothed")
    cell = next(tmp_path.glob("cells/*.zip"))
    stored = bytearray(cell.read_bytes())
    stored[len(stored) // 2] ^= 0xFF
    cell.write_bytes(stored[:100] if loss == "truncated" else stored)
    if loss == "one":
        cell.unlink()
    if loss == "all":
        shutil.rmtree(tmp_path / "cells")
    before = contents(tmp_path)
    with pytest.raises(UserError, match="of the 3 cells"):
        rebuild_report(tmp_path, Silent())
    assert contents(tmp_path) == before
    assert run(tmp_path, methods="mle,smoothed") == first


def test_an_edited_report_is_set_aside_when_a_method_is_added(tmp_path):
    run(tmp_path, methods="mle")
    (tmp_path / "report.html").write_text("mine")
    run(tmp_path, methods="mle,smoothed")
    assert [each.read_text() for each in sorted(tmp_path.glob("*.html"))] == [
        "mine",
        "mle smoothed",
    ]


def test_a_wider_run_that_stops_leaves_the_earlier_results_whole(tmp_path, monkeypatch):
    run(tmp_path, methods="mle")
    before = contents(tmp_path)
    monkeypatch.setattr(report, "write_report", lambda results, folder, _: folder.read_bytes())
    with pytest.raises(OSError):
        run(tmp_path, methods="mle,smoothed")
    assert before.items() <= contents(tmp_path).items()


def test_a_swept_train_size_is_told_in_real_rows(tmp_path):
    grid = {"train_size": [10, 1.0, 30, 0.5, 1000]}
    outcome = run(tmp_path, datasets="iris", methods="mle,exact", grid=grid)
    used = pd.read_csv(tmp_path / "summary.csv").groupby("train_size")["train_rows"].max()
    assert used.to_dict() == {10: 10, 1.0: 135, 30: 30, 0.5: 68, 1000: 135}
    assert {row[1] for row in outcome.table} == {"train_rows", "10", "30", "68", "135"}
    text = " ".join(outcome.verdict)
    assert "train_size goes from 10 to 135" in text and "1000" not in text
    assert "train_size=1000 exceeds the 135 rows" in " ".join(outcome.notes)
    outcome = run(tmp_path, datasets="iris", grid={"train_size": [110, 1.0], "folds": [3, 5]})
    assert "folds = 3" in " ".join(outcome.verdict)
    assert "folds goes" not in " ".join(outcome.verdict)
    outcome = run(tmp_path, datasets=["iris", "wine"], grid=grid)
    assert f"mean train_size goes from 10 to {(135 + 160.2) / 2:g}" in " ".join(outcome.verdict)


def test_two_runs_into_one_folder_take_turns(tmp_path, computed):
    with ThreadPoolExecutor(2) as both:
        outcomes = list(both.map(lambda _: run(tmp_path, grid={"smoothing": [1, 2, 3]}), "ab"))
    assert outcomes[0] == outcomes[1]
    assert len(computed) == 3


# The rest start real processes.


@pytest.fixture(scope="module")
def long_study(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "long.toml"
    path.write_text(LONG_STUDY)
    return path


@pytest.fixture
def finish(long_study, tmp_path):
    """Runs what is left of the long study, and checks it against an undisturbed run."""

    def finished(jobs=1, scheduler=None, progress=None):
        plan, calm = Plan(read_study(long_study)), long_study.with_name("calm")
        assert not run_plan(plan, tmp_path, "", progress or Silent(), jobs, scheduler).failures
        run_plan(plan, calm, "", Silent(), 1)
        assert summary(tmp_path) == summary(calm)

    return finished


@contextmanager
def started(*arguments, **options):
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def eventually(condition):
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Killer(Silent):
    """Kills one of `workers()` when a few cells are done."""

    def __init__(self, workers):
        self.workers, self.killed = workers, False

    def advance(self, share, text):
        if share > 0.1 and not self.killed:
            self.workers()[0].kill()
            self.killed = True


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["Ctrl-C", "SIGKILL"])
def test_an_interrupted_run_leaves_no_workers_and_resumes(long_study, tmp_path, finish, how):
    command = "bayescmp", "run", long_study, "--out", tmp_path, "--jobs", 2
    with started(*command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        eventually(lambda: list(tmp_path.glob("cells/*.zip")))
        workers = psutil.Process(process.pid).children()
        if how == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)  # a terminal signals the whole group
            assert process.wait() == 130
            errors = process.stderr.read()
            assert "same command resumes" in errors and "Traceback" not in errors
        else:
            process.kill()
    assert len(workers) >= 2
    eventually(lambda: all(map(gone, workers)))
    assert 0 < len(open_results(tmp_path).timings) < 82
    finish()


def test_a_dead_worker_costs_no_cell(finish):
    def workers():
        return [each for each in psutil.Process().children() if "spawn_main" in str(each.cmdline())]

    finish(jobs=2, progress=(killer := Killer(workers)))
    assert killer.killed


def test_a_dask_cluster_survives_losing_a_worker(finish, tmp_path, tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    elsewhere = tmp_path_factory.mktemp("worker")
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    http = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=0, **options, **http) as cluster:
        address = cluster.scheduler_address
        flags = "--host", "127.0.0.1", "--no-dashboard", "--no-nanny", "--nthreads", 1
        worker = "dask", "worker", address, *flags, "--dashboard-address", "127.0.0.1:0"
        with started(*worker, cwd=elsewhere) as first, started(*worker, cwd=elsewhere):
            eventually(lambda: len(cluster.scheduler.workers) == 2)
            finish(scheduler=address, progress=(killer := Killer(lambda: [first])))
            assert killer.killed and len(cluster.scheduler.workers) == 1
            # A file that is read in chunks is never loaded in order to be sent.
            data = write_data(elsewhere / "data.csv", shift=2)
            plan = Plan(make_study({"datasets": data, "methods": "mle", "stream": True}))
            assert not run_plan(plan, tmp_path / "chunks", "", Silent(), None, address).failures
    assert not list(elsewhere.rglob("*.zip"))


DEADLY = """
import os
from bayescmp.runner.computing import CellComputer

def compute(computer, cell, compute=CellComputer.compute):
    if cell.settings["smoothing"] in (2, 3, 5):
        with open({log!r}, "a") as log:
            print(cell.settings["smoothing"], file=log)
        os._exit(1)
    return compute(computer, cell)

CellComputer.compute = compute
"""


def test_cells_that_kill_their_dask_worker_fail_alone(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    # By default a cluster gives up for good on a worker that is down 15 s after an earlier death.
    deploy = pytest.importorskip("dask").config.get("distributed.deploy")
    monkeypatch.setitem(deploy, "lost-worker-timeout", "1h")
    (preload := tmp_path / "deadly.py").write_text(DEADLY.format(log=str(tmp_path / "log")))
    options = {"host": "127.0.0.1", "dashboard_address": None, "preload": [str(preload)]}
    http = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    declared = {"datasets": "iris", "methods": "smoothed", "analyses": "scores"}
    plan = Plan(make_study(declared | {"grid": {"smoothing": [1, 2, 3, 4, 5, 6]}}))
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options, **http) as cluster:
        run_plan(plan, tmp_path / "out", "", Silent(), None, cluster.scheduler_address)
    failures = open_results(tmp_path / "out").failures.set_index("smoothing")["error"]
    assert failures.to_dict() == dict.fromkeys([2, 3, 5], WORKER_DIED)
    assert sorted(map(float, (tmp_path / "log").read_text().split())) == sorted([2, 3, 5] * TRIES)
