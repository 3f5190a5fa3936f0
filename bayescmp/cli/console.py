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


class _Clock:
    """The time since it was made. A live bar reads it at each refresh, even within a long cell."""

    def __init__(self) -> None:
        self._started = time.monotonic()

    def __str__(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"{minutes}:{seconds:02}"


class Display:
    """What is going on: a live bar on a terminal, and a line now and then in a log.

    It gives the time taken, and no estimate of the time left: cells differ a thousandfold in cost.
    """

    def __init__(self) -> None:
        self._clock, self._printed = _Clock(), time.monotonic()
        self._bar = None
        if _errors.is_interactive:
            from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

            text = TextColumn("{task.fields[clock]} {task.description}", markup=False)
            columns = SpinnerColumn(), BarColumn(20), text
            self._bar = Progress(*columns, console=_errors, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task("", total=None, clock=self._clock)
            self._bar.start()

    def note(self, text: str) -> None:
        note(text)

    def stage(self, text: str) -> None:
        self._printed = time.monotonic()
        if self._bar:
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(_printable(text), total=None, clock=self._clock)
        else:
            note(f"{text}...")

    def advance(self, share: float, text: str) -> None:
        if self._bar:
            self._bar.update(self._task, completed=share, total=1, description=_printable(text))
        elif (now := time.monotonic()) - self._printed > _SECONDS_BETWEEN_LINES:
            self._printed = now
            note(f"{text} ({self._clock} so far)")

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
