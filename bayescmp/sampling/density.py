"""A PyMC model's log density and gradient as machine code that is kept on disk.

`nutpie.compile_pymc_model` fixes a model's shape and compiles again in every process, which takes
far longer than sampling these models does. Here each *factor* of a model (one likelihood, with its
priors) is compiled from its PyMC graph once on a machine, for vectors of any length.
"""

import inspect
import threading
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba.extending import overload
from pytensor.graph import ancestors, graph_replace, rewrite_graph

from bayescmp.compiled import c_function, source_digest

_DOUBLES = numba.types.CPointer(numba.float64)
# (point, gradient, variables, size of each, data, fields, size of each) -> log density
SIGNATURE = numba.float64(
    _DOUBLES, _DOUBLES, numba.int64, numba.int64, _DOUBLES, numba.int64, numba.int64
)


class Factor(NamedTuple):
    """Free vectors of one `size`, given data vectors of one length."""

    declare: Callable[..., None]  # declare(dim, **data) adds it to the current model
    written_in: tuple[Callable[..., object], ...]  # the functions that hold its mathematics
    variables: tuple[str, ...]
    size: int
    data: Mapping[str, np.ndarray]
    constants: tuple[object, ...] = ()  # any values besides the data that `declare` builds in

    def add_to(self, model: pm.Model) -> None:
        with model:
            model.add_coord(dim := f"{self.variables[0]}_index", length=self.size)
            data = {
                name: pm.Data(f"{self.variables[0]}_{name}", values)
                for name, values in self.data.items()
            }
            self.declare(dim, **data)


_factors: dict[str, Factor] = {}
_lock = threading.Lock()  # PyTensor's compiler is not thread-safe


def address(factor: Factor) -> int:
    """Of the factor's compiled function, whose C type is `SIGNATURE`."""
    sources = [
        (function.__qualname__, source_digest(Path(inspect.getfile(function))))
        for function in factor.written_in
    ]
    key = repr((pm.__version__, pytensor.__version__, sources, factor.constants))
    with _lock:
        _factors[key] = factor
        return _compiled(key).address


@cache
def _compiled(key: str) -> Any:
    """The result is filed under `key`, and `_evaluate` is compiled only if there is none."""

    def density(point, gradient, variables, size, data, fields, cells):  # type: ignore[no-untyped-def]
        x = numba.carray(point, (variables, size))
        value, slopes = _evaluate(key, x, numba.carray(data, (fields, cells)))
        for at in range(variables):
            for cell in range(size):
                gradient[at * size + cell] = slopes[at][cell]
        return value.item()

    # With fast math, fresh and cached code round differently, and a seed would give two samples.
    # PyTensor's own cache would only hold the pieces of what is kept here whole.
    with pytensor.config.change_flags(numba__fastmath=False, numba__cache=False):
        return c_function(density, SIGNATURE)


def _evaluate(key: str, x: np.ndarray, data: np.ndarray) -> Any:
    """Stands for the factor's PyTensor function, in compiled code only."""


@overload(_evaluate, prefer_literal=True, strict=False)
def _evaluate_compiled(key: Any, x: Any, data: Any) -> Any:
    function = _function(_factors[key.literal_value]).vm.jit_fn

    def evaluate(key: str, x: np.ndarray, data: np.ndarray) -> Any:
        outputs = function(x, data)
        return outputs[0], outputs[1:]

    return evaluate


def _function(factor: Factor) -> Any:
    """(variables, size) unconstrained values and (fields, cells) data -> logp and its gradients."""
    model = pm.Model(model=None, check_bounds=False)
    factor.add_to(model)
    values = model.value_vars
    rewrites = ["canonicalize", "stabilize", "local_remove_check_parameter"]
    with model:
        logp: Any = rewrite_graph(model.logp(), include=rewrites)
    # A log-gamma of the data alone is a normalising constant, yet most of the cost of a step.
    constants = {
        node: pt.zeros_like(node.owner.inputs[0])
        for node in ancestors([logp])
        if node.owner and node.owner.op == pt.gammaln and not {*values} & {*ancestors([node])}
    }
    logp = graph_replace(logp, constants)
    x, data = pt.dmatrix("x"), pt.dmatrix("data")
    rows = {value: x[at] for at, value in enumerate(values)}
    rows |= {each: data[at].astype(each.dtype) for at, each in enumerate(model.data_vars)}
    slopes: Any = pt.grad(logp, values)
    outputs = graph_replace([logp, *slopes], rows, strict=False)
    return pytensor.function([x, data], outputs, mode="NUMBA")
