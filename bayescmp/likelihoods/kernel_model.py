"""The kernel family's share of `model_`: the bandwidths, and their tabulated likelihood."""

from typing import cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescmp.families.part import Part
from bayescmp.families.values import ValueCounts
from bayescmp.likelihoods.kernel import PRIOR_SD, Kernel, KernelCell, kernel_cells
from bayescmp.sampling.model import Hyper, declare, dims_of
from bayescmp.sampling.variables import Axis


@declare.register
def _kernel(family: Kernel, part: Part, axis: Axis, hyper: Hyper) -> None:
    by_place = {(k, j): cell for k, j, cell in kernel_cells(cast(ValueCounts, part.stats))}
    cells = [by_place[place] for place in sorted(by_place)]
    floor = np.reshape([cell.floor for cell in cells], (-1, len(axis.slots)))
    centre = np.reshape([cell.centre for cell in cells], floor.shape)
    prior = pm.LogNormal.dist(np.log(centre), PRIOR_SD)
    name, dims = f"{part.name}_bandwidth", dims_of(axis)
    h = pm.Truncated(name, prior, lower=floor, dims=dims)
    segments = list(map(_segments, cells))
    owner = np.arange(len(cells)).repeat([each.shape[1] for each in segments])
    left, right, slope, origin = np.hstack(segments)
    rises = slope * (pt.clip(pt.log(h).ravel()[owner], left, right) - origin)
    pm.Potential(f"{part.name}_left_out_likelihood", rises.sum())


def _segments(cell: KernelCell) -> np.ndarray:
    """(4, segments) log L as a broken line in log h: ends, slopes, and the end nearest the peak."""
    curve = cell.curve(cell.log_posterior)
    slope = np.diff(curve.height - cell.log_prior(curve.log_h)) / np.diff(curve.log_h)
    left, right = curve.log_h[:-1], np.r_[curve.log_h[1:-1], np.inf]
    return np.array([left, right, slope, np.clip(curve.peak, left, right)])
