import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from bayescmp import Dataset, FrequentistNB, UserError, load
from bayescmp.evaluation.regions import decision_regions, grid_over, plane, telling_pair


def test_regions_equal_scikit_learns_on_the_two_most_telling_columns():
    dataset = load("iris")
    pair = telling_pair(dataset)
    assert all("petal" in name for name in pair)
    flat = plane(dataset, pair)
    grid = grid_over(flat)
    assert grid.iloc[0, 1] == grid.iloc[1, 1]
    assert ((grid.min() <= flat.X.min()) & (grid.max() >= flat.X.max())).all()
    expected = GaussianNB(var_smoothing=0).fit(flat.X, flat.y).predict(grid)
    assert decision_regions(FrequentistNB().fit(flat), grid)["class"].tolist() == list(expected)


def test_an_outlier_does_not_squash_the_map():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[0] = 1e9
    assert (
        grid_over(plane(Dataset.from_arrays(X, np.arange(2000) % 2), ["x0", "x1"])).max(axis=None)
        < 5
    )


def test_fewer_than_two_varying_numbers_have_no_plane():
    X = pd.DataFrame({"a": [1.0, 2, 3, 4], "same": 1.0, "level": list("uvuv")})
    assert telling_pair(Dataset.from_arrays(X, [0, 0, 1, 1])) is None


@pytest.mark.parametrize(
    ("other", "cause"),
    [("island", "is categorical"), ("body_mass", "Did you mean"), ("year", "two different")],
)
def test_a_bad_pair_is_refused(other, cause):
    with pytest.raises(UserError, match=cause):
        plane(load("penguins"), ["year", other])
