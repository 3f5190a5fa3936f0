import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayescmp.families.values import count_values, merge_values, points_of


@given(st.integers(0, 10_000))
def test_merged_batches_hold_each_classs_distinct_values(seed):
    rng = np.random.default_rng(seed)
    x, y, w = (
        rng.poisson(3, (40, 2)) * 1.0,
        rng.integers(0, 3, 40, np.int32),
        rng.poisson(1, 40) * 1.0,
    )
    x[rng.random(x.shape) < 0.2] = np.nan
    merged = merge_values(*(count_values(x[s], y[s], w[s], 3) for s in (slice(9), slice(9, 40))))
    for k, j in np.ndindex(3, 2):
        own = x[y == k, j].repeat(w[y == k].astype(int))
        assert_allclose(merged.cell(k, j), np.unique_counts(own[~np.isnan(own)]))


@given(st.integers(0, 10_000), st.integers(2, 64))
def test_condensing_keeps_four_moments_and_the_range(seed, most):
    rng = np.random.default_rng(seed)
    whole = points_of(rng.standard_cauchy(500), rng.random(500))
    fewer = whole.condensed(most)
    assert len(fewer.values) <= most
    assert whole.values[0] <= fewer.values[0] < fewer.values[-1] <= whole.values[-1]
    assert_allclose(*(np.vander(each.values, 4).T @ each.weights for each in (fewer, whole)), 1e-7)
