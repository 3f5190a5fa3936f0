"""A results folder that one run at a time writes, and in which the user's own files are safe.

A report is drawn in a staging folder and then swapped in. A ledger keeps the hash of every file
published so, which tells them from files that the user has put there or edited since.
"""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from os.path import lexists
from pathlib import Path
from typing import Any

from bayescmp.errors import UserError, listing
from bayescmp.files import atomic
from bayescmp.store.manifest import MANIFEST, read_manifest

SUMMARY = "summary.csv"
LEDGER = "bayescmp-files.json"
_SPARE_LEDGER = "cells/.ledger.json"
_REPORTS = ("report.html", "report.md")
_ALWAYS_WRITTEN = (MANIFEST, SUMMARY, *_REPORTS)

type Hashes = dict[str, list[str]]  # a file's name -> its versions that are ours


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_ledger(path: Path) -> tuple[Hashes, dict[str, Any] | None] | None:
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case {"files": dict(files), "seal": dict() | None as seal, **more} if not more:
                if all(isinstance(versions, list) for versions in files.values()):
                    return files, seal
    return None


def _holds_results(path: Path) -> bool:
    try:
        return bool(read_manifest(path))
    except UserError:
        return False


class Folder:
    """Made by `claim`, which holds the lock."""

    def __init__(self, path: Path, note: Callable[[str], None]) -> None:
        self.path, self._note = path, note
        ledger = _read_ledger(path / LEDGER)
        known = ledger or _read_ledger(path / _SPARE_LEDGER)
        self._hashes, self._seal = ledger or (known[0] if known else {}, None)
        # With both ledgers lost, any file may be ours or edited: it is set aside, not refused.
        self._unsure = not known and _holds_results(path)
        if not (known or self._unsure):
            self.refuse_foreign([LEDGER])
        self.refuse_foreign(_ALWAYS_WRITTEN)

    @property
    def has_report(self) -> bool:
        return any((self.path / name).exists() for name in (SUMMARY, *_REPORTS))

    def sealed(self) -> dict[str, Any] | None:
        """What `seal` was given, if every file is still as it was published."""
        published = (name for name, versions in self._hashes.items() if versions)
        return self._seal if all(map(self._untouched, published)) else None

    def seal(self, content: dict[str, Any]) -> None:
        """Remember something about the published files, until they are next replaced."""
        self._record(self._hashes, content)

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield an empty folder, whose files then take the place of all that were published."""
        work = self.path / "cells" / ".staging"
        shutil.rmtree(work, ignore_errors=True)
        try:
            (work / "new").mkdir(parents=True)
            yield work / "new"
            self._publish(work / "new", work)
        finally:
            shutil.rmtree(work, ignore_errors=True)

    def _publish(self, staging: Path, retired: Path) -> None:
        files = (path for path in sorted(staging.rglob("*")) if path.is_file())
        new = {path.relative_to(staging).as_posix(): [file_hash(path)] for path in files}
        self.refuse_foreign(new)
        # While the files move, either version of each is ours, so that a crash disowns none.
        old = self._hashes
        self._record({name: old.get(name, []) + new.get(name, []) for name in old | new})
        present = [name for name in self._hashes if lexists(self.path / name)]
        edited = [name for name in present if not self._untouched(name)]
        aside = {name: _free_name(self.path / name) for name in edited if name in new}
        out = {name: retired / str(at) for at, name in enumerate(present) if name not in edited}
        # The manifest is replaced in one step, the last, so that the results always open.
        out = {name: target for name, target in out.items() if name != MANIFEST or name not in new}
        # The reports leave first and arrive last: even after a kill, one that is there is whole.
        leaving = sorted(out | aside, key=lambda name: (name == MANIFEST, name not in _REPORTS))
        arriving = sorted(new, key=lambda name: (name == MANIFEST, name in _REPORTS))
        moves = [(self.path / name, aside.get(name) or out[name]) for name in leaving]
        _move_all(moves + [(staging / name, self.path / name) for name in arriving])
        for name, kept in aside.items():
            self._note(f"{Path(name).name} may have been edited, so it is kept as {kept}.")
        for folder in {(self.path / name).parent for name in out}:
            with suppress(OSError):  # unless it holds more
                folder.rmdir()
        # An edited file that this report lacks stays on the list, lest it block a later one.
        self._record({name: [] for name in edited} | new)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        paths = {self.path / name: name in self._hashes or self._unsure for name in names}
        foreign = [path for path, ours in paths.items() if not ours and lexists(path)]
        folders = {path.parent for path in paths} - {self.path}
        if foreign := foreign + [path for path in folders if lexists(path) and not path.is_dir()]:
            raise UserError(
                f"bayescmp did not write {listing(foreign)}, and will not overwrite what it did "
                "not write. Move that away, or choose another folder."
            )

    def _untouched(self, name: str) -> bool:
        path = self.path / name
        inside = path.resolve().is_relative_to(self.path.resolve())
        return inside and path.is_file() and file_hash(path) in self._hashes[name]

    def _record(self, hashes: Hashes, seal: dict[str, Any] | None = None) -> None:
        if lexists(ledger := self.path / LEDGER) and not _read_ledger(ledger):
            kept = ledger.rename(_free_name(ledger))
            self._note(f"{LEDGER} could not be read, so it is kept as {kept}.")
        for path in self.path / _SPARE_LEDGER, ledger:
            with atomic(path) as scratch:
                scratch.write_text(json.dumps({"files": hashes, "seal": seal}), encoding="utf-8")
        self._hashes, self._seal = hashes, seal


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
    return next(name for name in names if not lexists(name))


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or, after an error or Ctrl-C, none."""
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    except BaseException:
        if lexists(moves[-1][0]):  # the last move completes the change
            for source, target in reversed(moves):
                if lexists(target) and not lexists(source):
                    target.rename(source)
        raise


@contextmanager
def claim(path: Path, note: Callable[[str], None]) -> Iterator[Folder]:
    """Make or reopen a results folder, waiting for any other run that is writing it."""
    from filelock import FileLock, Timeout  # not at the top, for Python's `compare` needs no lock

    # The operating system lifts this lock when its holder dies, however it dies.
    lock = FileLock(path / "cells" / ".lock")
    try:
        if not (path / "cells").exists():  # leave nothing behind in a folder that is refused
            Folder(path, note)
        (path / "cells").mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        note(f"Waiting for another run that is writing {path}.")
        lock.acquire()
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise UserError(f"Cannot write results to {path}: {error.strerror}.") from error
    try:
        folder = Folder(path, note)
        scratch = f".{'[0-9a-f]' * 32}.partial"
        for abandoned in [*path.glob(scratch), *path.glob(f"cells/{scratch}")]:
            abandoned.unlink(missing_ok=True)
        yield folder
    finally:
        lock.release()
