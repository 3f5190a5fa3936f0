"""NUTS on the priors' own parameters, with every other parameter integrated out."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescmp.families.base import HIGHEST_LOG, learnable
from bayescmp.families.part import Part
from bayescmp.sampling import nuts
from bayescmp.sampling.density import Factor
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.model import PYTENSOR
from bayescmp.sampling.sample import Sample, Sampling


def sample(parts: Sequence[Part], sampling: Sampling) -> Sample:
    """The hyperparameters of every part but the class label, and no points yet."""
    factors = [factor(part).compiled() for part in parts if not part.is_label]
    fixed = [None] * (len(parts) - len(factors))

    def attempt(effort: nuts.Effort) -> Sample:
        if factors:
            hyper, statistics = nuts.sample(factors, sampling, effort)
        else:
            hyper, statistics = [], {"diverging": np.zeros(sampling.total, bool)}
        shown = map(np.exp, hyper)  # as the posterior lists them
        diagnostics = diagnose("nuts" if factors else "direct", shown, statistics, sampling.chains)
        return Sample((), (), [*fixed, *hyper], statistics, diagnostics)

    return nuts.patiently(attempt)


def factor(part: Part) -> Factor:
    """Normal log hyperparameters, and the marginal likelihood of the part's statistics."""
    family = learnable(part.family)
    names = tuple(f"{part.name}_log_{prior.name}" for prior in family.hyperpriors)

    def declare(dim: str, set_of: pt.TensorVariable, **cells: np.ndarray) -> None:
        pairs = zip(names, family.hyperpriors, strict=True)
        logs = [pm.Normal(name, prior.centre, prior.spread, dims=dim) for name, prior in pairs]
        hyper = [pt.exp(pt.minimum(each, HIGHEST_LOG))[set_of] for each in logs]
        evidence = family.evidence(hyper, list(cells.values()), PYTENSOR)
        pm.Potential(f"{part.name}_evidence", evidence.sum())

    set_of, cells = family.cells_by_set(part.stats)
    data = {"set_of": set_of} | {f"cells{at}": each for at, each in enumerate(cells)}
    written_in = factor, family.evidence
    return Factor(declare, written_in, names, family.hyper_sets, data, family.hyperpriors)
