"""OpenML's sets: ARFF files, which scikit-learn downloads and keeps in its own cache."""

import hashlib
import json
from dataclasses import replace
from gzip import GzipFile
from pathlib import Path
from typing import Any

from sklearn.datasets import get_data_home

# `fetch_openml` has no way to hand over a file without parsing it, which it does less well.
from sklearn.datasets._openml import _open_openml_url

from bayescmp.data.formats import arff
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import IDENTIFIER, RawTable
from bayescmp.errors import UserError

_API = "https://www.openml.org/api/v1/json/data"
_ASIDE = {"is_ignore": "ignored by OpenML", "is_row_identifier": IDENTIFIER}


def fetch(number: str, options: ReadOptions) -> RawTable:
    if not number.isdecimal():
        raise UserError(f"An OpenML set is named by its number, as in openml:61, not {number!r}.")
    try:
        description = _json(f"{_API}/{number}")["data_set_description"]
        features = _json(f"{_API}/features/{number}")["data_features"]["feature"]
        with _cached(description["url"]) as file:
            path, checksum = Path(file.name), hashlib.file_digest(file, "md5").hexdigest()
        if checksum != description["md5_checksum"]:
            path.unlink()
            raise UserError("the download is damaged. Try again.")
    except (OSError, EOFError, ValueError, KeyError) as error:
        raise UserError(f"Cannot fetch OpenML set {number}: {error}") from None
    table = next(arff.read(path, options, ()))
    names = table.names

    def flagged(flag: str) -> list[str]:
        given = (" ".join(each["name"].split()) for each in features if each.get(flag) == "true")
        return [name for name in given if name in names]

    aside = {name: reason for flag, reason in _ASIDE.items() for name in flagged(flag)}
    targets = flagged("is_target")
    target = targets[0] if len(targets) == 1 else None
    return replace(table, target=target, aside={**table.aside, **aside})


def _cached(url: str) -> GzipFile:
    file: GzipFile = _open_openml_url(url, str(Path(get_data_home(), "openml")), n_retries=1)
    return file


def _json(url: str) -> Any:
    with _cached(url) as file:
        return json.load(file)
