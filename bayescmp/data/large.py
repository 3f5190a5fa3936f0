"""Files that are read in chunks, because they may not fit in memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

from bayescmp.data.dataset import Dataset
from bayescmp.data.folders import parquet_files
from bayescmp.data.formats.streams import COMPRESSED
from bayescmp.data.labels import counted
from bayescmp.data.loading import chunks
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading import sources
from bayescmp.data.recipe import Recipe
from bayescmp.data.survey import survey
from bayescmp.errors import UserError

LARGE = 2**28  # bytes, once unpacked
_USUAL_EXPANSION = 4  # of compressed text, whose true size is known only at its end
_COUNT = re.compile(r"(?<= )([\d,]+) (row|cell)s?\b")


def is_large(source: sources.DataSource, options: ReadOptions) -> bool:
    """Whether to read this in chunks: as `options.stream` says, or else by its size."""
    if options.unlabelled == "use":
        if options.stream:
            raise UserError("Rows without a label are used only from memory. Drop --stream.")
        return False
    if options.stream is False:
        return False
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    if path and path.exists() and (form := _form(path, options)) in ("delimited", "parquet"):
        return options.stream or sum(_unpacked_size(f, form) for f in parquet_files(path)) > LARGE
    if options.stream:
        raise UserError("Only CSV and Parquet files can be read in chunks. Drop --stream.")
    return False


def _form(path: Path, options: ReadOptions) -> str | None:
    try:
        return sources.format_of(path, options)
    except OSError:  # reading the file will say what is wrong
        return None


def _unpacked_size(path: Path, form: str | None) -> int:
    size = path.stat().st_size
    if form != "parquet":
        return size * (_USUAL_EXPANSION if path.suffix.lower() in COMPRESSED else 1)
    from pyarrow import ArrowException, parquet

    try:
        layout = parquet.read_metadata(path)
    except (ArrowException, OSError):  # as above
        return size
    return max(size, 8 * layout.num_rows * layout.num_columns)


@dataclass(frozen=True)
class Stream:
    """A labelled file that can be read any number of times, one `Dataset` after another."""

    source: sources.DataSource
    options: ReadOptions
    recipe: Recipe
    notes: tuple[str, ...]  # on the file and what was decided; a chunk's own are on its cells

    @classmethod
    def of(cls, source: sources.DataSource, options: ReadOptions) -> Self:
        """Takes one pass, to decide on the columns and to find every class and level."""
        recipe, _, notes = survey(source, options)
        return cls(source, options, recipe, notes)

    def __iter__(self) -> Iterator[Dataset]:
        for chunk in chunks(self.source, self.recipe, self.options):
            # Or what the survey has counted, such as skipped rows, would be counted again.
            yield replace(chunk, notes=tuple(x for x in chunk.notes if x not in self.notes))

    def labels(self) -> Self:
        """The same rows without their features, which are then not converted."""
        return replace(self, recipe=replace(self.recipe, columns=()))


def merged_notes(notes: Iterable[str]) -> list[str]:
    """The notes of many chunks, each once, with their counts added up.

    >>> merged_notes(["Dropped 1 row.", "Read as tabs.", "Dropped 1,200 rows.", "Read as tabs."])
    ['Dropped 1,201 rows.', 'Read as tabs.']
    """
    merged: dict[tuple[str, ...], tuple[str, int]] = {}
    for note in notes:
        kind: tuple[str, ...] = (note,)
        count = 0
        if found := _COUNT.search(note):
            # After a colon come examples, which differ from chunk to chunk.
            kind = note[: found.start()], note[found.end() :].partition(":")[0]
            count = int(found[1].replace(",", ""))
        first, total = merged.get(kind, (note, 0))
        merged[kind] = first, total + count
    return [_with_count(note, total) for note, total in merged.values()]


def _with_count(note: str, count: int) -> str:
    return _COUNT.sub(lambda found: counted(count, found[2]), note, count=1)
