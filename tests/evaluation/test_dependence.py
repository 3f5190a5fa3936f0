import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from bayescmp import Dataset, load
from bayescmp.evaluation.dependence import dependence
from bayescmp.evaluation.narrowing import narrowed


def test_the_linked_pair_is_named_even_if_classes_link_it_in_opposite_ways():
    rng = np.random.default_rng(0)
    y, (a, b, noise) = rng.integers(0, 2, 2000), rng.normal(size=(3, 2000))
    X = pd.DataFrame({"a": a, "b": b + 9 * y, "c": 9 * y + rng.normal(size=2000)})
    X["mirror"] = np.where(y, a, -a) + 0.3 * noise
    table = dependence(Dataset.from_arrays(X, y))
    assert table.loc[0, ["first", "second"]].tolist() == ["a", "mirror"]
    assert table["strength"][0] > 0.5
    assert table["strength"][1] < 0.08  # b and c are linked through the class alone


def test_a_copy_has_strength_one_whatever_its_type():
    values, y = np.random.default_rng(0).integers(0, 2, (2, 300))
    X = pd.DataFrame({"number": values, "level": np.array(["u", "v"])[values]})
    assert dependence(Dataset.from_arrays(X, y))["strength"].item() == pytest.approx(1)


def test_the_test_is_pearsons_summed_over_classes():
    a, b, y = np.random.default_rng(1).integers(0, 3, (3, 400))
    tests = [stats.chi2_contingency(pd.crosstab(a[y == k], b[y == k])) for k in range(3)]
    total = np.dot([test.statistic for test in tests], 1 - 1 / np.bincount(y))
    table = dependence(Dataset.from_arrays(pd.DataFrame({"a": a, "b": b}).astype(str), y))
    assert table["p_value"].item() == pytest.approx(stats.chi2.sf(total, 12))


def test_independent_columns_with_gaps_have_uniform_p_values():
    table = dependence(load("sim-mixed", knobs={"rows": 1500, "columns": 24, "missing": 0.2}))
    assert stats.kstest(table["p_value"], "uniform").pvalue > 0.001


def test_rare_levels_that_meet_by_chance_are_not_dependent():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 60)) < 0.02, rng.integers(2, size=200)
    table = dependence(Dataset.from_arrays(X * 1, y))
    assert table["strength"].max() < 0.3
    assert (table["p_value"] < 0.001).mean() < 0.003


def test_words_that_travel_together_are_found():
    rng = np.random.default_rng(0)
    documents = [" ".join(rng.choice(["new york", "cat", "dog", "bird"], 2)) for _ in range(200)]
    dataset = Dataset.from_arrays(pd.DataFrame({"t": documents}), np.arange(200) % 2, "text")
    assert dependence(dataset).loc[0, ["first", "second"]].tolist() == ["t: new", "t: york"]


def test_a_wide_sparse_matrix_is_narrowed_to_its_commonest_columns():
    X = sparse.random_array((300, 5000), density=0.01, rng=0).tolil()
    X[:, [4321]] = 1
    piece = narrowed(Dataset.from_arrays(X, np.arange(300) % 2), rows=50, columns=4, seed=0)
    assert piece.X.shape == (50, 4)
    assert piece.families["x4321"] == "multinomial"


def test_no_columns_give_no_pairs():
    assert dependence(load("coin")).empty
