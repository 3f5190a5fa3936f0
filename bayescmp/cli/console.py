"""The terminal: results on stdout, progress and notes on stderr, and users' text as plain text."""

import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len
from rich.console import Console

_SECONDS_BETWEEN_LINES = 5.0
_errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def _printable(text: object) -> str:
    """Without control characters, with which a label could rewrite the screen."""
    return "".join(
        " " if char != "\n" and unicodedata.category(char) == "Cc" else char for char in str(text)
    )


def say(text: str = "") -> None:
    print(_printable(text))


def note(text: str) -> None:
    _errors.print(_printable(text))


def show_notes(notes: Iterable[str]) -> None:
    for text in notes:
        note(f"Note: {text}")


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never cut or wrapped, so that the output can be piped."""
    lines = [[_printable(cell).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (cell + " " * (n - cell_len(cell)) for cell, n in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


class Display:
    """What is going on: a live bar on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._printed = time.monotonic()
        self._first: tuple[float, float] | None = None  # the stage's first time and share of work
        self._bar = None
        if _errors.is_interactive:
            from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

            text = TextColumn("{task.description}", markup=False)
            columns = SpinnerColumn(), BarColumn(20), text
            self._bar = Progress(*columns, console=_errors, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task("", total=None)
            self._bar.start()

    def note(self, text: str) -> None:
        note(text)

    def stage(self, text: str) -> None:
        self._printed, self._first = time.monotonic(), None
        if self._bar:
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(_printable(text), total=None)
        else:
            note(f"{text}...")

    def advance(self, share: float, text: str) -> None:
        now = time.monotonic()
        if self._first is None:
            # The pace is measured from here, which leaves out imports and compilation.
            self._first = (now, share) if share else None
        elif (elapsed := now - self._first[0]) > 1 and share > self._first[1]:
            minutes, seconds = divmod(round(elapsed * (1 - share) / (share - self._first[1])), 60)
            text += f" (about {minutes}:{seconds:02} left)"
        if self._bar:
            self._bar.update(self._task, completed=share, total=1, description=_printable(text))
        elif now - self._printed > _SECONDS_BETWEEN_LINES:
            self._printed = now
            note(text)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def status(text: str) -> Iterator[Display]:
    """Show that work is going on, from before the slow imports until the block ends."""
    display = Display()
    try:
        display.stage(text)
        yield display
    finally:
        display.close()
