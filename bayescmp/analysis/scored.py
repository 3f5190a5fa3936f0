"""A method's predictions for held-out rows: what every function in this package reads."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bayescmp import threads
from bayescmp.data.columns import CHUNK_CELLS
from bayescmp.kernels import exp, summing_kernel

if TYPE_CHECKING:
    from bayescmp.methods.base import Choice
    from bayescmp.sampling.diagnostics import Diagnostics

LOG_FLOOR = float(np.log(1e-15))  # log loss is clipped here


class Outcomes(NamedTuple):
    """One value for each prediction."""

    predicted: np.ndarray  # the likeliest class; the first of them in a tie
    confidence: np.ndarray  # its probability
    log_truth: np.ndarray  # log probability of the true class, not clipped
    squared_error: np.ndarray  # summed over classes

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(np.empty(size, np.intp), *np.empty((3, size)))


class Tally(NamedTuple):
    """Sums over predictions, with a row for each split. Those of two batches add."""

    members: np.ndarray  # by class: its rows
    called: np.ndarray  # by class: rows predicted as it
    hits: np.ndarray  # by class: rows that are both
    sums: np.ndarray  # by metric that is a mean over rows
    surprise: np.ndarray  # by bin of confidence: right predictions less their confidence


@dataclass(frozen=True, eq=False)
class Scored:
    """Predictions in order of split. A row is predicted once in each repeat that holds it out."""

    log_prob: np.ndarray  # (predictions or `sample`, classes), normalised; may hold -inf
    truth: np.ndarray  # (predictions,) positions in `classes`
    row: np.ndarray  # (predictions,) rows of the data
    split: np.ndarray  # (predictions,) ascending from 0
    classes: np.ndarray
    repeats: int = 1
    test_share: float = 0.0  # a split's test rows / all rows: the correlation between folds
    group: np.ndarray | None = None  # (predictions,) codes, where rows are not independent
    train_rows: float = np.nan  # the mean over splits
    impossible: int = 0  # predictions that no class could have produced, which got the class prior
    made: int = 0  # all the predictions, of which a large file keeps only some; 0 if not known
    cost: np.ndarray | None = None  # (predictions,) of the best decision, if costs were given
    sample: np.ndarray | None = None  # the predictions that `log_prob` holds, unless it holds all
    summaries: Outcomes | None = None  # with a `sample`, what is known of every prediction
    totals: Tally | None = None  # of a large file's predictions, if these are only some of them
    diagnostics: "tuple[Diagnostics, ...]" = ()  # for each split, if a sampler was run
    group_names: np.ndarray | None = None  # of the codes in `group`
    choices: "tuple[Choice, ...]" = ()  # for each fit, if the method was tuned
    families: tuple[Mapping[str, str], ...] = ()  # for each fit, what `auto` chose by column

    @classmethod
    def of(cls, predictions: Self, classes: np.ndarray) -> Self:
        """The same predictions with the classes so named."""
        return replace(predictions, classes=np.asarray(classes).astype(str))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `arrays`."""
        kept = {f.name: np.asarray(arrays[f.name]) for f in fields(cls) if f.name in arrays}
        values: dict = {name: each if each.ndim else each.item() for name, each in kept.items()}
        if "sample" in kept:
            values["summaries"] = Outcomes(*(arrays[name] for name in Outcomes._fields))
        return cls(**values)

    def arrays(self) -> dict[str, np.ndarray]:
        """For storing. The totals, diagnostics, choices and families are not among them."""
        values = {f.name: getattr(self, f.name) for f in fields(self)}
        values |= self.summaries._asdict() if self.summaries else {}
        return {k: np.asarray(v) for k, v in values.items() if not isinstance(v, tuple | None)}

    @property
    def held(self) -> np.ndarray | slice:
        """Picks the predictions that `log_prob` holds."""
        return slice(None) if self.sample is None else self.sample

    @property
    def predictions(self) -> int:
        """How many were made, whether or not they are all kept."""
        return self.made or len(self.row)

    @cached_property
    def held_out(self) -> int:
        """How many different rows were predicted."""
        return len(np.unique(self.row))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each split begins, and where the last ends."""
        return np.unique(np.searchsorted(self.split, np.arange(int(self.split[-1]) + 2)))

    @property
    def folded(self) -> bool:
        """Whether a repeat has several folds. If not, uncertainty has to come from the rows."""
        return len(self.starts) - 1 > self.repeats

    @cached_property
    def fold(self) -> np.ndarray:
        """Each prediction's split, numbered without gaps."""
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    def by_split(self, codes: np.ndarray, width: int, sums: np.ndarray | None = None) -> np.ndarray:
        """(splits, width) how many predictions have each code, or their total of `sums`."""
        cells = (len(self.starts) - 1) * width
        return np.bincount(self.fold * width + codes, sums, cells).reshape(-1, width)

    @cached_property
    def members(self) -> np.ndarray:
        """(splits, classes) how many predictions are of a row of each class."""
        return self.by_split(self.truth, len(self.classes))

    @cached_property
    def rows(self) -> Outcomes:
        if self.summaries:
            return self.summaries
        size, classes = self.log_prob.shape
        log_prob = np.ascontiguousarray(self.log_prob, dtype=np.float64)
        rows = Outcomes.empty(size)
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
