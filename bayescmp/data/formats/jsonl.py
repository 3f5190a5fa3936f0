"""JSON Lines, or one JSON array: an object for each row. Nested keys are joined by dots."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from bayescmp.data import limits
from bayescmp.data.formats import streams
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable, column_of, unique_names
from bayescmp.errors import UserError

_DECODER = json.JSONDecoder(strict=False)


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    with streams.open_text(path, options.encoding) as stream:
        text = stream.read().lstrip("\ufeff")
    columns: dict[str, dict[int, Any]] = defaultdict(dict)
    rows = 0
    try:
        for record in _records(text):
            if not isinstance(record, dict):
                raise UserError(f"Record {rows + 1:,} is not a JSON object of names and values.")
            for name, value in _flat(record):
                columns[name][rows] = value
            rows += 1
    except json.JSONDecodeError as error:
        raise UserError(f"Line {error.lineno:,} is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise UserError(f"Record {rows + 1:,} is nested too deeply.") from None
    limits.check_shape(rows, len(columns))
    cells = (column_of(list(map(column.get, range(rows)))) for column in columns.values())
    yield RawTable(dict(zip(unique_names(columns), cells, strict=True)), has_nulls=True)


def _records(text: str) -> Iterator[Any]:
    position = 0
    while True:
        while position < len(text) and text[position] in " \t\n,\ufeff":
            position += 1
        if position == len(text):
            return
        value, position = _DECODER.raw_decode(text, position)
        yield from value if isinstance(value, list) else [value]


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif isinstance(value, list) and all(isinstance(word, str) for word in value):
            yield prefix + name, " ".join(value)
        elif isinstance(value, list):
            numbered = {str(at): each for at, each in enumerate(value)}
            yield from _flat(numbered, f"{prefix}{name}.")
        else:
            yield prefix + name, value
