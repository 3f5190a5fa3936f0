"""A family with no conjugate and no closed-form leave-one-out needs only four methods."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayescmp import BayesianNB, FrequentistNB, UserError, compare, leave_one_out
from bayescmp.families.base import Family
from bayescmp.families.registry import FAMILIES


class Sums(NamedTuple):
    count: np.ndarray
    total: np.ndarray


class Scale(NamedTuple):
    scale: np.ndarray

    def add(self, x, out):
        out += stats.expon(scale=self.scale).logpdf(x[:, None]).sum(axis=-1)


class Exponential(Family):
    name = "exponential"

    def statistics(self, x, y, weights, classes):
        members = np.eye(classes)[y].T * weights
        return Sums(members @ np.ones_like(x), members @ x)

    def estimate(self, stats, rule):
        return Scale(stats.total / stats.count)

    def density(self, point):
        return point

    intervals = simulate = None


def test_it_is_fitted_validated_and_left_out_and_refused_a_posterior(monkeypatch):
    monkeypatch.setitem(FAMILIES, "exponential", Exponential)
    y = np.arange(40) % 2
    X = np.random.default_rng(0).exponential(1 + 4 * y[:, None], (40, 2))
    expected = []
    for row in range(40):
        classes = [(y == k) & (np.arange(40) != row) for k in (0, 1)]
        joint = [
            stats.expon(0, X[k].mean(0)).logpdf(X[row]).sum() + np.log(k.sum()) for k in classes
        ]
        expected.append(special.log_softmax(joint))
    assert_allclose(
        leave_one_out(FrequentistNB(families="exponential"), X, y), expected, 1e-9, 1e-9
    )
    folded = compare(X, y, ["mle"], folds=40, families="exponential").log_prob("mle").sortby("row")
    assert_allclose(folded, expected, 1e-9, 1e-9)
    with pytest.raises(UserError, match="exponential family has no conjugate"):
        BayesianNB("exact", families="exponential").fit(X, y)
