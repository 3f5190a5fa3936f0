import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from bayescmp import CalibratedNB, FrequentistNB, compare, load_model, save_model

RNG = np.random.default_rng(0)
Y = RNG.choice(3, 90, p=[0.5, 0.3, 0.2])
X = (RNG.normal(size=(90, 2)) + Y[:, None]).repeat(5, axis=1)  # each column five times over


def test_it_is_the_penalised_fit_to_rows_that_were_really_left_out():
    plain, priors, likelihoods = FrequentistNB(1, variance_smoothing=1), [], []
    for row in range(len(Y)):
        rest = np.delete(Y, row)
        priors.append(np.log(np.bincount(rest) + 1))
        log_prob = plain.fit(np.delete(X, row, 0), rest).predict_log_proba(X[[row]])[0]
        likelihoods.append(log_prob - priors[-1])

    def cost(p):
        logs = special.log_softmax(np.array(priors) + p[0] * np.array(likelihoods) + p[1:], axis=1)
        return -logs[np.arange(len(Y)), Y].sum() + 3 * (p[0] - 0.5) ** 2 + 0.4 * p[1:] @ p[1:]

    model = CalibratedNB().fit(X, Y)
    found = [model.power_, *model.offsets_]
    np.testing.assert_allclose(found, optimize.minimize(cost, np.zeros(4)).x, atol=0.02)
    assert model.power_ == pytest.approx(1 / 5, abs=0.05)
    prior = np.log(np.bincount(Y) + 1)
    joint = prior + model.offsets_ + model.power_ * (plain.fit(X, Y).predict_log_proba(X) - prior)
    np.testing.assert_allclose(model.predict_proba(X), special.softmax(joint, axis=1))


def test_it_takes_back_the_confidence_that_wide_noise_gives():
    noise, y = np.random.default_rng(1).normal(size=(60, 2000)), np.arange(60) % 2
    scores = compare(noise, y, ["smoothed", "calibrated"], folds=3).summary
    plain, calibrated = scores.query("metric == 'log_loss'")["mean"]
    assert calibrated < 0.8 < 2 < plain


@pytest.mark.parametrize("smoothing", [0, 1])
def test_a_tiny_table_with_text_and_a_lone_class_is_saved_and_loaded(smoothing, tmp_path):
    frame = pd.DataFrame({"words": ["aa bb", "aa", "cc", None], "size": [1, 2, np.nan, 5.0]})
    model = CalibratedNB(smoothing, families={"words": "text"}).fit(frame, list("xxyz"))
    save_model(model, tmp_path / "model.nc")
    prob = load_model(tmp_path / "model.nc").predict_proba(frame)
    np.testing.assert_array_equal(prob, model.predict_proba(frame))
    np.testing.assert_allclose(prob.sum(axis=1), 1)


def test_an_instance_is_the_named_method():
    described = compare(X, Y, [CalibratedNB()], folds=2).scores.manifest["methods"]
    assert described["CalibratedNB"]["method"] == "calibrated"
