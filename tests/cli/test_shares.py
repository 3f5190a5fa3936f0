"""`prevalence`, `predict --class-prior`, and `fit` with rows that have no label."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bayescmp import BayesianNB, Dataset, contributions, credible_intervals, load_model, prevalence
from bayescmp.cli import shares

STRONGYLOIDES = """[prior]
columns.stool.classes.sick.alpha = { pos = 4.44, neg = 13.31 }
columns.stool.classes.well.alpha = { pos = 3.75, neg = 71.25 }
columns.serology.classes.sick.alpha = { pos = 21.96, neg = 5.49 }
columns.serology.classes.well.alpha = { pos = 1.76, neg = 4.10 }
"""


def rows(first, second):
    y = np.repeat([0, 1], [first, second])
    x = np.random.default_rng(first).normal(3 * y).round(4)
    return pd.DataFrame({"x": x, "label": np.array(["a", "b"])[y]})


@pytest.fixture
def run(run_command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    rows(50, 50).to_csv("old.csv", index=False)
    rows(10, 70).to_csv("new.csv", index=False)
    pairs = ["pos,pos"] * 38 + ["pos,neg"] * 2 + ["neg,pos"] * 87 + ["neg,neg"] * 35
    Path("tests.csv").write_text("\n".join(["stool,serology", *pairs]))
    Path("prior.toml").write_text(STRONGYLOIDES)
    run_command("fit old.csv --target label --out model.nc")
    return run_command


def frame(printed):
    return pd.read_csv(io.StringIO(printed.out))


def test_the_table_is_that_from_python_with_or_without_a_target(run):
    expected = prevalence(load_model("model.nc"), rows(10, 70)[["x"]], level=0.8, seed=3)
    rows(10, 70)[["x"]].reindex(range(-3, 80)).to_csv("bare.csv", index=False)  # 3 empty rows
    for name in "new.csv", "bare.csv":
        printed = run(f"prevalence model.nc {name} --level 0.8 --seed 3 --out shares.csv").out
        pd.testing.assert_frame_equal(pd.read_csv("shares.csv"), expected, check_dtype=False)
    assert f"{expected['upper'][1]:.4f}" in printed
    assert "From 80 rows: posterior means, with 80% credible intervals." in printed


def test_no_other_file_is_overwritten(run):
    for name in "model.nc", "new.csv":
        before = Path(name).read_bytes()
        assert "not overwritten" in run(f"prevalence model.nc new.csv --out {name}", 2).err
        assert "not overwritten" in run(f"fit old.csv --parameters {name}", 2).err
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("prior", ["b=0.9,a=0.1", "0.1,0.9", "[0.1,0.9]", "uniform", "estimate"])
def test_a_new_class_prior_reaches_every_column(run, prior):
    Path("costs.csv").write_text(",a,b\na,0,5\nb,1,0\n")
    old, new, saved = rows(50, 50), rows(10, 70)[["x"]], Path("model.nc").read_bytes()
    meant = {
        "uniform": "uniform",
        "estimate": list(prevalence(load_model("model.nc"), new).estimate),
    }
    model = BayesianNB("exact", class_prior=meant.get(prior, [0.1, 0.9]))
    prob = model.fit(old[["x"]], old["label"]).predict_proba(new)
    options = "--intervals --contributions --costs costs.csv"
    table = frame(run(f"predict model.nc new.csv --class-prior {prior} {options}"))
    np.testing.assert_allclose(table.iloc[:, 1:7], np.c_[prob, *credible_intervals(model, new)])
    np.testing.assert_allclose(table["log_odds"], contributions(model, new)["log_odds"])
    assert table["prediction"].tolist() == np.where(prob[:, 0] > 1 / 6, "a", "b").tolist()
    assert Path("model.nc").read_bytes() == saved


def test_a_wrong_class_prior_is_refused(run):
    assert "add up to 0.3" in run("predict model.nc new.csv --class-prior a=0.1,b=0.2", 2).err
    assert "class: a, b" in run("predict model.nc new.csv --class-prior a=0.1,c=0.9", 2).err


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_every_batch_counts_alike_where_memory_is_short(form, monkeypatch):
    model = BayesianNB("exact", families="bernoulli").fit(np.eye(2), [0, 1], [1e6, 1e6])
    batches = [Dataset(form(np.eye(2)[[k] * 1000]), np.empty(0)) for k in [0] * 3 + [1] * 9]
    table, used = shares.shares_of(model, batches, notes := [], 0.95, 0)
    assert (used, notes) == (12_000, [])
    assert table["estimate"][0] == pytest.approx(0.25, abs=0.002)
    monkeypatch.setattr(shares, "MOST_BYTES", 50_000)
    table, used = shares.shares_of(model, batches, notes, 0.95, 0)
    assert 1_000 < used < 4_500 and "of the 12,000 rows" in notes[0]
    assert table["estimate"][0] == pytest.approx(0.25, abs=0.03)


def test_two_tests_and_no_gold_standard(run):
    """Joseph, Gyorkos and Coupal (1995). The medians are those of enumeration."""
    printed = run(
        "fit tests.csv --target none --unlabelled use --prior prior.toml --parameters p.csv"
    )
    table = pd.read_csv("p.csv", keep_default_na=False).set_index(["column", "level", "class"])
    expected = {
        ("class", "", "sick"): 0.773,
        ("stool", "pos", "sick"): 0.305,
        ("stool", "neg", "well"): 0.960,
        ("serology", "pos", "sick"): 0.888,
        ("serology", "neg", "well"): 0.697,
    }
    assert table["median"][list(expected)].to_dict() == pytest.approx(expected, abs=0.01)
    assert "median" in printed.out and "Warning" not in printed.err


def test_an_mle_that_is_not_identified_is_not_printed(run):
    line = "fit tests.csv --target none --set unlabelled=use --method mle --out mle.nc"
    printed = run(f"{line} --prior prior.toml")
    assert "The MLE is not identified" in printed.err and "0." not in printed.out
    assert "not identified" in run("predict mle.nc tests.csv").err
    assert "not identified" in run("prevalence mle.nc tests.csv", 2).err
    assert "name the classes" in run(line, 2).err


def test_swapped_labels_fail_the_checks(run):
    line = "fit tests.csv --target none --unlabelled use --set prior.class_alpha=a=1,b=1"
    assert run(f"{line} --set draws=100").err.count("failed its checks") == 1
    assert "Choose from: mle" in run(f"{line} --method exact", 2).err


def test_without_a_model_file_the_parameters_and_notes_are_printed(run):
    assert "parent_level" in run("fit li-hang --family categorical --set structure=tan").out
    printed = run("fit li-hang --family categorical --set structure=lda")
    assert printed.err.count("so the model is naive Bayes") == 1


def test_one_labelled_class_needs_the_others_named(run):
    table = rows(30, 30)
    table.assign(label=table["label"].where(table.index < 9)).to_csv("one.csv", index=False)
    line = "fit one.csv --target label --unlabelled use --method mle"
    assert "only one class, so name the classes" in run(line, 2).err
    assert "classes a, b." in run(f"{line} --set prior.class_alpha=a=1,b=1").out
