"""The model file: netCDF-4, followed by the SHA-256 of all its bytes.

The checksum stands outside the netCDF part so that it is verified first: HDF5 may hang or crash on
a damaged file. Every later format must keep it, and the attribute that gives the format's number.
"""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from bayescmp import __version__
from bayescmp.errors import UserError
from bayescmp.files import atomic
from bayescmp.likelihoods.declaration import Likelihood
from bayescmp.models.base import NaiveBayes
from bayescmp.models.latent.fits import IncompleteFit
from bayescmp.models.migrations import MIGRATIONS
from bayescmp.models.packing import Variables, pack, unpack
from bayescmp.models.posterior import DrawnFit

FORMAT = 2

_FORMAT_ATTRIBUTE = "bayescmp_model_format"
_HDF5 = b"\x89HDF\r\n\x1a\n"
_HEAD = 2**16  # bytes within which HDF5 writes the name of the first attribute
_DIGEST = hashlib.sha256().digest_size


def save_model(model: NaiveBayes, path: str | PathLike[str]) -> None:
    """Write a fitted model: its settings, statistics and draws, and how its file was read.

    The file appears whole or not at all, and replaces nothing but an earlier model.
    """
    if not isinstance(model, NaiveBayes):
        raise UserError(f"save_model takes a bayescmp estimator, not a {type(model).__name__}.")
    fit, target = model.fitted, writable(path)
    fit = fit.without_rows() if isinstance(fit, IncompleteFit) else fit
    state = {"estimator": model, "fit": fit, "recipe": getattr(model, "recipe_", None)}
    if isinstance(fit, DrawnFit):
        state |= {"fit": replace(fit, given=None), "sample": fit.run}
    arrays: Variables = {}
    structure = {name: pack(each, name, arrays) for name, each in state.items()}
    arrays["structure"] = np.frombuffer(json.dumps(structure).encode(), np.uint8)
    content = _netcdf(arrays)
    target.parent.mkdir(parents=True, exist_ok=True)
    with atomic(target) as scratch, scratch.open("wb") as file:
        file.writelines([content, hashlib.sha256(content).digest()])


def load_model(path: str | PathLike[str], likelihoods: Sequence[Likelihood] = ()) -> Any:
    """The estimator that `save_model` or `bayescmp fit` wrote. Nothing is sampled again.

    A file holds no code, so a model with `likelihoods` of your own needs them again.
    """
    path = Path(path).expanduser()
    with h5netcdf.File(io.BytesIO(_verified(path)), "r") as file:
        writer = f"bayescmp {file.attrs['bayescmp_version']}"
        if (found := file.attrs[_FORMAT_ATTRIBUTE]) > FORMAT:
            raise UserError(
                f"{path} is a newer model: {writer} saved it in format {found}, and this version "
                f"reads up to format {FORMAT}. Upgrade bayescmp."
            )
        arrays = {name: variable[...] for name, variable in file.variables.items()}
    try:
        structure = json.loads(arrays["structure"].tobytes())
        for earlier in range(found, FORMAT):
            structure = MIGRATIONS[earlier](structure)
        state = {name: unpack(each, arrays, likelihoods) for name, each in structure.items()}
        fit = replace(state["fit"], given=state["sample"]) if "sample" in state else state["fit"]
        model = state["estimator"].adopt(fit)
    except UserError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"{path}, saved by {writer}, holds something that this version does not know "
            f"({error}). Upgrade bayescmp, or fit the model again."
        ) from None
    model.recipe_ = state["recipe"]
    return model


def writable(path: str | PathLike[str]) -> Path:
    """Where a model would go, through any link, unless something else would be lost there."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise UserError(f"{path} is a folder. Name a file for the model, such as model.nc.")
    if blocking := next((each for each in target.parents if each.is_file()), None):
        raise UserError(f"Cannot save {path}: {blocking.name} is a file, not a folder.")
    if target.exists() and not (_is_model(target) or (target.is_file() and not _head(target))):
        raise UserError(f"{path} exists and is not a bayescmp model, so it is not overwritten.")
    return target


def _netcdf(arrays: Variables) -> memoryview:
    """Made in memory, so that a full disk is an ordinary error, not one inside HDF5."""
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs[_FORMAT_ATTRIBUTE] = FORMAT
        file.attrs["bayescmp_version"] = __version__
        sizes = {dim: n for each in arrays.values() for dim, n in _dimensions(each).items()}
        file.dimensions = sizes
        for name, array in arrays.items():
            # Counts and text shrink many times over. Draws would only cost time.
            packed = array.nbytes > 2**12 and not name.startswith("sample")
            options = {"compression": "gzip", "compression_opts": 1} if packed else {}
            file.create_variable(name, tuple(_dimensions(array)), data=array, **options)
    return buffer.getbuffer()


def _dimensions(array: np.ndarray) -> dict[str, int]:
    return {f"axis{axis}_{size}": size for axis, size in enumerate(array.shape)}


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def _is_model(path: Path) -> bool:
    """Whether it began as a model, intact or not."""
    head = _head(path) if path.is_file() else b""
    return head.startswith(_HDF5) and _FORMAT_ATTRIBUTE.encode() in head


def _verified(path: Path) -> bytes:
    try:
        path.stat()
        content = path.read_bytes() if _is_model(path) else None
    except OSError as error:
        raise UserError(f"Cannot read the model {path}: {error.strerror}.") from None
    if content is None:
        raise UserError(
            f"{path} is not a bayescmp model, or its beginning is damaged. `fit` makes one."
        )
    if hashlib.sha256(memoryview(content)[:-_DIGEST]).digest() != content[-_DIGEST:]:
        raise UserError(
            f"The model {path} is damaged: it was cut short or changed after it was saved. "
            "Copy it again, or fit it again."
        )
    return content
