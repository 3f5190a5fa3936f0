"""Hierarchical models that are too large for NUTS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayescmp import BayesianNB
from bayescmp.families.base import SCIPY
from bayescmp.models import hyperdraws


def many_levels(rng):
    y = np.arange(3000) % 4
    shares = rng.dirichlet(np.ones(600), 4)
    return np.array([[rng.choice(600, p=shares[k])] for k in y]), y, "categorical"


def wide_numbers(rng, rows=60, columns=600, shift=1.5):
    y = np.arange(rows) % 2
    X = rng.normal(size=(rows, columns))
    X[:, :30] += shift * y[:, None]
    return X, y, "gaussian"


def wide_counts(rng, rows=60, columns=600, shift=1.5):
    y = np.arange(rows) % 2
    return rng.poisson(4 + 3 * shift * np.outer(y, np.arange(columns) < 30)), y, "poisson"


def many_classes(rng):
    y = rng.integers(300, size=1500)
    return rng.normal(rng.normal(size=300)[y], rng.gamma(4, size=300)[y])[:, None], y, "gaussian"


def fitted(X, y, family, **settings):
    return BayesianNB("hierarchical", families=family, random_state=0, **settings).fit(X, y)


def exact_weights(part, points):
    """Of (hyperpriors, points) on a grid, from every cell."""
    cells = part.family.evidence_cells(part.stats)[1]
    centre, spread = np.array([prior[1:] for prior in part.family.hyperpriors]).T
    logs = [
        part.family.evidence(np.exp(at), cells, SCIPY).sum()
        - (((at - centre) / spread) ** 2).sum() / 2
        for at in points.T
    ]
    return special.softmax(logs)


@pytest.mark.parametrize("make", [many_levels, wide_numbers, wide_counts, many_classes])
def test_the_draws_have_the_moments_of_the_exact_density(make):
    model = fitted(*make(np.random.default_rng(0)))
    assert model.diagnostics_.sampler == "metropolis"
    assert not model.diagnostics_.problems
    draws = model.fitted.run.hyper[1][..., 0]
    steps = np.array(np.meshgrid(*[np.linspace(-7, 7, 17)] * len(draws))).reshape(len(draws), -1)
    grid = draws.mean(axis=1)[:, None] + draws.std(axis=1)[:, None] * steps
    weights = exact_weights(model.fitted.parts[1], grid)
    assert_allclose(steps @ weights, 0, atol=0.08)
    assert_allclose(np.sqrt(steps**2 @ weights), 1, atol=0.08)


def test_condensed_evidence_that_is_wrong_is_not_used(monkeypatch):
    data, honest = many_levels(np.random.default_rng(0)), hyperdraws.Condensed.of
    right = fitted(*data).fitted.run.hyper[1]

    def tilted(*arguments):
        condensed = honest(*arguments)
        return condensed._replace(few=condensed.few._replace(weights=2 * condensed.few.weights))

    monkeypatch.setattr(hyperdraws.Condensed, "of", tilted)
    assert fitted(*data).fitted.run.hyper[1].std() == pytest.approx(right.std(), rel=0.08)


def test_chains_that_stick_are_reported(monkeypatch):
    monkeypatch.setattr(hyperdraws.Proposal, "refitted", lambda t, *_: t._replace(root=3 * t.root))
    assert fitted(*many_classes(np.random.default_rng(0))).diagnostics_.problems


def test_shares_are_the_mean_of_each_draws_posterior_mean():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(200, size=300), rng.integers(3, size=300), np.full(300, np.nan)]
    fit = fitted(X, np.arange(300) % 4, "categorical", draws=50).fitted
    part = fit.parts[1].given(fit.run.hyper[1])
    expected = part.family.mean(part.posterior()).probability.mean(axis=0)
    assert_allclose(part.family.learnt_mean(part.stats, part.rule).probability, expected)
    slots = np.array([0, 5, len(expected.T) - 1])
    drawn = [next(part.family.learnt_draws(part.stats, part.rule, slots, rng)) for _ in range(50)]
    assert_allclose(np.mean(drawn, axis=(0, 1, 2)), expected[:, slots], rtol=0.1)


@pytest.mark.parametrize("make", [wide_numbers, wide_counts])
def test_a_few_telling_columns_among_thousands_are_not_flattened(make):
    for shift, low, high in (1.5, 0, 0.25), (0, 0.6, 0.9):
        X, y, family = make(np.random.default_rng(0), 260, 3000, shift)
        logs = fitted(X[:60], y[:60], family, draws=500).predict_log_proba(X[60:])
        assert low <= -logs[np.arange(200), y[60:]].mean() < high


@pytest.mark.parametrize("make", [wide_numbers, wide_counts])
def test_the_pymc_model_of_a_tied_block_has_the_same_evidence(make):
    """p(x, hyper) = p(x, hyper, θ) / p(θ | x, hyper), at any θ."""
    model = fitted(*make(np.random.default_rng(0), 12, 501), draws=10)
    part, declared = model.fitted.parts[1], model.model_
    density = declared.compile_fn(declared.logp(jacobian=False), mode="FAST_COMPILE")
    point, gaps = declared.initial_point(), []
    cells, priors = part.family.evidence_cells(part.stats)[1], part.family.hyperpriors
    for logs in np.random.default_rng(1).normal(size=(3, len(priors))):
        joint = 0.0
        for prior, value in zip(priors, logs, strict=True):
            point[f"{part.name}_prior_{prior.name}_log__"] = np.array([value])
            joint += stats.lognorm.logpdf(np.exp(value), prior.spread, scale=np.exp(prior.centre))
        *location, shape, rate = part.given(logs[:, None]).posterior()
        name = "gaussian_precision_log__" if location else "poisson_rate_log__"
        joint += stats.gamma.logpdf(tau := np.exp(point[name]), shape, scale=1 / rate).sum()
        if location:
            mean, kappa = location
            joint += stats.norm.logpdf(point["gaussian_mean"], mean, (kappa * tau) ** -0.5).sum()
        gaps.append(density(point) - joint - part.family.evidence(np.exp(logs), cells, SCIPY).sum())
    assert np.ptp(gaps) < 1e-6
