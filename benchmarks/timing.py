"""What every benchmark shares: how work is timed and how a result is stated."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_LONG = 4.0  # seconds


class Result(NamedTuple):
    """One comparison. The ratio is `theirs / ours`, so above 1 is in bayescmp's favour."""

    work: str
    against: str
    ours: float
    theirs: float
    unit: str = "s"


def seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The best of the runs that fit in `budget` seconds: five at least, unless they are long.

    The first may compile or load code, and another may meet a garbage collection.
    """
    times: list[float] = []
    while sum(times) < budget or (len(times) < 5 and sum(times) < _LONG):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def public_data() -> Path | None:
    """The folder of public data files. Benchmarks that need it are skipped without it."""
    folder = os.environ.get("BAYESCMP_TEST_DATA")
    return Path(folder) if folder else None


def python(*arguments: object, **environment: str) -> float:
    """Seconds that a new interpreter takes."""
    start = time.perf_counter()
    line = [sys.executable, *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def command(*arguments: object, **environment: str) -> float:
    """Seconds that the command line takes."""
    return python("-m", "bayescmp", *arguments, **environment)
