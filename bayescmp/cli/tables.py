"""Tables that a command prints or writes as CSV, and the warnings that it turns into notes."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from bayescmp.cli.console import print_table, say
from bayescmp.errors import UserError
from bayescmp.files import atomic
from bayescmp.reporting.escape import write_csv

_MOST_ROWS = 60


def check_replaceable(path: Path, headings: Sequence[str]) -> None:
    """Only an empty file may be replaced, or an earlier table that begins with these headings."""
    target = path.expanduser()
    if target.is_file():
        with target.open("rb") as file:
            start = file.read(2**10).replace(b'"', b"")
        if not start or start.startswith(",".join(headings).encode()):
            return
    if target.exists():
        raise UserError(f"{path} exists and is not such a table, so it is not overwritten.")


def print_parameters(table: pd.DataFrame) -> None:
    """The first rows, with a dash for a number that is not known."""

    def text(cell: object) -> object:
        if pd.isna(cell):
            return "-"
        return f"{cell:.4g}" if isinstance(cell, float) else cell

    shown = table.head(_MOST_ROWS).drop(columns=["family", "count", "degenerate"], errors="ignore")
    print_table(list(shown), (list(map(text, row)) for row in shown.itertuples(index=False)))
    if len(table) > _MOST_ROWS:
        say(f"... and {len(table) - _MOST_ROWS:,} more rows, which --parameters FILE writes.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    target = path.expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with atomic(target) as scratch:
        write_csv(table, scratch)


@contextmanager
def warnings_as(notes: list[str]) -> Iterator[None]:
    """Add to `notes` what Python would show as warnings, each once."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    notes += dict.fromkeys(str(each.message) for each in caught)
