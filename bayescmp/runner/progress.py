"""How far a run has come."""

from collections.abc import Sequence
from typing import Protocol

from bayescmp.runner.plan import Cell


class Progress(Protocol):
    def note(self, text: str) -> None: ...
    def stage(self, text: str) -> None: ...
    def advance(self, share: float, text: str) -> None: ...


class Meter:
    """Turns the cells that begin and end into a share of the cells, and a line of text."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._compiled: set[str | None] = set()

    def expect(self, cells: Sequence[Cell]) -> None:
        self._cells, self._ended = len(cells), 0
        self._progress.stage(f"Running {len(cells):,} {'cells' if len(cells) > 1 else 'cell'}")

    def begin(self, cell: Cell) -> None:
        """Known only of a cell that runs in this process, as are its splits."""
        self._current = cell
        if cell.analysis == "scores" and cell.samples and cell.label not in self._compiled:
            self._compiled.add(cell.label)
            self._progress.stage(f"Preparing the sampler for {cell.label}, slow the first time")
        else:
            self._show(cell, 0)

    def split(self, done: int, splits: int) -> None:
        self._show(self._current, done / splits, f", split {done} of {splits}")

    def end(self, cell: Cell) -> None:
        self._ended += 1
        self._show(cell, 0)

    def _show(self, cell: Cell, part: float, detail: str = "") -> None:
        work = f"{cell.analysis} of {cell.label}" if cell.method else cell.analysis
        text = f"{self._ended:,}/{self._cells:,} {cell.source.name}: {work}{detail}"
        self._progress.advance((self._ended + part) / self._cells, text)
