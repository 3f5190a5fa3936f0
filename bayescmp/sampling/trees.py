"""A sample as an xarray DataTree with the variables of the PyMC model, and back."""

from collections.abc import Iterator, Sequence
from functools import singledispatch
from typing import cast

import numpy as np
import pandas as pd
import xarray as xr

from bayescmp.errors import UserError, listing
from bayescmp.families.base import Arrays, Family, NonConjugate
from bayescmp.families.categorical import Categorical
from bayescmp.families.conditional import Conditional
from bayescmp.families.discriminant import Discriminant
from bayescmp.families.gaussian import Gaussian
from bayescmp.families.part import Part
from bayescmp.families.scatter import NEGLIGIBLE, diagonal, is_definite, outer
from bayescmp.families.wishart import MultivariateNormal
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.sample import Sample, choose_slots
from bayescmp.sampling.variables import (
    Axis,
    axis_of,
    column_axes,
    hyper_axis,
    other_axis,
    parameter_axis,
    precision_name,
    table_axes,
)

type Variable = tuple[str, np.ndarray, dict[str, np.ndarray]]  # name, (draws, ...), coordinates


def to_tree(sample: Sample, parts: Sequence[Part], classes: np.ndarray, chains: int) -> xr.DataTree:
    posterior: list[Variable] = []
    for part, slots, point in zip(parts, sample.slots, sample.points, strict=True):
        posterior += _parameters(part, slots, point, classes)
    for part, hyper in zip(parts, sample.hyper, strict=True):
        if hyper is not None:
            names, axis = hyper_axis(part)
            pairs = zip(names, np.exp(hyper), strict=True)
            posterior += [(name, values, {axis.name: axis.labels}) for name, values in pairs]
    statistics: list[Variable] = [(name, each, {}) for name, each in sample.statistics.items()]
    steps = {"chain": np.arange(chains), "draw": np.arange(len(statistics[0][1]) // chains)}

    def group(variables: list[Variable]) -> xr.Dataset:
        arrays = {
            name: ((*steps, *coords), values.reshape(chains, -1, *values.shape[1:]))
            for name, values, coords in variables
        }
        labels = {dim: each for _, _, coords in variables for dim, each in coords.items()}
        return xr.Dataset(arrays, steps | labels)

    return xr.DataTree.from_dict({"posterior": group(posterior), "sample_stats": group(statistics)})


def _parameters(
    part: Part, slots: np.ndarray, point: Arrays, classes: np.ndarray
) -> Iterator[Variable]:
    whole = axis_of(part, classes)
    for name, values in point._asdict().items():
        axis, shared = parameter_axis(part, name, whole)
        values, coords = over(axis, values, part.family.places(name, slots))
        if values.size and (shared or part.is_label):
            yield f"{part.name}_{name}", values[:, 0], coords
        elif values.size:
            yield f"{part.name}_{name}", values, {"class": classes} | coords
    if not part.is_label and np.isin(whole.slots, slots).any():
        yield from free_variables(part.family, part, slots, point, classes)


def over(
    axis: Axis, values: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Of `values` at `slots`, those that lie on the axis, and their coordinate."""
    drawn = np.isin(axis.slots, slots)
    places = np.searchsorted(slots, axis.slots[drawn])
    values = values if len(places) == len(slots) else values.take(places, axis=-1)
    return values, {axis.name: axis.labels[drawn]}


@singledispatch
def free_variables(
    family: Family, part: Part, slots: np.ndarray, point: Arrays, classes: np.ndarray
) -> Iterator[Variable]:
    """The PyMC model's own, where it derives the point's parameters from others."""
    return iter(())


@free_variables.register
def _precisions(
    family: Gaussian, part: Part, slots: np.ndarray, point: Arrays, classes: np.ndarray
) -> Iterator[Variable]:
    variance, coords = over(axis_of(part, classes), point[1], slots)
    yield precision_name(part), 1 / variance, {"class": classes} | coords


@free_variables.register
def _precision_matrices(
    family: Discriminant, part: Part, slots: np.ndarray, point: Arrays, classes: np.ndarray
) -> Iterator[Variable]:
    axis = axis_of(part, classes)
    used = np.flatnonzero(np.isin(slots, axis.slots))
    covariance = cast(MultivariateNormal, point).covariance[..., used[:, None], used]
    units = outer(np.sqrt(diagonal(covariance)))
    precision, labels = np.linalg.inv(covariance / units) / units, over(axis, slots, slots)[1]
    coords = labels | {other_axis(part, axis).name: labels[axis.name]}
    if family.shared:
        yield precision_name(part), precision[:, 0], coords
    else:
        yield precision_name(part), precision, {"class": classes} | coords


@free_variables.register
def _simplexes(
    family: Categorical, part: Part, slots: np.ndarray, point: Arrays, classes: np.ndarray
) -> Iterator[Variable]:
    for name, axis in column_axes(part):
        if len(axis.slots) > 1 and np.isin(axis.slots, slots).all():
            probability, coords = over(axis, point[0], slots)
            yield name, probability, {"class": classes} | coords


@free_variables.register
def _tables(
    family: Conditional, part: Part, slots: np.ndarray, point: Arrays, classes: np.ndarray
) -> Iterator[Variable]:
    for name, given, levels in table_axes(part):
        if len(levels.labels) > 1 and np.isin(levels.slots, slots).all():
            coords = {"class": classes, given.name: given.labels, levels.name: levels.labels}
            yield name, point[0][..., np.searchsorted(slots, levels.slots)], coords


def from_tree(tree: object, parts: Sequence[Part], classes: np.ndarray) -> tuple[Sample, int]:
    """The sample that a tree holds, matched by name and label, and its number of chains."""
    groups = dict(tree.children) if isinstance(tree, xr.DataTree) else {}
    posterior = groups.get("posterior", tree)
    posterior = posterior.to_dataset() if isinstance(posterior, xr.DataTree) else posterior
    if not isinstance(posterior, xr.Dataset) or not {"chain", "draw"} <= set(posterior.dims):
        raise UserError("Give a DataTree with a posterior group, such as pm.sample returns.")
    chains, total = posterior.sizes["chain"], posterior.sizes["chain"] * posterior.sizes["draw"]
    if not total:
        raise UserError("The posterior has no draws.")
    slots, points, hyper = [], [], []
    for part, expected in zip(parts, choose_slots(parts, total), strict=True):
        axis = axis_of(part, classes)
        names = [f"{part.name}_{parameter}" for parameter in part.family.parameters]
        given, read = names[0] in posterior or np.isin(axis.slots, expected).any(), []
        for name, parameter in zip(names, part.family.parameters, strict=True):
            own, shared = parameter_axis(part, parameter, axis)
            if given and (own is axis or name in posterior):
                by_class = None if shared or part.is_label else classes
                read.append(_read(posterior, name, own, by_class))
            else:
                read.append((np.empty((total, 1 if shared else part.shape[0], 0)), own.slots[:0]))
            if not np.array_equal(read[-1][1], part.family.places(parameter, read[0][1])):
                raise UserError(f"The posterior needs {name} for all that {names[0]} covers.")
        points.append(_point(part, [values for values, _ in read], read[0][1], names))
        slots.append(read[0][1] if part.is_conjugate else np.arange(part.shape[1]))
        hyper.append(_read_hyper(posterior, part))
    statistics = {"diverging": np.zeros(total, bool)}
    for key, each in groups.get("sample_stats", xr.Dataset()).data_vars.items():
        if each.dims == ("chain", "draw") and each.size == total and each.dtype.kind in "biuf":
            statistics[str(key)] = each.to_numpy().ravel()
    diagnostics = diagnose("given", points, statistics, chains)
    return Sample(slots, points, hyper, statistics, diagnostics), chains


def _point(part: Part, values: list[np.ndarray], slots: np.ndarray, names: list[str]) -> Arrays:
    if isinstance(part.family, NonConjugate):  # whose point has every slot
        if len(slots) < len(part.listed_slots()):
            raise UserError(f"{names[0]} needs draws for every column.")
        whole = np.full((len(values), len(values[0]), *part.shape), np.nan)
        whole[..., slots] = values
        return part.family.as_point(whole)
    if isinstance(part.family, Discriminant):
        point = MultivariateNormal(*values)
        if (point.variance <= 0).any() or not is_definite(point.covariance, margin=-NEGLIGIBLE):
            raise UserError(f"{names[1]} and {names[2]} have draws that make no covariance matrix.")
        return point
    # A variance, a rate or a probability comes last.
    low = values[-1] <= 0 if isinstance(part.family, Gaussian) else values[-1] < 0
    if low.any() or (names[-1].endswith("_probability") and (values[-1] > 1 + 1e-6).any()):
        raise UserError(f"{names[-1]} has draws that are out of its range.")
    return type(part.conjugate.mode(part.posterior()))(*values)


def _read_hyper(posterior: xr.Dataset, part: Part) -> np.ndarray | None:
    if f"{part.name}_term" not in posterior.dims:
        return None
    names, axis = hyper_axis(part)
    return np.log([_read(posterior, name, axis, None)[0][:, 0] for name in names])


def _read(
    posterior: xr.Dataset, name: str, axis: Axis, classes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """(draws, classes or 1, slots) values, and which slots those are."""
    dims = ["chain", "draw", *([] if classes is None else ["class"]), axis.name]
    if name not in posterior or set(posterior[name].dims) != set(dims):
        raise UserError(f"The posterior needs the variable {name}, over {', '.join(dims)}.")
    values = posterior[name].transpose(*dims).to_numpy().astype(np.float64)
    values = values.reshape(values.shape[0] * values.shape[1], -1, values.shape[-1])
    if classes is not None:
        if len(rows := _places(posterior["class"], classes)) < len(classes):
            raise UserError(f"{name} needs draws for every class: {listing(classes)}.")
        values = values[:, rows.argsort()]
    if not np.isfinite(values).all():
        raise UserError(f"{name} has draws that are missing or infinite.")
    places = _places(posterior[axis.name], axis.labels)
    return values.take(places.argsort(), axis=-1), axis.slots[np.sort(places)]


def _places(given: xr.DataArray, labels: np.ndarray) -> np.ndarray:
    names = pd.Index(given.to_numpy().astype(str))
    places = pd.Index(labels.astype(str)).get_indexer(names)
    if len(strange := names[(places < 0) | names.duplicated()]):
        raise UserError(
            f"The posterior's {given.name} has labels that are repeated or not this model's: "
            f"{listing(strange)}. The model has {listing(labels)}."
        )
    return places
