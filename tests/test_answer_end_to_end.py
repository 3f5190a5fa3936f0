"""The answer on data made to mislead, from Python, the command line and a study's file."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from bayescmp import UserError, compare, open_results
from bayescmp.cli import app
from bayescmp.reporting.answer import answer

METHODS = ["mle", "smoothed", "exact"]


@pytest.fixture
def copies(tmp_path):
    """Random labels, and each row three times."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.choice(list("abcdefgh"), (40, 12))).add_prefix("c")
    pd.concat([rows.assign(label=["x", "y"] * 20)] * 3).to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


def accuracy(summary):
    return summary.query("metric == 'accuracy' and method == 'exact'")["mean"].item()


def test_python_the_command_and_the_report_give_one_answer(copies, tmp_path):
    text = compare(copies, methods=METHODS, analyses="scores").verdict
    assert "test rows have a twin in training" in text and "--group-copies" in text
    flags = "--methods", ",".join(METHODS), "--analyses", "elpd", "--out", tmp_path / "out"
    sentences = invoke("compare", copies, *flags).partition("\n\n")[2].splitlines()
    assert " ".join(sentences) == text
    top = (
        (tmp_path / "out/report.html").read_text().split('class="answer"')[1].split("</section>")[0]
    )
    assert top.count("<p") - top.count("<path") == len(sentences) and top.count("<svg") == 1
    assert "base_rate" in top


def test_copies_in_one_fold_score_as_chance(copies, tmp_path):
    assert accuracy(compare(copies, methods=["exact"]).summary) > 0.75
    grouped = compare(copies, methods=["exact"], group_copies=True)
    assert accuracy(grouped.summary) < 0.65 and "twin" not in grouped.verdict
    flags = "--methods", "exact", "--analyses", "scores", "--group-copies"
    invoke("compare", copies, *flags, "--out", tmp_path / "flag")
    (tmp_path / "s.toml").write_text('datasets = "a.csv"\nmethods = "exact"\ngroup_copies = true')
    invoke("run", tmp_path / "s.toml", "--jobs", 1, "--out", tmp_path / "toml")
    for name in "flag", "toml":
        assert accuracy(open_results(tmp_path / name).summary) == accuracy(grouped.summary)
    assert "by identical rows" in (tmp_path / "toml/report.md").read_text()


def test_copies_cannot_be_grouped_against_a_test_set_or_in_chunks(copies):
    for other, cause in ({"test": copies}, "no folds"), ({"stream": True}, "Drop --stream"):
        with pytest.raises(UserError, match=cause):
            compare(copies, methods=["exact"], group_copies=True, **other)


def test_the_reference_decides_the_gaps_and_the_file_has_every_pair(tmp_path):
    comparison = compare("iris", methods=METHODS, analyses="scores", reference="smoothed")
    assert "(smoothed)" in answer(comparison.scores)[0] and "(mle)" not in comparison.verdict
    comparison.save(tmp_path)
    assert set(pd.read_csv(tmp_path / "tables/opening-pair.csv")["b"]) == {"smoothed"}
    assert len(pd.read_csv(tmp_path / "tables/gaps.csv")) == 2 * 6  # with the base rate
    assert "against smoothed" in (tmp_path / "figures/gain.svg").read_text()
    with pytest.raises(UserError, match="'forest' is not among the methods"):
        compare("iris", methods=METHODS, reference="forest")


def test_the_base_rate_can_be_the_reference():
    text = compare("iris", methods=["exact"], reference="base_rate").verdict
    assert text.startswith("Bayes (exact) predicts better than the base rate")


def test_a_bayesian_reference_is_still_not_credited_with_smoothing(copies):
    assert "with no Bayes" in compare(copies, methods=METHODS, reference="exact").verdict


def test_noise_has_no_winner():
    rng = np.random.default_rng(0)
    text = compare(rng.normal(size=(40, 300)), ["a", "b"] * 20, [*METHODS, "weighted"], 5).verdict
    assert text.startswith("No method's probabilities")
    assert "predicts better" not in text and "does best" not in text


def test_long_texts_make_maximum_likelihood_fall_back():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{x}" for x in rng.integers(0, 2000, 150)) for _ in range(40)]
    text = compare(pd.DataFrame({"t": texts}), ["a", "b"] * 20, METHODS, families="text").verdict
    assert "(mle) ruled out every class, and fell back on the class shares, for 40 of 40" in text
    assert "predicts better" not in text


def test_a_leaking_column_is_named():
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    X = pd.DataFrame({"age": rng.normal(size=100), "refund": y + rng.random(100) / 2})
    assert compare(X, y, METHODS).verdict.startswith("The column refund alone gives the class away")


@pytest.mark.parametrize(
    ("data", "settings", "name"),
    [
        ("iris", {}, "Shrinking the variances"),
        ("iris", {"variance_smoothing": 0}, "The plug-in estimate"),
        ("li-hang", {}, "Smoothing the counts"),
        ("penguins", {}, "Smoothing counts and variances"),
    ],
)
def test_smoothing_is_named_for_what_it_does_to_these_columns(data, settings, name):
    assert f"{name} (smoothed)" in compare(data, methods=["smoothed"], **settings).verdict.replace(
        name.lower(), name
    )


@pytest.mark.parametrize(("distance", "doubted"), [(3, False), (0, True)])
def test_a_class_of_one_row_does_not_decide_whether_the_base_rate_is_beaten(distance, doubted):
    y = np.array(["typo", *"ab" * 50])
    X = np.random.default_rng(0).normal(distance * (y == "a"))[:, None]
    assert ("base rate" in compare(X, y, ["mle", "exact"]).verdict) == doubted


@pytest.mark.parametrize("rows", [9, 10])  # of 10, the class shares are still smoothed
def test_smoothing_that_changed_nothing_is_not_set_against_bayes(rows):
    methods = ["mle", "smoothed", "exact"]
    text = compare("iris", methods=methods, train_size=rows, variance_smoothing=0).verdict
    assert text.endswith("smoothed makes no practical difference: it matches mle.")
