"""The posterior of the shares, against enumeration and PyMC, and both schools' coverage."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

from bayescmp import BayesianNB, FrequentistNB, Prior, prevalence
from bayescmp.models.prevalence import credible, gibbs, new_rows

GRID = (np.arange(200) + 0.5) / 200


def summary(density):
    ends = np.interp([0.025, 0.975], density.cumsum() / density.sum(), GRID + 0.0025)
    return [density @ GRID / density.sum(), *ends]


def one_test(positive, negative):
    """The model of 12 of 15 sick and 4 of 15 well testing positive; its answer; and the grid's."""
    model = BayesianNB("exact").fit([["+"], ["-"]] * 2, [0, 0, 1, 1], [12, 3, 4, 11])
    found = prevalence(model, [["+"]] * positive + [["-"]] * negative).iloc[0, 1:].tolist()
    share, sick, well = np.ix_(GRID, GRID[::2], GRID[::2])
    prior = stats.beta.pdf(sick, 13, 4) * stats.beta.pdf(well, 5, 12)
    rate = share * sick + (1 - share) * well
    logs = positive * np.log(rate) + negative * np.log(1 - rate)
    full = (prior * np.exp(logs - logs.max())).sum(axis=(1, 2))
    cut = (prior * special.softmax(logs, axis=0)).sum(axis=(1, 2))
    return found, summary(full), summary(cut)


@pytest.mark.parametrize(("positive", "negative"), [(1, 0), (12, 18), (400, 600)])
def test_it_is_the_full_posterior(positive, negative):
    found, full, _ = one_test(positive, negative)
    assert found == pytest.approx(full, abs=0.025)


def test_with_no_sampler_it_holds_the_cut_posterior(monkeypatch):
    monkeypatch.setattr(credible, "can_learn", lambda fit: False)
    (mean, lower, upper), _, cut = one_test(40, 60)
    assert mean == pytest.approx(cut[0], abs=0.02)
    assert [lower, upper] == pytest.approx(cut[1:], abs=0.05)


def test_it_is_pymcs_on_a_per_row_model():
    rng = np.random.default_rng(0)
    x = rng.normal(2.5 * (y := np.arange(24) % 3))
    new = rng.normal(2.5 * rng.choice(3, 100, p=[0.6, 0.3, 0.1]))
    with pm.Model():
        tau = pm.Gamma("tau", 3, 3, shape=3)
        mu = pm.Normal("mu", 2, tau=0.1 * tau, shape=3, initval=[0, 2.5, 5])
        pm.Normal("x", mu[y], tau=tau[y], observed=x)
        pm.NormalMixture("new", pm.Dirichlet("shares", np.ones(3)), mu, tau=tau, observed=new)
        tree = pm.sample(2000, tune=500, chains=2, cores=1, random_seed=0, progressbar=False)
    draws = tree["posterior"]["shares"].values.reshape(-1, 3)
    model = BayesianNB("exact", Prior(mean=2, shape=3, rate=3)).fit(x[:, None], y)
    table = prevalence(model, new[:, None], level=0.9)
    expected = np.vstack([draws.mean(axis=0), np.quantile(draws, [0.05, 0.95], axis=0)])
    np.testing.assert_allclose(table.iloc[:, 1:].T, expected, atol=0.025)


def test_known_classes_give_a_dirichlet_however_many_the_rows():
    counts = np.array([70_000, 29_000, 990, 10, 0])
    rng = np.random.default_rng(0)
    model = BayesianNB("exact", Prior(rate=1, kappa=1e-6))
    model.fit(rng.normal(50 * (y := np.arange(500) % 5))[:, None], y)
    table = prevalence(model, rng.normal(50 * np.arange(5).repeat(counts))[:, None])
    beta = stats.beta(counts + 1, counts.sum() + 4 - counts)
    expected = np.array([beta.mean(), beta.ppf(0.025), beta.ppf(0.975)])
    np.testing.assert_allclose((table.iloc[:, 1:].T - expected) / beta.std(), 0, atol=0.8)


def test_the_classes_do_not_drift_to_clusters_of_the_new_rows():
    """Six columns share a factor that has nothing to do with the class."""
    rng = np.random.default_rng(0)

    def rows(y):
        factor = rng.choice([-1.0, 1.0], (len(y), 1)) + rng.normal(0, 0.3, (len(y), 6))
        return np.column_stack([rng.normal(3 * y), factor])

    model = BayesianNB("exact").fit(rows(y := np.arange(60) % 2), y)
    with pytest.warns(UserWarning, match="do not look like a mixture"):
        table = prevalence(model, rows(1 * (np.arange(600) < 120)))
    assert table["estimate"][1] == pytest.approx(0.2, abs=0.07)
    assert table["lower"][1] < 0.2 < table["upper"][1]


def gaussian(rng):
    sd = rng.gamma(4, 1 / 4, (2, 2)) ** -0.5
    mean = rng.normal(0, sd)
    return lambda y: rng.normal(mean[y], sd[y])


def categorical(rng):
    rates, levels = rng.random((2, 3)), pd.CategoricalDtype([False, True])
    return lambda y: pd.DataFrame(rng.random((len(y), 3)) < rates[y]).astype(levels)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [BayesianNB("exact", Prior(mean=0, kappa=1, shape=4, rate=4)), FrequentistNB()],
    ids=["exact", "mle"],
)
def test_intervals_cover_a_shifted_prevalence(model, monkeypatch):
    """Taking the fitted parameters for true would cover about 75%."""
    monkeypatch.setattr(gibbs, "_MOST_WORK", 2**26)
    monkeypatch.setattr(new_rows, "_MOST_DRAWS", 200)
    rng, covered, widths = np.random.default_rng(0), [], []
    sizes = [(20, 30), (20, 300), (20, 300), (200, 30), (200, 300)]
    for trained, new in sizes * 12:
        for rows in gaussian(rng), categorical(rng):
            model.fit(rows(y := np.arange(trained) % 2), y)
            share = rng.random()
            _, _, lower, upper = prevalence(model, rows(1 * (rng.random(new) < share))).iloc[1]
            covered.append(lower <= share <= upper)
            widths.append(upper - lower)
    assert 0.9 <= np.mean(covered) < 1
    assert np.mean(widths) < 0.55
