import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from bayescmp.evaluation.ranges import Ranges


@pytest.mark.parametrize("most", [None, 2, 6])
@pytest.mark.parametrize("seed", range(12))
def test_it_predicts_as_scikit_learns_tree_does(seed, most):
    rng = np.random.default_rng(seed)
    classes, levels = 2 + seed % 4, [1, 7, 60, 900][seed // 3]
    values = np.sort(rng.integers(levels, size=400)) * 2
    y = np.where(rng.random(400) < 0.2, rng.integers(classes, size=400), values * 3 // levels)
    tree = DecisionTreeClassifier(max_leaf_nodes=most).fit(values[:, None], y)
    asked = np.arange(-1, 2 * levels + 1)  # with values that it has not seen, and on its bounds
    assert (Ranges.fit(values, y, most).predict(asked) == tree.predict(asked[:, None])).all()
