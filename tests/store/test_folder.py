from pathlib import Path

import pytest

from bayescmp.errors import UserError
from bayescmp.store.folder import claim


def publish(path, files):
    notes = []
    with claim(path, notes.append) as folder, folder.publishing() as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)
    return notes


@pytest.mark.parametrize("name", ["report.html", "report.md", "summary.csv", "manifest.json"])
def test_a_users_file_is_refused_before_anything_is_written(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"did not write .*{name}"):
        publish(tmp_path, {})
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(name, "mine")]


def test_a_users_figure_is_never_replaced(tmp_path):
    publish(tmp_path, {"figures/a.svg": "old"})
    (tmp_path / "figures/b.svg").write_text("mine")
    with pytest.raises(UserError, match=r"b\.svg"):
        publish(tmp_path, {"figures/a.svg": "new", "figures/b.svg": "new"})
    assert [each.read_text() for each in sorted(tmp_path.glob("figures/*"))] == ["old", "mine"]


def test_only_our_own_stale_files_are_removed(tmp_path):
    publish(tmp_path, {"tables/old.csv": "", "tables/edited.csv": "", "summary.csv": "1"})
    (tmp_path / "tables/mine.csv").write_text("mine")
    (tmp_path / "tables/edited.csv").write_text("edited")
    publish(tmp_path, {"summary.csv": "2"})
    assert {each.name for each in tmp_path.glob("tables/*")} == {"mine.csv", "edited.csv"}
    assert (tmp_path / "summary.csv").read_text() == "2"


def test_an_edited_report_is_kept_beside_the_new_one(tmp_path):
    for version in "12":
        publish(tmp_path, {"report.md": "generated"})
        (tmp_path / "report.md").write_text(f"edit {version}")
    notes = publish(tmp_path, {"report.md": "generated"})
    texts = [each.read_text() for each in sorted(tmp_path.glob("*.md"))]
    assert texts == ["edit 1", "edit 2", "generated"]
    assert "report.edited-2.md" in notes[0]


def test_a_crash_among_the_moves_disowns_no_file(tmp_path, monkeypatch):
    publish(tmp_path, {"report.md": "old", "summary.csv": "old"})
    replace = Path.replace

    def crash(path, target):
        if target.name == "summary.csv":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", crash)
        publish(tmp_path, {"report.md": "new", "report.html": "new", "summary.csv": "new"})
    assert publish(tmp_path, {"report.md": "3", "report.html": "3", "summary.csv": "3"}) == []


def test_a_file_in_place_of_the_folder_is_a_users_error(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(UserError, match="Cannot write results"):
        publish(tmp_path / "out", {})
