"""How kernels are compiled, and the `log` and `exp` that they call.

The C library's functions keep LLVM from vectorising a loop. These two are plain arithmetic,
good to a few units in the last place, and several times faster inside a loop.

A machine's first run compiles each NumPy function that a kernel calls, which for `cumsum`, `max`,
fancy indexing or arithmetic on arrays takes longer than the kernel's own loops. Leave those to the
caller.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic, overload, register_jitable

from bayescmp.compiled import jitted

_LN2 = 0.6931471805599453
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_INTEGER_BITS, _INTEGER_BASE = 0x4330000000000000, 2.0**52
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
_EXP_SERIES = tuple(1 / float(np.prod(np.arange(1.0, power + 1))) for power in range(13, -1, -1))
_INLINE: Any = {"error_model": "numpy", "forceinline": True, "fastmath": {"contract"}}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, cache on disk and release the GIL. NaN and infinity keep meaning."""
    return cast(F, jitted(function, nogil=True, error_model="numpy", fastmath={"contract"}))


def summing_kernel[F: Callable[..., Any]](function: F) -> F:
    """A `kernel` that may add in any order, which lets a sum along a row be vectorised."""
    flags = {"contract", "reassoc", "nsz"}
    return cast(F, jitted(function, nogil=True, error_model="numpy", fastmath=flags))


def formula[F: Callable[..., Any]](function: F) -> F:
    """Arithmetic written once: for arrays when called from Python, for scalars in a kernel."""
    return cast(F, register_jitable(**_INLINE)(function))


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda context, value: (target(source), generate))


_bits = _reinterpret(numba.float64, numba.uint64)
_float = _reinterpret(numba.uint64, numba.float64)


@formula
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def _log(x: float) -> float:
    """log x for x > 0: x = 2^e · m, and log m = 2 atanh((m - 1) / (m + 1))."""
    shifted = _bits(x) + np.uint64(0x3FF0000000000000 - _SQRT_HALF_BITS)
    exponent = _float((shifted >> np.uint64(52)) | np.uint64(_INTEGER_BITS)) - (
        _INTEGER_BASE + 1023
    )
    mantissa = _float((shifted & np.uint64(2**52 - 1)) + np.uint64(_SQRT_HALF_BITS))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = exponent * _LN2 + ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    return value if x < np.inf else x


def log(x: Any) -> Any:
    """`np.log` from Python. In a kernel, the vectorisable one, for x > 0."""
    return np.log(x)


def where(condition: Any, yes: Any, no: Any) -> Any:
    """`np.where` from Python. In a kernel, a choice between two scalars."""
    return np.where(condition, yes, no)


overload(log, jit_options=_INLINE, strict=False)(lambda x: _log)
overload(where, jit_options=_INLINE)(
    lambda condition, yes, no: lambda condition, yes, no: yes if condition else no
)


@formula
def exp(x: float) -> float:
    """exp x for x < 709, in kernels only: x = e · log 2 + r. It is 0 below 1e-307."""
    exponent = np.rint(x * (1 / _LN2))
    rest = (x - exponent * _LN2_HIGH) - exponent * _LN2_LOW
    scale = _float(_bits(exponent + (_INTEGER_BASE + 1023)) << np.uint64(52))
    return 0.0 if x < -708.0 else scale * _polynomial(_EXP_SERIES, rest)


@formula
def log1p(x: Any) -> Any:
    """log(1 + x) for x >= 0, where 1 + x may round to 1."""
    return where(x < 1e-4, x * (1 - x * (1 / 2 - x * (1 / 3))), log(1 + x))


@formula
def highest(values: np.ndarray) -> float:
    """The maximum, in kernels. Four are kept at once, so that no comparison waits for the last."""
    a = b = c = d = values[-1]
    for at in range(0, len(values) - 3, 4):
        four = values[at : at + 4]
        a, b, c, d = max(a, four[0]), max(b, four[1]), max(c, four[2]), max(d, four[3])
    for value in values[len(values) // 4 * 4 :]:
        a = max(a, value)
    return max(a, b, c, d)
