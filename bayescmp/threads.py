"""The package's one thread pool. Kernels release the GIL, so chunks of rows run side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

_PREFIX = "bayescmp"
_limit: int | None = None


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
    for item in items:
        waiting.append(pool.submit(work, item))
        if len(waiting) > 2 * threads:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
