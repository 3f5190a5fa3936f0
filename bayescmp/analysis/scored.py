"""A method's predictions for held-out rows: what every function in this package reads."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bayescmp import threads
from bayescmp.data.columns import CHUNK_CELLS
from bayescmp.kernels import exp, summing_kernel

if TYPE_CHECKING:
    from bayescmp.evaluation.validation import Predictions

LOG_FLOOR = float(np.log(1e-15))  # log loss is clipped here


class Rows(NamedTuple):
    """One value for each prediction."""

    predicted: np.ndarray  # the likeliest class; the first of them in a tie
    confidence: np.ndarray  # its probability
    log_truth: np.ndarray  # log probability of the true class, not clipped
    squared_error: np.ndarray  # summed over classes


@dataclass(frozen=True, eq=False)
class Scored:
    """Predictions in order of split. A row is predicted once in each repeat that holds it out."""

    log_prob: np.ndarray  # (predictions, classes), normalised; may hold -inf
    truth: np.ndarray  # (predictions,) positions in `classes`
    row: np.ndarray  # (predictions,) rows of the data
    split: np.ndarray  # (predictions,) ascending from 0
    classes: np.ndarray
    repeats: int = 1
    test_share: float = 0.0  # a split's test rows / all rows: the correlation between folds
    group: np.ndarray | None = None  # (predictions,) codes, where rows are not independent

    @classmethod
    def of(cls, predictions: "Predictions", classes: np.ndarray) -> Self:
        """From what `Validation.predict` returns."""
        shared = {f.name for f in fields(cls)} & set(predictions._fields)
        names = np.asarray(classes).astype(str)
        return cls(classes=names, **{name: getattr(predictions, name) for name in shared})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `arrays`."""
        kept = {f.name: np.asarray(arrays[f.name]) for f in fields(cls) if f.name in arrays}
        values: dict = {name: each if each.ndim else each.item() for name, each in kept.items()}
        return cls(**values)

    def arrays(self) -> dict[str, np.ndarray]:
        """Every field as an array, for storing."""
        values = {f.name: getattr(self, f.name) for f in fields(self)}
        return {name: np.asarray(each) for name, each in values.items() if each is not None}

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each split begins, and where the last ends."""
        return np.unique(np.searchsorted(self.split, np.arange(int(self.split[-1]) + 2)))

    @property
    def folded(self) -> bool:
        """Whether a repeat has several folds. If not, uncertainty has to come from the rows."""
        return len(self.starts) - 1 > self.repeats

    @cached_property
    def rows(self) -> Rows:
        size, classes = self.log_prob.shape
        log_prob = np.ascontiguousarray(self.log_prob, dtype=np.float64)
        rows = Rows(np.empty(size, np.intp), *np.empty((3, size)))
        step = CHUNK_CELLS // classes + 1

        def work(part: slice) -> None:
            _read_rows(log_prob[part], self.truth[part], *(each[part] for each in rows))

        list(threads.spread(work, [slice(at, at + step) for at in range(0, size, step)]))
        return rows

    @cached_property
    def correct(self) -> np.ndarray:
        return self.rows.predicted == self.truth


@summing_kernel
def _read_rows(
    log_prob: np.ndarray,
    truth: np.ndarray,
    predicted: np.ndarray,
    confidence: np.ndarray,
    log_truth: np.ndarray,
    squared_error: np.ndarray,
) -> None:
    size, classes = log_prob.shape
    step = 2048 // classes + 1
    prob = np.empty(step * classes)
    for start in range(0, size, step):
        # One flat loop over many rows vectorises, however few the classes.
        flat = log_prob[start : start + step].reshape(-1)
        for cell in range(len(flat)):
            prob[cell] = exp(flat[cell])
        for i in range(start, min(start + step, size)):
            first = (i - start) * classes
            logs, probs = flat[first : first + classes], prob[first : first + classes]
            best, highest = 0, logs[0]
            for c in range(1, classes):
                best = c if logs[c] > highest else best
                highest = logs[c] if logs[c] > highest else highest
            predicted[i], confidence[i], log_truth[i] = best, probs[best], logs[truth[i]]
            probs[truth[i]] -= 1.0
            total = 0.0
            for c in range(classes):
                total += probs[c] * probs[c]
            squared_error[i] = total
