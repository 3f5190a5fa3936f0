"""Machine code kept on disk, under a name that covers all that went into it.

Numba's own cache looks at a function's own file only, and writes its index before the code, so an
upgrade or a failed write can leave a name pointing at other code. Here there is no index: each
compiled function is one checksummed file, named by its signature, the processor, the compiler and
the source of every module that its own imports.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from bayescmp.files import atomic

_ROOT = Path(__file__).parent
_COMPILER = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_IMPORT = re.compile(r"^from bayescmp([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _read(path: Path) -> tuple[str, list[Path]]:
    """A module's source, and the files of this package that it imports."""
    source, imported = path.read_text(encoding="utf-8"), []
    for module, names in _IMPORT.findall(source):
        stem = _ROOT.joinpath(*module.split("."))
        submodules = [stem / f"{name}.py" for name in re.findall(r"\w+", names)]
        imported += [each for each in (stem.with_suffix(".py"), *submodules) if each.is_file()]
    return source, imported


@cache
def source_digest(path: Path) -> str:
    """Of a module, and of all that it imports from this package, however indirectly."""
    source, imported = _read(path)
    return _digest(source, *map(source_digest, imported))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


class _Files:
    """Stands in for numba's index and data files. Code that cannot be kept is compiled again."""

    def __init__(self, folder: Path, name: str, source: str) -> None:
        self._folder, self._name, self._source = folder, name, source

    def _path(self, key: object) -> Path:
        return self._folder / f"{self._name}-{self._source}-{_digest(key, _COMPILER)}.code"

    def load(self, key: object) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                stored_key, code = pickle.loads(content[32:])
                return code if stored_key == key else None
        return None

    def save(self, key: object, code: Any) -> None:
        for outdated in self._folder.glob(f"{self._name}-*.code"):
            if self._source not in outdated.name:
                outdated.unlink(missing_ok=True)
        content = dumps((key, code))
        with atomic(self._path(key), durable=False) as scratch:
            scratch.write_bytes(hashlib.sha256(content).digest() + content)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        path = Path(function.__code__.co_filename)
        name = f"{path.stem}.{function.__name__}"
        self._cache_file = _Files(Path(self.cache_path), name, source_digest(path))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Machine code needs only numba's runtime, and not the compiler that numba would load."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def _cache_of(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # none of numba's cache folders can be written to
        return NullCache()


def jitted(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit(cache=True)`, less the entry point for C, which would only slow compiling."""
    options["no_cfunc_wrapper"] = True
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = _cache_of(function)
    return dispatcher


def c_function(function: Callable[..., Any], signature: Any) -> CFunc:
    """`numba.cfunc(cache=True)`. The values that `function` closes over are part of its key."""
    callback: Any = CFunc(function, (signature.args, signature.return_type), {}, {})
    callback._cache = _cache_of(function)
    callback.compile()
    return callback
