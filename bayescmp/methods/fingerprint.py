"""A hash of all that decides what a classifier does, which is the same in every process.

A pickle would not do: it names functions and classes without their code, and its bytes vary.
"""

import copyreg
import dis
import hashlib
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any
from uuid import uuid4

from sklearn.utils import check_random_state

_BENEATH_ALL = ("numpy", "scipy", "pandas", "sklearn")
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_HEAP_TYPE = 1 << 9  # CPython's flag for a class that is not compiled in
# What Python itself keeps in a class or module, some of it only from first use.
_BOOKKEEPING = {
    *("_abc_impl", "__slotnames__", "__annotations__", "__annotate_func__"),
    *("__annotations_cache__", "__builtins__", "__cached__", "__file__", "__loader__"),
    *("__path__", "__spec__", "__warningregistry__"),
}


def fingerprint(model: object) -> str:
    """Covers its state, its code, the source of the modules that hold that, and their versions.

    What cannot be read, such as an open file, gives a hash that matches no other.
    """
    try:
        return _Hasher().digest([sys.version_info[:2], [*map(import_module, _BENEATH_ALL)], model])
    except Exception:
        return uuid4().hex


class _Hasher:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, object]] = {}  # holds each object, so no id is reused

    def digest(self, value: object) -> str:
        if type(value) in (type(None), type(...), bool, int, float, complex, str):
            return repr(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if type(value) not in (tuple, frozenset):
            if id(value) in self._seen:
                return f"object {self._seen[id(value)][0]}"
            self._seen[id(value)] = len(self._seen), value
        parts = [self.digest(part) for part in _parts(value)]
        ordered = sorted(parts) if type(value) in (set, frozenset) else parts
        return self.digest(repr([type(value).__name__, ordered]).encode())


def _parts(value: Any) -> list[object]:
    """What an object is made of. A library's code goes by name, and a user's by content."""
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    if isinstance(value, ModuleType):
        package = sys.modules.get(value.__name__.partition(".")[0])
        source = _source(vars(value).get("__file__"))
        version = str(getattr(package, "__version__", ""))
        members = [] if _is_library(value.__name__) else _members(value)
        return [value.__name__, source, version, *members]
    if isinstance(value, type):
        written = value.__flags__ & _HEAP_TYPE and not _is_installed(value)
        return [*_named(value), value.__bases__, *(_members(value) if written else [])]
    if isinstance(value, FunctionType):
        return [*_named(value), *([] if _is_installed(value) else _function_parts(value))]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if hasattr(value, "rvs") and _is_global(getattr(value, "_random_state", None)):
        return [type(value), value.__getstate__() | {"_random_state": None}]  # SciPy's default
    reduce = copyreg.dispatch_table.get(type(value))
    reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(reduced, str):  # a built-in or a cached function
        return [reduced, *_named(value), getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _is_global(generator: object) -> bool:
    """Whether it is NumPy's global generator or a copy, whose state differs in each process."""
    return pickle.dumps(generator) == pickle.dumps(check_random_state(None))


def _named(code: object) -> list[object]:
    module = getattr(code, "__module__", None) or ""
    loaded = sys.modules.get(module)
    # A user's module stands for its text alone: its other objects may have no part in the model.
    home = loaded if _is_library(module) else _source(getattr(loaded, "__file__", None))
    return [module, getattr(code, "__qualname__", ""), home]


def _members(owner: object) -> list[object]:
    return [(name, member) for name, member in vars(owner).items() if name not in _BOOKKEEPING]


def _function_parts(function: FunctionType) -> Iterator[object]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    if not _is_library(function.__globals__.get("__name__", "")):
        yield from _used(function.__code__, function.__globals__)


def _used(code: CodeType, scope: dict[str, object]) -> Iterator[object]:
    """The globals that the code reads, and the source of the packages that it imports."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield scope.get(step.argval)
        elif step.opname == "IMPORT_NAME" and step.argval:
            spec = find_spec(step.argval.partition(".")[0])
            yield spec and _source(spec.origin)
        elif isinstance(step.argval, CodeType):
            yield from _used(step.argval, scope)


def _is_installed(code: type | FunctionType) -> bool:
    """Whether a library has it under its name, unlike what was made or wrapped at run time."""
    found = sys.modules.get(code.__module__)
    for name in code.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is code and _is_library(code.__module__)


def _is_library(module: str | None) -> bool:
    """Whether it is installed. This package counts, as every cell's key covers its source."""
    package = (module or "").partition(".")[0]
    if package == "bayescmp" or package in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return package != "__main__" and str(file).startswith(_INSTALLED)


def _source(file: str | None) -> bytes | None:
    return Path(file).read_bytes() if file and Path(file).is_file() else None
