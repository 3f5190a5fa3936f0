import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from bayescmp import BayesianNB, FrequentistNB, Prior, UserError, WeightedNB, leave_one_out

Y = np.arange(12) % 3
COUNTS = np.random.default_rng(0).integers(0, 5, (12, 3)).astype(float)
FLAGS = COUNTS > 1
MERGING_AND_REFITTING = pytest.mark.parametrize("make", [lambda: BayesianNB("exact"), WeightedNB])


@pytest.mark.parametrize(("y", "cause"), [(["a", np.nan, "b"], "NaN"), (["a", 1, "b"], "mix")])
def test_a_list_of_labels_is_not_turned_into_text(y, cause):
    with pytest.raises(UserError, match=cause):
        FrequentistNB().fit(COUNTS[:3], y)


@pytest.mark.parametrize("classes", [None, ["2", "10"]])
def test_a_later_batch_cannot_turn_numbered_classes_into_text(classes):
    model = FrequentistNB().partial_fit(COUNTS[:2], [2, 10])
    with pytest.raises(UserError, match="mix text and numbers"):
        model.partial_fit(COUNTS[:2], ["2", "10"], classes)


def test_tuples_keep_their_numbers_beside_strings():
    rows = ((0.5, "u"), (1.5, "v"), (4.0, "u"), (5.0, "u"))
    families = FrequentistNB().fit(rows, [0, 0, 1, 1]).parameters()["family"]
    assert set(families) == {"class", "gaussian", "categorical"}


def test_a_lazy_polars_frame_is_collected():
    frame = pytest.importorskip("polars").DataFrame(COUNTS, orient="row")
    model = FrequentistNB().fit(frame.lazy(), Y)
    assert_allclose(model.predict_proba(frame.lazy()), model.predict_proba(frame))


def test_a_float32_level_is_the_number_that_it_prints_as():
    model = FrequentistNB(families="categorical").fit(np.float32([[0.1], [0.2]]), [0, 1])
    assert_allclose(model.predict_proba([[0.1], [0.2]]), np.eye(2))


@MERGING_AND_REFITTING
@pytest.mark.parametrize(
    ("whole", "later"),
    [
        (FLAGS, pd.DataFrame(FLAGS)),
        (pd.DataFrame(FLAGS), FLAGS),
        (pd.DataFrame(FLAGS), 1 * FLAGS),
        (sparse.csr_array(COUNTS), COUNTS),
        (sparse.csr_array(COUNTS), pd.DataFrame(COUNTS)),
        (COUNTS, sparse.csr_array(COUNTS)),
        (pd.DataFrame(COUNTS).astype("category"), COUNTS),
    ],
)
def test_a_later_batch_may_come_in_another_container(make, whole, later):
    model = make().partial_fit(whole[:6], Y[:6]).partial_fit(later[6:], Y[6:])
    assert_allclose(model.predict_proba(whole), make().fit(whole, Y).predict_proba(whole), 1e-6)


@MERGING_AND_REFITTING
def test_batches_may_declare_different_levels(make):
    X = pd.DataFrame({"x": [1, 2, 2, 1, 1, 2, 2, 3, 7, 3, 2, 7]})
    model = make().partial_fit(X[:6].astype("category"), Y[:6])
    model.partial_fit(X[6:].astype("category"), Y[6:])
    whole = make().fit(X.astype("category"), Y)
    assert_allclose(model.predict_proba(X), whole.predict_proba(X), 1e-6)


def test_the_caller_may_reuse_its_weights_for_the_next_batch():
    weights = np.ones(6)
    model = WeightedNB().partial_fit(COUNTS[:6], Y[:6], sample_weight=weights)
    weights[:] = 3
    model.partial_fit(COUNTS[6:], Y[6:], sample_weight=weights)
    whole = WeightedNB().fit(COUNTS, Y, np.repeat([1, 3], 6))
    assert_allclose(model.predict_proba(COUNTS), whole.predict_proba(COUNTS), 1e-6)


def test_weights_that_sum_to_less_than_ddof_still_give_a_variance():
    model = FrequentistNB(ddof=1).fit([[0], [2], [4], [6]], [0, 0, 1, 1], np.full(4, 0.25))
    assert model.predict_proba([[2]])[0, 0] == pytest.approx(0.98201, abs=1e-5)


@pytest.mark.parametrize(("X", "prior"), [(COUNTS, Prior(shape=1e12)), (1e3 * COUNTS, Prior())])
def test_poisson_leave_one_out_keeps_its_digits_under_a_large_shape(X, prior):
    model = BayesianNB("exact", prior, families="poisson")
    refits = [
        model.fit(np.delete(X, row, 0), np.delete(Y, row)).predict_log_proba(X[[row]])[0]
        for row in range(len(Y))
    ]
    assert_allclose(leave_one_out(model, X, Y), refits, atol=1e-8)


def test_bins_of_timestamps_have_distinct_labels():
    model = FrequentistNB(families="binned").fit(1.7e12 + np.arange(12.0)[:, None], Y)
    assert model.parameters().query("family == 'binned'")["level"].nunique() == 3


def test_a_model_with_nothing_to_estimate_says_so():
    model = FrequentistNB(class_prior="uniform").fit(pd.DataFrame(index=range(12)), Y)
    with pytest.raises(UserError, match="no parameters"):
        model.parameters()


@pytest.mark.parametrize("family", ["gaussian", "poisson", "categorical", "multinomial"])
@pytest.mark.parametrize("weight", [1e13, 1e16, 1e20])
def test_under_huge_weights_the_posterior_predicts_as_the_mle_does(family, weight):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    X = rng.binomial(3, 0.4 + 0.2 * y[:, None], (300, 3))
    exact = BayesianNB("exact", families=family).fit(X, y, np.full(300, weight))
    mle = FrequentistNB(families=family).fit(X, y)
    np.testing.assert_allclose(exact.predict_proba(X), mle.predict_proba(X), atol=1e-8)


def test_an_array_for_a_model_fitted_on_a_frame_gets_scikit_learns_warning():
    frame = pd.DataFrame({"a": [0.0, 1, 4, 5], "b": [1.0, 0, 3, 5]})
    model = FrequentistNB().fit(frame, [0, 0, 1, 1])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert model.predict(frame.to_numpy()).tolist() == [0, 0, 1, 1]
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.partial_fit(frame.to_numpy(), [0, 0, 1, 1])
