"""A sample of the probabilities changes no score but AUC, and that hardly."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from bayescmp import Dataset, FrequentistNB, UserError, compare, open_results
from bayescmp.analysis.gaps import gaps
from bayescmp.analysis.metrics import score
from bayescmp.analysis.scored import Scored
from bayescmp.evaluation import keeper, validator
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.reporting import report
from bayescmp.reporting.answer import answer
from bayescmp.runner.computing import CellComputer
from bayescmp.runner.config import make_study
from bayescmp.runner.plan import Plan
from bayescmp.store.results import Entry, Results

PROTOCOLS = [Protocol(4, 2), Protocol(holdout=0.5), Protocol("loo")]


def blobs(rows, classes):
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    return rng.normal(size=(classes, 3))[y] * 2 + rng.normal(size=(rows, 3)), y


@pytest.fixture
def tight(monkeypatch):
    monkeypatch.setattr(keeper, "MOST_PROBABILITIES", 1)
    monkeypatch.setattr(validator, "_BATCH", 5_000)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_scores_and_tests_come_from_every_row(tight, protocol):
    validation = Validation(Dataset.from_arrays(*blobs(4_000, 40)), protocol)
    costs = np.random.default_rng(0).random((40, 40))
    whole = validation.predict(FrequentistNB())
    kept = validation.predict(FrequentistNB(), costs=costs, bounded=True)
    kept = Scored.from_arrays(kept.arrays())
    assert len(kept.log_prob) == len(whole.log_prob) // 4
    np.testing.assert_allclose(kept.log_prob, whole.log_prob[kept.sample])
    found, expected = score(kept).set_index("metric"), score(whole, costs).set_index("metric")
    pd.testing.assert_frame_equal(found.drop("roc_auc"), expected.drop("roc_auc"))
    assert found["mean"]["roc_auc"] == pytest.approx(expected["mean"]["roc_auc"], abs=0.003)
    other = validation.predict(FrequentistNB(ddof=1))
    pd.testing.assert_frame_equal(gaps({"a": kept, "b": other}), gaps({"a": whole, "b": other}))
    with pytest.raises(UserError, match="Only a sample"):
        score(kept, costs)


@pytest.mark.parametrize("protocol", PROTOCOLS[:2])
def test_auc_sets_every_member_against_the_sampled_outsiders(tight, protocol):
    validation = Validation(Dataset.from_arrays(*blobs(1_200, 20)), protocol)
    whole, kept = (validation.predict(FrequentistNB(), bounded=each) for each in (False, True))
    sampled, areas = np.isin(np.arange(len(whole.row)), kept.sample), []
    for split, c in np.ndindex(whole.split.max() + 1, 20):
        inside, chance = whole.truth == c, np.exp(whole.log_prob[:, c])
        ours, others = (chance[x & (whole.split == split)] for x in (inside, sampled & ~inside))
        areas.append(stats.mannwhitneyu(ours, others).statistic / len(ours) / len(others))
    assert score(kept).set_index("metric")["mean"]["roc_auc"] == pytest.approx(np.mean(areas))


def test_several_seeds_of_samples_are_judged_together(tight, tmp_path):
    X, y = blobs(600, 20)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(path := tmp_path / "x.csv", index=False)
    declared = {"datasets": str(path), "target": "label", "methods": "mle,exact", "seeds": [0, 1]}
    plan, computer = Plan(make_study(declared | {"analyses": "scores"})), CellComputer()
    entries = [Entry(place, computer.compute(cell)) for place, cell in plan.places]
    results = Results(entries, (), plan.manifest, plan.unasked)
    mle, exact = results.summary.query("metric == 'log_loss'")["mean"]
    assert f"{abs(mle - exact):.3f}" in answer(results)[0]


def test_a_thousand_classes_take_under_40_megabytes(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda results, folder, _: [])
    X, y = blobs(20_000, 1_000)
    compare(X, y, ["mle"], analyses=["scores"]).save(tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.glob("cells/*")) < 40e6
    results = open_results(tmp_path)
    assert results.log_prob("mle").shape == (3_000, 1_000)
    whole = Validation(Dataset.from_arrays(X, y), Protocol()).predict(FrequentistNB())
    means, prob = results.summary.set_index("metric")["mean"], np.exp(whole.log_prob)
    assert means["accuracy"] == pytest.approx(accuracy_score(whole.truth, prob.argmax(axis=1)))
    assert means["log_loss"] == pytest.approx(log_loss(whole.truth, prob), abs=1e-3)
    area = roc_auc_score(whole.truth[:2_000], prob[:2_000], multi_class="ovr")
    assert means["roc_auc"] == pytest.approx(area, abs=0.002)


def test_leave_one_out_of_many_classes_holds_no_whole_matrix():
    X, y = blobs(20_000, 1_000)
    comparison = compare(X, y, ["mle"], folds="loo")
    tracemalloc.start()
    elpd = comparison.table("elpd")["elpd"].item()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1_000 * 8 / 2
    loss = comparison.summary.query("metric == 'log_loss'")["mean"].item()
    assert elpd == pytest.approx(-20_000 * loss)
