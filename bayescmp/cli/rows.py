"""Predictions as CSV. Labels are escaped once each, and Arrow joins the rows."""

import io
from functools import cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescmp.reporting.escape import write_csv


def csv_text(table: pd.DataFrame, header: bool) -> str:
    text = io.StringIO()
    write_csv(table, text, header)
    return text.getvalue()


def csv_rows(table: pd.DataFrame) -> memoryview:
    """What `write_csv` would write under the header, several times as fast.

    >>> bytes(csv_rows(pd.DataFrame({"label": ["a,b", "=c"], "p": [0.5, 1.0]})))
    b'"a,b",0.5\\n\\'=c,1\\n'
    """
    cells = [_cells(column) for _, column in table.items()]
    lines = pc.binary_join_element_wise(*cells, _text(","))
    lines = pc.binary_join_element_wise(lines, _text(""), _text("\n"))
    # An array of strings holds them end to end in its last buffer.
    return memoryview(lines.buffers()[2])[: pc.sum(pc.binary_length(lines)).as_py()]


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "f":
        return pa.array(column.to_numpy()).cast(pa.large_string())
    codes, labels = pd.factorize(column)
    return pa.array([_cell(str(label)) for label in labels], pa.large_string()).take(codes)


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


@cache
def _cell(label: str) -> str:
    return csv_text(pd.DataFrame({"label": [label]}), header=False).removesuffix("\n")
