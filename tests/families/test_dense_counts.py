"""Every route through the kernels that score counts gives the formula's answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

from bayescmp.data.counts import Counts
from bayescmp.families.rising import Rising
from bayescmp.families.scorers import Linear


def awkward_counts(rng, rows, columns):
    """Small counts, with some gaps, fractions and counts beyond any table."""
    x = 1.0 * rng.poisson(1.5, (rows, columns))
    odd = rng.choice([np.nan, 0.25, 2.5, 40, 5000, 3e10], x.shape)
    return np.where(rng.random(x.shape) < 0.05, odd, x)


@pytest.mark.parametrize("classes", [1, 2, 3, 5, 9, 20, 32, 45, 600])
@pytest.mark.parametrize(("rows", "columns"), [(1, 7), (300, 1), (40, 70)])
def test_rising_factorials_equal_their_log_gammas(rows, columns, classes):
    rng = np.random.default_rng(classes)
    x, a = awkward_counts(rng, rows, columns), rng.gamma(1, 30, (columns, classes)) + 0.01
    weights = np.r_[1.0, rng.choice([0, 1, 0.5], columns - 1)]
    known = np.nan_to_num(x)[..., None]
    for slope in None, -rng.random(a.shape):
        terms = special.gammaln(a + known) - special.gammaln(a)
        terms += 0 if slope is None else slope * known
        for form in x, sparse.csr_array(x):
            out = np.ones((rows, classes))
            Rising(a, slope, weights).add(Counts.of(form), out)
            assert_allclose(out - 1, np.einsum("j,ijk->ik", weights, terms), 1e-10, 1e-8)


@pytest.mark.parametrize("infinity", [-np.inf, np.inf])
def test_an_infinite_slope_counts_only_where_its_cell_is_above_zero(infinity):
    rng = np.random.default_rng(0)
    x, slope = awkward_counts(rng, 200, 6), -rng.random((6, 3))
    x[0, 1] = 1e-100
    expected = np.nan_to_num(x) @ slope
    slope[1, 2], expected[x[:, 1] > 0, 2] = infinity, infinity
    out = np.zeros((200, 3))
    Linear(slope).add(Counts.of(x), out)
    assert_allclose(out, expected, 1e-12)
