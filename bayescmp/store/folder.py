"""A results folder that one run at a time writes, and in which the user's own files are safe.

Reports are drawn in a staging folder and then moved into place. A ledger keeps the hash of every
file published so, which tells them from files that the user has put there or edited since.
"""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from bayescmp.errors import UserError, listing
from bayescmp.files import atomic
from bayescmp.store.manifest import MANIFEST

SUMMARY = "summary.csv"
_ALWAYS_WRITTEN = (MANIFEST, SUMMARY, "report.html", "report.md")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Folder:
    """Made by `claim`, which holds the lock."""

    def __init__(self, path: Path, note: Callable[[str], None]) -> None:
        self.path, self._note = path, note
        self._ledger = path / "bayescmp-files.json"
        try:
            ledger = json.loads(self._ledger.read_bytes())
            self._hashes, self._seal = dict(ledger["files"]), ledger["seal"]
        except (OSError, ValueError, LookupError, TypeError):
            self._hashes, self._seal = {}, None

    def sealed(self) -> dict[str, Any] | None:
        """What `seal` was given, if every file is still as it was published."""
        return self._seal if all(map(self._untouched, self._hashes)) else None

    def seal(self, content: dict[str, Any]) -> None:
        """Remember something about the published files, until they are next replaced."""
        self._record(self._hashes, content)

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield an empty folder, whose files then take the place of all that were published."""
        staging = self.path / "cells" / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            self._publish(staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _publish(self, staging: Path) -> None:
        files = (path for path in sorted(staging.rglob("*")) if path.is_file())
        new = {path.relative_to(staging).as_posix(): [file_hash(path)] for path in files}
        self.refuse_foreign(new)
        old = self._hashes
        ours = {name for name in old if self._untouched(name)}
        for name in (old.keys() & new.keys()) - ours:
            self._set_aside(self.path / name)
        # While the files move, either version of each is ours, so that a crash disowns none.
        self._record({name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name in ours - new.keys():
            (self.path / name).unlink()
            with suppress(OSError):  # unless it holds more
                (self.path / name).parent.rmdir()
        for name in new:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(self.path / name)
        self._record(new)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        paths = (self.path / name for name in names if name not in self._hashes)
        if foreign := [path for path in paths if path.exists(follow_symlinks=False)]:
            raise UserError(
                f"bayescmp did not write {listing(foreign)}, and will not overwrite what it did "
                "not write. Move that away, or choose another folder."
            )

    def _untouched(self, name: str) -> bool:
        path = self.path / name
        inside = path.resolve().is_relative_to(self.path.resolve())
        return inside and path.is_file() and file_hash(path) in self._hashes[name]

    def _set_aside(self, path: Path) -> None:
        if path.exists():
            names = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            self._note(f"{path.name} was edited, so that version is kept as {kept}.")

    def _record(self, hashes: dict[str, list[str]], seal: dict[str, Any] | None = None) -> None:
        with atomic(self._ledger) as scratch:
            scratch.write_text(json.dumps({"files": hashes, "seal": seal}), encoding="utf-8")
        self._hashes, self._seal = hashes, seal


@contextmanager
def claim(path: Path, note: Callable[[str], None]) -> Iterator[Folder]:
    """Make or reopen a results folder, waiting for any other run that is writing it."""
    from filelock import FileLock, Timeout  # not at the top, for Python's `compare` needs no lock

    # The operating system lifts this lock when its holder dies, however it dies.
    lock = FileLock(path / "cells" / ".lock")
    try:
        if not (path / "cells").exists():  # leave nothing behind in a folder that is refused
            Folder(path, note).refuse_foreign(_ALWAYS_WRITTEN)
        (path / "cells").mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        note(f"Waiting for another run that is writing {path}.")
        lock.acquire()
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise UserError(f"Cannot write results to {path}: {error.strerror}.") from error
    try:
        folder = Folder(path, note)
        folder.refuse_foreign(_ALWAYS_WRITTEN)
        scratch = f".{'[0-9a-f]' * 32}.partial"
        for abandoned in [*path.glob(scratch), *path.glob(f"cells/{scratch}")]:
            abandoned.unlink(missing_ok=True)
        yield folder
    finally:
        lock.release()
