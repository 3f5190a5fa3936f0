import numpy as np
import pandas as pd
import pytest

from bayescmp import Prior


@pytest.fixture
def simulate():
    """Rows from a naive Bayes model, their labels, and the same with only the first few shown."""

    def rows(count, shown, columns="gcp", classes=2, seed=0, missing=0.0):
        rng = np.random.default_rng(seed)
        y = rng.integers(classes, size=count)
        y[: 2 * classes] = np.arange(2 * classes) % classes
        X = {}
        for at, kind in enumerate(columns):
            own = (y + at) % classes
            values = {
                "g": rng.normal(1.5 * own, 1 + own / 4),
                "l": rng.lognormal(own, 0.7),
                "c": np.where(rng.random(count) < 0.6, own, rng.integers(3, size=count)),
                "b": rng.random(count) < 0.2 + 0.6 * (own == 0),
                "p": rng.poisson(1 + 2 * own),
                "m": rng.poisson(1 + 2 * own),
            }[kind]
            X[f"{kind}{at}"] = np.where(rng.random(count) < missing, np.nan, values)
        names = "gaussian", "lognormal", "categorical", "bernoulli", "poisson", "multinomial"
        families = {column: names["glcbpm".index(column[0])] for column in X}
        return pd.DataFrame(X), y, np.where(np.arange(count) < shown, y, np.nan), families

    return rows


@pytest.fixture
def strongyloides():
    """Joseph, Gyorkos and Coupal (1995): four patterns, their counts, and the prior."""
    betas = {
        ("stool", "sick"): (4.44, 13.31),
        ("stool", "well"): (3.75, 71.25),
        ("serology", "sick"): (21.96, 5.49),
        ("serology", "well"): (1.76, 4.10),
    }
    prior = Prior(columns={key: Prior(alpha={"+": a, "-": b}) for key, (a, b) in betas.items()})
    return pd.DataFrame({"stool": list("++--"), "serology": list("+-+-")}), [38, 2, 87, 35], prior
