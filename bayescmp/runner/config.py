"""A study as declared in a TOML file, by flags or from Python, checked before any work starts."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from bayescmp.data.stop_words import read_stop_words
from bayescmp.errors import UserError, listing
from bayescmp.methods.table import DEFAULT_METHODS, METHODS, setting_of
from bayescmp.methods.unlabelled import asks_for_unlabelled
from bayescmp.runner.analyses import ANALYSES, named_analyses
from bayescmp.runner.contenders import Contender, contender, entries, numbered
from bayescmp.runner.earlier import with_earlier
from bayescmp.runner.own_families import OwnFamilies
from bayescmp.runner.settings import (
    DEFAULTS,
    EARLIER,
    PROTOCOL,
    TEXT,
    Settings,
    SettingType,
    flattened,
    grid_values,
    items,
    read_setting,
    typed_settings,
    whole,
)
from bayescmp.runner.sources import Origin, Source, find, find_one

if TYPE_CHECKING:
    from bayescmp.evaluation.splits import GivenSplits

_LARGEST_FILE = 10_000_000
_SEEDS = Annotated[list[whole(0, 2**32 - 1)], Meta(min_length=1), "whole numbers from 0"]  # type: ignore[misc,valid-type]
# The keys besides settings. Those with no kind are taken out of their table and read apart.
_STUDY_KEYS = {"title": TEXT, "description": TEXT, "reference": TEXT, "seeds": _SEEDS}
_STUDY_KEYS |= dict.fromkeys(("datasets", "methods", "analyses", "grid"))
_DATASET_KEYS = dict.fromkeys(("source", "test", "name", "title", "description"), TEXT)


@dataclass(frozen=True)
class Study:
    """A method's own settings override a dataset's, those the grid, and the grid `settings`."""

    sources: list[Source]
    contenders: list[Contender]
    chosen: bool  # whether the user named the methods one by one
    analyses: list[str]
    settings: Settings
    grid: dict[str, list[object]]
    seeds: list[int]
    title: str
    description: str
    splits: "GivenSplits | None" = None  # of the splitter that the setting `cv` names

    def reading(self, source: Source) -> Settings:
        """All of a dataset's cells read the same rows, whichever of its methods use which."""
        return {"unlabelled": "use"} if self.uses_unlabelled(source) else {}

    def uses_unlabelled(self, source: Source) -> bool:
        """Whether any method, at any point of the grid, learns from rows without a label."""
        values = self.grid.get("unlabelled", [self.settings.get("unlabelled")])
        return any(
            asks_for_unlabelled(each.method, {"unlabelled": x} | source.settings | each.settings)
            for each, x in product(self.contenders, values)
        )


def read_study(path: Path, overrides: Mapping[str, str] = {}) -> Study:
    """The study in a TOML file, whose paths start at the file's folder."""
    return make_study(read_toml(path), overrides, path.parent)


def read_toml(path: Path) -> dict[str, object]:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise UserError(f"{path} is too large to be a study. For data, use `compare`.")
        return tomllib.loads(content := path.read_text(encoding="utf-8-sig"))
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


def make_study(
    table: Mapping[str, object],
    overrides: Mapping[str, str] = {},
    folder: Path = Path(),
    open_ended: bool = False,
) -> Study:
    """The study with a TOML file's keys. Paths in `overrides` start at the current folder.

    Any analysis may be asked of an `open_ended` study later, so it may have the settings of any.
    """
    declared, typed = (
        {"seeds" if key == "seed" else key: value for key, value in each.items()}
        for each in (flattened(table), typed_settings(overrides))
    )
    for key in typed:
        declared.pop(f"grid.{key}", None)
    checker = _Checker(lambda key: Path() if key in typed else folder)
    study = checker.study(declared | typed)
    mistakes = checker.mistakes or list(_idle(study, open_ended))
    if len(mistakes) > 1:
        raise UserError("\n  ".join([f"{len(mistakes)} mistakes:", *mistakes]))
    if mistakes:
        raise UserError(mistakes[0])
    if "scores" in study.analyses and any(map(study.uses_unlabelled, study.sources)):
        # With no labels, that is all there is to report.
        wanted = {*study.analyses, "unlabelled"}
        study = replace(study, analyses=[name for name in ANALYSES if name in wanted])
    return replace(study, settings=DEFAULTS | study.settings)


def _idle(study: Study, open_ended: bool) -> Iterator[str]:
    """A setting that nothing reads would look like a finding that it does not matter."""
    methods = [each.method for each in study.contenders]
    read = {"rope", "positive", "reference", *PROTOCOL}.union(
        *(method.settings for method in methods)
    )
    for name in ANALYSES if open_ended else study.analyses:
        read.update(ANALYSES[name].settings if any(map(ANALYSES[name].suits, methods)) else ())
    places = [("", [*study.settings, *study.grid], study.sources)]
    places += [(f"datasets[{each.name}].", list(each.settings), [each]) for each in study.sources]
    for prefix, keys, sources in places:
        for key in dict.fromkeys(map(setting_of, keys)):
            idle = key not in read and not any(key in source.reads for source in sources)
            if key == "unlabelled" and key not in read:
                asked = [*study.grid.get(key, ()), study.settings.get(key)]
                asked += [source.settings.get(key) for source in sources]
                idle = "use" in asked and not any(map(study.uses_unlabelled, sources))
            if idle:
                users = [name for name, it in (METHODS | ANALYSES).items() if key in it.settings]
                hint = f" It affects {listing(users, 20)}." if users else ""
                yield f"{prefix}{key}: This affects nothing in the study.{hint}"


class _Checker:
    """Reads each key, and notes a mistake instead of stopping at it."""

    def __init__(self, folder_of: Callable[[str], Path]) -> None:
        self._folder_of, self.mistakes = folder_of, list[str]()
        self._own = OwnFamilies()

    @contextmanager
    def _at(self, *key: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.mistakes.append(f"{''.join(key)}: {error}")

    def study(self, declared: Settings) -> Study:
        sources = self._sources(declared.pop("datasets", []))
        chosen = items(declared.get("methods", "all")) != ["all"]
        contenders = self._contenders(declared.pop("methods", DEFAULT_METHODS))
        analyses, grid = [], {}
        for key, name in self._placed("analyses", items(declared.pop("analyses", "scores,data"))):
            with self._at(key):
                analyses += named_analyses(str(name))
        for dotted in [key for key in declared if key.partition(".")[0] == "grid"]:
            with self._at(dotted):
                values, key = declared.pop(dotted), dotted.removeprefix("grid.")
                if key in (*_STUDY_KEYS, "seed"):
                    raise UserError("The grid is a table of settings. Other keys go at the top.")
                grid[key] = grid_values(
                    key, self._own.as_text(values) if key == "families" else values
                )
                for families in grid[key] if key == "families" else ():
                    self._own.find(families, self._folder_of(dotted))
        settings = self._table(declared, "", _STUDY_KEYS)
        analyses = [name for name in ANALYSES if name in analyses]
        seeds = list(dict.fromkeys(settings.pop("seeds", [0])))
        if "reference" in settings and contenders:
            with self._at("reference"):
                labels = [*(each.label for each in contenders), "base_rate"]
                if settings["reference"] not in labels:
                    raise UserError(
                        f"{settings['reference']!r} is not among the methods of this study: "
                        f"{listing(labels, 20)}."
                    )
        texts = [settings.pop(key, "").strip() for key in ("title", "description")]
        return Study(sources, contenders, chosen, analyses, settings, grid, seeds, *texts)

    def _placed[T](self, key: str, values: list[T]) -> Iterator[tuple[str, T]]:
        """Each value with its place, where that helps to find it."""
        if not values:
            self.mistakes.append(f"{key}: Give at least one.")
        for number, value in enumerate(values, 1):
            plain = len(values) == 1 or (key != "datasets" and isinstance(value, str))
            yield key if plain else f"{key}[{number}]", value

    def _table(self, table: Settings, prefix: str, others: Mapping[str, SettingType]) -> Settings:
        read = {}
        plain = {key: value for key, value in table.items() if key not in EARLIER}
        with self._at(prefix, "prior.from"):
            plain = with_earlier(table, self._folder_of(f"{prefix}prior.from"))
        for key, value in plain.items():
            with self._at(prefix, key):
                if key in _STUDY_KEYS and key not in others:
                    raise UserError("This key belongs at the top, above the first [table].")
                if key == "costs" and isinstance(value, str | Path):
                    from bayescmp.analysis.costs import read_costs

                    found = find_one(str(value), self._folder_of(prefix + key))
                    value = read_costs(Path(str(found.content)))
                if key == "families":
                    value = read_setting(key, self._own.as_text(value))
                    self._own.find(value, self._folder_of(prefix + key))
                elif key == "stop_words":
                    value = read_stop_words(value, self._folder_of(prefix + key))
                given = key in ("source", "test") and isinstance(value, Origin)
                read[key] = value if given else read_setting(key, value, others)
        return read

    def _contenders(self, given: object) -> list[Contender]:
        found, folder = [], self._folder_of("methods")
        for key, entry in self._placed("methods", entries(given)):
            with self._at(key):
                found.append(contender(entry, folder, partial(self._at, f"{key}.")))
        found = numbered(found)
        self._distinct("methods", [each.label for each in found], "label")
        return found

    def _sources(self, given: object) -> list[Source]:
        sources, folder = [], self._folder_of("datasets")
        for key, entry in self._placed("datasets", given if isinstance(given, list) else [given]):
            table = flattened(entry) if isinstance(entry, Mapping) else {"source": entry}
            own = self._table(table, f"{key}.", _DATASET_KEYS)
            source, test, name, title, about = (own.pop(each, "") for each in _DATASET_KEYS)
            with self._at(f"{key}.test"):
                test = find_one(test, folder) if test and isinstance(test, str) else test or None
            with self._at(key):
                if "source" not in table:
                    raise UserError("Give its `source`: a file, a pattern or a built-in name.")
                for each in [source] if isinstance(source, Origin) else find(source, folder):
                    called = name.strip() or each.stem
                    sources.append(Source(called, each, test, title, about, own, self._own))
        # Files that share a stem go by their paths instead.
        stems = Counter(source.name for source in sources)
        sources = [
            replace(s, name=s.origin.typed) if stems[s.name] > 1 and s.name == s.origin.stem else s
            for s in sources
        ]
        self._distinct("datasets", [source.name for source in sources], "name")
        return sources

    def _distinct(self, key: str, names: list[str], remedy: str) -> None:
        for name in (name for name, count in Counter(names).items() if count > 1):
            self.mistakes.append(f"{key}: {name!r} appears twice. Give each its own {remedy}.")
