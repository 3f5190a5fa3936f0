"""Studies of rows without a label, from the command line and from Python."""

import numpy as np
import pandas as pd
import pytest

from bayescmp import FrequentistNB, Prior, UserError, compare, open_results

ROWS = 400
# Stool and serology of 162 refugees, and Beta priors, from Joseph, Gyorkos and Coupal (1995).
COUNTS = {(1, 1): 38, (1, 0): 2, (0, 1): 87, (0, 0): 35}
PRIORS = {
    ("stool", "infected"): (4.44, 13.31),
    ("stool", "free"): (3.75, 71.25),
    ("serology", "infected"): (21.96, 5.49),
    ("serology", "free"): (1.76, 4.10),
}
MEDIANS = [0.773, 0.305, 1 - 0.960, 0.888, 1 - 0.697]  # by enumeration: prevalence, then as above


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulated(model_is_right):
    """Where the model is wrong, six columns share a cause that has nothing to do with the class."""
    rng = np.random.default_rng(0)
    y, other = rng.integers(2, size=(2, ROWS))
    shift = 0.9 * y if model_is_right else 3 * other
    X = np.c_[rng.normal(size=(ROWS, 6)) + shift[:, None], rng.normal(size=ROWS) + 2 * y]
    return pd.DataFrame(X).add_prefix("x"), pd.Series(np.array(["well", "sick"])[y], name="label")


def write_tests(folder, negative, positive, header=""):
    words, end = (negative, positive), "," * bool(header)
    rows = "".join(f"{words[a]},{words[b]}{end}\n" * n for (a, b), n in COUNTS.items())
    (folder / "tests.csv").write_text(f"stool,serology{header}\n{rows}")


@pytest.mark.parametrize(
    ("negative", "positive", "header"), [("-", "+", ""), ("neg", "pos", ",status"), ("0", "1", "")]
)
def test_two_tests_and_no_gold_standard(run_command, tmp_path, negative, positive, header):
    write_tests(tmp_path, negative, positive, header)
    (tmp_path / "study.toml").write_text(
        'datasets = "tests.csv"\nunlabelled = "use"\n[prior]\n'
        + "".join(
            f'columns.{test}.classes.{label}.alpha = {{ "{positive}" = {a}, "{negative}" = {b} }}\n'
            for (test, label), (a, b) in PRIORS.items()
        )
    )
    printed = run_command("run study.toml --out out").out
    table = pd.read_csv(tmp_path / "out/tables/parameters.csv").set_index(["method", "name"])
    level = "" if positive == "1" else f" = {positive}"
    names = ["P(infected)", *(f"P({test}{level} | {label})" for test, label in PRIORS)]
    assert table.loc["pymc"].loc[names, "median"].tolist() == pytest.approx(MEDIANS, abs=0.01)
    assert table.loc["mle"].loc[names, "estimate"].isna().all()
    assert "the MLE is not identified" in printed
    assert "The sampler passed its checks." in printed


def test_swapped_labels_open_the_report(run_command, tmp_path):
    write_tests(tmp_path, "-", "+")
    run_command("compare tests.csv --unlabelled use --set prior.class_alpha=a=1,b=1 --out out")
    answer = (tmp_path / "out/report.md").read_text().split("## The answer")[1].strip()
    assert answer.startswith("The sampler failed its checks")
    assert "swap labels" in answer.splitlines()[0]


def test_with_no_labels_the_classes_must_be_named(run_command, tmp_path):
    write_tests(tmp_path, "-", "+")
    assert "must name the classes" in run_command("compare tests.csv --unlabelled use", 2).err


@pytest.mark.parametrize(("model_is_right", "outcome"), [(True, "helped"), (False, "hurt")])
def test_a_sweep_says_what_the_other_rows_did(run_command, tmp_path, model_is_right, outcome):
    X, y = simulated(model_is_right)
    X.join(y).to_csv("rows.csv", index=False)
    printed = run_command(
        "sweep rows.csv --methods smoothed --repeats 2 --set restarts=0 --grid labelled=10,20 "
        "--grid unlabelled=drop,use --out out"
    ).out
    assert f"For smoothed, the unlabelled rows {outcome} " in printed
    assert (tmp_path / "out/figures/labels-against-loss.svg").exists()
    # The fits without those rows are the sweep's own under "drop".
    summary = open_results("out").summary.query("metric == 'log_loss'")
    losses = summary.pivot(index="labelled", columns="unlabelled", values="mean")
    table = pd.read_csv(tmp_path / "out/tables/unlabelled.csv")
    assert table["gain"].tolist() == pytest.approx((losses["drop"] - losses["use"]).tolist())


def test_the_answer_sets_like_against_like():
    X, y = simulated(True)
    methods = ["smoothed", "exact", "map"]
    found = compare(X, y[:60].reindex(X.index), methods, 3, unlabelled="use", restarts=0)
    assert all(len(run.row) == 60 for run in found.scores.runs().values())
    assert "(map)" in found.verdict
    assert "(exact)" not in found.verdict
    assert "exact trained on the labelled rows alone" in found.verdict
    assert found.results.failures.empty


def test_an_unlike_pair_is_called_so():
    X, y = simulated(True)
    methods = {"em": FrequentistNB(1, unlabelled="use", restarts=0), "exact": "exact"}
    verdict = compare(X, y.where(y.index < 60), methods, 3).verdict
    assert "em trained on the unlabelled rows and exact did not" in verdict


def test_stored_cells_depend_on_the_unlabelled_rows(tmp_path):
    X, y = simulated(True)
    keys = [
        compare(
            each, y.where(y.index < 60), ["smoothed"], 3, unlabelled="use", restarts=0
        ).scores.manifest["cells"][0]["key"]
        for each in (X, X.where(X.index.to_series() < 60, 0.0, axis=0))
    ]
    assert keys[0] != keys[1]


def test_a_study_in_which_no_method_could_use_them_is_refused():
    with pytest.raises(UserError, match="affects nothing"):
        compare("iris", methods=["exact"], unlabelled="use")


def test_labels_of_one_class_leave_the_other_to_the_prior():
    X, y = simulated(True)
    positives = y.where((y == "sick") & (y.index < 40))
    prior = Prior(class_alpha={"sick": 1, "well": 1})
    found = compare(X, positives, ["mle", "map"], unlabelled="use", prior=prior)
    shares = found.table("unlabelled_parameters").query("name == 'P(sick)'")["estimate"]
    assert shares.tolist() == pytest.approx([(y == "sick").mean()] * 2, abs=0.06)
    assert found.summary.empty
