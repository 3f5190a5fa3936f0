"""What the verdict may and may not say, on predictions made to tempt it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_expit

from bayescmp.analysis.scored import Scored
from bayescmp.analysis.verdict import verdict
from bayescmp.reporting.answer.cast import Cast
from bayescmp.reporting.answer.caveats import Doubt, Kind
from bayescmp.reporting.answer.verdict import fitted


def run(skill=1.0, sureness=1.0, rows=1000, seed=0, **more):
    """Two classes. With a `sureness` of 1 the probabilities are calibrated."""
    truth, every = np.arange(rows) % 2, np.arange(rows)
    evidence = skill * (2 * truth - 1) + np.random.default_rng(seed).normal(size=rows)
    log_prob = log_expit(np.outer(2 * skill * sureness * evidence, [-1, 1]))
    return Scored(log_prob, truth, every, every * 10 // rows, np.array(["a", "b"]), 1, 0.1, **more)


def test_losing_to_the_base_rate_comes_first_and_admits_the_accuracy():
    first, second, *_ = verdict({"mle": run(sureness=12), "exact": run(sureness=8)})
    assert first.startswith("No method's probabilities beat the base rate")
    assert f"against {np.log(2):.3f}, though exact is more accurate" in first
    assert "predicts better" not in second


def test_only_the_methods_that_lose_to_the_base_rate_are_named():
    first = verdict({"mle": run(sureness=12), "exact": run()})[0]
    assert first.startswith("The probabilities of maximum likelihood (mle) do not beat")


def test_a_method_that_fell_back_is_not_crowned():
    sentences = verdict({"mle": run(0.1, impossible=926), "exact": run(sureness=12)})
    text = " ".join(sentences)
    assert "fell back on the class shares, for 926 of 1,000 rows" in sentences[1]
    assert re.search(r"\(mle\) leads Bayes \(exact\) largely by guessing.* less accurate", text)
    assert "predicts better" not in text


def test_constant_probabilities_are_not_crowned():
    runs = {"mle": run(sureness=12), "exact": run(sureness=8), "weighted": run(sureness=1e-9)}
    text = " ".join(verdict(runs))
    assert "(weighted) gives every row almost the same probabilities" in text
    assert "does best" not in text


def test_a_loss_in_accuracy_is_told_in_the_winners_sentence():
    runs = {"mle": run(1.3, sureness=8), "exact": run(1.0)}
    (winner,) = (text for text in verdict(runs) if "predicts better" in text)
    ours, theirs = (f"{runs[label].correct.mean():.1%}" for label in ("exact", "mle"))
    assert winner.endswith(f", but it is less accurate ({ours} against {theirs}).")


@given(st.floats(1, 6), st.floats(1, 6), st.sampled_from([20, 60, 400]), st.integers(0, 99))
def test_a_win_never_stands_beside_an_interval_that_holds_zero(first, second, rows, seed):
    sureness = {"mle": first, "smoothed": 2, "exact": second, "weighted": 1}
    sentences = verdict({name: run(1, each, rows, seed) for name, each in sureness.items()})
    assert len(sentences) <= 5 and not any(". " in text for text in sentences)
    for text in sentences:
        if re.search("predicts better|does best[:,] (?!perhaps)", text):
            assert float(re.search(r"interval (\S+) to", text)[1]) > 0


def test_smoothing_gets_its_due():
    runs = {"mle": run(sureness=3), "exact": run(), "laplace": run()}
    opening, credit = verdict(runs, {"laplace": "smoothed"})
    assert opening.startswith("Bayes (exact) predicts better")
    assert credit.endswith("(laplace) gives the very same probabilities as exact, with no Bayes.")


def test_the_share_of_the_gain_that_needs_no_bayes_is_given():
    runs = {"mle": run(sureness=3), "smoothed": run(sureness=2), "exact": run()}
    mle, smoothed, exact = (-each.rows.log_truth.mean() for each in runs.values())
    assert f"gets {(mle - smoothed) / (mle - exact):.0%} of that gain" in verdict(runs)[1]


def test_a_win_over_maximum_likelihood_alone_is_not_credited_to_bayes():
    assert "add the method smoothed" in verdict({"mle": run(sureness=3), "exact": run()})[1]


def test_bayes_must_beat_the_best_frequentist():
    sureness = {"mle": 3, "smoothed": 2.5, "exact": 2, "calibrated": 1}
    credit = verdict({name: run(sureness=each) for name, each in sureness.items()})[1]
    assert "(calibrated) needs no Bayes, and leads exact" in credit


def test_weights_are_not_credited_with_calibrating():
    runs = {"mle": run(sureness=3), "exact": run(sureness=3), "weighted": run()}
    assert "does best, partly by calibrating" in verdict(runs)[-1]
    assert (
        "does best" not in " ".join(verdict(runs | {"calibrated": run()})).split("(weighted)")[-1]
    )


def test_a_users_classifier_is_of_neither_school_and_keeps_its_spelling():
    sentences = verdict({"mine": run(2), "mle": run(), "exact": run(sureness=1.01)})
    assert "mine" not in sentences[0] and sentences[-1].startswith("mine does best: it leads")


def test_methods_that_are_all_too_sure_are_told_what_to_try():
    runs = {"mle": run(0.9, sureness=3.5), "exact": run(0.9, sureness=3.5)}
    assert any("try the method calibrated, weighted or stacked" in text for text in verdict(runs))


def test_a_real_gap_near_the_edge_of_equivalence_is_only_a_lead():
    runs = {"mle": run(sureness=1.34, rows=20_000), "exact": run(rows=20_000)}
    assert "perhaps by too little to matter" in verdict(runs)[0]


def test_however_many_the_doubts_the_verdict_keeps_its_place():
    doubts = [Doubt(kind, kind.name) for kind in reversed(Kind)]
    said = [each.text for each in fitted(Cast({}), doubts, ["pair", "credit"], ["best"])]
    assert said == ["INCOMPLETE.", "NEW_CLASSES.", "SHARED_GROUPS.", "Pair.", "Credit."]


def test_two_rows_get_no_verdict():
    runs = {"mle": run(0.1, rows=2), "exact": run(5, rows=2), "weighted": run(9, rows=2)}
    (only,) = verdict({x: replace(each, split=np.arange(2)) for x, each in runs.items()})
    assert only.startswith("No verdict can rest on 2 held-out rows")


def test_a_tiny_table_counts_its_rows():
    runs = {"mle": run(1, rows=17), "exact": run(2, rows=17)}
    right = [each.correct.sum() for each in runs.values()]
    assert f"{right[1]} of 17 rows right against {right[0]}" in " ".join(verdict(runs))


@pytest.mark.parametrize("label", ["mle", "mine"])
def test_one_method_gives_its_scores(label):
    assert f"{run().correct.mean():.1%}; there is no other" in verdict({label: run()})[0]
