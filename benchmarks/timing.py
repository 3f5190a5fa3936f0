"""What every benchmark shares: how work is timed and how a result is stated."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    """One comparison. The ratio is `theirs / ours`, so above 1 is in bayescmp's favour."""

    work: str
    against: str
    ours: float
    theirs: float
    target: float | None = None  # the least ratio aimed for
    unit: str = "s"


def seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The best of as many runs as fit in `budget` seconds, and of two at least unless one is long."""
    times: list[float] = []
    while sum(times) < budget or (len(times) < 2 and times[0] < 10 * budget):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def public_data() -> Path | None:
    """The folder of public data files. Benchmarks that need it are skipped without it."""
    folder = os.environ.get("BAYESCMP_TEST_DATA")
    return Path(folder) if folder else None
