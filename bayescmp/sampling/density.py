"""A PyMC model's log density and gradient as machine code that is kept on disk.

`nutpie.compile_pymc_model` fixes a model's shape and compiles again in every process, which takes
far longer than sampling these models does. Here each *factor* of a model (one likelihood, with its
priors) is compiled from its PyMC graph once on a machine, for vectors of any length.
"""

import ctypes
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
from pytensor.graph import Variable, ancestors, graph_replace, rewrite_graph

from bayescmp.compiled import c_function, source_digest

_DOUBLE, _INT, _POINTER = ctypes.c_double, ctypes.c_int64, ctypes.c_void_p
_DOUBLES = numba.types.CPointer(numba.float64)
# (point, gradient, variables, size of each, data, fields, size of each) -> log density
SIGNATURE = numba.float64(
    _DOUBLES, _DOUBLES, numba.int64, numba.int64, _DOUBLES, numba.int64, numba.int64
)
C_SIGNATURE = ctypes.CFUNCTYPE(_DOUBLE, _POINTER, _POINTER, _INT, _INT, _POINTER, _INT, _INT)
LOCK = threading.RLock()  # PyTensor is not thread-safe

# (variables, size) unconstrained values and (fields, cells) data -> logp and each one's gradient
type Objective = Callable[[pt.TensorVariable, pt.TensorVariable], list[Variable]]


class Compiled(NamedTuple):
    """A function of C type `SIGNATURE`, and what it is called with."""

    address: int
    variables: int
    size: int
    data: np.ndarray  # (fields, cells)


class Factor(NamedTuple):
    """Free vectors of one `size`, given data vectors of one length."""

    declare: Callable[..., None]  # declare(dim, **data) adds it to the current model
    written_in: tuple[Callable[..., object], ...]  # the functions that hold its mathematics
    variables: tuple[str, ...]
    size: int
    data: Mapping[str, np.ndarray]
    constants: tuple[object, ...] = ()  # any values besides the data that `declare` builds in

    def compiled(self) -> Compiled:
        sources = [
            (function.__qualname__, source_digest(Path(inspect.getfile(function))))
            for function in self.written_in
        ]
        # To nine digits. NUTS is chaotic: a last bit, which the order of merging sets, would show.
        mantissa, exponent = np.frexp(np.array(list(self.data.values()), np.float64))
        data = np.ldexp(np.round(mantissa * 2**30), exponent - 30)
        function = address((sources, self.constants), self._objective)
        return Compiled(function, len(self.variables), self.size, data)

    def _objective(self, x: pt.TensorVariable, data: pt.TensorVariable) -> list[Variable]:
        with pm.Model(model=None, check_bounds=False) as model:
            model.add_coord("cell", length=self.size)
            self.declare("cell", **{name: pm.Data(name, each) for name, each in self.data.items()})
            logp = stabilised(model.logp(), "local_remove_check_parameter")
        values = model.value_vars
        # A log-gamma of the data alone is a normalising constant, yet most of the cost of a step.
        constants = {
            node: pt.zeros_like(node.owner.inputs[0])
            for node in ancestors([logp])
            if node.owner and node.owner.op == pt.gammaln and not {*values} & {*ancestors([node])}
        }
        logp = graph_replace(logp, constants)
        rows = {value: x[at] for at, value in enumerate(values)}
        rows |= {each: data[at].astype(each.dtype) for at, each in enumerate(model.data_vars)}
        slopes: Any = pt.grad(logp, values)
        return graph_replace([logp, *slopes], rows, strict=False)


def stabilised(logp: Any, checks: str) -> Any:
    """As PyMC prepares a density for its gradient. `checks` rewrites parameters' checks."""
    return rewrite_graph(logp, include=["canonicalize", "stabilize", checks])


_objectives: dict[str, Objective] = {}


def address(identity: object, objective: Objective) -> int:
    """Of the compiled objective. The repr of `identity` must cover all that goes into it."""
    key = repr((pm.__version__, pytensor.__version__, identity))
    with LOCK:
        _objectives[key] = objective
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
    inputs = [pt.dmatrix("x"), pt.dmatrix("data")]
    outputs = _objectives[key.literal_value](*inputs)
    compiled: Any = pytensor.function(inputs, outputs, mode="NUMBA")
    function = compiled.vm.jit_fn

    def evaluate(key: str, x: np.ndarray, data: np.ndarray) -> Any:
        outputs = function(x, data)
        return outputs[0], outputs[1:]

    return evaluate
