import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def frame():
    """A small clean table with fractions, thousands, levels and a missing cell."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "length": rng.normal(40, 5, 40).round(1),
            "mass": rng.integers(800, 6000, 40).astype(float),
            "city": rng.choice(["Zürich", "São Paulo", "Besançon"], 40),
            "kind": rng.choice(["tame bird", "wild"], 40),
        }
    )
    frame.loc[5, "length"] = np.nan
    return frame


@pytest.fixture
def holds(frame):
    """Asserts that a dataset is exactly `frame`."""

    def holds(dataset):
        features = frame.drop(columns="kind")
        pd.testing.assert_frame_equal(dataset.X.set_axis(features.columns, axis=1), features)
        assert list(dataset.y) == list(frame["kind"])

    return holds
