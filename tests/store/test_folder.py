import shutil
from itertools import count
from pathlib import Path

import pytest

from bayescmp.errors import UserError
from bayescmp.store.folder import LEDGER, claim


def publish(path, files):
    notes = []
    with claim(path, notes.append) as folder, folder.publishing() as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)
    return notes


@pytest.mark.parametrize(
    "name", ["report.html", "report.md", "summary.csv", "manifest.json", LEDGER]
)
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


def version(text):
    names = "report.html", "report.md", "summary.csv", "figures/both.svg", f"figures/{text}.svg"
    manifest = Path(__file__).with_name("format-1") / "manifest.json"
    return dict.fromkeys(names, text) | {"manifest.json": manifest.read_text() + " " * len(text)}


def published(path):
    files = {each.relative_to(path).as_posix(): each for each in path.rglob("*") if each.is_file()}
    return {k: v.read_text() for k, v in files.items() if not k.startswith(("cells/", ".", LEDGER))}


@pytest.mark.parametrize("fault", [OSError, KeyboardInterrupt])
def test_a_fault_at_any_move_leaves_one_whole_report(tmp_path, monkeypatch, fault):
    for step in count():
        out, moves = tmp_path / str(step), count()
        publish(out, version("old"))
        (out / "report.md").write_text("edited")
        before, after = published(out), version("newer") | {"report.edited-1.md": "edited"}

        def move(source, target, step=step, moves=moves, replace=Path.replace):
            if next(moves) >= step:
                raise fault
            return replace(source, target)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(Path, "replace", move)
                publish(out, version("newer"))
            break
        except fault:
            assert published(out) in (before, after)
        publish(out, version("newer"))
        assert published(out) == after
    assert step > 10


def test_a_kill_at_any_move_leaves_no_report_of_mixed_parts(tmp_path, monkeypatch):
    publish(out := tmp_path / "out", version("old"))
    states, replace = [], Path.replace

    def move(source, target):
        states.append(shutil.copytree(out, tmp_path / str(len(states))))
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", move)
        publish(out, version("newer"))
    assert len(states) > 10
    for state in states:
        files = published(state)
        assert files.pop("manifest.json")
        if text := files.get("report.html") or files.get("report.md"):
            assert set(files.values()) == {text}
            assert {"summary.csv", "figures/both.svg", f"figures/{text}.svg"} <= files.keys()
        assert (publish(state, version("newer")), published(state)) == ([], version("newer"))


def test_an_edited_file_that_one_report_lacks_does_not_block_the_next(tmp_path):
    publish(tmp_path, version("old"))
    (tmp_path / "figures/old.svg").write_text("edited")
    publish(tmp_path, version("newer"))
    publish(tmp_path, version("old"))
    assert published(tmp_path) == version("old") | {"figures/old.edited-1.svg": "edited"}


@pytest.mark.parametrize(
    "content", ["", '{"files": {"rep', "[1]", '{"files": {"a": 1}, "seal": 2}']
)
def test_a_ledger_that_cannot_be_read_is_kept_and_blocks_nothing(tmp_path, content):
    publish(tmp_path, version("old"))
    (tmp_path / LEDGER).write_text(content)
    publish(tmp_path, version("newer"))
    assert published(tmp_path) == version("newer") | {"bayescmp-files.edited-1.json": content}


def test_with_no_ledger_at_all_whatever_differs_is_kept(tmp_path):
    publish(tmp_path, version("old"))
    shutil.rmtree(tmp_path / "cells")
    (tmp_path / LEDGER).unlink()
    (tmp_path / "report.md").write_text("edited")
    publish(tmp_path, version("old"))
    assert published(tmp_path) == version("old") | {"report.edited-1.md": "edited"}


def test_a_users_file_in_place_of_a_subfolder_is_refused(tmp_path):
    (tmp_path / "figures").write_text("mine")
    with pytest.raises(UserError, match=r"did not write .*figures"):
        publish(tmp_path, version("old"))
    assert published(tmp_path) == {"figures": "mine"}
