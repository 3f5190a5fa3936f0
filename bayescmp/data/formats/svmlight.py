"""The svmlight or LIBSVM format: a label, then index:value pairs. Columns are named by index."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from bayescmp.data import limits
from bayescmp.data.formats import streams
from bayescmp.data.labels import counted
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable
from bayescmp.errors import UserError

_FEW_COLUMNS = 1_000  # so few cost nothing, whether or not they occur


def read(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[RawTable]:
    from sklearn.datasets import load_svmlight_file

    with streams.open_text(path, options.encoding) as text:
        lines = _Lines(line.lstrip("\ufeff").encode() for line in streams.lines(text))
        try:
            matrix, labels = load_svmlight_file(lines, zero_based=True)
        except (UserError, UnicodeError):
            raise
        except (ValueError, OverflowError) as error:
            raise UserError(f"Line {lines.number:,} is not in svmlight format: {error}") from None
    limits.check(matrix.shape[1], limits.SPARSE_COLUMNS, "sparse columns")
    used = np.unique(matrix.indices)
    span = range(0 if 0 in used[:1] else 1, matrix.shape[1])
    scattered = len(span) > max(_FEW_COLUMNS, 2 * len(used))  # as hashed features are
    # Columns that a model knows may be zero, and so absent, throughout this file.
    expected = [int(name) for name in known if name.isdecimal()]
    indices = np.union1d(used if scattered else span, expected).astype(int)
    places = np.searchsorted(indices, matrix.indices).astype("int32")
    parts = matrix.data, places, matrix.indptr.astype("int32")
    note = f"Left out {counted(len(span) - len(used), 'column')} that no row mentions."
    yield RawTable(
        {"label": pa.chunked_array([labels])},
        sparse.csr_array(parts, (len(labels), len(indices))),
        tuple(map(str, indices.tolist())),
        target="label",
        notes=(note,) if scattered and not known else (),
    )


class _Lines:
    """Numbered lines, in the guise of the file that scikit-learn's parser asks for."""

    def __init__(self, lines: Iterator[bytes]) -> None:
        self.lines, self.number = lines, 0

    def read(self) -> bytes:
        return b"".join(self)

    def __iter__(self) -> Iterator[bytes]:
        for line in self.lines:
            self.number += 1
            yield line
