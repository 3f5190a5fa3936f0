"""From a study to its cells. Nothing here reads the data, so planning is quick."""

import hashlib
import json
import math
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescmp import __version__
from bayescmp.errors import UserError
from bayescmp.methods.base import Ability, Method
from bayescmp.methods.table import METHODS, SAMPLER, among, setting_of
from bayescmp.methods.unlabelled import asks_for_unlabelled
from bayescmp.runner.analyses import ANALYSES
from bayescmp.runner.config import Study
from bayescmp.runner.contenders import Contender
from bayescmp.runner.settings import MOST_CELLS, PROTOCOL, Settings
from bayescmp.runner.sources import Source
from bayescmp.store.manifest import FORMAT, Manifest, Place

if TYPE_CHECKING:
    from bayescmp.evaluation.splits import GivenSplits

_LIBRARIES = (
    *("numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "numba"),
    *("pymc", "pytensor", "nutpie", "arviz", "xarray", "matplotlib"),
)
_BASE_RATE = METHODS["base_rate"]
_BESIDE_BASE_RATE = ("scores", "learning_curve", "elpd")  # analyses that it joins unasked


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


@cache
def source_digest() -> str:
    """Of this package's code and built-in data, which may change while its version does not."""
    package = Path(__file__).parents[1]
    files = [*package.rglob("*.py"), *package.rglob("*.csv")]
    texts = sorted(
        (each.relative_to(package).as_posix(), each.read_text("utf-8")) for each in files
    )
    return digest(texts)


@dataclass(frozen=True, eq=False)
class Cell:
    """One analysis of one dataset with one seed, and one method if the analysis takes one."""

    source: Source
    options: Settings  # how the source is read
    analysis: str
    method: Method | None
    label: str | None  # for messages: the first of the labels that share the cell
    seed: int
    settings: Settings  # all that are in force
    reads: Settings  # those of them that affect the result
    splits: "GivenSplits | None" = None

    @cached_property
    def work(self) -> str:
        """Tells the cells of one study apart, without hashing any data."""
        return f"{self.source.name} {self._recipe}"

    @cached_property
    def key(self) -> str:
        """Names the result by all that decides it, and by nothing else."""
        data = [origin.identity for origin in self.source.origins]
        return digest([FORMAT, __version__, source_digest(), data, self._recipe])

    @property
    def _recipe(self) -> str:
        method = self.method and self.method.key
        own = self.source.own_families.key(self.options)
        return json.dumps([self.options, self.analysis, method, self.seed, self.reads, *own])

    @property
    def samples(self) -> bool:
        return bool(self.method and self.method.can(Ability.SAMPLED))

    @property
    def protocol(self) -> Settings:
        return {key: self.settings[key] for key in PROTOCOL if key in self.settings}


class Plan:
    """`places` lists every result that the study asks for, and `cells` the work, each once.

    Unless `with_baseline` is false, the base rate is scored beside the methods.
    """

    def __init__(self, study: Study, with_baseline: bool = True) -> None:
        points = math.prod(map(len, study.grid.values()))
        size = len(study.sources) * len(study.seeds) * points * len(study.contenders)
        if size > MOST_CELLS:
            raise UserError(f"The study has {size:,} cells, and the limit is {MOST_CELLS:,}.")
        self.study = study
        self.places: list[tuple[Place, Cell]] = []
        cells: dict[str, Cell] = {}
        seen = set()
        self.baseline = _baseline_label(study)
        asked = any(each.label == self.baseline for each in study.contenders)
        self.unasked = self.baseline if with_baseline and not asked else None
        for place, cell in _expand(study, self.unasked):
            if (name := repr(place)) not in seen:
                seen.add(name)
                self.places.append((place, cells.setdefault(cell.work, cell)))
        if not cells:
            raise UserError(f"{', '.join(study.analyses)} applies to none of these methods.")
        # Cells that share their data and their splits run one after another.
        self.cells = sorted(
            cells.values(), key=lambda c: (c.source.name, c.seed, repr((c.options, c.protocol)))
        )

    def manifest(self) -> Manifest:
        """All that decides the results and the report. This hashes the data."""
        study = self.study
        unused = [*study.grid, *(("folds", "repeats") if study.splits else ())]
        return {
            "format": FORMAT,
            "version": __version__,
            "title": study.title,
            "description": study.description,
            "datasets": {source.name: _described(source) for source in study.sources},
            "methods": {
                each.label: {
                    "method": each.method.name,
                    "settings": each.settings,
                    "school": each.method.school,
                    "summary": each.method.summary,
                    "description": each.method.description,
                    "reads": list(each.method.settings),
                }
                for each in study.contenders
            },
            "baseline": self.baseline,
            "analyses": study.analyses,
            "settings": {k: v for k, v in study.settings.items() if k not in unused},
            "grid": study.grid,
            "seeds": study.seeds,
            "cells": [place._asdict() | {"key": cell.key} for place, cell in self.places],
        }


def provenance(study: Study, command: str) -> Manifest:
    """The rest of a manifest: how the study was started, and with which defaults and libraries."""
    from importlib.metadata import version

    from bayescmp.runner.defaults import defaults

    libraries = {name: version(name) for name in _LIBRARIES}
    return {
        "defaults": {each.label: defaults(each.method) for each in study.contenders},
        "command": command,
        "libraries": {"python": platform.python_version()} | libraries,
    }


def _described(source: Source) -> dict[str, Any]:
    test = source.test and {"source": source.test.typed, "digest": source.test.digest}
    return {
        "source": source.origin.typed,
        "title": source.title,
        "description": source.description,
        "digest": source.origin.digest,
        "simulated": source.simulated,
        "options": source.settings,
        "test": test,
    }


def _baseline_label(study: Study) -> str:
    """The user's own for the base rate, or else one that no method has."""
    for each in study.contenders:
        if each.method.key == _BASE_RATE.key and not each.settings:
            return each.label
    label = _BASE_RATE.name
    while any(each.label == label for each in study.contenders):
        label += " (baseline)"
    return label


def _turns(study: Study, unasked: str | None) -> list[tuple[Contender | None, list[str]]]:
    """Who is analysed, and how. None stands for the dataset as a whole."""
    turns: list[tuple[Contender | None, list[str]]] = [
        (each, study.analyses) for each in study.contenders
    ]
    if unasked:
        shared = [
            name
            for name in study.analyses
            if name in _BESIDE_BASE_RATE
            and any(ANALYSES[name].suits(each.method) for each in study.contenders)
        ]
        turns.append((Contender(unasked, _BASE_RATE, {}), shared))
    return [*turns, (None, study.analyses)]


def _expand(study: Study, unasked: str | None) -> Iterator[tuple[Place, Cell]]:
    turns = _turns(study, unasked)
    reading = {source: study.reading(source) for source in study.sources}
    for source, seed, values in product(study.sources, study.seeds, product(*study.grid.values())):
        point = dict(zip(study.grid, values, strict=True))
        common = study.settings | point | source.settings
        options = source.options(common | reading[source], seed)
        closed_form = source.has_closed_form(options)
        for contender, analyses in turns:
            label, method, own = contender[:3] if contender else (None, None, {})
            settings = common | own
            for name in analyses:
                if (keys := _keys_read(name, method, closed_form)) is None:
                    continue
                if name == "unlabelled" and not (method and asks_for_unlabelled(method, settings)):
                    continue
                # Scores stand at every point, so that methods can be paired at each.
                shown = [*map(setting_of, point)] if name == "scores" else (*keys, *source.reads)
                where = {key: _scalar(point[key]) for key in point if setting_of(key) in shown}
                reads = among(settings, keys)
                if study.splits and ANALYSES[name].held_out:
                    reads["cv"] = study.splits.digest
                cell = Cell(
                    source, options, name, method, label, seed, settings, reads, study.splits
                )
                yield Place(name, source.name, label, seed, where), cell


def _keys_read(name: str, method: Method | None, closed_form: bool) -> tuple[str, ...] | None:
    """The settings that affect this analysis of this method, or None if it does not apply."""
    analysis = ANALYSES[name]
    keys = (*analysis.settings, *analysis.follows, *(PROTOCOL if analysis.held_out else ()))
    if method is None:
        sampler = SAMPLER if analysis.posterior and not closed_form else ()
        return None if analysis.per_method else (*keys, *sampler)
    suits = analysis.per_method and analysis.suits(method, closed_form)
    return (*keys, *method.settings) if suits else None


def _scalar(value: Any) -> Any:
    """A swept value that fits in one cell of a table."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
