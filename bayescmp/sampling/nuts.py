"""NUTS through nutpie, on the sum of a model's compiled factors.

This is the only file that uses nutpie's private parts: `CompiledPyMCModel` and its raw trace.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
import nutpie
import pyarrow as pa
from llvmlite import ir
from numba.extending import intrinsic
from nutpie.compile_pymc import CompiledPyMCModel

from bayescmp import threads
from bayescmp.compiled import c_function
from bayescmp.sampling.density import Compiled
from bayescmp.sampling.sample import Sample, Sampling

_STATISTICS = {  # nutpie's names, and ArviZ's
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
}
_DOUBLES = numba.types.CPointer(numba.float64)


class Effort(NamedTuple):
    tune: int
    thin: int
    target_accept: float


# Among thousands of parameters and folds, one R-hat passes its limit by chance now and then. A run
# that fails a check is therefore made once more, longer and with smaller steps.
EFFORTS = Effort(300, 1, 0.9), Effort(600, 3, 0.97)


def patiently(attempt: Callable[[Effort], Sample]) -> Sample:
    """The first attempt that passes its checks, or else the last."""
    for effort in EFFORTS:
        if not (result := attempt(effort)).diagnostics.problems:
            break
    return result


def sample(
    factors: Sequence[Compiled], sampling: Sampling, effort: Effort, start: np.ndarray | None = None
) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
    """Each factor's unconstrained (variables, draws, size), and the sampler's statistics."""
    tune, thin, target_accept = effort
    running = nutpie.sample(
        _model(factors, start),
        draws=sampling.draws * thin,
        tune=tune,
        target_accept=target_accept,
        chains=sampling.chains,
        cores=min(threads.count(), sampling.chains),
        seed=sampling.seed,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,  # blocking, nutpie answers Ctrl-C with a shorter sample
    )
    draws, statistics = _finished(running).get_arrow_trace()

    def gather(chains: Any, name: str, step: int = thin) -> np.ndarray:
        columns = (pa.array(chain.column(name))[tune::step] for chain in chains)
        flat = (each.flatten() if hasattr(each, "flatten") else each for each in columns)
        return np.concatenate([each.to_numpy(zero_copy_only=False) for each in flat])

    ends = np.cumsum([factor.variables * factor.size for factor in factors])
    pieces = np.split(gather(draws, "point").reshape(sampling.total, -1), ends[:-1], axis=1)
    values = [
        piece.reshape(sampling.total, -1, factor.size).swapaxes(0, 1)
        for piece, factor in zip(pieces, factors, strict=True)
    ]
    kept = {ours: gather(statistics, theirs) for theirs, ours in _STATISTICS.items()}
    # A divergence counts even if thinning drops its draw.
    kept["diverging"] = gather(statistics, "diverging", 1).reshape(-1, thin).any(axis=1)
    return values, kept


def _finished(running: Any) -> Any:
    try:
        return running.wait()
    except KeyboardInterrupt:
        running.cancel()  # a notebook keeps the traceback, and with it the running chains
        raise
    except BaseException as error:
        # Rust's panic has no importable class, and would pass every `except Exception`.
        if type(error).__name__ == "PanicException":
            raise RuntimeError(f"The sampler failed: {error}") from error
        raise


def _model(factors: Sequence[Compiled], start: np.ndarray | None) -> CompiledPyMCModel:
    """What nutpie samples: two C functions, and the table of factors that they are handed."""
    rows = [(*factor[:3], factor.data.ctypes.data, *factor.data.shape) for factor in factors]
    size = sum(factor.variables * factor.size for factor in factors)
    log_density, expand = _callbacks()

    def initial(seed: int) -> np.ndarray:
        return np.random.default_rng(seed).uniform(-1, 1, size) if start is None else start.copy()

    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=log_density,
        compiled_expand_func=expand,
        initial_point_func=initial,
        shared_data={str(at): each.data for at, each in enumerate(factors)},  # keeps them alive
        shared_var_keys={},
        user_data=np.array([len(rows), *np.ravel(rows)], np.int64),
        n_expanded=size,
        shape_info=(["point"], [slice(0, size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"point": (size,)},
        _coords={},
    )


@cache
def _callbacks() -> tuple[Any, Any]:
    count, table = numba.uint64, numba.types.CPointer(numba.int64)
    log_density = numba.int64(count, _DOUBLES, _DOUBLES, _DOUBLES, table)
    expand = numba.int64(count, count, _DOUBLES, _DOUBLES, table)
    return c_function(_total, log_density), c_function(_copy, expand)


def _total(size: int, point: Any, gradient: Any, out: Any, table: Any) -> int:
    """Sum the factors. A positive result tells nutpie to reject the point and go on."""
    total, start = 0.0, 0
    for at in range(1, 6 * table[0], 6):
        shape, data = (table[at + 1], table[at + 2]), (table[at + 3], table[at + 4], table[at + 5])
        total += _call(table[at], point, gradient, start, *shape, *data)  # type: ignore[call-arg]
        start += shape[0] * shape[1]
    out[0], finite = total, np.isfinite(total)
    for at in range(size):
        finite &= np.isfinite(gradient[at])
    return 0 if finite else 3


def _copy(size: int, expanded: int, point: Any, out: Any, table: Any) -> int:
    for at in range(size):
        out[at] = point[at]
    return 0


@intrinsic
def _call(context, function, point, gradient, start, variables, size, data, fields, cells):  # type: ignore[no-untyped-def]
    """Call the `density.SIGNATURE` function at an address, on the point's values from `start`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function, point, gradient, start, variables, size, data, fields, cells = arguments
        point, gradient = builder.gep(point, [start]), builder.gep(gradient, [start])
        passed = point, gradient, variables, size, builder.inttoptr(data, point.type), fields, cells
        kind = ir.FunctionType(ir.DoubleType(), [each.type for each in passed])
        return builder.call(builder.inttoptr(function, kind.as_pointer()), passed)

    return numba.float64(numba.int64, _DOUBLES, _DOUBLES, *[numba.int64] * 6), generate
