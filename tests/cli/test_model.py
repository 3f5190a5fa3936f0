import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from bayescmp import BayesianNB, contributions, credible_intervals, load, load_model, save_model


@pytest.fixture
def run(run_command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    penguins = load("penguins")
    penguins.X.assign(species=penguins.y).to_csv("rows.csv", index=False)
    run_command("fit rows.csv --target species --out model.nc")
    return run_command


def frame(printed):
    return pd.read_csv(io.StringIO(printed.out))


def test_predictions_are_scikit_learns(run):
    run("fit wine --method mle --out models/wine.nc")
    table, wine = frame(run("predict models/wine.nc wine")), load("wine")
    theirs = GaussianNB(var_smoothing=0).fit(wine.X, wine.y)
    assert list(table) == ["prediction", *(f"p_{name}" for name in theirs.classes_)]
    assert table["prediction"].tolist() == theirs.predict(wine.X).tolist()
    np.testing.assert_allclose(table.iloc[:, 1:], theirs.predict_proba(wine.X), atol=1e-7)


def test_columns_are_matched_by_name_and_every_row_keeps_its_place(run):
    rows = pd.read_csv("rows.csv").drop(columns="species")[::-1]
    rows.iloc[5] = None
    rows.iloc[:, ::-1].assign(extra="x").to_csv("new.csv", sep=";", index=False)
    expected = frame(run("predict model.nc rows.csv"))[::-1].reset_index(drop=True)
    found = frame(printed := run("predict model.nc new.csv"))
    assert "1 row with no values" in printed.err
    pd.testing.assert_frame_equal(found.drop(5), expected.drop(5))
    assert found.iloc[5, 1:].tolist() == pytest.approx(np.array([153, 69, 125]) / 347)


def test_intervals_and_contributions_are_those_from_python(run):
    table = frame(run("predict model.nc rows.csv --level 0.8 --seed 2 --contributions"))
    model, X = load_model("model.nc"), load("penguins").X
    bounds = np.hstack(credible_intervals(model, X, 0.8, seed=2))
    np.testing.assert_allclose(table.filter(regex="^(lower|upper)_"), bounds)
    pd.testing.assert_frame_equal(table.iloc[:, 10:], contributions(model, X), check_dtype=False)


def test_settings_reach_the_model(run):
    run("fit iris --out model.nc --set prior.kappa=3 --class-prior uniform")
    model = load_model("model.nc")
    assert (model.inference, model.prior.kappa, model.class_prior) == ("exact", 3, "uniform")


def test_failed_sampler_checks_are_shown_by_both_commands(run):
    fitting = run("fit iris --method pymc --out few.nc --set draws=20")
    assert "Bulk ESS" in fitting.err
    assert "Bulk ESS" in run("predict few.nc iris").err


def test_costs_change_the_decision_but_not_the_probabilities(run, tmp_path):
    costs = "true,Adelie,Chinstrap,Gentoo\nAdelie,0,1,1\nChinstrap,99,0,99\nGentoo,1,1,0\n"
    (tmp_path / "costs.csv").write_text(costs)
    plain, careful = (
        frame(run(f"predict model.nc rows.csv {x}")) for x in ("", "--costs costs.csv")
    )
    assert careful.iloc[:, 1:].equals(plain.iloc[:, 1:])
    assert (careful["prediction"][careful["p_Chinstrap"] > 0.02] == "Chinstrap").all()
    assert not careful["prediction"].equals(plain["prediction"])


def test_labels_stay_text(run):
    labels = ['say "a", b', "=1+1", "好/坏"]
    pd.DataFrame({"x": np.arange(12) + 0.5, "y": np.repeat(labels, 4)}).to_csv(
        "odd.csv", index=False
    )
    run("fit odd.csv --target y --keep x --out odd.nc")
    table = frame(run("predict odd.nc odd.csv"))
    assert table["prediction"].unique().tolist() == [labels[0], "'=1+1", labels[2]]
    assert list(table)[1:] == [f"p_{label}" for label in sorted(labels)]


def test_a_new_level_is_left_out_with_a_note(run):
    rows = pd.read_csv("rows.csv")[:2]
    rows.assign(island="Atlantis").to_csv("new.csv", index=False)
    rows.assign(island=None).to_csv("blank.csv", index=False)
    printed = run("predict model.nc new.csv")
    assert printed.out == run("predict model.nc blank.csv").out
    assert "2 cells" in printed.err
    assert "Atlantis" in printed.err


def test_a_model_fitted_in_python_predicts_a_file(run):
    rows = pd.read_csv("rows.csv").assign(heavy=lambda rows: rows["body_mass_g"] > 4000)
    X = rows.drop(columns="species").astype({"year": "category"})
    X.to_csv("new.csv", index=False)
    model = BayesianNB("exact").fit(X, rows["species"])
    save_model(model, "frame.nc")
    found = frame(run("predict frame.nc new.csv"))
    np.testing.assert_allclose(found.iloc[:, 1:], model.predict_proba(X), atol=1e-12)
    numbers = X.select_dtypes("float").dropna().to_numpy()
    save_model(model := BayesianNB("exact").fit(numbers, np.arange(len(numbers)) % 2), "array.nc")
    np.savetxt("bare.csv", numbers, delimiter=",")
    found = frame(run("predict array.nc bare.csv"))
    np.testing.assert_allclose(found.iloc[:, 1:], model.predict_proba(numbers), atol=1e-12)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit rows.csv --target species --out rows.csv", "not overwritten"),
        ("fit iris --out rows.csv/new.nc", "not a folder"),
        ("fit iris --out new.nc --method exakt", "Did you mean 'exact'"),
        ("fit iris --out new.nc --set smoothing=2", "has no setting smoothing"),
        ("fit iris --out new.nc --set prior.alpha=0", "above 0"),
        ("fit rows.csv --out new.nc --method weighted --stream", "all the rows at once"),
        ("compare rows.csv --target species --methods weighted --stream", "all the rows at once"),
        ("compare rows.csv --target species --folds loo --stream", "Only k-fold"),
        ("predict rows.csv model.nc", "not a bayescmp model"),
        ("predict model.nc iris", "missing: island"),
        ("predict model.nc rows.csv --level 95", "between 0 and 1"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(run, tmp_path, command, message):
    before = (tmp_path / "rows.csv").read_bytes()
    printed = run(command, status=2)
    assert message in printed.err
    assert not printed.out
    assert (tmp_path / "rows.csv").read_bytes() == before


def test_streamed_commands_give_the_results_in_memory(run):
    run("fit rows.csv --target species --stream --out streamed.nc")
    tables = [frame(run(f"predict {name}.nc rows.csv")) for name in ("streamed", "model")]
    pd.testing.assert_frame_equal(*tables)
    compare = "compare rows.csv --target species --methods mle,exact"
    assert "no other analyses" in run(f"{compare} --stream --out a").err
    run(f"{compare} --analyses scores --out b")
    pd.testing.assert_frame_equal(pd.read_csv("a/summary.csv"), pd.read_csv("b/summary.csv"))


def test_a_closed_pipe_ends_quietly(run):
    pd.concat([pd.read_csv("rows.csv")] * 100).to_csv("long.csv", index=False)
    command = [sys.executable, "-m", "bayescmp", "predict", "model.nc", "long.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_boolean_column_from_python_is_read_from_a_file(run):
    X = pd.DataFrame({"flag": [True, True, False, False, True], "x": [1.0, 2.0, 3.5, 4.0, 2.5]})
    model = BayesianNB("exact", families={"flag": "bernoulli"}).fit(X, list("aabbb"))
    save_model(model, "flags.nc")
    X.to_csv("new.csv", index=False)
    found = frame(run("predict flags.nc new.csv"))
    np.testing.assert_allclose(found.iloc[:, 1:], model.predict_proba(X))


def test_costs_may_have_a_trailing_separator(run, tmp_path):
    rows = [",Adelie,Chinstrap,Gentoo", "Adelie,0,1,1", "Chinstrap,50,0,50", "Gentoo,1,1,0"]
    (tmp_path / "clean.csv").write_text("\n".join(rows))
    (tmp_path / "saved.csv").write_text("".join(f"{row},,\n" for row in rows))
    command = "predict model.nc rows.csv --costs"
    assert run(f"{command} saved.csv").out == run(f"{command} clean.csv").out


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("text/spam.csv", None),
        ("text/SMSSpamCollection", None),
        ("text/ReutersGrain-test.arff", None),
        ("tables/penguins_raw.csv", "Species"),
        ("tables/titanic3.xlsx", "survived"),
        ("textbook/watermelon3_gbk.csv", "last"),
        ("uci/zoo.arff", None),
    ],
)
def test_a_public_file_is_predicted_as_it_was_fitted(name, target, run, public_data):
    shutil.copyfile(public_data / name, path := Path(name).name)
    run(f"fit {path} --out public.nc" + (f" --target {target}" if target else ""))
    dataset = load(path, target)
    expected = BayesianNB("exact").fit(dataset).predict_proba(dataset.X)
    found = frame(run(f"predict public.nc {path}")).iloc[: len(expected), 1:]
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["tables/bank.csv", "text/spam.csv"])
def test_sampling_agrees_with_the_closed_form_on_public_files(name, public_data):
    dataset = load(public_data / name)
    exact, sampled = (
        BayesianNB(method).fit(dataset).predict_proba(dataset.X) for method in ("exact", "pymc")
    )
    assert np.abs(exact - sampled).mean() < 0.01


def test_explain_prints_each_rows_working_and_keeps_text_as_text(run):
    Path("mail.csv").write_text("text,kind\nthe free prize,=spam\nthe lunch,ham\nat lunch,ham\n")
    run("fit mail.csv --target kind --family text=text --stop-words english --out mail.nc")
    Path("new.csv").write_text("text\nthe free zebra\nlunch\n")
    table = frame(run("predict mail.nc new.csv --explain"))
    assert table.query("row == 1")["value"].dropna().tolist() == ["free", "zebra"]
    found = table.query("factor == '(probability)'")["p_ham"].tolist()
    assert found == pytest.approx(frame(run("predict mail.nc new.csv"))["p_ham"].tolist())
    Path("new.csv").write_text(Path("rows.csv").read_text()[:400].replace("Torgersen", "=1+1"))
    assert ",'=1+1," in run("predict model.nc new.csv --explain").out
    assert "table of its own" in run("predict model.nc new.csv --explain --intervals", 2).err
