"""A declared family's share of `model_`: the declaration, for every class and column at once."""

from typing import Any, cast

import numpy as np
import pymc as pm
from pytensor.graph import Variable, vectorize_graph

from bayescmp.families.part import Part
from bayescmp.families.values import ValueCounts
from bayescmp.likelihoods.family import Declared
from bayescmp.likelihoods.graph import constant
from bayescmp.likelihoods.resizing import resized
from bayescmp.sampling.model import Hyper, declare, dims_of
from bayescmp.sampling.variables import Axis, column_names

_MOST_OBSERVED = 20_000  # values of one column; more are a potential on the distinct ones


@declare.register
def _declared(family: Declared, part: Part, axis: Axis, hyper: Hyper) -> None:
    graph, model, stats = family.graph, pm.modelcontext(None), cast(ValueCounts, part.stats)
    summaries = [family.columns[j][0] for j in axis.slots]
    known: dict[Variable, Any] = {
        old: constant([each[at] for each in summaries]) for at, old in enumerate(graph.column[:-1])
    }
    for old in graph.model.free_RVs:
        prior = resized(old, known, (len(stats.count), len(summaries)))
        transform = graph.model.rvs_to_transforms[old]
        known[old] = model.register_rv(
            prior, f"{part.name}_{old.name}", dims=dims_of(axis), default_transform=transform
        )
    for potential in graph.model.potentials:
        pm.Potential(f"{part.name}_{potential.name}", vectorize_graph(potential, known))
    for at, (j, summary) in enumerate(zip(axis.slots, summaries, strict=True)):
        k, point = stats.weights[:, j].nonzero()
        values, weights = family.read(j, stats.values[k, j, point]), stats.weights[k, j, point]
        name = f"{part.name}_values_{column_names(part)[j]}"
        observed = not (weights % 1).any() and weights.sum() <= _MOST_OBSERVED
        if observed:
            k, values = k.repeat(weights.astype(int)), values.repeat(weights.astype(int))
        own = {old: known[old][k, at] for old in graph.model.free_RVs}
        own |= dict(zip(graph.column, map(constant, summary), strict=True))
        rows = resized(graph.value, own, (len(values),))
        values = np.rint(values).astype(graph.value.dtype) if graph.discrete else values
        if observed:
            model.add_coord(f"{name}_row", range(len(values)))
            model.register_rv(rows, name, observed=values, dims=f"{name}_row")
        else:
            pm.Potential(name, (weights * pm.logp(rows, values)).sum())
