"""The package's one thread pool. Kernels release the GIL, so chunks of rows run side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

_PREFIX = "bayescmp"
_limit: int | None = None
_holding_blas = threading.Lock()


def count() -> int:
    """Threads that this process may use: `limit`, else `OMP_NUM_THREADS`, else every core."""
    if _limit:
        return _limit
    # joblib and Dask tell their workers' libraries how many threads to take through this variable.
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(int(asked), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit(threads: int | None) -> None:
    """Cap this process's threads, as a worker among several must. None lifts the cap."""
    global _limit
    _limit = threads


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix=_PREFIX)


def spread[T, R](work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map(work, items)` over the pool: in order, and with few results waiting in memory."""
    nested = threading.current_thread().name.startswith(_PREFIX)
    if len(items) < 2 or nested or (threads := count()) == 1:
        yield from map(work, items)
        return
    pool = _pool(os.getpid(), threads)
    waiting: deque[Future[R]] = deque()
    with serial_blas():
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, where its own would only contend. One caller at a time holds it."""
    if not _holding_blas.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _holding_blas.release()
