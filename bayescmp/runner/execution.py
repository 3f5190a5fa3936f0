"""Running cells and storing each as it ends: in this process, in local workers, or on Dask."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from bayescmp import forks, threads
from bayescmp.data.catalog import BUILT_IN
from bayescmp.files import atomic
from bayescmp.methods.table import METHODS
from bayescmp.runner import pool
from bayescmp.runner.analyses import ANALYSES
from bayescmp.runner.plan import Cell, Plan
from bayescmp.runner.progress import Meter, Progress
from bayescmp.store.manifest import cell_path

if TYPE_CHECKING:
    from bayescmp.runner.computing import CellComputer
    from bayescmp.store.cells import Record

_MOST_BYTES_TO_FORK = 2_000_000  # more rows keep the threads busy, and a fork would double memory

type Endings = Iterator[tuple[Cell, str | None]]  # each cell, and why it failed if it did


def store(folder: Path, cell: Cell, outcome: "Record | bytes | str") -> str | None:
    """Store a cell's record, or the bytes of its file. A failure is not stored, but returned."""
    from bayescmp.store import cells

    if isinstance(outcome, str):
        return outcome
    with atomic(cell_path(folder, cell.key), durable=False) as scratch:
        if isinstance(outcome, bytes):
            scratch.write_bytes(outcome)
        else:
            cells.write(outcome, scratch)
    return None


class Worker:
    """Computes and stores cells. It imports nothing heavy until its first, so it can be sent."""

    def __init__(self, folder: Path, progress: Callable[..., object] | None = None) -> None:
        self._folder, self._progress = folder, progress

    @cached_property
    def computer(self) -> "CellComputer":
        with _uncollected():
            from bayescmp.runner.computing import CellComputer

        return CellComputer(self._progress)

    def __call__(self, cell: Cell) -> str | None:
        return store(self._folder, cell, self.computer.attempt(cell))


class Executor:
    """Runs a plan's missing cells. With no `jobs`, there is a process for each core and dataset."""

    def __init__(
        self, folder: Path, progress: Progress, jobs: int | None, scheduler: str | None
    ) -> None:
        self._folder, self._progress = folder.absolute(), progress
        self._jobs, self._scheduler = jobs, scheduler
        self._meter = Meter(progress)
        self._here = Worker(self._folder, self._meter.split)

    def check(self, plan: Plan) -> None:
        """Refuse what cannot work, before the folder is touched.

        A mistake in one of several datasets only fails its cells, so that the others finish.
        """
        if self._scheduler:
            from bayescmp.runner import cluster

            cluster.connect(self._scheduler).close()
        if len(plan.study.sources) == 1:
            self._progress.stage(f"Reading {plan.study.sources[0].name}")
            self._here.computer.check(plan)

    def run(self, cells: Sequence[Cell]) -> dict[str, str]:
        """Returns the failures, by the cells' keys."""
        self._meter.expect(cells)
        failures = {}
        for cell, failure in self._endings(cells):
            if failure:
                failures[cell.key] = failure
            self._meter.end(cell)
        return failures

    def _endings(self, cells: Sequence[Cell]) -> Endings:
        queues = [list(queue) for _, queue in groupby(cells, lambda c: (c.source, c.options))]
        # The largest go first, so that no worker is left alone with one at the end.
        queues.sort(key=lambda queue: -queue[0].source.origin.size * len(queue))
        alone = all(cell.source is cells[0].source for cell in cells)
        if self._scheduler:
            from bayescmp.runner import cluster

            for cell, outcome in cluster.run(queues, self._scheduler, self._progress.note):
                yield cell, store(self._folder, cell, outcome)
        elif (jobs := min(self._jobs or min(threads.count(), len(queues)), len(cells))) > 1:
            # Of several datasets, `check` has read none, so the readers have started no threads.
            fork = forks.is_allowed() and not alone and all(map(_is_built_in, cells))
            yield from pool.run(Worker(self._folder), queues, jobs, fork)
        else:
            yield from forks.share(
                self._run_here, cells, lambda c: alone and _suits_fork(c), Worker(self._folder)
            )

    def _run_here(self, cell: Cell) -> str | None:
        self._meter.begin(cell)
        if forks.is_allowed() and cell.samples:
            _import_sampler()
        return self._here(cell)


@cache
def _import_sampler() -> None:
    """Ahead of the statistics, whose kernels a fork is compiling meanwhile on a first run."""
    with _uncollected(), suppress(Exception):  # the cell meets the same error, and reports it
        import_module("arviz_base")  # it inspects the stack, which is slow within nutpie's imports
        import_module("bayescmp.sampling.conjugate")


@contextmanager
def _uncollected() -> Iterator[None]:
    """For imports, whose million objects never die, so that collecting them is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _suits_fork(cell: Cell) -> bool:
    """Whether its data are small, and it needs neither slow imports nor a user's code."""
    origins = cell.source.origins
    known = all(each.files or each.typed in BUILT_IN for each in origins)
    small = known and sum(each.size for each in origins) <= _MOST_BYTES_TO_FORK
    imports = cell.samples or ANALYSES[cell.analysis].posterior  # the sampler, or scipy.stats
    return small and _is_built_in(cell) and not imports


def _is_built_in(cell: Cell) -> bool:
    """Whether its method and families are surely ours. A user's code may not survive a fork."""
    ours = not cell.method or cell.method.key in METHODS
    return ours and cell.source.has_closed_form(cell.options)
