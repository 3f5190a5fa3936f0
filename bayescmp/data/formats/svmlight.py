"""The svmlight or LIBSVM format: a label, then index:value pairs. Columns are named by index."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
from scipy import sparse

from bayescmp.data import limits
from bayescmp.data.formats import streams
from bayescmp.data.options import ReadOptions
from bayescmp.data.reading.raw import RawTable
from bayescmp.errors import UserError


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
    first = 0 if 0 in matrix.indices else 1
    names = [str(index) for index in range(first, matrix.shape[1])]
    # The last columns that a model knows may be zero, and so absent, throughout this file.
    names += sorted({name for name in known if name.isdecimal()}.difference(names))
    parts = matrix.data, (matrix.indices - first).astype("int32"), matrix.indptr.astype("int32")
    matrix = sparse.csr_array(parts, (len(labels), len(names)))
    yield RawTable({"label": pa.chunked_array([labels])}, matrix, tuple(names), target="label")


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
