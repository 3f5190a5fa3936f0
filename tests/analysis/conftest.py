import numpy as np
import pytest
from scipy.special import log_softmax

from bayescmp.analysis.scored import Scored


@pytest.fixture(scope="session")
def predictions():
    """Makes calibrated predictions, or blurred ones, for folds of consecutive rows."""

    def make(rows=600, classes=3, folds=5, repeats=1, blur=0.0, seed=0, coarse=False):
        rng = np.random.default_rng(seed)
        logits = rng.normal(0, 1.5, (rows, classes))
        truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        row = np.concatenate([rng.permutation(rows) for _ in range(repeats)])
        logits = logits[row] + blur * rng.normal(size=(len(row), classes))
        log_prob = log_softmax(logits, axis=1)
        if coarse:  # many ties, and true zeros
            shares = np.round(np.exp(log_prob) * 2 * classes)
            with np.errstate(divide="ignore"):
                log_prob = np.log(shares / shares.sum(axis=1, keepdims=True))
        split = np.arange(len(row)) * folds // rows
        names = np.array([f"c{code}" for code in range(classes)])
        return Scored(log_prob, truth[row], row, split, names, repeats, 1 / max(folds, 2))

    return make
