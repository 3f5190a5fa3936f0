"""Priors by name in studies: TOML, flags and `compare`, their cache keys and their analyses."""

import shlex
import tomllib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from bayescmp import (
    BayesianNB,
    Prior,
    UserError,
    compare,
    load,
    load_model,
    open_results,
    prior_from,
)
from bayescmp.cli import app
from bayescmp.methods.table import make_estimator
from bayescmp.runner.config import make_study
from bayescmp.runner.plan import Plan

PRIOR = Prior(
    class_alpha={"alpha": 2, "not.ill": 18},
    columns={
        "blood.fat mg": Prior(mean=240, kappa=20),
        ("chest pain", "alpha"): Prior(alpha={"yes": 30, "no": 10, "un.sure": 2}),
        ("note", "not.ill"): Prior(alpha={"fine": 9}),
    },
)
TOML = """
datasets = ["iris"]
[prior]
class_alpha = { alpha = 2, "not.ill" = 18 }
columns."blood.fat mg" = { mean = 240, kappa = 20 }
columns."chest pain".classes.alpha = { alpha = { yes = 30, no = 10, "un.sure" = 2 } }
columns.note.classes."not.ill".alpha.fine = 9
"""
TYPED = {
    "prior.class_alpha": "alpha=2,not.ill=18",
    "prior.columns.blood.fat mg.mean": "240",
    'prior.columns."blood.fat mg".kappa': "20",
    "prior.columns.chest pain.classes.alpha.alpha": "{yes = 30, no = 10}",
    "prior.columns.chest pain.classes.alpha.alpha.un.sure": "2",
    "prior.columns.note.classes.not.ill.alpha.fine": "9",
}
FLAGS = " ".join(f"--set {shlex.quote(f'{key}={value}')}" for key, value in TYPED.items())


@pytest.fixture
def heart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, k = np.random.default_rng(0), np.arange(60) % 2
    columns = {"blood.fat mg": rng.normal(5 + k), "age": rng.normal(50 + 5 * k, 5)}
    columns["chest pain"] = rng.choice(["yes", "no"], 60)
    columns["note"] = [" ".join(rng.choice(["fine", "sore", "tired", "weak"], 4)) for _ in k]
    pd.DataFrame(columns).assign(state=np.array(["alpha", "not.ill"])[k]).to_csv(
        "h.csv", index=False
    )
    return load("h.csv", target="state", families={"note": "text"})


def run(command):
    arguments = [*shlex.split(command), "--target", "state", "--family", "note=text"]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def prior_of(study):
    return make_estimator("exact", study.settings).prior


def test_toml_flags_and_python_say_the_same():
    assert prior_of(make_study(tomllib.loads(TOML))) == PRIOR
    assert prior_of(make_study({"datasets": ["iris"]}, TYPED)) == PRIOR
    assert prior_of(make_study({"datasets": ["iris"], "prior": PRIOR})) == PRIOR
    assert prior_of(make_study({"datasets": ["iris"], "prior": PRIOR.given})) == PRIOR
    changed = make_study(tomllib.loads(TOML), {"prior.columns.blood.fat mg.mean": "5"})
    assert prior_of(changed).columns["blood.fat mg"] == Prior(mean=5, kappa=20)


def test_a_swept_name_changes_the_cells_of_the_methods_that_read_it():
    typed = {"grid.prior.columns.a.b.mean": "1,2", "methods": "mle,exact", "analyses": "scores"}
    plan = Plan(make_study({"datasets": ["iris"]}, typed))
    for label, count in ("exact", 2), ("mle", 1):
        assert len({cell.key for cell in plan.cells if cell.label == label}) == count


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"prior.columns.age.maen": "1"}, "Did you mean 'mean'"),
        ({"prior.columns.age.kappa": "-1"}, "above 0"),
        ({"prior.columns.age.class_alpha": "1"}, "outer Prior"),
        ({"prior.columns.age": "3"}, "Name a field"),
        ({"prior.columns": "3"}, "a table of priors"),
        ({"prior.columns.age.mean": "1", "methods": "mle"}, "affects nothing"),
        ({"prior.discount": "0.5"}, "prior.from"),
        ({"prior.from": "absent.nc"}, "Cannot read the model"),
        ({"grid.prior.discount": "0.5,1"}, "a method of its own"),
    ],
)
def test_mistakes_in_settings_are_named(typed, message):
    with pytest.raises(UserError, match=message):
        make_study({"datasets": ["iris"]}, typed)


@pytest.mark.parametrize("stream", ["", "--stream"])
def test_the_command_line_fits_scores_and_checks_names(heart, stream):
    assert run(f"fit h.csv --out m.nc {FLAGS} {stream}").exit_code == 0
    expected = BayesianNB("exact", PRIOR).fit(heart).predict_proba(heart)
    assert_allclose(load_model("m.nc").predict_proba(heart), expected)
    scoring = f"compare h.csv --methods exact --analyses scores --out r {FLAGS} {stream}"
    assert run(scoring).exit_code == 0
    in_python = compare(heart, methods={"exact": BayesianNB("exact", PRIOR)})
    assert_allclose(open_results("r").summary["mean"], in_python.summary["mean"])
    with pytest.raises(UserError, match="Did you mean 'fine'"):
        run(f"fit h.csv --out m.nc --set prior.columns.note.alpha.fien=2 {stream}")


def test_a_saved_model_is_the_prior_of_a_fit_or_of_one_method(heart):
    assert run("fit h.csv --out old.nc").exit_code == 0
    assert (
        run("fit h.csv --out new.nc --set prior.from=old.nc --set prior.discount=0.5").exit_code
        == 0
    )
    prior = prior_from(load_model("old.nc"), 0.5)
    assert load_model("new.nc").prior == prior
    named = {"method": "exact", "prior": {"from": "old.nc", "discount": 0.5}}
    scores = compare(heart, methods={"named": named, "given": BayesianNB("exact", prior)})
    assert_allclose(scores.log_prob("named"), scores.log_prob("given"))


def test_a_name_is_checked_before_any_work(heart):
    with pytest.raises(UserError, match="Did you mean 'age'"):
        compare(heart, methods=["mle"], prior=Prior(columns={"aeg": Prior(mean=1)}))


def test_an_estimator_that_is_refitted_may_name_a_level_that_a_fold_lacks():
    X = pd.DataFrame({"pain": ["rare", *["yes", "no"] * 6]})
    y, prior = np.arange(13) % 2, Prior(columns={"pain": Prior({"rare": 5})})
    methods = {"merged": BayesianNB("exact", prior)}
    methods["refitted"] = BayesianNB("exact", prior, families="categorical")
    scores = compare(X, y, methods, folds=3)
    assert_allclose(scores.log_prob("refitted"), scores.log_prob("merged"))


def test_a_named_field_can_be_tuned(heart):
    tune = {"prior": {"columns": {"age": {"classes": {"alpha": {"mean": [80, 50]}}}}}}
    method = {"method": "exact", "prior.columns.age.kappa": 100, "tune": tune}
    assert set(compare(heart, methods=[method], folds=3).table("tuning")["value"]) == {"50.0"}


def test_every_analysis_takes_the_prior_and_the_report_shows_the_conflict(heart, tmp_path):
    quick = {"recovery.sizes": [5], "recovery.repeats": 200, "calibration.repeats": 2}
    methods = ["exact", "weighted"]
    study = compare(heart, methods=methods, folds=3, prior=PRIOR, analyses="all", **quick)
    report = study.save(tmp_path / "out").with_suffix(".md").read_text()
    assert study.results.failures.empty
    assert "The data conflict with the prior" in report
    assert "prior.columns.chest pain.classes.alpha.alpha = " in report
    assert "weighted ignores the priors" in report
    checks = study.table("checks").set_index(["column", "class", "statistic"])
    assert checks["prior_lower"]["blood.fat mg", "alpha", "mean"] > 200
    assert checks["prior_lower"]["note: fine", "not.ill", "probability"] > 0.4
    credible = study.table("recovery").query("truth == 'prior' and interval == 'credible'")
    assert credible["coverage"].between(0.88, 1).all()


def test_a_prior_is_strengthened_about_its_centre():
    prior = Prior({"a": 2}, columns={"x": Prior(mean=3, kappa=2), "y": Prior({"b": 4})})
    columns = {"x": Prior(mean=3, kappa=20), "y": Prior({"b": 40})}
    assert prior.scaled(10) == Prior({"(others)": 10, "a": 20}, 10, None, 1, 10, None, columns)


def test_conflict_passes_over_a_family_with_priors_of_its_own():
    prior = Prior(columns={("sex", "Adelie"): Prior({"female": 400})})
    penguins = load("penguins", families={"body_mass_g": "student"})
    table = compare(penguins, methods=["base_rate"], prior=prior).table("conflict")
    assert set(table["column"][table["conflict"]]) == {"sex"}
