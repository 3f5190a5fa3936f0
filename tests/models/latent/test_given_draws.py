"""A fit to unlabelled rows predicts the same from its own draws, handed back to it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from bayescmp import BayesianNB


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("family", "form"),
    [
        ("gaussian", np.asarray),
        ("poisson", np.asarray),
        ("bernoulli", np.asarray),
        ("bernoulli", sparse.csr_array),
    ],
)
def test_where_some_slots_are_not_listed(family, form):
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = form(np.c_[np.zeros(120), rng.poisson(0.4 + 2 * y[:, None], (120, 3))])
    model = BayesianNB(families=family, unlabelled="use", draws=200, random_state=0)
    model.fit(X, np.where(np.arange(120) < 30, y, np.nan))
    again = model.with_posterior(model.posterior_)
    assert_allclose(again.predict_proba(X), model.predict_proba(X), atol=1e-9)
