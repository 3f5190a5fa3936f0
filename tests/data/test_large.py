import pytest

from bayescmp.data.large import merged_notes

ROWS = "".join(f"{i * 1.5 % 7},{i * 0.37 % 3},{'ab'[i % 2]}\n" for i in range(40))
SKIPPED = "Skipped 2 rows above the table.", "Skipped 1 row below the table, from 'Total'."


def test_counts_are_added_whatever_the_examples_but_not_across_kinds_of_note():
    strays = "In 'x', took as missing {} with no finite number: {}."
    notes = [*SKIPPED, strays.format("1 cell", "'a'"), strays.format("2 cells", "'b', 'c'")]
    assert merged_notes(notes) == [*SKIPPED, strays.format("3 cells", "'a'")]


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_fit_and_predict_count_skipped_rows_once(stream, run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(f"A title\nIts source\n\nx,z,class\n{ROWS}Total,3,4\n")
    for command in f"fit a.csv --method mle {stream} --out m.nc", "predict m.nc a.csv":
        said = [line for line in run_command(command).err.splitlines() if "Skipped" in line]
        assert said == [f"Note: {note}" for note in SKIPPED]
