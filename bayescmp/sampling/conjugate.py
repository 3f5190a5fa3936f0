"""The conjugate model in PyMC: by NUTS where it is small, else by direct draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile.mode import Mode

from bayescmp.families.base import Part
from bayescmp.sampling import density, nuts
from bayescmp.sampling.density import Factor
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.likelihoods import LIKELIHOODS, Likelihood
from bayescmp.sampling.sample import Sample, Settings, choose_slots

MOST_FOR_NUTS = 500  # free parameters
LEAST_SHAPE_FOR_NUTS = 0.4  # below it a parameter's logarithm is too skewed for any step size

_INTERPRETED = Mode(linker="py", optimizer="None")  # one vectorised draw is not worth compiling


def model(parts: Sequence[Part]) -> pm.Model:
    """The PyMC model of every parameter, with the statistics as `pm.Data`."""
    slots = [np.arange(part.width) for part in parts]
    return density.model(list(_factors(_likelihoods(parts, slots)).values()))


def sample(parts: Sequence[Part], settings: Settings, direct: bool = False) -> Sample:
    slots = choose_slots(parts, settings.total)
    likelihoods = _likelihoods(parts, slots)
    factors = _factors(likelihoods)
    free = sum(len(factor.variables) * factor.size for factor in factors.values())
    skewed = any(each.least_shape < LEAST_SHAPE_FOR_NUTS for each in likelihoods)

    def summarised(values: Any, statistics: dict[str, np.ndarray]) -> Sample:
        points = _points(likelihoods, values, settings.total)
        draws = [field for point in points for field in point]
        diagnostics = diagnose(draws, statistics, settings.chains, _closed_form(parts, slots))
        return Sample(slots, points, statistics, diagnostics)

    if direct or skewed or _undrawn(parts, slots) or not 0 < free <= MOST_FOR_NUTS:
        return summarised(*_draw(factors, settings))
    return nuts.patiently(lambda effort: summarised(*_run_nuts(factors, settings, effort)))


def _points(likelihoods: Sequence[Likelihood], values: Any, draws: int) -> list[Any]:
    """Hand each part its own cells of the variables' values."""
    points, taken = [], dict.fromkeys(map(type, likelihoods), 0)
    for each in likelihoods:
        kind = type(each)
        cells = slice(taken[kind], taken[kind] + each.size)
        taken[kind] = cells.stop
        drawn = values.get(kind, np.empty((len(kind.variables), draws, 0)))
        points.append(each.point(*(variable[:, cells] for variable in drawn)))
    return points


def _likelihoods(parts: Sequence[Part], slots: Sequence[np.ndarray]) -> list[Likelihood]:
    pairs = zip(parts, slots, strict=True)
    return [LIKELIHOODS[type(part.prior())](part, some) for part, some in pairs]


def _factors(likelihoods: Sequence[Likelihood]) -> dict[type[Likelihood], Factor]:
    """Join the cells of all the parts that share a likelihood."""
    factors = {}
    for kind in LIKELIHOODS.values():
        if same := [each for each in likelihoods if type(each) is kind and each.size]:
            data = {
                name: np.concatenate([each.cells[name] for each in same]) for name in same[0].cells
            }
            size = sum(each.size for each in same)
            factors[kind] = Factor(kind.declare, (kind.declare,), kind.variables, size, data)
    return factors


def _run_nuts(
    factors: Mapping[type[Likelihood], Factor], settings: Settings, effort: nuts.Effort
) -> tuple[Any, Any]:
    draws, statistics = nuts.sample(list(factors.values()), settings, effort)
    values = {kind: kind.constrain(*each) for kind, each in zip(factors, draws, strict=True)}
    return values, statistics


def _draw(factors: Mapping[type[Likelihood], Factor], settings: Settings) -> tuple[Any, Any]:
    rng, values = np.random.default_rng(settings.seed), {}
    for kind, factor in factors.items():
        posteriors = kind.conjugate((settings.total, factor.size), **factor.data)
        values[kind] = pm.draw(posteriors, random_seed=rng, mode=_INTERPRETED)
    return values, {"diverging": np.zeros(settings.total, bool)}


def _undrawn(parts: Sequence[Part], slots: Sequence[np.ndarray]) -> int:
    return sum(part.width for part in parts) - sum(map(len, slots))


def _closed_form(parts: Sequence[Part], slots: Sequence[np.ndarray]) -> str:
    reasons = list(dict.fromkeys(part.family.closed_form for part in parts))
    if undrawn := _undrawn(parts, slots):
        reasons.append(f"the {undrawn:,} least observed columns, levels and words")
    return "; ".join(reasons)
