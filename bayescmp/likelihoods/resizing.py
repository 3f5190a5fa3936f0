"""A declaration's scalar random variables, for many classes, columns or rows at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph import Variable, vectorize_graph
from pytensor.tensor.random.op import RandomVariable

from bayescmp.errors import UserError


def resized(rv: Any, known: Mapping[Variable, Any], size: tuple[int, ...]) -> Any:
    """`rv` with that `size`, and with the `known` arrays in place of its scalar inputs."""

    def inner(each: Any) -> Any:
        op = each.owner and each.owner.op
        if each not in known and isinstance(op, RandomVariable | SymbolicRandomVariable):
            return resized(each, known, size)  # a component, which is no parameter
        return known[each] if each in known else vectorize_graph(each, known)

    op, inputs = rv.owner.op, rv.owner.inputs
    if isinstance(op, RandomVariable):
        rng = pytensor.shared(np.random.default_rng())  # which PyMC seeds when it draws
        return op.make_node(rng, size, *map(inner, op.dist_params(rv.owner))).default_output()
    if isinstance(op, TruncatedRV):
        parts = op.base_rv_op.make_node(*inputs[:-2]).default_output(), *inputs[-2:]
        return op.rv_op(*map(inner, parts), op.max_n_steps, size=size)
    try:
        return op.rebuild_rv(*map(inner, op.dist_params(rv.owner)), size=size)
    except (AttributeError, NotImplementedError, TypeError) as error:
        raise UserError(f"PyMC cannot repeat the distribution {op} for each class.") from error
