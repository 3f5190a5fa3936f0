"""Peak memory of `fit`, `predict` and `compare` on a CSV file that is larger than they may use."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import Result

_WRITE = """
import sys, bayescmp
rows = bayescmp.load("sim-mixed", knobs={"rows": 200_000, "missing": 0.01})
header, body = rows.X.round(5).assign(label=rows.y).to_csv(index=False).encode().split(b"\\n", 1)
with open("large.csv", "wb") as file:
    file.writelines([header, b"\\n", *[body] * round(int(sys.argv[1]) / len(body))])
"""
# Started by a small process of its own, because on Linux a child inherits its parent's peak.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_COMMANDS = (
    "fit large.csv --target label --out model.nc",
    "predict model.nc large.csv",
    "compare large.csv --target label --out results",
)


def peak_mb(command: str, folder: Path) -> float:
    arguments = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "bayescmp", *command.split()]
    peak = int(subprocess.check_output(arguments, cwd=folder))
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def run(gigabytes: float = 4.0) -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run(
            [sys.executable, "-c", _WRITE, str(int(gigabytes * 1e9))], cwd=folder, check=True
        )
        for command in _COMMANDS:
            work = f"Peak memory of `{command.split()[0]}` on a {gigabytes:g} GB CSV file"
            yield Result(work, "the file's size", peak_mb(command, folder), 1000 * gigabytes, "MB")
