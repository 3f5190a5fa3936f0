import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gmean, ttest_1samp

from bayescmp.reporting.answer import Answer, answer
from bayescmp.reporting.document import Paragraph, walk
from bayescmp.reporting.sections import findings
from bayescmp.reporting.views import StudyView

SETS = [f"set{number}" for number in range(8)]


def said(results):
    return " ".join(answer(results))


def losses(results):
    return results.summary.query("metric == 'log_loss'")


def fits(r_hat):
    numbers = {"parameters": 9, "draws": 4000, "r_hat": r_hat, "divergences": 0}
    sizes = {"ess_bulk": [3000.0, 2500.0], "ess_tail": [1800.0, 2100.0]}
    texts = {
        "sampler": "NUTS",
        "closed_form": "",
        "problems": np.where(np.array(r_hat) > 1.01, "R-hat", ""),
    }
    return {"pymc": {"diagnostics": pd.DataFrame({"split": [0, 1]} | numbers | sizes | texts)}}


def further(results):
    """The findings that the report gives below the answer."""
    study = StudyView(results)
    sections = findings.of_study(Answer(study)) or findings.of_one(study.cases[0])
    return " ".join(x.text for x in walk(sections[0]) if isinstance(x, Paragraph))


def test_the_first_sentence_names_the_winner_and_its_margin(invented):
    results = invented({"mle": 1, "exact": 2})
    worse, better = losses(results)["mean"]
    assert answer(results)[0].startswith(
        "Bayes (exact) predicts better than maximum likelihood (mle): its log loss is lower by "
        f"{worse - better:.3f} (95% interval"
    )


def test_methods_that_coincide_are_named_and_neither_wins(invented):
    results = invented({"smoothed": 1, "exact": 1})
    assert "coincide" in said(results) and "predicts better" not in said(results)
    assert "smoothed and exact coincide" in further(results)


def test_the_margin_is_that_of_every_seed_together(invented):
    results = invented({"mle": 1, "exact": 2}, seeds=(0, 1, 2))
    worse, better = losses(results)["mean"]
    assert f"{worse - better:.3f}" in answer(results)[0]


@pytest.mark.parametrize("datasets", [SETS[:1], SETS])
def test_a_lone_method_is_compared_with_nothing(invented, datasets):
    assert "no other method" in answer(invented({"mle": 1}, datasets))[0]


def test_failed_cells_are_admitted_first(invented):
    first = answer(invented({"mle": 1, "exact": 2, "map": None}))[0]
    assert first == "This answer is incomplete: map failed once."
    (only,) = answer(invented({"mle": None}, grid={"smoothing": [1, 2]}))
    assert "mle failed 2 times" in only


def test_a_failed_sampler_comes_first_and_a_sound_one_further_down(invented):
    skill = {"mle": 1, "pymc": 2}
    sound = invented(skill, tables=fits([1.002, 1.004]))
    assert "sampler" not in said(sound)
    assert all(part in further(sound) for part in ("can be trusted", "1.004", "1,800"))
    unsound = invented(skill, tables=fits([1.002, 1.3]))
    assert answer(unsound)[0].startswith("The sampler failed a check in 1 of 2 fits of pymc")
    assert "R-hat reaches 1.300" in further(unsound) and "trusted" not in further(unsound)


def test_a_sweep_says_where_a_key_is_best_and_whom_it_does_not_affect(invented):
    skill = {"mle": 1.9, "smoothed": lambda _, at: 2 - abs(np.log10(at["smoothing"]))}
    results = invented(skill, grid={"smoothing": [10, 0.1, 1]})
    text = said(results)
    assert text.startswith("At smoothing = 1, ")
    assert "mle has the lowest log loss at 2 of the 3 settings swept; smoothed at 1" in text
    assert "smoothing goes from 0.1 to 10" in text
    assert f"a low of {losses(results)['mean'].min():.3f} at 1." in text
    assert "leaves mle unchanged" in further(results)


def test_a_sweep_of_the_data_is_answered_where_the_methods_differ_most(invented):
    skill = {"mle": lambda _, at: 2 - 10 / at["knobs.rows"], "exact": 2}
    first = answer(invented(skill, grid={"knobs.rows": [100, 10]}))[0]
    assert first.startswith("At knobs.rows = 10, where the methods differ most, Bayes (exact)")


def test_scores_on_different_folds_are_not_compared(invented):
    skill = {"mle": lambda _, at: at["folds"] / 5, "exact": lambda _, at: at["folds"] / 3}
    results = invented(skill, grid={"folds": [5, 10]})
    assert said(results).startswith("At folds = 5, ")
    assert "folds goes" not in said(results) + further(results)


def test_many_datasets_are_summed_up_by_the_geometric_mean(invented):
    results = invented({"mle": lambda name, _: 2.2 if name == "set0" else 1, "exact": 2}, SETS)
    by_dataset = losses(results).pivot(index="dataset", columns="method", values="mean")
    ratios = by_dataset["exact"] / by_dataset["mle"]
    upper, lower = 1 - np.exp(ttest_1samp(np.log(ratios), 0).confidence_interval())
    assert said(results).startswith(
        "Over 8 datasets, Bayes (exact) predicts better than maximum likelihood (mle): its log "
        f"loss is lower by {1 - gmean(ratios):.0%} (95% interval {lower:.0%} to {upper:.0%})"
    )
    assert "exact ranks best in log loss, and is lowest or tied on 7 of them" in further(results)


def test_few_datasets_are_each_tested_alone(invented):
    results = invented({"mle": lambda name, _: 3 if name == "set1" else 1, "exact": 2}, SETS[:2])
    assert "clearly lower log loss on set0 and higher on set1" in answer(results)[0]
    means = losses(results).groupby("method")["mean"].agg(gmean)
    assert f"{means['exact']:.3f} for exact" in further(results)


def test_a_study_names_the_datasets_on_which_nothing_was_learnt(invented):
    skill = {"mle": lambda name, _: name != "set2", "exact": lambda name, _: 2 * (name != "set2")}
    assert answer(invented(skill, SETS))[0].startswith("On set2, no method's probabilities beat")


def test_a_method_gains_no_rank_by_failing_on_a_dataset(invented):
    skill = {"mle": 1, "exact": lambda name, _: None if name == "set3" else 2}
    assert answer(invented(skill, SETS))[1].startswith("Over the 7 datasets that could be")


def test_a_method_that_suits_few_datasets_does_not_shrink_the_ranking(invented):
    skill = {"mle": 1, "exact": 2, "complement": lambda name, _: 3 if name == "set0" else None}
    assert answer(invented(skill, SETS))[1].startswith("Over 8 datasets, Bayes (exact) predicts")


def test_a_tie_across_datasets_has_no_winner(invented):
    results = invented({"smoothed": 1, "exact": 1}, SETS)
    assert "coincide" in answer(results)[0] and "share the best" in further(results)


@given(st.sampled_from([1, 2, 6]), st.sampled_from([0, 1, 2]), st.integers(0, 999))
def test_any_pattern_of_failures_has_an_answer(invented, datasets, keys, seed):
    rng = np.random.default_rng(seed)
    share = rng.random()

    def skill(*_):
        return None if rng.random() < share else rng.integers(1, 3)

    grid = dict([("smoothing", [0.1, 1.0]), ("folds", [5, "loo"])][:keys])
    results = invented(dict.fromkeys(["mle", "exact"], skill), SETS[:datasets], grid, rows=30)
    text = said(results)
    assert ("incomplete" in text) == (len(results.failures) > 0)
    assert "nan" not in text
    assert 1 <= len(answer(results)) == text.count(". ") + 1 <= 5


def test_the_answer_does_not_import_matplotlib():
    code = "import sys, bayescmp.reporting.answer; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_one_dataset_and_many_climb_the_same_ladder(invented):
    skill = {"mle": 1, "smoothed": 1.5, "exact": 2, "hierarchical": 2.5}
    for datasets in SETS[:1], SETS:
        text = further(invented(skill, datasets)).lower()
        steps = "regularising", "the prior together with integration", "learning the priors"
        assert sorted(steps, key=text.index) == list(steps)


@pytest.mark.parametrize(("mle", "credit"), [(1.5, "; integration gains"), (1, "together with")])
def test_the_mode_parts_integration_from_the_prior_only_where_smoothing_is_idle(
    invented, mle, credit
):
    assert credit in further(invented({"mle": mle, "smoothed": 1.5, "map": 1.7, "exact": 2}))


@pytest.mark.parametrize(("r_hat", "stuck"), [(1.05, False), (1.5, True)])
def test_chains_that_disagree_come_before_any_doubt_about_their_scores(invented, r_hat, stuck):
    first, second, *_ = answer(invented({"mle": 0, "pymc": 0.01}, tables=fits([1.0, r_hat])))
    sampler, guessing = (first, second) if stuck else (second, first)
    assert ("chains disagree" if stuck else "try more draws") in sampler
    assert "base rate" in guessing
