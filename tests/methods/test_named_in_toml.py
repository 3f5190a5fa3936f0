"""A study file names a classifier by its import path."""

import json
import subprocess
import sys

import pandas as pd
import pytest

from bayescmp import UserError, open_results
from bayescmp.runner.config import make_study, read_study
from bayescmp.runner.plan import Plan
from bayescmp.studies import run_plan

MODULE = """
from pathlib import Path
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

Path(__file__).with_name("imported").touch()

class Plain(GaussianNB):
    pass

def scaled(by):
    return make_pipeline(FunctionTransformer(lambda X: X * by), LogisticRegression())

pipeline = scaled(0.1)
"""
STUDY = """
datasets = ["iris"]
analyses = ["scores"]
folds = 2
methods = [
    "mle",
    { estimator = "my_models:Plain", var_smoothing = 0 },
    { estimator = "my_models:scaled", label = "factory", by = 0.1, logisticregression__tol = 0.01 },
    { estimator = "my_models:pipeline", label = "instance", params.logisticregression__tol = 0.01 },
]
"""


class Silent:
    def note(self, *_): ...
    def stage(self, *_): ...
    def advance(self, *_): ...


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_models.py").write_text(MODULE)
    (tmp_path / "study.toml").write_text(STUDY)
    yield tmp_path / "study.toml"
    sys.modules.pop("my_models", None)


def bayescmp(*arguments):
    command = [sys.executable, "-m", "bayescmp", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def check_scores(out):
    loss = pd.read_csv(out / "summary.csv").query("metric == 'log_loss'").set_index("method")
    assert loss["mean"]["Plain (var_smoothing=0)"] == pytest.approx(loss["mean"]["mle"])
    assert loss["mean"]["factory"] == loss["mean"]["instance"] < 0.9


def test_it_runs_in_workers_resumes_and_is_reported_without_being_imported(study):
    out, imported = study.with_name("out"), study.with_name("imported")
    bayescmp("run", study, "--out", out, "--jobs", 2)
    check_scores(out)
    assert "up to date" in bayescmp("run", study, "--out", out)
    assert str(study.parent) not in json.dumps(open_results(out).manifest["methods"])

    imported.unlink()
    reading = "from bayescmp import open_results; open_results('out').summary"
    for command in ["-m", "bayescmp", "report", "out"], ["-c", reading]:
        subprocess.run([sys.executable, *command], cwd=study.parent, check=True)
    assert not imported.exists()

    study.with_name("my_models.py").write_text(MODULE.replace("X * by", "X * by + 1"))
    assert "2 to run, 2 already" in bayescmp("run", study, "--out", out, "--dry-run")


def test_it_runs_on_dask_workers_that_lack_the_module(study):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    http = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=1, **options, **http) as cluster:
        plan, out = Plan(read_study(study)), study.with_name("out")
        study.with_name("my_models.py").unlink()
        assert not run_plan(plan, out, "", Silent(), None, cluster.scheduler_address).failures
    check_scores(out)


def test_a_module_may_not_take_the_name_of_one_in_use(tmp_path):
    (tmp_path / "json.py").write_text("")
    with pytest.raises(UserError, match="Rename yours"):
        make_study({"datasets": "iris", "methods": {"estimator": "json:Mine"}}, folder=tmp_path)


def test_a_table_stays_one_parameter():
    entry = {"estimator": "sklearn.svm:SVC", "class_weight": {"setosa": 2}}
    [contender] = make_study({"datasets": "iris", "methods": [entry]}).contenders
    assert contender.method.estimator({}, 0).class_weight == {"setosa": 2}


def test_a_large_file_in_chunks_refuses_it(tmp_path):
    (tmp_path / "a.csv").write_text("x,class\n" + "1.5,a\n2.5,b\n2.5,a\n1.5,b\n" * 10)
    declared = {"datasets": "a.csv", "stream": True, "methods": {"estimator": "sklearn.svm:SVC"}}
    with pytest.raises(UserError, match=r"SVC: .*--no-stream"):
        run_plan(Plan(make_study(declared, folder=tmp_path)), tmp_path / "out", "", Silent())
