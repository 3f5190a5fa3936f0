"""Columns that are the target over again, under the same labels or under others."""

import math
import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from bayescmp.data.reading.cells import RawColumn
from bayescmp.data.reading.roles import Role
from bayescmp.data.reading.spelling import key
from bayescmp.data.recipe import Column

type _Pairs = Counter[tuple[float, float]]  # rows with each value and label

REASON = "a copy of the target"
_CHANCE = 1e-4  # that any column of a table is taken for a copy though it is unrelated
_SAMPLES = 8, 100, 2_000  # rows, spread over the table, that clear nearly every column cheaply
_REPEAT = re.compile(r"[_.]\d+$")  # what tells a repeated name apart, here and in pandas


def of_target(
    cells: Mapping[str, RawColumn], roles: Mapping[str, Role], target: Column
) -> list[str]:
    """The columns that have one value for each class, and one class for each value."""
    classes = len(target.levels)
    labels = _codes(cells[target.name], target.keep_case, slice(None))

    def pairs_in(column: RawColumn, role: Role, rows: int) -> _Pairs:
        some = slice(None, None, max(len(labels) // rows, 1))
        values = (
            column.parsed.values[some] if role.numeric else _codes(column, target.keep_case, some)
        )
        pairs = zip(values.tolist(), labels[some].tolist(), strict=True)
        return Counter((value, label) for value, label in pairs if not math.isnan(value + label))

    def is_copy(column: RawColumn, role: Role) -> bool:
        # Each class may be spelt in a few ways.
        if not (role.numeric or (role.levelled and classes <= len(column.counts) <= 4 * classes)):
            return False
        for rows in *_SAMPLES, len(labels):
            if not _one_to_one(pairs := pairs_in(column, role, rows)):
                return False
        if len(pairs) != classes:
            return False
        shorter, longer = sorted([column.name, target.name], key=len)
        twice = _REPEAT.sub("", longer) == shorter
        return twice or _log_chance(list(pairs.values())) < math.log(_CHANCE / len(roles))

    return [name for name, role in roles.items() if not role.reason and is_copy(cells[name], role)]


def _codes(cells: RawColumn, keep_case: bool, rows: slice) -> np.ndarray:
    """A number for each row's level, and NaN for a missing cell."""
    seen: dict[str, int] = {}
    codes = [seen.setdefault(key(s, keep_case), len(seen)) if s else None for s in cells.spellings]
    return np.asarray(pa.array(codes, pa.float32()).take(cells.encoded.indices[rows]))


def _one_to_one(pairs: _Pairs) -> bool:
    return len(pairs) == len({value for value, _ in pairs}) == len({label for _, label in pairs})


def _log_chance(sizes: list[int]) -> float:
    """That the column, if shuffled, would again match classes of these sizes.

    Of the n! orders, a match permutes rows within each class, and values among classes of one size.
    """
    free = [*sizes, *Counter(sizes).values()]
    return sum(math.lgamma(count + 1) for count in free) - math.lgamma(sum(sizes) + 1)
