from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from bayescmp.errors import UserError
from bayescmp.store import cells
from bayescmp.store.cells import Record


def stored(folder, tables=None, **named):
    cells.write(Record(tables or {}, named, ["注意"], 0.25), folder / "cell.zip")
    return cells.read(folder / "cell.zip")


@given(
    arrays.arrays(
        st.sampled_from([np.float64, np.float32, np.int64, np.uint8, np.bool_]),
        arrays.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=40),
    )
)
def test_numbers_come_back_exactly(tmp_path_factory, array):
    back = stored(tmp_path_factory.mktemp("cell"), values=array).arrays["values"]
    np.testing.assert_array_equal(back, array, strict=True)


def test_labels_keep_their_types_and_text(tmp_path):
    table = pd.DataFrame(
        {"level": [1, "1", None, np.int64(2), True], "name": ["=1+1", "是", "", "a\nb", None]}
    )
    record = stored(tmp_path, {"levels": table})
    assert record.tables["levels"]["level"].tolist() == [1, "1", None, 2, True]
    pd.testing.assert_series_equal(pd.DataFrame(record.tables["levels"])["name"], table["name"])
    assert (record.notes, record.seconds) == (["注意"], 0.25)


def test_a_cell_is_plain_json_and_npy(tmp_path):
    stored(tmp_path, {"t": {"x": [1.0]}}, long=np.arange(1000.0))
    with ZipFile(tmp_path / "cell.zip") as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy"}


def test_no_damage_passes_for_other_numbers(tmp_path):
    values = np.arange(300.0)
    stored(tmp_path, values=values)
    path = tmp_path / "cell.zip"
    whole = path.read_bytes()
    caught = 0
    for at in range(0, len(whole), 7):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        if cells.intact(path):
            np.testing.assert_array_equal(cells.read(path).arrays["values"], values)
        else:
            caught += 1
    assert caught > 300


@pytest.mark.parametrize("content", [b"", b"PK", b"not a zip file"])
def test_a_foreign_file_is_named_as_damaged(tmp_path, content):
    (tmp_path / "cell.zip").write_bytes(content)
    assert not cells.intact(tmp_path / "cell.zip")
    with pytest.raises(UserError, match="damaged"):
        cells.read(tmp_path / "cell.zip")
