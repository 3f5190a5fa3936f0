"""A second core for work that holds the GIL, such as compiling kernels and drawing figures.

A fork starts at once, with everything imported and loaded, where a new process would take longer
than the work. But it copies the locks that other threads hold. So only the command line allows it,
as it knows what its threads do, and only on Linux, whose system libraries survive a fork.
"""

import mmap
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from bayescmp import threads

SAFE = sys.platform == "linux"
_allowed = False


@contextmanager
def allowed() -> Iterator[None]:
    global _allowed
    _allowed = SAFE and threads.count() > 1
    try:
        yield
    finally:
        _allowed = False


def is_allowed() -> bool:
    return _allowed


def share[T, R](
    work: Callable[[T], R],
    items: Sequence[T],
    suits_fork: Callable[[T], bool] = lambda item: True,
    work_in_fork: Callable[[T], R] | None = None,
) -> Iterator[tuple[T, R]]:
    """Each item with its result, as it ends. Without a fork, that is in order.

    A fork goes through the items that suit it. This process does the others, and then works back
    from the last to meet it. Whatever the fork fails to deliver is done here too, so errors are
    raised as if there were none. The work must therefore bear being repeated.
    """
    waiting = dict(enumerate(items))
    theirs = [at for at in waiting if suits_fork(items[at])] if _allowed else []
    if theirs and len(items) > 1:
        kept = sorted(waiting.keys() - theirs)
        taken = mmap.mmap(-1, len(items))  # a flag for each item, which both processes see
        results = ((at, (work_in_fork or work)(items[at])) for at in _claimed(theirs, taken))
        with _forked(results) as pipe:
            for at in _claimed(kept + theirs[::-1], taken):
                yield items[at], work(waiting.pop(at))
                yield from _delivered(pipe, waiting, patience=0)
            yield from _delivered(pipe, waiting, patience=None)
    for item in waiting.values():
        yield item, work(item)


def _claimed(places: list[int], taken: mmap.mmap) -> Iterator[int]:
    """Up to the first that the other process has taken."""
    for at in places:
        if taken[at]:
            return
        taken[at] = True
        yield at


def _delivered[T, R](
    pipe: Connection, waiting: dict[int, T], patience: float | None
) -> Iterator[tuple[T, R]]:
    with suppress(EOFError, OSError):  # the fork has ended
        while waiting and pipe.poll(patience):
            at, result = pipe.recv()
            if at in waiting:  # both may take the item at which they meet
                yield waiting.pop(at), result


@contextmanager
def _forked(results: Iterator[object]) -> Iterator[Connection]:
    """The pipe on which a fork sends these, as it computes them. It is killed afterwards."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=_send, args=(results, theirs), daemon=True)
    try:
        with theirs, suppress(OSError):  # with no process to spare, the pipe just stays empty
            process.start()
        yield ours
    finally:
        if process.pid:
            process.kill()
            process.join()
        ours.close()


def _send(results: Iterator[object], pipe: Connection) -> None:
    with suppress(BaseException):  # Ctrl-C, or an error that the parent will meet for itself
        settle()
        for result in results:
            pipe.send(result)


def settle() -> None:
    """What a child process does first."""
    # A progress bar takes over stderr, under a lock that its thread may have held at a fork.
    sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
