"""The statistics of columns taken together, and the densities that read them."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayescmp.data.encoding import Numbers
from bayescmp.families.elliptical import Discriminants, Elliptical
from bayescmp.families.gaussian import Gaussian
from bayescmp.families.scatter import correlation_of, merge, scatter_matrices, scatter_of


def rows(count=200, width=4, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, width)) @ (np.eye(width) + 0.3 * rng.normal(size=(width, width)))
    x[rng.random(x.shape) < missing] = np.nan
    return x, (np.arange(count) % 2).astype(np.int32)


def summarise(x, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    family = Gaussian(Numbers(np.arange(x.shape[1]), list("abcdefghijkl")))
    return scatter_of(x, y, weights, family.statistics(x, y, weights, 2))


def test_the_scatter_of_weighted_rows_is_numpys():
    x, y = rows()
    weights = np.arange(len(y)) % 3
    found = scatter_matrices(summarise(x, y, 1.0 * weights))
    expected = np.cov(x[y == 1].T, fweights=weights[y == 1], ddof=0) * weights[y == 1].sum()
    np.testing.assert_allclose(found[1], expected)


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize(("offset", "unit"), [(0.0, 1.0), (1e9, 1.0), (0.0, 1e-8)])
def test_batches_merge_into_the_whole_in_any_units(missing, offset, unit):
    x, y = rows(missing=missing)
    x[:50] = rows(seed=1)[0][:50]  # complete batches meet incomplete ones
    moved = x * unit + offset
    batches = [summarise(moved[at], y[at]) for at in np.split(np.arange(200), [1, 50, 53, 120])]
    found = scatter_matrices(reduce(merge, batches)) / unit**2
    np.testing.assert_allclose(found, scatter_matrices(summarise(x, y)), atol=1e-4)


def test_with_missing_cells_each_pair_has_the_correlation_of_its_own_rows():
    x, y = rows(2000, missing=0.3)
    found, frame = scatter_matrices(summarise(x, y))[0], pd.DataFrame(x[y == 0])
    np.testing.assert_allclose(correlation_of(found), frame.corr())
    np.testing.assert_allclose(np.diag(found), frame.var(ddof=0) * frame.count())


def test_pairs_that_contradict_each_other_still_give_a_positive_definite_matrix():
    t, gap = np.linspace(-1, 1, 30), np.full(30, np.nan)
    x = np.vstack([np.c_[t, t, gap], np.c_[gap, t, t], np.c_[t, gap, -t]])
    assert np.linalg.eigvalsh(pd.DataFrame(x).corr()).min() < -0.9
    found = scatter_matrices(summarise(x, np.zeros(90, np.int32)))[0]
    assert np.linalg.eigvalsh(correlation_of(found)).min() > 1e-3


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("dof", [np.inf, 3.5])
def test_missing_cells_are_integrated_out_as_scipy_would(groups, dof):
    x, _ = rows(60, 7, missing=0.45)
    x[0], x[1] = np.nan, 1.0
    mean, stretch = rows(2, 7, seed=1)[0], np.array([1.0, 1.7])
    scale = scatter_matrices(summarise(*rows(30, 7, seed=2)), pooled=groups == 1) / 15
    Elliptical.of(mean, scale, dof, stretch).scaled([0.5]).add(x, found := np.zeros((60, 2)))
    expected = np.zeros((60, 2))
    for i, k in np.ndindex(60, 2):
        if (known := ~np.isnan(x[i])).any():
            block = stretch[k] * scale[k % groups][np.ix_(known, known)]
            expected[i, k] = stats.multivariate_t(mean[k, known], block, dof).logpdf(x[i, known])
    np.testing.assert_allclose(found, expected / 2, atol=1e-10)


def test_linear_discriminants_give_the_odds_of_the_whole_densities():
    x, y = rows(missing=0.1)
    whole = Elliptical.of(x[~np.isnan(x).any(axis=1)][:2], scatter_matrices(summarise(x, y), True))
    whole.scaled([3.0]).add(x, expected := np.zeros((200, 2)))
    Discriminants.of(whole).scaled([3.0]).add(x, found := np.zeros((200, 2)))
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-12)
