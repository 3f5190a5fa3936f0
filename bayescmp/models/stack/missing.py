"""What a cell's being missing says of the class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescmp.data.levels import Levels
from bayescmp.families.base import Rule, Scorer, whole_copies
from bayescmp.families.categorical import Categorical, LevelCounts
from bayescmp.models.hypermode import hyper_mode
from bayescmp.models.stack.base import Across, Blocks, Picked, Training
from bayescmp.models.tempering import Pull

MOST_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class MissingTerms(Across):
    """For each column with a gap in training, one more whose levels are present and missing."""

    kind = "missing cells"

    columns: Picked
    counts: LevelCounts
    rule: Rule
    whole: LevelCounts | None = None  # under `whole_copies`, to leave one out

    @classmethod
    def learn(cls, training: Training) -> "MissingTerms | None":
        columns = training.most_telling(MOST_COLUMNS, among=training.has_gaps)
        gaps = np.isnan(training.values(columns))
        varying = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
        if not len(varying):
            return None
        columns, slots = columns.take(varying), _slots(gaps[:, varying])
        family = _family(columns)
        counts = family.statistics(slots, training.y, training.weights, training.classes)
        copies = whole_copies(training.weights)
        whole = family.statistics(slots, training.y, copies, training.classes)
        return cls(columns, counts, Rule("predictive", hyper=hyper_mode(family, counts)), whole)

    @property
    def names(self) -> list[tuple[str, str]]:
        return [(name, "missing") for name in self.columns.names]

    @property
    def pulls(self) -> list[Pull]:
        return [Pull.of_columns(len(self.columns.names))]

    @cached_property
    def _family(self) -> Categorical:
        return _family(self.columns)

    @cached_property
    def _scorer(self) -> Scorer:
        return self._family.scorer(self.counts, self.rule)

    def held_out(self, blocks: Blocks, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        slots = _slots(np.isnan(self.columns.values(blocks)))
        return self._family.leave_one_out(slots, y, self.whole or self.counts, self.rule)

    def add(self, blocks: Blocks, weights: np.ndarray, out: np.ndarray) -> None:
        self._scorer.scaled(weights).add(_slots(np.isnan(self.columns.values(blocks))), out)


def _family(columns: Picked) -> Categorical:
    width = len(columns.names)
    levels = (("present", "missing"),) * width
    return Categorical(Levels(np.arange(width), list(columns.names), levels, np.ones(width, bool)))


def _slots(gaps: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(gaps + 2 * np.arange(gaps.shape[1]), np.int32)
