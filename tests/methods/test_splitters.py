"""`compare(cv=...)` gives every method exactly the splitter's splits."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import shuffle

from bayescmp import UserError, WeightedNB, compare

X, y = shuffle(*load_iris(return_X_y=True), random_state=0)
GROUPS = np.arange(150) % 9
PAIRS = [(np.arange(60), np.arange(149, 100, -1)), (np.arange(40, 140), np.arange(30))]


def loss(comparison):
    return comparison.summary.query("metric == 'log_loss'").iloc[0]


@pytest.mark.parametrize(
    ("cv", "groups", "repeats"),
    [
        (4, None, 1),
        (ms.KFold(4), None, 1),
        (ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1), None, 2),
        (ms.GroupKFold(3), GROUPS, 1),
        (ms.LeaveOneGroupOut(), GROUPS, 1),
        (ms.ShuffleSplit(4, train_size=0.5, test_size=0.2, random_state=1), None, 4),
        (ms.TimeSeriesSplit(3, gap=2), None, 1),
        (ms.PredefinedSplit(np.arange(150) % 3 - 1), None, 1),
        (ms.LeaveOneOut(), None, 1),
        (PAIRS, None, 1),
    ],
)
def test_every_method_is_fitted_to_exactly_those_rows(cv, groups, repeats):
    theirs = GaussianNB(var_smoothing=0)
    pairs = list(ms.check_cv(cv, y, classifier=True).split(X, y, groups))
    expected = [theirs.fit(X[a], y[a]).predict_proba(X[np.sort(b)]) for a, b in pairs]
    for run in compare(X, y, ["mle", theirs], cv=cv, groups=groups).scores.runs().values():
        np.testing.assert_allclose(np.exp(run.log_prob), np.concatenate(expected), atol=1e-9)
        assert run.repeats == repeats
        assert run.train_rows == pytest.approx(np.mean([len(train) for train, _ in pairs]))


def test_a_method_that_is_refitted_gets_them_too():
    [(train, test)] = pairs = PAIRS[1:]
    expected = log_loss(y[test], WeightedNB().fit(X[train], y[train]).predict_proba(X[test]))
    assert loss(compare(X, y, ["weighted"], cv=iter(pairs)))["mean"] == pytest.approx(expected)


def test_the_standard_error_of_folds_is_nadeau_and_bengios():
    cv = ms.RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)
    folds = -ms.cross_val_score(GaussianNB(), X, y, cv=cv, scoring="neg_log_loss")
    expected = np.sqrt(folds.var(ddof=1) * (1 / 15 + 30 / 120))
    assert loss(compare(X, y, [GaussianNB()], cv=cv))["se"] == pytest.approx(expected)


def test_more_shuffles_of_the_same_rows_do_not_shrink_the_error():
    many = loss(compare(X, y, ["mle"], cv=ms.ShuffleSplit(100, test_size=0.3)))
    assert many["se"] == pytest.approx(loss(compare(X, y, ["mle"], folds="loo"))["se"], rel=0.25)


def test_a_splitter_with_no_seed_takes_the_studys():
    cv = ms.KFold(3, shuffle=True)
    first, again, other = (compare(X, y, ["mle", "exact"], cv=cv, seed=n) for n in (0, 0, 1))
    pd.testing.assert_frame_equal(first.gaps, again.gaps)
    assert not first.gaps.equals(other.gaps)
    assert cv.random_state is None


def test_a_number_of_folds_keeps_groups_whole():
    [run] = compare(X, y, ["mle"], cv=3, groups=GROUPS).scores.runs().values()
    assert len(set(zip(run.group, run.split, strict=True))) == 9


def test_other_splits_share_no_cell():
    manifests = (compare(X, y, ["mle"], cv=[pair]).scores.manifest for pair in PAIRS)
    assert len({manifest["cells"][0]["key"] for manifest in manifests}) == 2


def test_the_manifest_and_the_report_name_the_splitter(tmp_path):
    comparison = compare("wine", methods=["mle", "weighted"], cv=ms.StratifiedKFold(4))
    assert "4 splits from StratifiedKFold(n_splits=4" in comparison.save(tmp_path).read_text()
    assert comparison.results.manifest["settings"]["cv"].startswith("StratifiedKFold")
    assert comparison.results.failures.empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": "5"}, "Expected a splitter"),
        ({"cv": ms.KFold}, "Expected a splitter"),
        ({"cv": 1}, "n_splits"),
        ({"cv": ms.GroupKFold()}, "groups"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1], [])]}, "rows to test"),
        ({"cv": [([0, 1], [1, 2])]}, "none of them a training row"),
        ({"cv": [([0, 1], [150])]}, "out of bounds"),
        ({"cv": 3, "folds": 5}, "cv decides"),
        ({"cv": 3, "test": (X, y)}, "cv decides"),
        ({"cv": PAIRS, "y": np.r_[np.nan, y[1:]]}, "no label"),
    ],
)
def test_a_mistake_names_its_cause(arguments, message):
    with pytest.raises(UserError, match=message):
        compare(X, **{"y": y, "methods": ["mle"]} | arguments)
