"""Any dataset as the matrix that a scikit-learn classifier wants, learnt from the training rows."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from bayescmp.data import limits
from bayescmp.data.columns import Table
from bayescmp.data.encoding import Numbers, Words
from bayescmp.data.levels import Levels
from bayescmp.errors import UserError
from bayescmp.families.base import largest
from bayescmp.models.batch import Batch
from bayescmp.models.schema import Schema

_ALL = slice(None)
_MOST_DENSE = 2**25  # cells
_FARTHEST = 1e30  # within float32, in which trees compare

type Matrix = np.ndarray | sparse.csr_array


class FeatureMatrix:
    """Numbers are imputed and scaled, levels one-hot, and words and sparse cells log(1 + count).

    Of the levels, words and sparse columns, the `most` that the most training rows hold are kept.
    """

    def __init__(self, scaler: BaseEstimator, most: int) -> None:
        imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        self._impute_and_scale, self._most = make_pipeline(imputer, scaler), most

    def learn(self, batch: Batch) -> Matrix:
        """The training rows' matrix."""
        table = batch.table
        bare = Schema(table.names, table.width, batch.classes, ())
        self._schema = bare if table.is_sparse else batch.design().schema
        numbers, marks = self._parts(table)
        holders = np.bincount(marks.indices[marks.data != 0], minlength=marks.shape[1])
        self._kept = largest(holders, min(self._most, int(np.count_nonzero(holders))))
        width = numbers.shape[1] + len(self._kept)
        filled = numbers.size + holders.sum()
        self._dense = table.rows * width <= min(20 * filled, max(_MOST_DENSE, 2 * filled))
        if numbers.size:
            self._impute_and_scale.fit(numbers)
        return self._joined(numbers, marks)

    def read(self, table: Table) -> Matrix:
        """The matrix of other rows. A level or word that training lacked adds nothing."""
        return self._joined(*self._parts(table))

    def _joined(self, numbers: np.ndarray, marks: sparse.csr_array) -> Matrix:
        if numbers.size:
            numbers = self._impute_and_scale.transform(numbers).clip(-_FARTHEST, _FARTHEST)
        if self._dense:
            return np.hstack([numbers, marks[:, self._kept].toarray()])
        matrix = sparse.hstack([sparse.csr_array(numbers), marks[:, self._kept]], format="csr")
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix)  # as trees need
        return matrix

    def _parts(self, table: Table) -> tuple[np.ndarray, sparse.csr_array]:
        """The numeric columns, and all that is mostly zero."""
        parts = list(self._blocks(table))
        numbers = [np.empty((table.rows, 0)), *(x for x in parts if not sparse.issparse(x))]
        marks = [sparse.csr_array((table.rows, 0)), *filter(sparse.issparse, parts)]
        return np.hstack(numbers), sparse.hstack(marks, format="csr")

    def _blocks(self, table: Table) -> Iterator[Matrix]:
        places = self._schema.locate(table)
        if not self._schema.blocks and table.width:
            yield _damped(table.counts(places)(_ALL).merged().matrix())
        for encoding in (block.encoding for block in self._schema.blocks):
            columns = places[encoding.columns]
            if isinstance(encoding, Levels):
                yield _one_hot(encoding.read(table, columns)(_ALL), encoding)
            elif isinstance(encoding, Words):
                yield _damped(encoding.read(table, columns)(_ALL).matrix())
            else:
                yield _checked(table.numbers(columns)(_ALL), encoding)


def _one_hot(slots: np.ndarray, levels: Levels) -> sparse.csr_array:
    """A column for each level, and one for each column's missing and unseen cells."""
    rows, width = slots.shape
    slots = np.where(slots < 0, levels.width + np.arange(width), slots)
    arrays = np.ones(slots.size), slots.ravel(), np.arange(rows + 1) * width
    return sparse.csr_array(arrays, (rows, levels.width + width))


def _damped(counts: sparse.csr_array) -> sparse.csr_array:
    counts = sparse.csr_array(counts, dtype=np.float64, copy=True)
    counts.data = np.nan_to_num(np.sign(counts.data) * np.log1p(np.abs(counts.data)))
    return counts


def _checked(numbers: np.ndarray, encoding: Numbers) -> np.ndarray:
    wrong = np.flatnonzero((np.abs(numbers) > limits.MAGNITUDE).any(axis=0))
    if len(wrong):
        raise UserError(
            f"Column {encoding.names[wrong[0]]!r} holds infinity, or a value too large to square. "
            "Correct it, or make it missing (NaN)."
        )
    return numbers
