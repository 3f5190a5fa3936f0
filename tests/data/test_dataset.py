import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from bayescmp import Dataset, UserError

X = np.arange(8.0).reshape(4, 2)
Y = ["a", "b", "a", "b"]


def test_arrays_and_frames_are_not_copied():
    frame, matrix = pd.DataFrame(X), sparse.csr_matrix(X)
    assert Dataset.from_arrays(X, Y).X is X
    assert Dataset.from_arrays(frame, Y).X is frame
    assert np.shares_memory(Dataset.from_arrays(matrix, Y).X.data, matrix.data)


def test_only_a_polars_enum_declares_its_levels():
    columns = {
        "seen": pl.Series(Y, dtype=pl.Categorical),
        "declared": pl.Series(Y, dtype=pl.Enum(list("abc"))),
    }
    assert list(Dataset.from_arrays(pl.DataFrame(columns), Y).X.dtypes) == ["str", "category"]


def test_mixed_lists_and_polars_keep_their_types():
    rows = [[1.5, "u"], [2.5, "v"], [0.5, "u"], [1.0, None]]
    for features in rows, pl.DataFrame(rows, orient="row"):
        table = Dataset.from_arrays(features, pl.Series("kind", Y)).describe()
        assert list(table["family"]) == ["gaussian", "categorical"]
        assert list(table["missing"]) == [0, 1]
        assert table["levels"][1] == 2


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("y", [["a", None, "b", "a"], ["a", np.nan, "b", "a"], [1, np.nan, 2, 1]])
def test_unlabelled_rows_are_dropped_with_their_groups(wrap, y):
    dataset = Dataset.from_arrays(wrap(X), y, groups=[7, 8, 9, 7])
    assert sparse.csr_array(dataset.X).toarray()[:, 0].tolist() == [0, 4, 6]
    assert dataset.groups.tolist() == [7, 9, 7]
    assert dataset.class_counts().tolist() == [2, 1]
    assert dataset.notes == ("Dropped 1 row without a label.",)


@pytest.mark.parametrize(
    ("features", "y", "cause"),
    [
        (X, ["a"] * 4, "only one class"),
        (X, [0.1, 0.7, 0.2, 0.4], "continuous"),
        (X, Y[:3], "4 rows but y has 3"),
        (X, X, "one value for each row"),
        (X[:, 0], Y, "rows and columns"),
        ([[1], [1, 2], [1], [1]], Y, "differ in length"),
    ],
)
def test_unusable_arrays_are_refused(features, y, cause):
    with pytest.raises(UserError, match=cause):
        Dataset.from_arrays(features, y)


def test_the_digest_follows_content_and_not_layout_or_name():
    same = [
        Dataset.from_arrays(X, Y),
        Dataset.from_arrays(np.asfortranarray(X), np.array(Y), name="other"),
    ]
    levels = pd.DataFrame({"c": pd.Categorical(Y)})
    different = [
        same[0],
        Dataset.from_arrays(X + 1e-12, Y),
        Dataset.from_arrays(X, Y[::-1]),
        Dataset.from_arrays(X, Y, families="poisson"),
        Dataset.from_arrays(X, Y, groups=[1, 1, 2, 2]),
        Dataset.from_arrays(sparse.csr_array(X), Y),
        Dataset.from_arrays(levels, Y),
        Dataset.from_arrays(levels.astype(pd.CategoricalDtype(["a", "b", "c"])), Y),
        Dataset.from_arrays(levels.rename(columns={"c": "d"}), Y),
    ]
    assert same[0].digest == same[1].digest
    assert len({dataset.digest for dataset in different}) == len(different)
