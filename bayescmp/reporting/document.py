"""What a report is made of. One document is rendered as both HTML and Markdown.

All text is plain: each format escapes it in its own way.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    import matplotlib.figure

type Block = Paragraph | Problem | Code | Passage | ReportTable | Figure | Section


@dataclass(frozen=True)
class _Text:
    text: str


class Paragraph(_Text):
    """Prose."""


class Caveat(Paragraph):
    """Something that undermines the comparison."""


@dataclass(frozen=True)
class Problem(_Text):
    """Something that failed, shown where its result would have been."""

    fault: bool = False  # the report's own, and not a finding of the study


class Code(_Text):
    """A command, shown as it was typed."""


@dataclass(frozen=True)
class Passage:
    """Paragraphs that are also written as a LaTeX file, beside the tables."""

    name: str
    paragraphs: Sequence[str]


@dataclass(frozen=True)
class ReportTable:
    """`columns` are the cells as shown and typeset; `data`, whole and unrounded, is the CSV."""

    name: str
    caption: str
    columns: Mapping[str, Sequence[str]]
    data: pd.DataFrame
    numeric: Sequence[str] = ()  # headings of the columns that align to the right
    bold: Mapping[str, Sequence[bool]] = field(default_factory=dict)

    def rows(self) -> Iterator[list[tuple[str, bool, bool]]]:
        """Each row's cells as (text, numeric, bold)."""
        for row, texts in enumerate(zip(*self.columns.values(), strict=True)):
            yield [
                (text, heading in self.numeric, heading in self.bold and self.bold[heading][row])
                for heading, text in zip(self.columns, texts, strict=True)
            ]


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    draw: "Callable[[], matplotlib.figure.Figure]"
    svg: str = ""  # filled in once it is drawn


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    name: str = ""  # if given, it goes in front of the file names and anchors within


def section[T](title: str, subject: T, *parts: Callable[[T], Iterable[Block]]) -> list[Section]:
    """The section that `parts` write about `subject`, or none if they have nothing to say."""
    blocks: list[Block] = []
    for part in parts:
        try:
            blocks.extend(part(subject))
        except Exception as error:
            blocks.append(failed(part.__name__.strip("_").replace("_", " "), error))
    return [Section(title, blocks)] if blocks else []


def failed(what: str, error: Exception) -> Problem:
    """One part's fault costs the reader that part alone, and is never hidden."""
    if isinstance(error, OSError | MemoryError):  # the machine's fault: keep the earlier report
        raise error
    text = f"Failed to show {what}: {type(error).__name__}: {error}"
    logging.getLogger(__name__).warning(text)
    logging.getLogger(__name__).debug("The failure in full", exc_info=error)
    return Problem(text, fault=True)


def walk(block: Block) -> Iterator[Block]:
    """A block and everything within it, in reading order."""
    yield block
    if isinstance(block, Section):
        for inner in block.blocks:
            yield from walk(inner)
