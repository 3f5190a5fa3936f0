"""The names and labelled dimensions that the PyMC model and its draws have in common."""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from bayescmp.families.base import learnable
from bayescmp.families.conditional import Conditional
from bayescmp.families.part import Part


class Axis(NamedTuple):
    """A labelled dimension over some of a part's slots, or of one parameter's places."""

    name: str
    labels: np.ndarray
    slots: np.ndarray


def axis_of(part: Part, classes: np.ndarray) -> Axis:
    """Over the classes for the label, and else over the part's columns, levels or words."""
    slots = part.listed_slots()
    if part.is_label:
        return Axis("class", classes, slots)
    columns, levels, _ = (each[slots] for each in part.family.slots())
    labels = _distinct(np.where(levels == "", columns, columns + "=" + levels), "'")
    return Axis(f"{part.name}_{'level' if levels.any() else 'column'}", labels, slots)


def parameter_axis(part: Part, parameter: str, columns: Axis) -> tuple[Axis, bool]:
    """A parameter's own dimension, given `axis_of` its part, and whether the classes share it."""
    labels, _, _, shared = part.family.extent(parameter, part.stats)
    if "other_column" not in labels:
        return columns, shared
    places = part.family.places(parameter, columns.slots)
    pairs = _distinct(labels["column"][places] + ", " + labels["other_column"][places], "'")
    return Axis(f"{part.name}_pair", pairs, places), shared


def other_axis(part: Part, columns: Axis) -> Axis:
    """The second dimension of a matrix over the columns."""
    return columns._replace(name=f"{part.name}_other_column")


def column_names(part: Part) -> np.ndarray:
    """As the ends of variables' names. PyMC hides one that ends in "__", as a transformed value."""
    names = [re.sub(r"\W", "_", name).rstrip("_") for name in part.family.encoding.names]
    return _distinct(np.array(names, object), "_2")


def column_axes(part: Part) -> Iterator[tuple[str, Axis]]:
    """For each categorical column: the name of its Dirichlet, and the levels that it is over."""
    listed, levels = part.listed_slots(), part.family.slots()[1]
    groups = np.split(listed, np.searchsorted(listed, part.family.encoding.sizes.cumsum()[:-1]))
    for name, slots in zip(column_names(part), groups, strict=True):
        if len(slots):
            axis = Axis(f"{part.name}_level_{name}", levels[slots].astype(str), slots)
            yield f"{part.name}_probability_{name}", axis


def table_axes(part: Part) -> Iterator[tuple[str, Axis, Axis]]:
    """For each column under a structure: the name of its Dirichlet, what is given, and its levels.

    Both axes have the (given, levels) slots.
    """
    family, listed = cast(Conditional, part.family), part.listed_slots()
    columns, levels = family.encoding.slots()
    conditions = np.append(columns + "=" + levels, "(nothing)")
    ends = np.searchsorted(family.column[family.simplex[listed]], np.arange(1, family.terms))
    for name, slots in zip(column_names(part), np.split(listed, ends), strict=True):
        if len(slots):
            slots = slots.reshape(len(np.unique(family.simplex[slots])), -1)
            given = _distinct(conditions[family.parent_level[slots[:, 0]]], "'")
            own = _distinct(levels[family.level[slots[0]]], "'")
            yield (
                f"{part.name}_probability_{name}",
                Axis(f"{part.name}_given_{name}", given, slots),
                Axis(f"{part.name}_level_{name}", own, slots),
            )


def precision_name(part: Part) -> str:
    """Of a Gaussian part, after its variance: `precision`, or `precision_of_log`."""
    variance = part.family.parameters[1]
    return f"{part.name}_{variance.replace('variance', 'precision')}"


def hyper_axis(part: Part) -> tuple[list[str], Axis]:
    """The names of a learnt prior's parameters, and the sets of them."""
    family = learnable(part.family)
    labels = np.array(["all"] if family.tied else family.term_names())
    names = [f"{part.name}_prior_{prior.name}" for prior in family.hyperpriors]
    return names, Axis(f"{part.name}_term", labels, np.arange(len(labels)))


def _distinct(labels: np.ndarray, mark: str) -> np.ndarray:
    """ArviZ needs them so, and column "a=b" at level "c" reads as column "a" at level "b=c"."""
    series = pd.Series(labels, dtype=object)
    while (repeated := series.duplicated()).any():
        series[repeated] += mark
    return series.to_numpy(str)
