import errno
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from bayescmp import __version__, load
from bayescmp.cli import app, main
from bayescmp.reporting import report
from bayescmp.reporting.figures import export
from bayescmp.runner.computing import CellComputer


@pytest.fixture
def bayescmp(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["bayescmp", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda results, folder, _: [])


def modules_after(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bayescmp", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_compare_prints_scores_and_report_rebuilds_without_fitting(bayescmp, tmp_path, monkeypatch):
    status, out, err = bayescmp("compare penguins --methods mle,exact --analyses scores,data")
    assert status == 0
    assert out.split()[:4] == ["method", "accuracy", "log", "loss"]
    assert "Report: results" in err and "Report:" not in out
    folder = tmp_path / "results" / "penguins"
    before = (folder / "report.md").read_text()
    assert str(tmp_path) not in before + (folder / "manifest.json").read_text()
    (folder / "report.md").unlink()
    monkeypatch.delattr(CellComputer, "compute")
    assert bayescmp("report results/penguins")[:2] == (0, out)
    assert (folder / "report.md").read_text() == before


def test_sweep_and_run_are_one_study(bayescmp, tmp_path, no_report):
    (tmp_path / "s.toml").write_text('datasets = ["iris", "wine"]\ngrid.train_size = [30, 60]')
    bayescmp("run s.toml --set methods=mle,exact --jobs 1")
    bayescmp("sweep iris wine --methods mle,exact --grid train_size=30,60 --jobs 1 --out swept")
    swept = pd.read_csv("swept/summary.csv")
    assert list(swept) == ["dataset", "method", "metric", "mean", "se", "train_size"]
    assert len(swept.query("metric == 'accuracy'")) == 8
    pd.testing.assert_frame_equal(swept, pd.read_csv("results/s/summary.csv"))


def test_a_test_file_a_cost_matrix_and_a_class_prior(bayescmp, tmp_path, no_report):
    iris = load("iris")
    rows = iris.X.assign(kind=iris.y).iloc[50:]
    rows[::2].to_csv("train.csv", index=False)
    rows.iloc[1::2, ::-1].to_csv("test.csv", index=False)
    (tmp_path / "costs.csv").write_text(",versicolor,virginica\nversicolor,0,3\nvirginica,3,0\n")
    flags = "--test test.csv --costs costs.csv --class-prior uniform --analyses scores"
    assert "mean cost" in bayescmp(f"compare train.csv --methods mle {flags}")[1]
    scores = pd.read_csv("results/train/summary.csv", index_col="metric")["mean"]
    assert scores["risk"] == pytest.approx(3 * (1 - scores["accuracy"]))
    assert 0.85 < scores["accuracy"] < 1


def test_a_failed_cell_exits_with_1(bayescmp, tmp_path, no_report):
    (tmp_path / "empty.csv").touch()
    status, out, err = bayescmp("sweep iris empty.csv --methods mle --jobs 1")
    assert (status, "iris" in out, "Failed: empty" in err) == (1, True, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare absent.csv", "No such file"),
        ("compare penguins --target speces", "Did you mean 'species'"),
        ("compare iris --methods mle,[red]", "'[red]'"),
        ("compare iris --folds 5 --holdout 0.2", "only one"),
        ("compare iris --methods mle --class-prior 0.5,0.5", "class"),
        ("compare iris --set pair=sepal,nothing", "'sepal'"),
        ("sweep iris --grid smoothing", "--grid"),
        ("run absent.toml", "Cannot read"),
        ("report absent", "no results"),
    ],
)
def test_a_mistake_exits_with_2_and_writes_nothing(bayescmp, tmp_path, line, message):
    status, out, err = bayescmp(line)
    assert (status, out) == (2, "")
    assert message in err
    assert not list(tmp_path.iterdir())


def test_a_dry_run_prints_the_plan_and_writes_nothing(bayescmp, tmp_path):
    line = "sweep iris --methods mle,smoothed --analyses scores --grid smoothing=1,2,3 --dry-run"
    assert "5 cells: 5 to run" in bayescmp(line)[1]
    assert not list(tmp_path.iterdir())


def test_every_command_shows_an_example(bayescmp):
    for command in app.registered_commands:
        name = command.callback.__name__
        assert f"bayescmp {name}" in bayescmp(f"{name} --help")[1].partition("Example")[2]
    assert bayescmp("--version")[1] == f"bayescmp {__version__}\n"


def test_help_and_a_finished_study_import_nothing_heavy(bayescmp, no_report):
    line = "sweep iris --methods smoothed --grid smoothing=1,2"
    assert bayescmp(line)[0] == 0
    for arguments in (["--help"], line.split()):
        loaded = modules_after(*arguments)
        assert "typer" in loaded and not loaded & {"numpy", "pandas", "matplotlib"}


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), RuntimeError("No font")])
def test_figures_that_cannot_be_written_fail_the_run(bayescmp, tmp_path, monkeypatch, error):
    def pdf(figure):
        raise error

    line = "compare iris --methods mle --analyses scores --out out"
    with monkeypatch.context() as patch:
        patch.setattr(export, "pdf", pdf)
        status, _, err = bayescmp(line)
    assert status == 1 and error.args[-1] in err
    status, _, err = bayescmp(line)
    assert status == 0 and "up to date" not in err
    assert (tmp_path / "out/figures/recall.pdf").exists()


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_every_stored_format_gives_a_whole_report(bayescmp, tmp_path, name):
    stored = Path(__file__).parents[1] / "store" / name
    shutil.copytree(stored, tmp_path / "old")
    assert bayescmp("report old")[0] == 0
    assert list(tmp_path.glob("old/figures/*reliability.svg"))
    summaries = (pd.read_csv(each / "summary.csv") for each in (stored, tmp_path / "old"))
    pd.testing.assert_frame_equal(*summaries)
