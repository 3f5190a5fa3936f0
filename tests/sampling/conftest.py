import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def every_family():
    """Makes X, y and the families: one column of each kind, some with missing cells."""

    def make(rows, seed=0):
        rng = np.random.default_rng(seed)
        y = np.arange(rows) % 3
        X = pd.DataFrame(
            {
                "height": rng.normal(170 + 3 * y, 4 + y),
                "colour/hue": np.array(list("uvw"))[(y + (rng.random(rows) < 0.4)) % 3],
                "visits": rng.poisson(1 + 2 * y),
                "flag": rng.random(rows) < 0.2 + 0.3 * y,
                "red": rng.poisson(1 + y),
                "blue": rng.poisson(2, rows),
                "skewed": rng.exponential(1 + y),
            }
        )
        X.loc[::7, ["height", "colour/hue"]] = None
        families = {"visits": "poisson", "flag": "bernoulli", "skewed": "binned"}
        families |= {"red": "multinomial", "blue": "multinomial"}
        return X, np.array(["a", "b", "c"])[y], families

    return make
