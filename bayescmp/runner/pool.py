"""Local worker processes. Each works through one queue of tasks, so that its caches stay warm.

`concurrent.futures` would not do: it cannot keep related tasks on one worker, and one dead
worker fails every task.
"""

import gc
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from bayescmp import forks, threads

TRIES = 2  # of a task whose worker dies: the first death may not have been its doing
WORKER_DIED = "The worker process died each time that it ran this cell. It may be out of memory."
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")

type Work[T] = Callable[[T], str | None]  # a task -> why it failed, if it did


class _Worker[T]:
    def __init__(self, work: Work[T], cores: int, fork: bool = False) -> None:
        context = (
            multiprocessing.get_context("fork") if fork else multiprocessing.get_context("spawn")
        )
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(work, theirs, cores), daemon=True)
        self.process.start()
        theirs.close()
        self.queue: deque[T] = deque()  # the first is the task that it is running

    def start_next(self) -> None:
        with suppress(ConnectionError):  # its death shows when its answer is read
            self.pipe.send(self.queue[0])

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run[T](
    work: Work[T], queues: Sequence[Sequence[T]], jobs: int, fork: bool = False
) -> Iterator[tuple[T, str | None]]:
    """Yield each task as it ends, with what `work` said. An error that `work` raises ends all.

    A task whose worker dies gets one more try on a new worker. With `fork`, the first workers start
    with all that this process has imported; `bayescmp.forks` says when that is safe.
    """
    cores = max(threads.count() // jobs, 1)
    unclaimed = deque(deque(queue) for queue in queues)
    workers: list[_Worker[T]] = []
    fatal: list[T] = []  # a task, for each worker that died under it

    def employ(worker: _Worker[T]) -> None:
        if not worker.queue:
            worker.queue = unclaimed.popleft() if unclaimed else _steal(workers)
        if worker.queue:
            worker.start_next()

    try:
        for _ in range(jobs):
            workers.append(_Worker(work, cores, fork))
            employ(workers[-1])
        while busy := {worker.pipe: worker for worker in workers if worker.queue}:
            worker = busy[wait(list(busy))[0]]  # type: ignore[index]
            try:
                outcome = worker.pipe.recv()
            except (EOFError, ConnectionError):
                outcome, worker = WORKER_DIED, _replace(worker, _Worker(work, cores), workers)
                fatal.append(worker.queue[0])
                if fatal.count(worker.queue[0]) < TRIES:
                    worker.start_next()
                    continue
            if isinstance(outcome, Exception):
                raise outcome
            task = worker.queue.popleft()
            employ(worker)
            yield task, outcome
    finally:
        for worker in workers:
            worker.stop()


def _steal[T](workers: list[_Worker[T]]) -> deque[T]:
    """The later half of the longest queue."""
    longest = max((worker.queue for worker in workers), key=len)
    return deque(reversed([longest.pop() for _ in range(len(longest) // 2)]))


def _replace[T](dead: _Worker[T], new: _Worker[T], workers: list[_Worker[T]]) -> _Worker[T]:
    workers[workers.index(dead)] = new
    new.queue = dead.queue
    dead.stop()
    return new


def _serve(work: Work[Any], pipe: Connection, cores: int) -> None:
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    forks.settle()
    gc.freeze()  # or collections would visit, and so copy, every object that a fork inherits
    threadpool_limits(cores)  # for the libraries that are loaded; the rest read these on import
    os.environ.update({f"{name}_NUM_THREADS": str(cores) for name in _THREAD_VARIABLES})
    with suppress(EOFError, ConnectionError):
        while True:
            task = pipe.recv()
            try:
                pipe.send(work(task))
            except OSError as error:
                pipe.send(error)
