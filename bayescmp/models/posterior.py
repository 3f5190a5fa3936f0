"""Draws as an xarray DataTree, labelled with the user's classes, columns and levels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescmp.families.base import Part
from bayescmp.models.fit import Fit
from bayescmp.sampling.sample import Sample


def as_tree(fit: Fit, sample: Sample, chains: int, hyper: Sequence[np.ndarray | None] = ()) -> Any:
    """Variables are named `part_parameter`, with dimensions (chain, draw, class, part)."""
    variables: dict[str, xr.DataArray] = {}
    for part, slots, point in zip(fit.parts, sample.slots, sample.points, strict=True):
        variables |= _parameters(fit, part, slots, point, chains)
    for part, draws in zip(fit.parts, hyper, strict=False):
        variables |= {} if draws is None else _hyperparameters(part, draws, chains)
    statistics = {name: _array(each, chains, {}) for name, each in sample.statistics.items()}
    groups = {"posterior": xr.Dataset(variables), "sample_stats": xr.Dataset(statistics)}
    return xr.DataTree.from_dict(groups)


def _parameters(fit: Fit, part: Part, slots: np.ndarray, point: Any, chains: int) -> dict[str, Any]:
    classes = {"class": fit.schema.classes}
    if part.family is fit.schema.label:
        shown = {"class": fit.schema.classes[slots]}
        return {"class_probability": _array(point.probability[:, 0], chains, shown)}
    columns, levels, listed = (each[slots] for each in part.family.slots())
    kept = listed & ~np.isnan(point[-1][0, 0])
    labels = np.where(levels == "", columns, columns + "=" + levels)[kept]
    coords = classes | {f"{part.name}_{'level' if levels.any() else 'column'}": _distinct(labels)}
    return {
        f"{part.name}_{name}": _array(values if kept.all() else values[..., kept], chains, coords)
        for name, values in point._asdict().items()
        if kept.any()
    }


def _distinct(labels: np.ndarray) -> np.ndarray:
    """ArviZ needs them so, and column "a=b" at level "c" reads as column "a" at level "b=c"."""
    series = pd.Series(labels, dtype=object)
    while (repeated := series.duplicated()).any():
        series[repeated] += "'"
    return series.to_numpy(str)


def _hyperparameters(part: Part, draws: np.ndarray, chains: int) -> dict[str, Any]:
    names = ["all"] if part.family.tied else part.family.term_names()
    return {
        f"{part.name}_prior_{prior.name}": _array(
            np.exp(each), chains, {f"{part.name}_term": names}
        )
        for prior, each in zip(part.family.hyperpriors, draws, strict=True)
    }


def _array(values: np.ndarray, chains: int, coords: Mapping[str, Any]) -> xr.DataArray:
    values = values.reshape(chains, -1, *values.shape[1:])
    coords = {"chain": np.arange(chains), "draw": np.arange(values.shape[1]), **coords}
    return xr.DataArray(values, coords, list(coords))
