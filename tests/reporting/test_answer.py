import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gmean

from bayescmp.reporting.answer import answer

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


def test_the_first_sentence_names_the_winner_and_its_margin(invented):
    results = invented({"mle": 1, "exact": 2})
    worse, better = losses(results)["mean"]
    assert answer(results)[0].startswith("exact predicts better than mle")
    assert f"{worse - better:.3f}" in answer(results)[0]


def test_methods_that_coincide_are_named_and_neither_wins(invented):
    text = said(invented({"smoothed": 1, "exact": 1}))
    assert "smoothed and exact coincide" in text
    assert "predicts better" not in text


def test_the_margin_is_that_of_every_seed_together(invented):
    results = invented({"mle": 1, "exact": 2}, seeds=(0, 1, 2))
    worse, better = losses(results)["mean"]
    assert f"{worse - better:.3f}" in answer(results)[0]


@pytest.mark.parametrize("datasets", [SETS[:1], SETS])
def test_a_lone_method_is_compared_with_nothing(invented, datasets):
    assert "no other method" in answer(invented({"mle": 1}, datasets))[0]


def test_failed_cells_are_admitted(invented):
    assert "1 cell of 3 failed (map)" in said(invented({"mle": 1, "exact": 2, "map": None}))
    (only,) = answer(invented({"mle": None}, grid={"smoothing": [1, 2]}))
    assert "2 cells of 2 failed" in only


def test_a_sampler_is_trusted_only_if_every_fit_passed(invented):
    skill = {"mle": 1, "pymc": 2}
    sound = said(invented(skill, tables=fits([1.002, 1.004])))
    assert all(part in sound for part in ("can be trusted", "1.004", "1,800"))
    unsound = said(invented(skill, tables=fits([1.002, 1.3])))
    assert "failed a check in 1 of 2 fits. R-hat reaches 1.300" in unsound
    assert "can be trusted" not in unsound


def test_a_sweep_says_where_a_key_is_best_and_whom_it_does_not_affect(invented):
    skill = {"mle": 1.9, "smoothed": lambda _, at: 2 - abs(np.log10(at["smoothing"]))}
    results = invented(skill, grid={"smoothing": [10, 0.1, 1]})
    text = said(results)
    assert text.startswith(
        "mle has the lowest log loss at 2 of the 3 settings swept; smoothed at 1"
    )
    assert "smoothing goes from 0.1 to 10" in text
    assert f"a low of {losses(results)['mean'].min():.3f} at 1." in text
    assert "leaves mle unchanged" in text


def test_many_datasets_are_summed_up_by_the_geometric_mean(invented):
    results = invented({"mle": lambda name, _: 3 if name == "set0" else 1, "exact": 2}, SETS)
    means = losses(results).groupby("method")["mean"].agg(gmean)
    text = said(results)
    assert text.startswith("Over 8 datasets, exact ranks best")
    assert "on 7 of them" in text
    assert f"{means['exact'] / means['mle']:.3f} times that of mle" in text


def test_few_datasets_give_every_method_its_mean(invented):
    results = invented({"mle": 1, "smoothed": 2, "exact": 3}, SETS[:2])
    means = losses(results).groupby("method")["mean"].agg(gmean)
    assert f"{means['smoothed']:.3f} for smoothed" in answer(results)[1]


def test_a_method_gains_no_rank_by_failing_on_a_dataset(invented):
    skill = {"mle": 1, "exact": lambda name, _: None if name == "set3" else 2}
    assert said(invented(skill, SETS)).startswith("Over the 7 datasets that every")


def test_a_method_that_suits_few_datasets_does_not_shrink_the_ranking(invented):
    skill = {"mle": 1, "exact": 2, "complement": lambda name, _: 3 if name == "set0" else None}
    assert said(invented(skill, SETS)).startswith("Over 8 datasets, exact ranks best")


def test_a_tie_across_datasets_has_no_winner(invented):
    assert "share the best" in answer(invented({"smoothed": 1, "exact": 1}, SETS))[0]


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


def test_the_answer_does_not_import_matplotlib():
    code = "import sys, bayescmp.reporting.answer; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_one_dataset_and_many_climb_the_same_ladder(invented):
    skill = {"mle": 1, "smoothed": 1.5, "exact": 2, "hierarchical": 2.5}
    for datasets in SETS[:1], SETS:
        text = said(invented(skill, datasets)).lower()
        steps = "smoothing", "the prior together with integration", "learning the priors"
        assert sorted(steps, key=text.index) == list(steps)
