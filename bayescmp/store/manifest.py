"""The manifest of a results folder: what was run, and which stored cell answers each part."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from bayescmp.errors import UserError

FORMAT = 2
MANIFEST = "manifest.json"

type Manifest = dict[str, Any]


class Place(NamedTuple):
    """Where a cell's results stand in a study. Several places may share one cell."""

    analysis: str
    dataset: str
    method: str | None  # the label; None for an analysis of the dataset as a whole
    seed: int
    point: Mapping[str, Any]  # swept key -> value

    def matches(self, where: Mapping[str, Any]) -> bool:
        """A cell with no method, or that does not read a swept key, holds for all their values."""
        for key, wanted in where.items():
            value = getattr(self, key) if key in self._fields else self.point.get(key)
            if value not in (None, wanted):
                return False
        return True

    def __str__(self) -> str:
        point = [f"{key}={value}" for key, value in self.point.items()]
        return ", ".join([self.dataset, self.method or self.analysis, *point])


def cell_path(folder: Path, key: str) -> Path:
    return folder / "cells" / f"{key}.zip"


def write_manifest(manifest: Manifest, folder: Path) -> None:
    """One line per key and per cell: indenting everything would triple a large study's file."""

    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    head = [f"{line(key)}: {line(value)},\n" for key, value in manifest.items() if key != "cells"]
    cells = ",\n".join(map(line, manifest["cells"]))
    text = f'{{\n{"".join(head)}"cells": [\n{cells}\n]}}\n'
    (folder / MANIFEST).write_text(text, encoding="utf-8", errors="backslashreplace")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise UserError(f"{folder} holds no results: it has no {MANIFEST}.")
    try:
        manifest = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT
        complete = not newer and _is_complete(manifest)
    except (ValueError, LookupError, TypeError, AttributeError):
        newer = complete = False
    if newer:
        raise UserError(f"{folder} was written by a newer bayescmp. Upgrade to open it.")
    if not complete:
        raise UserError(f"{path} is damaged, or was not written by bayescmp.")
    return manifest


def _is_complete(manifest: Manifest) -> bool:
    placed = all({"key", *Place._fields} <= cell.keys() for cell in manifest["cells"])
    return placed and {"datasets", "methods", "settings", "grid"} <= manifest.keys()
