"""Rows without a label join training sets, and nothing of a test row does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from bayescmp import BayesianNB, Dataset, FrequentistNB, UserError
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.base import Tuned

rng = np.random.default_rng(0)
TRUTH = rng.integers(2, size=90)
X = pd.DataFrame(
    {
        "size": rng.normal(size=90) + 3 * TRUTH,
        "colour": [f"c{n}" for n in rng.geometric(0.3, 90) + TRUTH],  # some levels occur once
    }
)
KNOWN = np.arange(90) % 3 == 0
Y = pd.Series(np.where(KNOWN, np.array(["a", "b"], object)[TRUTH], None))
PLACES = np.flatnonzero(KNOWN)


def em(**settings):
    return FrequentistNB(1, variance_smoothing=1, unlabelled="use", restarts=0, **settings)


def by_hand(tested, left_out=()):
    rows = np.setdiff1d(np.arange(90), [*tested, *left_out])
    return em().fit(X.iloc[rows], Y[rows]).predict_log_proba(X.iloc[tested])


@pytest.mark.parametrize(
    "protocol", [Protocol(3), Protocol("loo"), Protocol(holdout=0.3)], ids=["3", "loo", "holdout"]
)
@pytest.mark.parametrize("model", [em(), make_pipeline(em())], ids=["plain", "pipeline"])
def test_each_split_is_a_fit_to_all_the_other_rows(protocol, model):
    scored = Validation(Dataset.from_arrays(X, Y), protocol).predict(model)
    splits = scored.row if protocol.folds == "loo" else scored.split
    for split in np.unique(splits)[:3]:
        own = splits == split
        assert_allclose(scored.log_prob[own], by_hand(PLACES[scored.row[own]]), atol=1e-4)


def test_an_unlabelled_row_stays_out_while_its_group_is_tested():
    groups = np.arange(90) // 6
    scored = Validation(Dataset.from_arrays(X, Y, groups=groups), Protocol(3)).predict(em())
    tested = PLACES[scored.row[scored.split == 0]]
    kin = np.flatnonzero(np.isin(groups, groups[tested]))
    assert_allclose(scored.log_prob[scored.split == 0], by_hand(tested, kin), atol=1e-4)
    assert not np.allclose(by_hand(tested), by_hand(tested, kin), atol=1e-3)


def test_a_test_set_lends_none_of_its_rows():
    train, test = Dataset.from_arrays(X[:60], Y[:60]), Dataset.from_arrays(X[60:], Y[60:])
    scored = Validation(train, Protocol(), test).predict(em())
    assert_allclose(scored.log_prob, by_hand(PLACES[20:], range(60, 90)), atol=1e-4)


def test_tuning_trains_on_them_and_chooses_by_labelled_rows():
    candidates = [em(unlabelled_weight=0), em()]
    tuned = Tuned(candidates, [{}, {}], 3)
    validation = Validation(Dataset.from_arrays(X, Y), Protocol(3))
    scored, each = validation.predict(tuned), list(map(validation.predict, candidates))
    assert any(choice.candidate for choice in scored.choices)
    for split, choice in enumerate(scored.choices):
        own = scored.split == split
        assert_allclose(scored.log_prob[own], each[choice.candidate].log_prob[own])


def test_fewer_labels_are_a_stratified_subset_of_more():
    rows, kept = np.arange(10, 90), set()
    for size in 2, 10, 40:
        protocol = Protocol(labelled=size)
        subset, hidden = protocol.subset(rows, TRUTH, 0), protocol.hidden(rows, TRUTH, 0)
        assert (len(subset), sorted([*subset, *hidden])) == (size, rows.tolist())
        assert kept <= (kept := set(subset))
        assert abs(TRUTH[subset].sum() - size * TRUTH[rows].mean()) <= 1.5


def test_hidden_labels_are_used_by_nobody():
    protocol = Protocol(3, labelled=8)
    validation = Validation(Dataset.from_arrays(X, TRUTH), protocol)
    using, dropping = validation.predict(em()), validation.predict(BayesianNB("exact"))
    tested = using.row[using.split == 0]
    train = np.setdiff1d(np.arange(90), tested)
    kept = protocol.subset(train, TRUTH, 0)
    masked = np.where(np.isin(train, kept), TRUTH[train], np.nan)
    for scored, model in (
        (using, em().fit(X.iloc[train], masked)),
        (dropping, BayesianNB("exact").fit(X.iloc[kept], TRUTH[kept])),
    ):
        expected = model.predict_log_proba(X.iloc[tested])
        assert_allclose(scored.log_prob[scored.split == 0], expected, atol=1e-4)


def test_leaving_one_out_hides_no_labels():
    with pytest.raises(UserError, match="takes no labelled"):
        Validation(Dataset.from_arrays(X, TRUTH), Protocol("loo", labelled=8))
