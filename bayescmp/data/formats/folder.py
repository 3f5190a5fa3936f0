"""A folder for each class, holding one text file for each document."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa

from bayescmp.data.folders import data_files
from bayescmp.data.formats import streams
from bayescmp.data.labels import counted
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable
from bayescmp.errors import UserError


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    """Documents in the order of their paths. One outside any class's folder has no label."""
    found, hidden = data_files(path)
    files = [file.relative_to(path).parts for file in found]
    needs_labels = not known and options.unlabelled == "drop"
    if needs_labels and not any(len(parts) > 1 for parts in files):
        raise UserError(
            "Give a data file, or a folder that holds a folder of texts for each class."
        )
    documents = []
    for parts in files:
        with streams.open_text(path.joinpath(*parts), options.encoding) as text:
            documents.append(text.read())
    labels = [parts[0] if len(parts) > 1 else None for parts in files]
    cells = {"text": documents, "class": labels}
    yield RawTable(
        {name: pa.chunked_array([values], pa.string()) for name, values in cells.items()},
        target="class",
        declared={"text": "text"},
        notes=(f"Skipped {counted(hidden, 'hidden file')}.",) if hidden else (),
    )
