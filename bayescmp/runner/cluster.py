"""Cells on a Dask cluster. Data goes out and results come back over the network, never by disk."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from io import BytesIO
from typing import Any
from uuid import uuid4

import bayescmp
from bayescmp.data.large import is_large
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError
from bayescmp.runner.computing import CellComputer, explained
from bayescmp.runner.plan import Cell, source_digest
from bayescmp.runner.pool import TRIES, WORKER_DIED
from bayescmp.runner.sources import Origin, Source
from bayescmp.store import cells

_SECONDS_TO_CONNECT = 10
_one_at_a_time = threading.Lock()  # PyTensor's compiler is not thread-safe, nor is a CellComputer

type Answers = Iterator[tuple[Cell, cells.Record | bytes | str]]


def run(queues: Sequence[Sequence[Cell]], address: str, note: Callable[[str], None]) -> Answers:
    """Yield each cell as it ends, with its record, the bytes of its file, or why it failed."""
    study, unsent = uuid4().hex, list[Cell]()
    with connect(address) as client:
        if not client.nthreads():
            note(f"Waiting for a worker to join {address}.")
        left, barren = {cell for queue in queues for cell in queue}, 0
        # Dask blames a worker's death on all its tasks, even those that wait. They are sent again,
        # for as long as that gets anywhere.
        while left and barren <= TRIES:
            barren += 1
            waiting = [[cell for cell in queue if cell in left] for queue in queues]
            for cell, outcome in _attempt(client, list(filter(None, waiting)), study, unsent):
                left.remove(cell)
                barren = 0
                yield cell, outcome
            left.difference_update(unsent)
        client.set_metadata([study], {})
    yield from ((cell, WORKER_DIED) for cell in left)
    if unsent:
        note("Files that are read in chunks are too large to send, so their cells run here.")
    computer = CellComputer()
    yield from ((cell, computer.attempt(cell)) for cell in unsent)


def _attempt(client: Any, queues: list[list[Cell]], study: str, unsent: list[Cell]) -> Answers:
    """Send the cells, but for those added to `unsent`. One that Dask gives up on is not yielded."""
    from distributed import KilledWorker, as_completed

    waiting, ended = dict[str, Cell](), as_completed(loop=client.loop)
    for queue in queues:
        try:
            if is_large(queue[0].source.origin.content, ReadOptions(**queue[0].options)):
                unsent += queue
                continue
            source = _send(client, queue[0])
        except Exception as error:
            yield from ((cell, explained(error)) for cell in queue)
            continue
        for cell in queue:
            key = f"{cell.analysis}-{uuid4().hex}"
            # In order, so that neighbouring cells find a worker's caches warm.
            ended.add(client.submit(_Task(cell, study), source, key=key, priority=-len(waiting)))
            waiting[key] = cell
    for future in ended:
        if future.cancelled():
            raise ConnectionError("Lost the Dask scheduler")
        try:
            outcome = future.result()
        except KilledWorker:
            continue
        except Exception as error:
            outcome = explained(error)
        finally:
            future.release()
        yield waiting[future.key], outcome


def connect(address: str) -> Any:
    try:
        from distributed import Client

        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except ImportError as error:
        raise UserError("--scheduler needs Dask: pip install 'bayescmp[dask]'") from error
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error


def _send(client: Any, cell: Cell) -> Any:
    """The loaded source, as a task: unlike scattered data, that survives its worker's death."""
    dataset, test = cell.source.load(cell.options)
    source = Source(cell.source.name, Origin("", dataset), Origin("", test) if test else None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_Data(source), key=f"data-{uuid4().hex}")


class _Data:
    """Dask searches a task's arguments for futures, and leaves a callable's attributes alone."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def __call__(self) -> Source:
        return self._source


class _Task:
    def __init__(self, cell: Cell, study: str) -> None:
        self._cell, self._study, self._version = cell, study, bayescmp.__version__
        self._code = source_digest()

    def __call__(self, source: Source) -> bytes | str:
        if bayescmp.__version__ != self._version:
            return f"A worker has bayescmp {bayescmp.__version__}, not {self._version}."
        if source_digest() != self._code:
            return f"A worker has another build of bayescmp {self._version}."
        from distributed import get_client

        # The scheduler outlives workers, so it counts the times that a cell began and never ended.
        client, place = get_client(), [self._study, self._cell.work]
        with _one_at_a_time:
            if (deaths := client.get_metadata(place, 0)) >= TRIES:
                return WORKER_DIED
            client.set_metadata(place, deaths + 1)
            outcome = _computer(self._study).attempt(replace(self._cell, source=source))
            if not isinstance(outcome, str):
                cells.write(outcome, file := BytesIO())
            client.set_metadata(place, deaths)
        return outcome if isinstance(outcome, str) else file.getvalue()


@lru_cache(maxsize=1)
def _computer(study: str) -> CellComputer:
    return CellComputer()
