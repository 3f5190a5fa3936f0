"""Drawing a report, against computing the default comparison that it shows."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.timing import Result, seconds


def _command(*arguments: str) -> None:
    """In a new process, as a user runs it, so that each side pays for its own imports."""
    code = "from bayescmp.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True)


def _compare(dataset: str) -> None:
    code = f"import bayescmp; bayescmp.compare({dataset!r}).results"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def run(dataset: str = "penguins") -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        _command("compare", dataset, "--out", folder)
        drawing = seconds(lambda: _command("report", folder))
    computing = seconds(lambda: _compare(dataset))
    yield Result(f"draw the report of {dataset}", "computing it", drawing, computing, target=1)
