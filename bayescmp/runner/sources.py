"""The datasets of a study: finding them, naming them by their content, and loading them."""

import glob
import hashlib
import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from bayescmp.data.catalog import DATASETS, SIMULATORS
from bayescmp.data.folders import data_files
from bayescmp.data.kinds import is_conjugate
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError, unknown
from bayescmp.runner.own_families import OwnFamilies
from bayescmp.runner.settings import GROUP_COPIES, READING, SIMULATION, Settings
from bayescmp.store.folder import file_hash

if TYPE_CHECKING:
    from bayescmp.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Origin:
    """A file or folder, the name of a built-in set, or rows that are already in memory."""

    typed: str  # as the user gave it, which is all that results may show
    content: "Path | str | Dataset"

    @property
    def stem(self) -> str:
        if not isinstance(self.content, Path):
            return self.typed
        name = self.content.name
        return name if self.content.is_dir() else Path(name.removesuffix(".gz")).stem

    @cached_property
    def files(self) -> list[Path]:
        if not isinstance(path := self.content, Path):
            return []
        if path.is_dir():
            return data_files(path)[0]
        return [path] if path.is_file() else []  # hashing a pipe might never end

    @cached_property
    def stamps(self) -> list[tuple[int, int]]:
        """Each file's size and time of writing, from when it was first looked at."""
        return _stamps(self.files)

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.stamps)

    @cached_property
    def digest(self) -> str:
        """A file's is its SHA-256. A name stands for its content within one package version."""
        if not isinstance(path := self.content, Path):
            return path if isinstance(path, str) else path.digest
        self.check_unchanged()
        try:
            if path.is_file():
                return file_hash(path)
            listed = [(each.relative_to(path).as_posix(), file_hash(each)) for each in self.files]
        except OSError as error:
            raise UserError(f"Cannot read {self.typed}: {error.strerror}.") from error
        return hashlib.sha256(repr(listed).encode()).hexdigest()

    @property
    def identity(self) -> list[object]:
        """The same bytes may be read differently under another suffix."""
        return [self.digest, self.content.suffixes if isinstance(self.content, Path) else None]

    def check_unchanged(self) -> None:
        """Results of a file that has changed since it was hashed must not be stored."""
        if self.stamps != _stamps(self.files):
            raise UserError(f"{self.typed} changed while the study was running. Run it again.")


def _stamps(files: list[Path]) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]


@dataclass(frozen=True, eq=False)
class Source:
    """One dataset of a study, with the settings that hold for it alone."""

    name: str
    origin: Origin
    test: Origin | None = None
    title: str = ""
    description: str = ""
    settings: Settings = field(default_factory=dict)
    own_families: OwnFamilies = field(default_factory=OwnFamilies)

    @property
    def origins(self) -> list[Origin]:
        return [self.origin, self.test] if self.test else [self.origin]

    @property
    def simulated(self) -> bool:
        return isinstance(self.origin.content, str) and self.origin.content in SIMULATORS

    @property
    def reads(self) -> tuple[str, ...]:
        """The settings that decide which rows, columns and groups it has."""
        return *READING, GROUP_COPIES, *(SIMULATION if self.simulated else ())

    def has_closed_form(self, options: Settings) -> bool:
        """Whether every family that is asked for is conjugate. This reads no data."""
        given = getattr(self.origin.content, "families", options.get("families"))
        return is_conjugate(given, options.get("order"))

    def options(self, settings: Settings, seed: int) -> Settings:
        """Arguments for `load`. A simulator draws new rows for each seed of the study."""
        options = {key: settings[key] for key in READING if key in settings}
        options |= {GROUP_COPIES: True} if settings.get(GROUP_COPIES) else {}
        knobs = {key.removeprefix("knobs."): settings[key] for key in SIMULATION if key in settings}
        return options | ({"knobs": {"seed": seed} | knobs} if self.simulated else {})

    def load(self, options: Settings) -> "tuple[Dataset, Dataset | None]":
        """The data, and the test set if there is one."""
        from bayescmp.data.frame_and_labels import load_pair_like, load_test
        from bayescmp.data.labels import check_repeated
        from bayescmp.data.loading import load
        from bayescmp.evaluation.twins import with_copies_grouped

        options = self.own_families.resolved(options)
        grouped = options.pop(GROUP_COPIES, False)
        if grouped and self.test:
            raise UserError("group_copies keeps copies in one fold, but a test set has no folds.")
        data, test = self.origin.content, self.test.content if self.test else None
        dataset = load(data, **options) if isinstance(data, str | Path) else data
        use = options.get("unlabelled") == "use"
        dataset = dataset.with_unlabelled() if use else dataset.dropping_unlabelled()
        dataset = (with_copies_grouped(dataset) if grouped else dataset).without_unlabelled()
        if isinstance(test, str | Path):
            test = load_test(test, dataset, ReadOptions(**options))
        elif test and test.recipe is None:
            test = load_pair_like(test.without_unlabelled(), dataset)
        elif not (test or (use and len(dataset.class_counts()) < 2)):
            check_repeated(dataset.y, dataset.target)
        if test and test.recipe and not test.as_given:  # a classifier must get both in one form
            dataset = replace(dataset, as_given=None)
        for origin in self.origins:
            origin.check_unchanged()
        return dataset, test and test.without_unlabelled()


def find(typed: str, folder: Path) -> list[Origin]:
    """What a name, a path or a pattern stands for. A relative path starts at `folder`."""
    if not typed.strip():
        raise UserError("Give a file or the name of a built-in dataset.")
    literal = folder / typed
    if os.path.isfile(literal):  # noqa: PTH113 (unlike Path's, it is quiet about too long a name)
        return [Origin(typed, _absolute(literal))]
    if typed in DATASETS or typed.startswith("openml:"):
        return [Origin(typed, typed)]
    if os.path.exists(path := folder / _expanded(typed)):  # noqa: PTH110
        return [Origin(typed, _absolute(path))]
    parts = Path(typed).parts
    if wild := [at for at, part in enumerate(parts) if re.search(r"[*?[]", part)]:
        root, pattern = Path(*parts[: wild[0]]), str(Path(*parts[wild[0] :]))
        start = folder / _expanded(str(root))
        # Unlike `Path.glob`, this leaves out hidden files, as a shell does.
        if matches := sorted(glob.glob(pattern, root_dir=start, recursive=True)):  # noqa: PTH207
            return [Origin((root / each).as_posix(), _absolute(start / each)) for each in matches]
        raise UserError(f"No file matches {typed!r}.")
    if len(parts) == 1 and "." not in typed:
        raise unknown("file or built-in dataset", typed, DATASETS)
    raise UserError(f"No such file: {path}")


def find_one(typed: str, folder: Path) -> Origin:
    if len(found := find(typed, folder)) > 1:
        raise UserError(f"{typed!r} matches {len(found)} files, where one is needed.")
    return found[0]


def _absolute(path: Path) -> Path:
    """A link keeps its own name, whose suffix gives the format."""
    return path.resolve() if path.is_dir() else path.absolute()


def _expanded(typed: str) -> Path:
    template = Template(typed)
    if unset := [name for name in template.get_identifiers() if name not in os.environ]:
        raise UserError(f"{typed!r} needs the environment variable {unset[0]}, which is not set.")
    return Path(os.path.expanduser(template.safe_substitute(os.environ)))  # noqa: PTH111
