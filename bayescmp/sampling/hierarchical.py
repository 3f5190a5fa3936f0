"""NUTS on the priors' own parameters, with every other parameter integrated out."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescmp.families.base import Part
from bayescmp.sampling import nuts
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.sample import Learnt, Settings

TUNE = 400
TARGET_ACCEPT = 0.95
_PYTENSOR = SimpleNamespace(exp=pt.exp, log=pt.log, gammaln=pt.gammaln)
_CLOSED_FORM = "every parameter, given each draw of the priors' own"


def model(parts: Sequence[Part]) -> pm.Model:
    """For each block: log hyperparameters ~ Normal, and the marginal likelihood of its statistics."""
    with pm.Model() as declared:
        for part in parts:
            term, *cells = (pm.Data(name, values) for name, values in _data(part).items())
            _, centres, spreads = map(np.array, zip(*part.family.hyperpriors, strict=True))
            shape = (len(centres), part.family.hyper_sets)
            hyper = pm.Normal(part.name, centres[:, None], spreads[:, None], shape=shape)
            each = [hyper[at][term] for at in range(len(centres))]
            pm.Potential(
                f"{part.name}_evidence", part.family.evidence(each, cells, _PYTENSOR).sum()
            )
    return declared


def sample(parts: Sequence[Part], settings: Settings) -> Learnt:
    if not parts:
        statistics = {"diverging": np.zeros(settings.total, bool)}
        nothing = [np.zeros((settings.total, 1))]
        return Learnt([], statistics, diagnose(nothing, settings.chains, "direct", 0, _CLOSED_FORM))
    shape = tuple((part.name, part.family.hyper_sets) for part in parts)
    compiled = nuts.compiled(shape, lambda: model(parts))
    data = {name: values for part in parts for name, values in _data(part).items()}
    values, statistics = nuts.sample(compiled, data, settings, TUNE, target_accept=TARGET_ACCEPT)
    draws = [values[p.name].reshape(settings.total, -1, p.family.hyper_sets) for p in parts]
    divergences = int(statistics["diverging"].sum())
    diagnostics = diagnose(draws, settings.chains, "nuts", divergences, _CLOSED_FORM)
    return Learnt([each.swapaxes(0, 1) for each in draws], statistics, diagnostics)


def _data(part: Part) -> dict[str, Any]:
    term, cells = part.family.evidence_cells(part.stats)
    arrays = [term * (not part.family.tied), *cells]
    return {f"{part.name}_{at}": values for at, values in enumerate(arrays)}
