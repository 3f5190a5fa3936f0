"""Writing a file so that a reader sees all of it or none of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it once the block has succeeded.

    Unless `durable`, a power cut may leave it damaged: fine for a file that is checked and remade.
    """
    scratch = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield scratch
        if durable:
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
