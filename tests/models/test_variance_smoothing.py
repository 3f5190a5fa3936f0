import numpy as np
import pytest
from scipy import special, stats

from bayescmp import FrequentistNB, UserError, leave_one_out, load, load_model, save_model
from bayescmp.evaluation.splits import Protocol
from bayescmp.evaluation.validation import Validation
from bayescmp.families.base import Rule
from bayescmp.methods.table import make_estimator
from bayescmp.models.packing import pack, unpack

X = np.array([[0.0], [2.0], [3.5], [5.0], [5.0], [5.0], [9.0]])
Y = np.array([0, 0, 0, 1, 1, 1, 2])


@pytest.mark.parametrize("ddof", [0, 1])
def test_each_variance_counts_more_rows_with_the_variance_of_the_column(ddof, tmp_path):
    rows = [X[k == Y, 0] for k in range(3)]
    variances = [(len(x) * x.var() + 2 * X.var()) / (len(x) - ddof + 2) for x in rows]
    joint = np.log([3, 3, 1]) + stats.norm.logpdf(X, [x.mean() for x in rows], np.sqrt(variances))
    model = FrequentistNB(ddof=ddof, variance_smoothing=2)
    save_model(model.partial_fit(X[:4], Y[:4]).partial_fit(X[4:], Y[4:]), tmp_path / "model.nc")
    loaded = load_model(tmp_path / "model.nc")
    np.testing.assert_allclose(loaded.predict_proba(X), special.softmax(joint, axis=1))
    listed = loaded.parameters().query("parameter == 'variance'")
    np.testing.assert_allclose(listed["estimate"], variances)


def test_leave_one_out_equals_refitting():
    model = FrequentistNB(ddof=1, variance_smoothing=0.5)
    refits = [
        model.fit(np.delete(X, i, 0), np.delete(Y, i)).predict_log_proba(X[[i]])[0]
        for i in range(6)
    ]
    np.testing.assert_allclose(leave_one_out(model, X, Y)[:6], refits)


def test_a_model_that_was_stored_without_it_has_none():
    for each in FrequentistNB(1), Rule("estimate", 1.0):
        packed = pack(each, "old", {})
        del packed["fields"]["variance_smoothing"]
        assert unpack(packed, {}).variance_smoothing == 0


def test_a_negative_number_of_rows_is_refused():
    with pytest.raises(UserError, match="variance_smoothing must be"):
        FrequentistNB(variance_smoothing=-1).fit(X, Y)


def test_columns_constant_in_a_class_do_not_ruin_smoothed(public_data):
    validation = Validation(load(public_data / "uci" / "anneal.arff"), Protocol())
    scored = validation.predict(make_estimator("smoothed"))
    assert (scored.log_prob.argmax(axis=1) == scored.truth).mean() > 0.8
