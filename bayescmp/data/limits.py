"""How much input is accepted. Each limit is well above real use, and docs/data.md lists them."""

from bayescmp.errors import UserError

CLASSES = 5_000
LEVELS = 100_000  # of one categorical column
COLUMNS = 100_000
SPARSE_COLUMNS = 5_000_000
CELLS = 1_000_000_000  # of a dense table held in memory
SHEET_CELLS = CELLS // 10
LINE = 2**26  # characters
NGRAMS = 5
MAGNITUDE = 1e150  # of a number, since a variance sums squares and floats end at 1.8e308
# A compressed file may always expand to EXPANDED bytes, and beyond that by a factor of EXPANSION.
EXPANDED = 2**28
EXPANSION = 200


def check(count: int, limit: int, what: str, advice: str = "") -> None:
    """Refuse a count above its limit.

    >>> check(12, 10, "classes")
    Traceback (most recent call last):
    bayescmp.errors.UserError: Too many classes: 12, and the limit is 10.
    """
    if count > limit:
        raise UserError(f"Too many {what}: {count:,}, and the limit is {limit:,}. {advice}".strip())


def check_shape(rows: int, columns: int) -> None:
    """Refuse a dense table that is too large to hold."""
    check(columns, COLUMNS, "columns")
    check(rows * columns, CELLS, "cells to hold in memory")


def check_expansion(packed: int, expanded: int) -> None:
    """Refuse compressed bytes that expand as no real data do."""
    limit = max(EXPANDED, EXPANSION * packed)
    check(expanded, limit, "bytes once decompressed", "If the file is sound, unpack it first.")
