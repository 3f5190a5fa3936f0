from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bayescmp import UserError, load
from bayescmp.data.large import Stream, is_large
from bayescmp.data.options import ReadOptions


def both_ways(path, **options):
    """The file loaded whole, once streaming is seen to give it the same recipe and rows."""
    whole, stream = load(path, **options), Stream.of(path, ReadOptions(**options))
    assert stream.recipe == whole.recipe
    pd.testing.assert_frame_equal(pd.concat([p.X for p in stream], ignore_index=True), whole.X)
    return whole


@pytest.mark.parametrize("name", ["position", "__null_dask_index__", None])
def test_a_frames_index_is_no_feature(name, frame, holds, tmp_path):
    frame.set_axis(pd.Index(np.arange(40) % 9 * 1.5, name=name)).to_parquet(tmp_path / "a.parquet")
    holds(both_ways(tmp_path / "a.parquet", target="last"))


def test_a_named_index_may_be_the_target(frame, holds, tmp_path):
    frame.set_index("kind").to_parquet(tmp_path / "a.parquet")
    holds(load(tmp_path / "a.parquet", "kind"))


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16), pa.binary(), pa.large_binary()])
def test_bytes_are_set_aside_and_can_be_the_groups(kind, frame, holds, tmp_path):
    keys = pa.array([UUID(int=2**127 + row // 4).bytes for row in range(40)], kind)
    pq.write_table(pa.table(frame).append_column("key", keys), tmp_path / "a.parquet")
    holds(both_ways(tmp_path / "a.parquet", target="kind"))
    assert len(set(load(tmp_path / "a.parquet", "kind", groups="key").groups)) == 10


def test_row_groups_with_dictionaries_of_their_own(tmp_path):
    kind = pa.dictionary(pa.int8(), pa.string())
    groups = [[f"{letter}{row % 100}" for row in range(400)] for letter in "uv"]
    schema = pa.schema({"level": kind, "class": kind})
    with pq.ParquetWriter(tmp_path / "a.parquet", schema) as writer:
        for levels, labels in zip(groups, ["ab", "cb"], strict=True):
            writer.write_table(pa.table([levels, list(labels) * 200], schema=schema))
    dataset = both_ways(tmp_path / "a.parquet")
    assert list(dataset.X["level"]) == groups[0] + groups[1]
    assert list(dataset.y) == list("ab" * 200 + "cb" * 200)


def test_categories_of_integers_and_of_intervals_and_periods(frame, tmp_path):
    frame = frame.assign(
        grade=pd.Categorical([30, 1, 2, 1] * 10), month=pd.period_range("2020", periods=40)
    )
    frame.to_parquet(tmp_path / "a.parquet")
    assert both_ways(tmp_path / "a.parquet", target="kind").digest == load(frame, "kind").digest
    dataset = load(frame.assign(band=pd.cut(frame["mass"], [0, 3000, 9000])), "kind")
    assert list(dataset.X["band"].cat.categories) == ["(0, 3000]", "(3000, 9000]"]
    assert (dataset.families["grade"], dataset.ignored) == ("categorical", {"month": "a date"})


@pytest.mark.parametrize("by", [["kind"], ["city", "kind"]])
def test_a_partitioned_folder_is_one_table(by, frame, tmp_path):
    frame.to_parquet(tmp_path, partition_cols=by)
    (tmp_path / "_SUCCESS").touch()
    dataset = both_ways(tmp_path, target="kind")
    found = dataset.X.join(dataset.y).sort_values("mass", ignore_index=True)
    pd.testing.assert_frame_equal(found, frame.sort_values("mass", ignore_index=True))
    assert is_large(tmp_path, ReadOptions(stream=True))


def test_files_of_different_tables_are_not_joined(frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet")
    frame.drop(columns="mass").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(UserError, match=r"b\.parquet differs in the columns mass"):
        load(tmp_path, "kind")
