"""A family with no closed form goes through every analysis, command and worker."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescmp
from bayescmp import BayesianNB, Dataset, FrequentistNB, UserError, compare, load
from bayescmp.evaluation.checks import predictive_checks
from bayescmp.evaluation.parameters import compare_parameters, parameter_curves
from bayescmp.evaluation.recovery import recovery
from bayescmp.evaluation.sampler import against_exact, calibrate
from bayescmp.likelihoods.family import Declared
from bayescmp.runner.config import make_study
from bayescmp.runner.plan import Plan

MODULE = """
from pathlib import Path
import pymc as pm
from bayescmp import Likelihood

Path(__file__).with_name("imported").touch()

@Likelihood
def laplace(column):
    mu = pm.Normal("mu", column.median, 3 * column.spread)
    return pm.Laplace.dist(mu, pm.HalfNormal("b", column.spread))

def plain(column): ...
"""
RNG = np.random.default_rng(0)
Y = np.arange(120) % 2
X = pd.DataFrame({"heavy": RNG.standard_t(2, 120) + 2 * Y, "plain": RNG.normal(Y)})
MIXED = Dataset.from_arrays(X, Y, {"heavy": "student"})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_families.py").write_text(MODULE)
    X.assign(kind=Y).to_csv("rows.csv", index=False)
    yield tmp_path
    sys.modules.pop("my_families", None)


@pytest.fixture
def run(folder, run_command):
    return run_command


@pytest.fixture(scope="module")
def model():
    return BayesianNB(draws=200, random_state=0).fit(MIXED)


def test_a_default_run_compares_pymc_and_samples_all_the_rows_once(run, monkeypatch):
    sizes, sample = [], Declared.sample

    def counting(self, stats, sampling):
        sizes.append((stats.count.sum(), sampling.draws))
        return sample(self, stats, sampling)

    monkeypatch.setattr(Declared, "sample", counting)
    printed = run("compare rows.csv --family heavy=student --folds 2 --set draws=200 --out out")
    assert sizes.count((120, 200)) == 2  # the other is the plane of `regions`
    for method in "exact", "weighted":
        assert printed.err.count(f"{method} was left out") == 1
    results = bayescmp.open_results("out")
    assert not len(results.failures)
    for table in "learning_curve", "regions", "psis", "ranks", "sampled":
        assert "pymc" in set(results.table(table)["method"])
    for table in "parameters", "checks":
        assert {"heavy", "plain"} <= set(results.table(table)["column"])
    assert "heavy" not in set(results.table("sampled")["column"])
    assert len(results.table("sensitivity"))
    assert np.isfinite(results.table("uncertainty")[["lower", "bootstrap_lower"]]).all(axis=None)
    assert np.isfinite(results.table("psis")["elpd"]).all()


def test_a_method_that_is_asked_for_says_why_it_cannot():
    with pytest.raises(UserError, match="exact: The student family has no conjugate prior"):
        compare(MIXED, methods=["mle", "exact"])


def test_parameters_are_scipys_fit_beside_the_draws(model):
    table = compare_parameters(model).set_index("name")
    nu, mu, sigma = stats.t.fit(X["heavy"][Y == 1])
    names = [f"{name}(heavy | 1)" for name in ("nu", "mu", "sigma")]
    np.testing.assert_allclose(table["mle"][names], [nu, mu, sigma], rtol=1e-3)
    draws = model.posterior_["posterior"]["student_mu"].sel({"class": 1}).to_numpy().ravel()
    row = table.loc["mu(heavy | 1)"]
    assert row["mean"] == pytest.approx(draws.mean())
    assert row["hdi_upper"] - row["hdi_lower"] <= 1.01 * (row["eti_upper"] - row["eti_lower"])
    assert table["shrinkage"].isna().tolist() == (table["family"] == "student").tolist()

    curve = parameter_curves(model, ["mu(heavy | 1)"]).set_index("x")
    assert curve["posterior"].idxmax() == pytest.approx(row["mean"], abs=row["sd"])
    assert curve["prior"].min() > 0.7


def test_predictive_checks_accept_the_tails_that_a_gaussian_cannot_make():
    def worst(dataset):
        table = predictive_checks(dataset).query("column == 'heavy'")
        assert (table["prior_lower"] < table["prior_upper"]).all()
        return table["p_value"].min()

    assert worst(Dataset.from_arrays(X, Y)) < 0.02 < worst(MIXED)


def test_studies_of_conjugate_priors_keep_the_columns_that_have_one(model):
    assert set(recovery(MIXED, [5], 10)["column"]) == {"plain"}
    assert set(against_exact(model)["family"]) == {"class", "gaussian"}
    alone = Dataset.from_arrays(X, Y, "student")
    for study in recovery, calibrate:
        with pytest.raises(UserError, match="no column's family has one"):
            study(alone)


def test_an_own_likelihood_is_the_same_from_arrays_frames_and_files(folder):
    sys.path.insert(0, str(folder))
    from my_families import laplace

    given = {"methods": ["mle"], "folds": 2}
    runs = [
        compare(X.to_numpy(), Y, families={0: laplace}, **given),
        compare(X, Y, families={"heavy": laplace}, **given),
        compare(load("rows.csv", families={"heavy": laplace}), **given),
        compare("rows.csv", families={"heavy": laplace}, **given),
        compare("rows.csv", families={"heavy": "my_families:laplace"}, stream=True, **given),
    ]
    first, *others = (each.log_prob("mle") for each in runs)
    for other in others:
        np.testing.assert_allclose(other, first, atol=0.02)
    assert abs(compare(X, Y, **given).log_prob("mle") - first).max() > 0.5
    assert runs[3].table("columns")["family"].tolist() == ["laplace", "gaussian"]


def test_fit_and_predict_take_an_own_likelihood_by_its_path(run):
    run("fit rows.csv --family heavy=my_families:laplace --set draws=200 --stream --out m.nc")
    assert "--likelihood package.module:laplace" in run("predict m.nc rows.csv", 2).err
    assert "not a Likelihood" in run("predict m.nc rows.csv --likelihood my_families:plain", 2).err
    printed = run("predict m.nc rows.csv --likelihood my_families:laplace --intervals")
    families = {"heavy": sys.modules["my_families"].laplace}
    expected = FrequentistNB(families=families).fit(X, Y).predict_proba(X)[:, 1]
    assert np.abs(pd.read_csv(io.StringIO(printed.out))["p_1"] - expected).mean() < 0.03


def test_a_study_runs_it_in_workers_and_its_report_does_not_import_it(folder):
    (folder / "study.toml").write_text(
        'datasets = "rows.csv"\nanalyses = "scores"\nmethods = ["mle", "map"]\nfolds = 2\n'
        'families = { heavy = "my_families:laplace" }\n'
    )
    command, out = [sys.executable, "-m", "bayescmp"], folder / "out"
    arguments = ["run", folder / "study.toml", "--out", out, "--jobs", "2"]
    subprocess.run([*command, *arguments], cwd=folder.parent, check=True)
    (folder / "imported").unlink()
    subprocess.run([*command, "report", out], check=True)
    assert not (folder / "imported").exists()


def test_a_cells_key_covers_the_declaration(folder):
    def key(module):
        (folder / "my_families.py").write_text(module)
        sys.modules.pop("my_families", None)
        study = make_study({"datasets": "rows.csv", "grid": {"families": ["my_families:laplace"]}})
        return Plan(study).cells[0].key

    assert key(MODULE) == key(MODULE + "# a remark") != key(MODULE.replace("3 *", "2.5 *"))


def test_a_prior_for_another_column_holds_in_every_analysis():
    prior = bayescmp.Prior(columns={1: bayescmp.Prior(mean=9, kappa=50)})
    dataset = Dataset.from_arrays(X.to_numpy(), Y, {0: "student"})
    results = compare(dataset, methods=["map"], folds=2, prior=prior).results
    assert not len(results.failures)
    assert set(results.table("conflict").query("conflict")["column"]) == {"x1"}
    loss = results.table("sensitivity").query("metric == 'log_loss'")["mean"]
    assert loss.iloc[0] < loss.iloc[2]
