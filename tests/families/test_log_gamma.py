"""The kernels' log-gammas against SciPy, and against a plain sum where SciPy's would cancel."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from bayescmp.data.counts import Counts
from bayescmp.families.log_gamma import log_gamma, log_rising
from bayescmp.families.rising import Rising


def test_log_gamma_equals_scipys():
    z = np.geomspace(1e-12, 1e12, 400)
    assert_allclose([log_gamma(each) for each in z], special.gammaln(z), 1e-13, 1e-12)


def test_log_rising_equals_a_difference_of_log_gammas():
    a, x = np.exp(np.random.default_rng(0).uniform([-20, -8], [6, 25], (500, 2))).T
    expected = special.gammaln(a + x) - special.gammaln(a)
    assert_allclose([log_rising(*pair) for pair in zip(a, x, strict=True)], expected, 1e-11, 1e-11)


@pytest.mark.parametrize("a", [1e5, 1e7, 1e11, 1e15])
def test_a_count_beyond_the_table_keeps_its_digits_however_large_the_posterior(a):
    x = np.zeros((2000, 1))
    x[1] = 700  # between the cells that decide the table's length
    out = np.zeros((2000, 1))
    Rising(np.full((1, 1), a), None, np.ones(1)).add(Counts.of(x), out)
    assert out[1, 0] == pytest.approx(math.fsum(np.log(a + np.arange(700))), abs=2e-9)
