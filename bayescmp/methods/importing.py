"""A user's own code: importing what "package.module:name" names, and sending it to workers."""

import pickle
import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from pkgutil import resolve_name

import cloudpickle

from bayescmp.errors import UserError
from bayescmp.likelihoods.declaration import Likelihood
from bayescmp.methods.fitting import blamed


class Parcel[T]:
    """Carries an object to a worker, which opens it on use: a failure is then one cell's."""

    def __init__(self, model: T, name: str, folder: str | None) -> None:
        self.model, self._name, self._folder, self._pickled = model, name, folder, b""

    @cached_property
    def model(self) -> T:
        _search_first(self._folder)
        with blamed(f"{self._name} could not be loaded in a worker"):
            return pickle.loads(self._pickled)

    def __getstate__(self) -> dict[str, object]:
        if not self._pickled:
            with blamed(f"{self._name} could not be sent to a worker"):
                self._pickled = _pickled(self.model, self._folder)
        return {"_name": self._name, "_folder": self._folder, "_pickled": self._pickled}


def _pickled(model: object, folder: str | None) -> bytes:
    """With the code of the modules in `folder`, which a worker may lack or hold an old copy of."""
    with ExitStack() as registered:
        for name, module in list(sys.modules.items()) if folder else ():
            stem, file = Path(str(folder), *name.split(".")), getattr(module, "__file__", None)
            beside = file in (f"{stem}.py", str(stem / "__init__.py"))
            if beside and name.partition(".")[0] != "bayescmp":
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(model)


def imported(path: str, folder: Path, form: str) -> tuple[object, str | None]:
    """What `path` names, and the folder if the module is there. `form` is for a message."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", path):
        raise UserError(f"Write {form}, not {path!r}.")
    package, place = re.split("[.:]", path)[0], str(folder.resolve())
    invalidate_caches()
    spec = PathFinder.find_spec(package, [place])
    if spec and spec.origin and package in sys.modules:
        loaded = getattr(sys.modules[package], "__file__", None)
        if not loaded or Path(loaded).resolve() != Path(spec.origin).resolve():
            raise UserError(f"Another module is already called {package!r}. Rename yours.")
    beside = place if spec else None
    _search_first(beside)
    with blamed(f"Cannot import {path!r}"):
        return resolve_name(path), beside


def imported_likelihood(path: str, folder: Path = Path()) -> Parcel[Likelihood]:
    found, beside = imported(path.strip(), folder, 'a likelihood as "package.module:name"')
    if not isinstance(found, Likelihood):
        raise UserError(f"{path} is not a Likelihood. Decorate it with @bayescmp.Likelihood.")
    return Parcel(replace(found), found.name, beside)  # a copy is sent with its code, not by name


def _search_first(folder: str | None) -> None:
    if folder and folder not in sys.path:
        sys.path.insert(0, folder)
