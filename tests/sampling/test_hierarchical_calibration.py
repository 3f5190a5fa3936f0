"""Simulation-based calibration (Talts et al. 2018) of the hierarchical model.

Columns are independent given the classes, so each column of one fit is a repeat of its own. The
theorem needs a prior fixed beforehand: what the model reads from the pooled column is held still.
"""

import numpy as np
import pytest
from scipy import stats

from bayescmp import BayesianNB
from bayescmp.families import gaussian, poisson
from bayescmp.families.proportions import Proportions
from bayescmp.models import hyperdraws
from bayescmp.sampling import nuts

COLUMNS, CLASSES, DRAWS, THINNING = 300, 4, 99, 4
Y = np.arange(32) % CLASSES


def bernoulli_columns(rng, monkeypatch):
    monkeypatch.setattr(Proportions, "base", lambda self, stats: np.ones(2 * COLUMNS))
    hyper = rng.normal(0, 1.5, (1, COLUMNS))
    theta = rng.beta(np.exp(hyper), np.exp(hyper), (CLASSES, COLUMNS))
    return 1.0 * (rng.random((len(Y), COLUMNS)) < theta[Y]), hyper, []


def gaussian_columns(rng, monkeypatch):
    standard = gaussian.Moments(np.ones(COLUMNS), np.zeros(COLUMNS), np.ones(COLUMNS))
    monkeypatch.setattr(gaussian, "pooled", lambda stats: standard)
    hyper = rng.normal([0, 0.7, -0.5], [1.5, 1, 1.5], (COLUMNS, 3)).T
    kappa, shape, share = np.exp(hyper)
    variance = shape * share / rng.gamma(shape, size=(CLASSES, COLUMNS))
    mean = rng.normal(0, np.sqrt(variance / kappa))
    return rng.normal(mean[Y], np.sqrt(variance[Y])), hyper, [mean, variance]


def poisson_columns(rng, monkeypatch):
    monkeypatch.setattr(poisson, "column_mean", lambda stats: np.full((1, COLUMNS), 3.0))
    hyper = rng.normal([0.7, 0], [1, 1], (COLUMNS, 2)).T
    shape, share = np.exp(hyper)
    rate = rng.gamma(shape, 3 * share / shape, (CLASSES, COLUMNS))
    return rng.poisson(rate[Y]), hyper, [rate]


def least_p_value(family, simulate, monkeypatch, copies=1):
    X, hyper, point = simulate(np.random.default_rng(0), monkeypatch)
    exact = BayesianNB("exact", families=family).fit(X, Y, np.full(len(Y), copies)).fitted
    model = BayesianNB("hierarchical", draws=DRAWS * THINNING, chains=1, random_state=0)
    fit = model.solve(exact.schema, exact.statistics)
    pairs = list(zip(fit.run.hyper[1], hyper, strict=True))
    drawn = zip(fit.sample.points[1], point, strict=False)
    pairs += [(draws[:, 0], truth[0]) for draws, truth in drawn]
    ranks = [(draws[::THINNING] < truth).sum(axis=0) for draws, truth in pairs]
    return min(stats.chisquare(np.bincount(each // 10, minlength=10)).pvalue for each in ranks)


@pytest.fixture(autouse=True)
def one_attempt(monkeypatch):
    """Among so many variables, one short chain always fails a check."""
    monkeypatch.setattr(nuts, "EFFORTS", nuts.EFFORTS[:1])
    monkeypatch.setattr(hyperdraws, "_STEPS", hyperdraws._STEPS[:1])


@pytest.mark.parametrize(
    ("family", "simulate"),
    [
        ("bernoulli", bernoulli_columns),
        ("gaussian", gaussian_columns),
        ("poisson", poisson_columns),
    ],
)
@pytest.mark.parametrize("most_for_nuts", [np.inf, 0], ids=["nuts", "metropolis"])
def test_the_truths_rank_among_the_draws_is_uniform(family, simulate, most_for_nuts, monkeypatch):
    monkeypatch.setattr(hyperdraws, "MOST_FOR_NUTS", most_for_nuts)
    assert least_p_value(family, simulate, monkeypatch) > 1e-3


def test_counting_each_row_four_times_fails(monkeypatch):
    assert least_p_value("poisson", poisson_columns, monkeypatch, copies=4) < 1e-6
