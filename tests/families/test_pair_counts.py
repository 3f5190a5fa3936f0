import numpy as np
import pytest

from bayescmp.families.pair_counts import count_pairs


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("rows", "levels"), [(0, 2), (1, 2), (700, 3), (7000, 3), (700, 40)])
def test_pair_counts_are_products_of_indicators(rows, levels, weighted):
    rng = np.random.default_rng(0)
    slots = (rng.integers(levels, size=(rows, 5)) + levels * np.arange(5)).astype(np.int32)
    slots[rng.random(slots.shape) < 0.2] = -1
    y = rng.integers(3, size=rows).astype(np.int32)
    weights = rng.random(rows) if weighted else np.ones(rows)
    hot = (slots[..., None] == np.arange(5 * levels)).sum(axis=1)
    expected = [(hot.T * weights * (y == k)) @ hot for k in range(4)]
    np.testing.assert_allclose(count_pairs(slots, y, weights, 4, 5 * levels), expected)
