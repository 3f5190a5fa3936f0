"""Rows without a label are set aside, and can be put back where they stood."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from bayescmp import Dataset, UserError, load

X = [0.5, 1.5, 2.5, 3.25, 4.5, 5.75]
Y = ["a", None, "b", None, "a", "b"]


def labels_of(dataset):
    return [None if pd.isna(label) else label for label in dataset.y]


def written(folder, form, y):
    path, frame = folder / f"rows.{form}", pd.DataFrame({"x": X, "class": y})
    if form == "csv":
        frame.to_csv(path, index=False)
    elif form == "parquet":
        frame.to_parquet(path)
    elif form == "jsonl":
        rows = ({"x": x, "class": label} for x, label in zip(X, y, strict=True))
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        levels = ",".join(sorted({str(label) for label in y if label is not None}))
        head = f"@relation r\n@attribute x numeric\n@attribute class {{{levels}}}\n@data\n"
        path.write_text(head + frame.to_csv(index=False, header=False, na_rep="?"))
    return path


@pytest.mark.parametrize("y", [Y, [1, None, 2, None, 1, 2]], ids=["words", "numbers"])
@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "arff"])
def test_every_format_keeps_them(tmp_path, form, y):
    path = written(tmp_path, form, y)
    dropped = load(path)
    assert labels_of(dropped) == [label for label in y if label]
    assert "--unlabelled use" in dropped.notes[-1]
    for whole in dropped.with_unlabelled(), load(path, unlabelled="use"):
        assert (whole.X["x"].tolist(), labels_of(whole)) == (X, y)
        assert whole.X.index.equals(whole.y.index)
        assert not any("label" in note for note in whole.notes)
        assert whole.without_unlabelled().X["x"].tolist() == dropped.X["x"].tolist()


def test_a_nan_that_a_file_stores_as_a_number_is_no_class(tmp_path):
    y = [1.0, np.nan, 2.0, np.nan, 1.0, 2.0]
    parquet.write_table(pa.table({"x": X, "class": y}), tmp_path / "a.parquet")
    assert labels_of(load(tmp_path / "a.parquet", unlabelled="use")) == [1, None, 2, None, 1, 2]


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_arrays_come_back_in_order_with_their_groups(wrap):
    whole = Dataset.from_arrays(wrap(np.c_[X]), Y, groups=list("pqrstu")).with_unlabelled()
    assert sparse.csr_array(whole.X).toarray().ravel().tolist() == X
    assert (labels_of(whole), "".join(whole.groups)) == (Y, "pqrstu")


def test_the_digest_covers_them():
    other = [0.5, 9.0, *X[2:]]
    assert Dataset.from_arrays(np.c_[X], Y).digest != Dataset.from_arrays(np.c_[other], Y).digest


def test_arrays_may_have_no_labels_or_blank_ones():
    assert labels_of(Dataset.from_arrays(np.c_[X], None, unlabelled="use")) == [None] * 6
    blank = [label or "" for label in Y]
    assert labels_of(Dataset.from_arrays(np.c_[X], blank, unlabelled="use")) == Y


def test_empty_rows_are_no_rows_and_a_stray_word_is_a_missing_cell(tmp_path):
    rows = [f"{n / 4},g{n % 5},{'ab'[n % 2]}" for n in range(20)]
    (path := tmp_path / "a.csv").write_text(
        "\n".join(["x,g,class", *rows, "oops,,", ",,", " , , "])
    )
    whole = load(path, groups="g").with_unlabelled()
    assert len(whole.y) == 21
    assert np.isnan(whole.X["x"].iloc[-1])


TESTS = ["+,+", "+,-", "-,+", "-,-"] * 5


@pytest.mark.parametrize(
    ("header", "end", "target"),
    [("", "", None), (",sick", ",", None), (",sick", ",NA", "sick"), (",sick", ",", "last")],
)
def test_a_file_may_have_no_labels(tmp_path, header, end, target):
    (path := tmp_path / "a.csv").write_text(
        f"p,q{header}\n" + "".join(f"{r}{end}\n" for r in TESTS)
    )
    whole = load(path, target, unlabelled="use")
    assert (list(whole.X), labels_of(whole)) == (["p", "q"], [None] * 20)


def test_one_class_is_enough_only_if_the_others_are_used(tmp_path):
    path = written(tmp_path, "csv", ["a", None, None, None, "a", None])
    assert load(path, unlabelled="use").class_counts().to_dict() == {"a": 2}
    with pytest.raises(UserError, match="only one class"):
        load(path)


def test_a_column_with_gaps_is_not_silently_taken_for_a_test(tmp_path):
    rows = [f"{row},{['yes', '', 'no', ''][n % 4]}\n" for n, row in enumerate(TESTS)]
    (path := tmp_path / "a.csv").write_text("p,q,sick\n" + "".join(rows))
    with pytest.raises(UserError, match="--target none"):
        load(path, unlabelled="use")
    assert list(load(path, "none", unlabelled="use").X) == ["p", "q", "sick"]
