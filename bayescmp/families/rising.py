"""Sums of log rising factorials, which are what an integrated rate or share makes of a count.

Whole counts are looked up in a table. Fractions, and counts beyond it, take a log-gamma a class.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from bayescmp.compiled import jitted
from bayescmp.data.counts import Counts
from bayescmp.families.log_gamma import log_gamma, log_rising
from bayescmp.families.sums import column_of
from bayescmp.kernels import formula, kernel, log

_TABLE_CELLS = 2**22
_CHEAP_CELLS = 2**19  # a table this small is worth making for a single row
_SAMPLED = 1024  # cells that say how large the counts are
_BUSY_CELLS = 2**14  # columns x classes of dense rows that are taken at a time, to stay in cache
_NARROW = 32  # columns x classes, up to which a row is not worth vectorising
_LINE = 8  # numbers in a line of the cache
_BATCH = 512  # log-gammas that are taken in one vectorised loop
_LARGE = 1e6  # from here on, subtracting two log-gammas loses more than 1e-9


class _Terms(NamedTuple):
    """What a `Rising` needs for the counts that its table lacks."""

    a: np.ndarray
    log_gammas: np.ndarray  # of a
    large: np.ndarray  # (columns,) those whose log-gammas must not be subtracted
    slope: np.ndarray | None
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Rising:
    """Σ_j weight_j · (log Γ(a_j + x_j) − log Γ(a_j) + slope_j · x_j)."""

    a: np.ndarray  # (columns, classes)
    slope: np.ndarray | None  # the same
    weights: np.ndarray  # (columns,) 0 for one that is left out
    _tables: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    def add(self, x: Counts, out: np.ndarray) -> None:
        x = x.merged()
        table, lacking = self._table(x), np.empty((len(x.data) + 1, 2), np.int64)
        work = np.empty(table.shape[2]), np.empty(x.width + 3, np.int32)
        if x.indices is not None:
            count = _add_sparse(x.data, x.indices, x.indptr, table, *work, lacking, out)
        elif x.width * table.shape[2] <= _NARROW:
            count = _add_narrow(x.matrix(), table, lacking, out)
        else:
            count = _add_dense(x.matrix(), table, *work, lacking, out)
        if count:
            _add_untabulated(*x.arrays, lacking[:count], self._terms, out)

    def scaled(self, weights: np.ndarray) -> "Rising":
        return Rising(self.a, self.slope, self.weights * weights)

    @cached_property
    def _terms(self) -> _Terms:
        logs = np.empty(self.a.shape)
        _fill_log_gammas(self.a.reshape(-1), logs.reshape(-1))
        return _Terms(self.a, logs, (self.a > _LARGE).any(axis=1), self.slope, self.weights)

    def _table(self, x: Counts) -> np.ndarray:
        """(counts from 0, columns, padded classes), as long as these rows can repay."""
        (columns, classes), cells = self.a.shape, len(x.data)
        top = np.fmax.reduce(x.data[:: cells // _SAMPLED | 1], initial=0.0)
        lanes = _LINE * -(-classes // _LINE) if classes > 4 else (4 if classes > 2 else 2)
        repaid = max(cells, _CHEAP_CELLS // 2 // lanes) / max(columns, 1)
        wanted = min(2 * top + 2, repaid)
        counts = max(min(2 ** int(wanted).bit_length(), _TABLE_CELLS // max(columns * lanes, 1)), 3)
        if (table := self._tables.get(counts)) is None:
            table = _aligned_zeros(counts, columns, lanes)
            _tabulate(self.a, self.slope, self.weights, table)
            self._tables[counts] = table
        return table


def _aligned_zeros(*shape: int) -> np.ndarray:
    size = shape[0] * shape[1] * shape[2]
    spare = np.zeros(size + _LINE)
    start = -spare.ctypes.data // spare.itemsize % _LINE
    return spare[start : start + size].reshape(shape)


@formula
def _slope(slope: Any, j: int, k: int) -> float:
    if slope is None:
        return 0.0
    return slope[j, k]


@kernel
def _tabulate(a: np.ndarray, slope: Any, weights: np.ndarray, table: np.ndarray) -> None:
    factors, logs = a.reshape(-1), np.empty_like(a)
    flat = logs.reshape(-1)
    for x in range(1, len(table)):
        for cell in range(len(flat)):
            flat[cell] = log(factors[cell] + (x - 1))
        for j in range(a.shape[0]):
            for k in range(a.shape[1] if weights[j] else 0):
                step = weights[j] * (logs[j, k] + _slope(slope, j, k))
                table[x, j, k] = table[x - 1, j, k] + step


@formula
def _row_of(x: float, table: np.ndarray) -> np.int32:
    """The table's for a count: 0 for a missing one, and −1 if it has none."""
    value = x if x > 0 else 0.0
    count = np.int32(min(value, len(table) - 1.0))
    return count if count == value else np.int32(-1)


@formula
def _pick(x: float, column: np.int32, table: np.ndarray) -> np.int32:
    """Where a cell's values start in the flat table. Zeros share 0; negative if it has none."""
    count = _row_of(x, table)
    start = np.int32((count * np.int32(table.shape[1]) + column) * np.int32(table.shape[2]))
    return start if count else np.int32(0)


@kernel
def _fill_log_gammas(z: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(z)):
        out[at] = log_gamma(z[at])


@kernel
def _add_untabulated(
    data: np.ndarray,
    indices: Any,
    indptr: np.ndarray,
    lacking: np.ndarray,
    terms: _Terms,
    out: np.ndarray,
) -> None:
    """Adds the cells that the table is `lacking`, a batch of them at a time."""
    (a, log_gammas, large, slope, weights), classes = terms, out.shape[1]
    room = _BATCH // classes + 1
    z, logs = np.empty((room, classes)), np.empty((room, classes))
    for first in range(0, len(lacking), room):
        batch = lacking[first : first + room]
        for at in range(len(batch)):
            i, cell = np.uint64(batch[at, 0]), batch[at, 1]
            x, j = data[np.uint64(cell)], column_of(indices, indptr[i], cell)
            for k in range(classes):
                z[at, k] = a[j, k] + x
        _fill_log_gammas(z.reshape(-1)[: len(batch) * classes], logs.reshape(-1))
        for at in range(len(batch)):
            i, cell = np.uint64(batch[at, 0]), batch[at, 1]
            x, j = data[np.uint64(cell)], column_of(indices, indptr[i], cell)
            weight, subtracts = weights[j], not large[j]
            for k in range(classes if weight else 0):
                rising = logs[at, k] - log_gammas[j, k] if subtracts else log_rising(a[j, k], x)
                out[i, k] += weight * (rising + _slope(slope, j, k) * x)


def _bare_kernel[F: Callable[..., object]](function: F) -> F:
    """A `kernel` that allocates nothing. Counting references would cost more than a short row."""
    return cast(F, jitted(function, nogil=True, error_model="numpy", _nrt=False))


@_bare_kernel
def _add_narrow(x: np.ndarray, table: np.ndarray, lacking: np.ndarray, out: np.ndarray) -> int:
    """This and the next two add what the table has.

    They list the row and the place of each other cell in `lacking`, and return how many there are.
    """
    listed = 0
    for j in range(x.shape[1]):
        for i in range(len(x)):
            count = _row_of(x[i, j], table)
            if count < 0:
                lacking[listed, 0], lacking[listed, 1] = i, i * x.shape[1] + j
                listed += 1
                continue
            for k in range(out.shape[1]):
                out[i, k] += table[np.uint32(count), j, k]
    return listed


@_bare_kernel
def _add_sparse(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    picks: np.ndarray,
    lacking: np.ndarray,
    out: np.ndarray,
) -> int:
    listed = 0
    for i in range(len(out)):
        used = 0
        for cell in range(indptr[i], indptr[i + 1]):
            value, j = data[np.uint64(cell)], indices[np.uint64(cell)]
            picks[np.uint32(used)] = pick = _pick(value, np.int32(j), table)
            used += int(pick > 0)
            if pick < 0:
                lacking[listed, 0], lacking[listed, 1] = i, cell
                listed += 1
        _add_picks(table, picks, used, sums, out[i])
    return listed


@_bare_kernel
def _add_dense(
    x: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    picks: np.ndarray,
    lacking: np.ndarray,
    out: np.ndarray,
) -> int:
    listed = 0
    (rows, width), step = x.shape, max(_BUSY_CELLS // len(sums), 32)
    for first in range(0, width, step):
        size = min(step, width - first)
        for i in range(rows):
            signs, used = np.int32(0), size
            for at in range(size):
                picks[at] = _pick(x[i, np.uint64(first + at)], np.int32(first + at), table)
                signs = np.int32(signs | picks[at])
            for at in range(size if signs < 0 else 0):  # with no branch, which would often miss
                lacking[listed, 0], lacking[listed, 1] = i, i * width + first + at
                listed += picks[at] < 0
                picks[at] = max(picks[at], 0)
            if len(sums) > 2 * _LINE:  # then a zero costs more to add than to skip
                used = 0
                for at in range(size):
                    picks[np.uint32(used)] = pick = picks[at]
                    used += pick > 0
            _add_picks(table, picks, used, sums, out[i])
    return listed


@formula
def _add_picks(
    table: np.ndarray, picks: np.ndarray, used: int, sums: np.ndarray, into: np.ndarray
) -> None:
    """Adds the table's rows at the first `used` picks. Three more picks are overwritten."""
    for spare in range(3):
        picks[np.uint32(used + spare)] = 0
    fours, first = (used + 3) >> 2, 0
    while len(sums) - first >= 32:
        _sum_32(table, picks, fours, first, sums)
        first += 32
    left = len(sums) - first
    if left == 24:
        _sum_24(table, picks, fours, first, sums)
    elif left == 16:
        _sum_16(table, picks, fours, first, sums)
    elif left == 8:
        _sum_8(table, picks, fours, first, sums)
    elif left == 4:
        _sum_4(table, picks, fours, first, sums)
    elif left == 2:
        _sum_2(table, picks, fours, first, sums)
    for k in range(len(into)):
        into[k] += sums[k]


def _summer(lanes: int) -> Callable[..., None]:
    """sums[first:][:lanes] = Σ table.flat[pick + first:][:lanes] over 4 · `fours` picks.

    Written for LLVM, since numba would keep the running sums in memory and not in registers.
    """
    vector = ir.VectorType(ir.DoubleType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, picks, sums = (
            context.make_array(signature.args[at])(context, builder, arguments[at]).data
            for at in (0, 1, 4)
        )
        fours, first = arguments[2:4]

        def lanes_at(array: Any) -> Any:
            return builder.bitcast(builder.gep(array, [first]), vector.as_pointer())

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, fours) as loop:
            four = builder.gep(picks, [builder.mul(loop.index, fours.type(4))])
            starts = [builder.load(builder.gep(four, [fours.type(at)])) for at in range(4)]
            rows = [lanes_at(builder.gep(table, [start])) for start in starts]
            a, b, c, d = (builder.load(row, align=8) for row in rows)
            added = builder.fadd(builder.fadd(a, b), builder.fadd(c, d))
            builder.store(builder.fadd(builder.load(total), added), total)
        builder.store(builder.load(total), lanes_at(sums), align=8)

    def typed(context: Any, table: Any, picks: Any, fours: Any, first: Any, sums: Any) -> Any:
        return numba.void(table, picks, numba.int64, numba.int64, sums), generate

    return intrinsic(typed)


_sum_2, _sum_4, _sum_8, _sum_16, _sum_24, _sum_32 = map(_summer, (2, 4, 8, 16, 24, 32))
