import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bayescmp import BayesianNB, Dataset, FrequentistNB, load
from bayescmp.evaluation.uncertainty import bootstrap, entropy_split
from bayescmp.models.draws import log_prob_by_draw
from bayescmp.models.fit import Predictor


@pytest.mark.parametrize("name", ["sim-mixed", "sim-multinomial", "abusive-words"])
@pytest.mark.parametrize("class_prior", [None, "uniform"])
def test_many_draws_at_once_equal_one_at_a_time(name, class_prior):
    dataset, rng = load(name), np.random.default_rng(0)
    model = BayesianNB("exact", class_prior=class_prior).fit(dataset)
    fit, design = model.fitted, model.encode(dataset)
    points = [part.draw(part.posterior(), 3, rng) for part in fit.parts]
    together = log_prob_by_draw(fit, points, design)
    for at in range(3):
        scorers = [
            part.family.density(type(point)(*(field[at] for field in point)))
            for part, point in zip(fit.parts, points, strict=True)
        ]
        shares = fit.class_prior if class_prior else points[0].probability[at, 0]
        alone = Predictor(np.log(shares), scorers[not class_prior :]).predict(design)[0]
        np.testing.assert_allclose(together[:, at], alone, atol=1e-9)


def test_a_coins_entropy_splits_as_its_beta_posterior_says():
    dataset, posterior = load("coin"), stats.beta(50, 32)
    model = BayesianNB("exact").fit(dataset)
    row = entropy_split(model, dataset.X[:1], draws=40_000).iloc[0]

    def entropy(p):
        return special.entr(p) + special.entr(1 - p)

    assert (row["lower"], row["upper"]) == pytest.approx(posterior.interval(0.95), abs=0.003)
    assert row["noise_entropy"] == pytest.approx(posterior.expect(entropy), abs=1e-3)
    expected = entropy(posterior.mean()) - posterior.expect(entropy)
    assert row["parameter_entropy"] == pytest.approx(expected, rel=0.05)


def test_more_rows_remove_parameter_uncertainty_but_not_noise():
    few, many = (load("sim-gaussian", knobs={"rows": rows}) for rows in (30, 3000))
    before, after = (entropy_split(BayesianNB("exact").fit(each), few) for each in (few, many))
    assert after["parameter_entropy"].mean() < before["parameter_entropy"].mean() / 20
    assert after["noise_entropy"].mean() > before["noise_entropy"].mean() / 2


def test_the_bootstrap_of_a_coin_is_binomial_and_seeded():
    dataset = load("coin")
    prob = bootstrap(FrequentistNB(), dataset, None, dataset.X[:1], replicates=1000)
    assert prob.std("replicate")[0, 0] == pytest.approx(np.sqrt(49 * 31 / 80**3), rel=0.07)
    again = bootstrap(FrequentistNB(), dataset, None, dataset.X[:1], replicates=5)
    assert again.equals(prob[:5])


def test_a_bootstrap_replicate_equals_a_refit_to_the_resample():
    dataset = load("penguins")
    X, y, picked = dataset.X, dataset.y, np.random.default_rng(3).integers(344, size=344)
    refit = FrequentistNB(1).fit(X.iloc[picked], y.iloc[picked]).predict_proba(X[:20])
    found = bootstrap(FrequentistNB(1), X, y, X[:20], replicates=1, seed=3)
    np.testing.assert_allclose(found[0], refit, rtol=1e-8)


def test_groups_are_resampled_whole():
    groups = np.arange(400) // 20
    dataset = Dataset.from_arrays(pd.DataFrame({"x": ["u"] * 400}), groups % 2, groups=groups)
    prob = bootstrap(FrequentistNB(), dataset, None, dataset.X[:1], replicates=500)
    assert prob.std("replicate")[0, 0] == pytest.approx(0.5 / np.sqrt(20), rel=0.1)
