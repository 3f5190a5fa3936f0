"""PyMC models over sufficient statistics, their samplers and their diagnostics."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

# PyTensor cannot be imported without a folder to write to, so lend it one if its own will not do.
_usual = Path(os.path.expanduser("~/.pytensor"))  # noqa: PTH111 (Path's raises with no home)
_flags = os.environ.get("PYTENSOR_FLAGS", "")
if "compiledir" not in _flags and not os.access(
    _usual if os.path.exists(_usual) else _usual.parent,  # noqa: PTH110
    os.W_OK | os.X_OK,
):
    _lent = TemporaryDirectory(prefix="pytensor-")
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={_lent.name},{_flags}".rstrip(",")
