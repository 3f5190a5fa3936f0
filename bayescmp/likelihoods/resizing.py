"""A declaration's scalar random variables, for many classes, columns or rows at once."""

from collections.abc import Mapping
from typing import Any

from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph import Variable, vectorize_graph
from pytensor.tensor.random.op import RandomVariable

from bayescmp.errors import UserError


def resized(rv: Any, known: Mapping[Variable, Any], size: tuple[int, ...]) -> Any:
    """`rv` with that `size`, and with the `known` arrays in place of its scalar inputs.

    PyTensor does this for its own variables. Those that PyMC composes are built again.
    """

    def inner(each: Any) -> Any:
        op = each.owner and each.owner.op
        if each not in known and isinstance(op, RandomVariable | SymbolicRandomVariable):
            return resized(each, known, size)  # a component, which is no parameter
        return known[each] if each in known else vectorize_graph(each, known)

    op, inputs = rv.owner.op, rv.owner.inputs
    if isinstance(op, RandomVariable):
        return change_dist_size(vectorize_graph(rv, known), size)
    if isinstance(op, TruncatedRV):
        parts = op.base_rv_op.make_node(*inputs[:-2]).default_output(), *inputs[-2:]
        return op.rv_op(*map(inner, parts), op.max_n_steps, size=size)
    try:
        return op.rebuild_rv(*map(inner, op.dist_params(rv.owner)), size=size)
    except (AttributeError, NotImplementedError, TypeError) as error:
        raise UserError(f"PyMC cannot repeat the distribution {op} for each class.") from error
