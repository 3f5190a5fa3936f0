import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayescmp import Dataset, FrequentistNB, Text, UserError, WeightedNB, load
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.table import make_estimator


def awkward():
    """Every family, with rare levels and words, missing cells and one wild value."""
    rng = np.random.default_rng(0)
    data = load("sim-mixed", knobs={"rows": 60, "missing": 0.1})
    X = data.X.assign(
        rare=[f"level {n}" for n in rng.zipf(1.5, 60)],
        words=[" ".join(f"w{n}" for n in rng.zipf(1.4, 5)) for _ in range(60)],
        wild=np.r_[1e9, rng.normal(size=59)],
    )
    return Dataset(X, data.y, families={**data.families, "words": Text(min_df=2)})


@pytest.mark.parametrize(
    "protocol", [Protocol(4, 2), Protocol(holdout=0.3), Protocol(3, train_size=12)]
)
@pytest.mark.parametrize("method", ["mle", "smoothed", "map", "exact", "weighted", "complement"])
def test_every_split_equals_a_fit_to_its_training_rows_alone(method, protocol):
    data = awkward()
    validation = Validation(data, protocol)
    held, y = validation.predict(make_estimator(method)), np.asarray(data.y)
    for split in np.unique(held.split):
        test = held.row[held.split == split]
        train = protocol.subset(np.setdiff1d(np.arange(60), test), validation.y, split)
        model = make_estimator(method).set_params(families=data.families)
        model.partial_fit(data.X.iloc[train], y[train], classes=validation.classes)
        expected = model.predict_proba(data.X.iloc[test])
        assert_allclose(np.exp(held.log_prob[held.split == split]), expected, 0, 1e-7)


@given(st.lists(st.integers(0, 3), min_size=4, max_size=60), st.integers(2, 4), st.integers(0, 99))
def test_folds_are_balanced_in_size_and_in_every_class(labels, folds, seed):
    y = np.array(labels, np.int32)
    fold = Protocol(folds, seed=seed).assign(y, None, 0)
    for rows in [fold, *(fold[y == k] for k in range(4))]:
        assert np.ptp(np.bincount(rows, minlength=folds)) <= 1


@pytest.mark.parametrize("protocol", [Protocol(3, 2), Protocol(holdout=0.3), Protocol("loo")])
def test_no_group_is_on_both_sides(protocol):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 9, 80)
    data = Dataset.from_arrays(rng.normal(size=(80, 2)), np.arange(80) % 2, groups=groups)
    held = Validation(data, protocol).predict(FrequentistNB())
    for split in np.unique(held.split):
        test = held.row[held.split == split]
        assert 0 < len(test) < 45
        assert not set(groups[test]) & set(np.delete(groups, test))


def test_training_subsets_are_nested_and_show_every_class():
    y = np.repeat([0, 1, 2], [50, 8, 2])
    subsets = [Protocol(train_size=size).subset(np.arange(60), y, 0) for size in (3, 10, 0.5, 1.0)]
    assert list(map(len, subsets)) == [3, 10, 30, 60]
    assert set(subsets[0]) < set(subsets[1]) < set(subsets[2])
    assert set(y[subsets[0]]) == {0, 1, 2}


def test_a_class_absent_from_a_fold_keeps_its_column_and_gets_a_note():
    validation = Validation(
        Dataset.from_arrays(np.c_[[0.0, 5, 1, 6, 9]], [0, 1, 0, 1, 2]), Protocol(2)
    )
    held = validation.predict(FrequentistNB())
    assert held.log_prob.shape == (5, 3)
    assert held.log_prob[held.truth == 2, 2] == -np.inf
    assert "one row" in " ".join(validation.notes)


def test_a_test_set_may_bring_a_class_of_its_own():
    train, test = (Dataset.from_arrays(np.c_[[0.0, 1, 5, 6]], list(y)) for y in ("aacc", "abcc"))
    validation = Validation(train, Protocol(), test)
    held = validation.predict(FrequentistNB())
    assert list(validation.classes[held.log_prob.argmax(axis=1)]) == list("aacc")
    assert list(held.truth) == [0, 1, 2, 2]


def test_refitting_for_each_of_many_rows_is_refused():
    with pytest.raises(UserError, match="limited to 500 rows"):
        Validation(load("digits"), Protocol("loo")).predict(WeightedNB())


@pytest.mark.parametrize("train_size", [None, 6])
def test_smaller_training_sets_do_not_make_folds_more_correlated(train_size):
    validation = Validation(load("iris"), Protocol(folds=5, repeats=2, train_size=train_size))
    assert validation.predict(FrequentistNB()).test_share == pytest.approx(1 / 5)
