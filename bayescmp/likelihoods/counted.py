"""What the families share whose statistics are each class's distinct values and their counts."""

import numpy as np

from bayescmp.data import limits
from bayescmp.errors import UserError
from bayescmp.families.base import Arrays, NonConjugate
from bayescmp.families.values import ValueCounts, count_values, merge_values
from bayescmp.sampling.sample import MOST_VALUES, Sampling

NORMAL_IQR = 1.349  # a normal distribution's interquartile range, in sds


class Counted[P: Arrays](NonConjugate[np.ndarray, ValueCounts, P]):
    shape_checks = ("sd", "skewness", "minimum", "maximum")

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> ValueCounts:
        for j, values in enumerate(x.T):
            self.check(j, values)
        return count_values(x, y, weights, classes)

    def merge(self, a: ValueCounts, b: ValueCounts) -> ValueCounts:
        return merge_values(a, b)

    def impossible(self, values: np.ndarray) -> np.ndarray:
        return np.abs(values) > limits.MAGNITUDE

    def check(self, j: int, values: np.ndarray) -> None:
        if (wrong := self.impossible(values)).any():
            raise UserError(
                f"Column {self.encoding.names[j]!r} holds {values[wrong][0]:g}, which the "
                f"{self.name} family cannot have produced. Correct it, or choose another family."
            )

    def check_room(self, stats: ValueCounts, sampling: Sampling) -> None:
        size = len(self.parameters) * stats.count.size
        if sampling.total * size > MOST_VALUES:
            raise UserError(
                f"The {self.name} family has {size:,} parameters here, and at most "
                f"{MOST_VALUES // sampling.total:,} can have {sampling.total:,} draws each. "
                "Give it fewer columns, or ask for fewer draws."
            )
