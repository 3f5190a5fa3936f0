"""The conjugate model in PyMC: by NUTS where it is small, else by direct draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm

from bayescmp.families.base import Part
from bayescmp.sampling import nuts
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.likelihoods import LIKELIHOODS, Cells, Likelihood
from bayescmp.sampling.sample import Sample, Settings, choose_slots

MOST_FOR_NUTS = 500  # free parameters
LEAST_SHAPE_FOR_NUTS = 0.4  # below it a parameter's logarithm is too skewed for any step size
TUNE = 300

type Layout = dict[type[Likelihood], Cells]


def model(parts: Sequence[Part]) -> pm.Model:
    """The PyMC model of every parameter, with the statistics as `pm.Data`."""
    widths = (part.family.support(part.stats).shape[1] for part in parts)
    return _declare(_lay_out(_likelihoods(parts, list(map(np.arange, widths)))))


def sample(parts: Sequence[Part], settings: Settings, direct: bool = False) -> Sample:
    slots = choose_slots(parts, settings.total)
    likelihoods = _likelihoods(parts, slots)
    layout = _lay_out(likelihoods)
    free = sum(len(kind.variables) * _size(cells) for kind, cells in layout.items())
    skewed = min(each.least_shape for each in likelihoods) < LEAST_SHAPE_FOR_NUTS
    direct = direct or skewed or not 0 < free <= MOST_FOR_NUTS
    if direct:
        values = _draw(layout, settings)
        statistics = {"diverging": np.zeros(settings.total, bool)}
    else:
        key = tuple((kind, _size(cells)) for kind, cells in layout.items())
        compiled = nuts.compiled(key, lambda: _declare(layout))
        values, statistics = nuts.sample(compiled, _data(layout), settings, TUNE)
    points, used = [], dict.fromkeys(map(type, likelihoods), 0)
    for each in likelihoods:
        cells = slice(used[type(each)], used[type(each)] + _size(each.cells))
        used[type(each)] = cells.stop
        none = np.empty((settings.total, 0))
        points.append(each.point(*(values.get(name, none)[:, cells] for name in each.variables)))
    diagnostics = diagnose(
        [field for point in points for field in point],
        settings.chains,
        "direct" if direct else "nuts",
        int(statistics["diverging"].sum()),
        _closed_form(parts, slots),
    )
    return Sample(slots, points, statistics, diagnostics)


def _likelihoods(parts: Sequence[Part], slots: Sequence[np.ndarray]) -> list[Likelihood]:
    pairs = zip(parts, slots, strict=True)
    return [LIKELIHOODS[type(part.prior())](part, some) for part, some in pairs]


def _lay_out(likelihoods: Sequence[Likelihood]) -> Layout:
    """Join the cells of all the parts that share a likelihood."""
    layout = {}
    for kind in LIKELIHOODS.values():
        if same := [each.cells for each in likelihoods if type(each) is kind and _size(each.cells)]:
            layout[kind] = {
                name: np.concatenate([cells[name] for cells in same]) for name in same[0]
            }
    return layout


def _size(cells: Cells) -> int:
    return len(next(iter(cells.values())))


def _data(layout: Layout) -> Cells:
    return {
        f"{kind.variables[0]}_{name}": values
        for kind, cells in layout.items()
        for name, values in cells.items()
    }


def _declare(layout: Layout) -> pm.Model:
    with pm.Model() as declared:
        for kind, cells in layout.items():
            dim = f"{kind.variables[0]}_cell"
            data = (
                pm.Data(name, values, dims=dim) for name, values in _data({kind: cells}).items()
            )
            kind.declare(dim, **dict(zip(cells, data, strict=True)))
    return declared


def _draw(layout: Layout, settings: Settings) -> dict[str, Any]:
    variables = {}
    for kind, cells in layout.items():
        posteriors = kind.conjugate((settings.total, _size(cells)), **cells)
        variables.update(zip(kind.variables, posteriors, strict=True))
    values = pm.draw(list(variables.values()), random_seed=settings.seed, mode=nuts.INTERPRETED)
    return dict(zip(variables, values, strict=True))


def _closed_form(parts: Sequence[Part], slots: Sequence[np.ndarray]) -> str:
    reasons = list(dict.fromkeys(part.family.closed_form for part in parts))
    width = sum(part.family.support(part.stats).shape[1] for part in parts)
    if undrawn := width - sum(map(len, slots)):
        reasons.append(f"the {undrawn:,} least observed of {width:,} columns, levels and words")
    return "; ".join(reasons)
