"""NUTS on the priors' own parameters, with every other parameter integrated out."""

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescmp.families.base import Part
from bayescmp.sampling import density, nuts
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.sample import Learnt, Settings

# Ten prior sds out. Further on, log-gammas cancel to noise that can trap a chain while it tunes.
_HIGHEST = 15.0
_PYTENSOR = SimpleNamespace(exp=pt.exp, log=pt.log, gammaln=pt.gammaln)
_CLOSED_FORM = "every parameter, given each draw of the priors' own"


def model(parts: Sequence[Part]) -> pm.Model:
    """For each block: Normal log hyperparameters, and its statistics' marginal likelihood."""
    return density.model(list(map(_factor, parts)))


def sample(parts: Sequence[Part], settings: Settings) -> Learnt:
    return nuts.patiently(partial(_sample, list(map(_factor, parts)), settings))


def _sample(factors: Sequence[density.Factor], settings: Settings, effort: nuts.Effort) -> Learnt:
    if factors:
        hyper, statistics = nuts.sample(factors, settings, effort)
    else:
        hyper, statistics = [], {"diverging": np.zeros(settings.total, bool)}
    draws = [each for block in hyper for each in block]
    return Learnt(hyper, statistics, diagnose(draws, statistics, settings.chains, _CLOSED_FORM))


def _factor(part: Part) -> density.Factor:
    family = part.family
    names = tuple(f"{part.name}_log_{prior.name}" for prior in family.hyperpriors)

    def declare(dim: str, term: Any, **cells: Any) -> None:
        pairs = zip(names, family.hyperpriors, strict=True)
        hyper = [pm.Normal(name, prior.centre, prior.spread, dims=dim) for name, prior in pairs]
        hyper = [pt.minimum(each, _HIGHEST)[term] for each in hyper]
        evidence = family.evidence(hyper, list(cells.values()), _PYTENSOR)
        pm.Potential(f"{part.name}_evidence", evidence.sum())

    term, cells = family.evidence_cells(part.stats)
    data = {"term": term * (not family.tied)} | {
        f"cells{at}": each for at, each in enumerate(cells)
    }
    written_in = _factor, family.evidence
    return density.Factor(declare, written_in, names, family.hyper_sets, data, family.hyperpriors)
