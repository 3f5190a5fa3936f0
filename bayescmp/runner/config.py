"""A study as declared in a TOML file, by flags or from Python, checked before any work starts."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from bayescmp.errors import UserError, listing, unknown
from bayescmp.models.methods import DEFAULT_METHODS, METHODS
from bayescmp.runner.analyses import ANALYSES
from bayescmp.runner.settings import (
    DEFAULTS,
    PROTOCOL,
    Settings,
    flattened,
    grid_values,
    items,
    read_setting,
    text,
    whole,
)
from bayescmp.runner.sources import Origin, Source, find, find_one

_LARGEST_FILE = 10_000_000
_STUDY_KEYS = ("title", "description", "datasets", "methods", "analyses", "seeds", "grid")
_DATASET_KEYS = ("source", "name", "test", "title", "description")
_METHOD_KEYS = ("method", "label")


class Contender(NamedTuple):
    """A method under a label, with the settings that hold for it alone."""

    label: str
    method: str
    settings: Settings


@dataclass(frozen=True)
class Study:
    """A method's own settings override a dataset's, those the grid, and the grid `settings`."""

    sources: list[Source]
    contenders: list[Contender]
    chosen: bool  # whether the user named the methods one by one
    analyses: list[str]
    settings: Settings
    grid: dict[str, list[Any]]
    seeds: list[int]
    title: str
    description: str


def read_study(path: Path, overrides: Mapping[str, str] | None = None) -> Study:
    """The study in a TOML file, whose paths start at the file's folder."""
    return make_study(_read_toml(path), overrides, path.parent)


def make_study(
    table: Mapping[str, Any], overrides: Mapping[str, str] | None = None, folder: Path = Path()
) -> Study:
    """The study with a TOML file's keys. Paths in `overrides` start at the current folder."""
    declared = _uniform(table)
    typed = _uniform({key: _toml_value(value) for key, value in (overrides or {}).items()})
    for key in typed:
        declared.pop(f"grid.{key}", None)
    return _Checker(lambda key: Path() if key in typed else folder).study(declared | typed)


def _uniform(declared: Mapping[str, Any]) -> Settings:
    return {"seeds" if key == "seed" else key: each for key, each in flattened(declared).items()}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise UserError(f"{path} is too large to be a study. For data, use `compare`.")
        content = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(content)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8, which TOML requires. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        message = f"{path} is not valid TOML: {error}."
        if number := re.search(r"at line (\d+)", str(error)):
            # Quoted, so that an invisible character shows.
            message += f"\n  {content.split('\n')[int(number[1]) - 1][:200]!r}"
        hint = "\nWrite paths with / instead of \\." if "scape" in str(error) else ""
        raise UserError(message + hint) from error


def _toml_value(typed: str) -> Any:
    """A list, a table or a quoted text as TOML reads it. Settings read other text themselves."""
    with suppress(tomllib.TOMLDecodeError):
        if typed.startswith(("[", "{", '"', "'")):
            return tomllib.loads(f"value = {typed}")["value"]
    return typed


class _Checker:
    """Reads each key, and notes a mistake instead of stopping at it."""

    def __init__(self, folder_of: Callable[[str], Path]) -> None:
        self._folder_of = folder_of
        self._mistakes: list[str] = []

    @contextmanager
    def _at(self, key: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self._mistakes.append(f"{key}: {error}")

    def study(self, declared: Settings) -> Study:
        swept = {key: declared.pop(key) for key in list(declared) if key.startswith("grid.")}
        methods = items(declared.get("methods", DEFAULT_METHODS))
        study = Study(
            self._sources(declared.get("datasets")),
            self._contenders(list(METHODS) if methods == ["all"] else methods),
            "methods" in declared and methods != ["all"],
            self._analyses(declared.get("analyses", ["scores", "data"])),
            DEFAULTS | self._settings(declared, "", _STUDY_KEYS),
            self._grid(swept),
            self._seeds(declared.get("seeds", 0)),
            *(self._text(declared, "", key) for key in ("title", "description")),
        )
        if "grid" in declared:
            self._mistakes.append("grid: Expected a table of keys, each with a list of values.")
        if not self._mistakes:
            self._check_used(study)
        if len(self._mistakes) > 1:
            raise UserError("\n  ".join([f"{len(self._mistakes)} mistakes:", *self._mistakes]))
        if self._mistakes:
            raise UserError(self._mistakes[0])
        return study

    def _text(self, table: Settings, prefix: str, key: str) -> str:
        with self._at(prefix + key):
            return text(table.get(key, "")).strip()
        return ""

    def _settings(self, table: Settings, prefix: str, others: tuple[str, ...]) -> Settings:
        settings = {}
        for key, value in table.items():
            with self._at(prefix + key):
                if key in _STUDY_KEYS and key not in others:
                    raise UserError("This key belongs at the top, above the first [table].")
                if key == "costs" and isinstance(value, str | Path):
                    value = _read_costs(str(value), self._folder_of(prefix + key))
                if key not in others:
                    settings[key] = read_setting(key, value, others)
        return settings

    def _grid(self, swept: Settings) -> dict[str, list[Any]]:
        grid = {}
        for dotted, values in swept.items():
            with self._at(dotted):
                if (key := dotted.removeprefix("grid.")) in (*_STUDY_KEYS, "seed"):
                    raise UserError("This is not part of the grid. Give it on its own, at the top.")
                grid[key] = grid_values(key, values)
        return grid

    def _seeds(self, given: Any) -> list[int]:
        with self._at("seeds"):
            return list(dict.fromkeys(map(whole(0, 2**32 - 1), _some(items(given)))))
        return []

    def _analyses(self, given: Any) -> list[str]:
        groups = {"all": list(ANALYSES), "default": [k for k, v in ANALYSES.items() if v.default]}
        names = []
        with self._at("analyses"):
            for name in _some(items(given)):
                with self._at("analyses"):
                    name = _among("analysis", name, [*ANALYSES, *groups])
                    names += groups.get(name, [name])
        return [name for name in ANALYSES if name in names]

    def _sources(self, given: Any) -> list[Source]:
        sources: list[Source] = []
        entries = [] if given is None else given if isinstance(given, list) else [given]
        with self._at("datasets"):
            _some(entries)
        for number, entry in enumerate(entries, 1):
            key = f"datasets[{number}]" if len(entries) > 1 else "datasets"
            table = flattened(entry) if isinstance(entry, Mapping) else {"source": entry}
            sources += self._entry(table, key)
        # Files that share a stem go by their paths instead.
        stems = Counter(source.name for source in sources)
        sources = [
            replace(s, name=s.origin.typed) if stems[s.name] > 1 and s.name == s.origin.stem else s
            for s in sources
        ]
        self._check_distinct("datasets", [source.name for source in sources], "name")
        return sources

    def _entry(self, table: Settings, key: str) -> list[Source]:
        folder, origins, test = self._folder_of("datasets"), [], table.get("test")
        with self._at(key):
            if (source := table.get("source")) is None:
                raise UserError("Give its `source`: a file, a pattern or a built-in name.")
            origins = [source] if isinstance(source, Origin) else find(text(source), folder)
        with self._at(f"{key}.test"):
            if test is not None and not isinstance(test, Origin):
                test = find_one(text(test), folder)
        name, title, description = (
            self._text(table, f"{key}.", each) for each in ("name", "title", "description")
        )
        own = self._settings(table, f"{key}.", _DATASET_KEYS)
        return [Source(name or each.stem, each, test, title, description, own) for each in origins]

    def _contenders(self, entries: list[Any]) -> list[Contender]:
        contenders = []
        with self._at("methods"):
            for number, entry in enumerate(_some(entries), 1):
                plain = not isinstance(entry, Mapping)
                with self._at(key := "methods" if plain else f"methods[{number}]"):
                    table = {"method": entry} if plain else flattened(entry)
                    contenders.append(self._contender(table, key))
        self._check_distinct("methods", [each.label for each in contenders], "label")
        return contenders

    def _contender(self, table: Settings, key: str) -> Contender:
        own = self._settings(table, f"{key}.", _METHOD_KEYS)
        if "method" not in table:
            raise UserError(f"Give its `method`: {listing(METHODS, 20)}.")
        method = _among("method", table["method"], list(METHODS))
        for name in own:
            with self._at(f"{key}.{name}"):
                if name not in (takes := METHODS[method].settings):
                    raise UserError(f"This does not affect {method}: {listing(takes, 20)} do.")
        described = ", ".join(f"{name}={value}" for name, value in own.items())
        label = self._text(table, f"{key}.", "label")
        return Contender(label or (f"{method} ({described})" if own else method), method, own)

    def _check_distinct(self, key: str, names: list[str], remedy: str) -> None:
        for name, count in Counter(names).items():
            if count > 1:
                self._mistakes.append(f"{key}: {name!r} appears twice. Give each its own {remedy}.")

    def _check_used(self, study: Study) -> None:
        """A sweep of a key that nothing reads would look like a finding that it does not matter."""
        used = set(PROTOCOL).union(
            *(source.reads for source in study.sources),
            *(METHODS[each.method].settings for each in study.contenders),
            *(ANALYSES[name].settings for name in study.analyses),
        )
        for key in [*study.grid, *(key for key in study.settings if key.startswith("knobs."))]:
            if key not in used:
                users = [name for name, method in METHODS.items() if key in method.settings]
                hint = f" It affects {listing(users, 20)}." if users else ""
                self._mistakes.append(f"{key}: This affects nothing in the study.{hint}")


def _some(values: list[Any]) -> list[Any]:
    if not values:
        raise UserError("Give at least one.")
    return values


def _among(kind: str, given: Any, names: list[str]) -> str:
    if (name := text(given).strip().lower()) not in names:
        raise unknown(kind, given, names)
    return name


def _read_costs(typed: str, folder: Path) -> Any:
    from bayescmp.analysis.costs import read_costs

    return read_costs(Path(str(find_one(typed, folder).content)))
