"""One factor of a fitted model."""

from bisect import bisect_right
from functools import partial
from typing import NamedTuple

import numpy as np

from bayescmp.families.base import Arrays, Conjugate, Family, NonConjugate, Rule, conjugate


class Part(NamedTuple):
    """The class label or a block of columns, with its statistics and its rule."""

    name: str  # the family's, "class" for the label, and numbered if it repeats
    family: Family
    stats: Arrays
    rule: Rule

    @property
    def is_label(self) -> bool:
        return self.name == "class"

    @property
    def shape(self) -> tuple[int, int]:
        """Classes and slots."""
        classes, slots = self.family.support(self.stats).shape
        return classes, slots

    @property
    def size(self) -> int:
        """About how many values a point has."""
        return self.family.size(*self.shape)

    def slots_within(self, room: int) -> int:
        """How many slots a point may have, in so many values."""
        classes, width = self.shape
        return bisect_right(range(1, width + 1), room, key=partial(self.family.size, classes))

    @property
    def conjugate(self) -> Conjugate:
        return conjugate(self.family)

    @property
    def is_conjugate(self) -> bool:
        return isinstance(self.family, Conjugate)

    def prior(self) -> Arrays:
        return self.conjugate.prior(self.stats, self.rule)

    def posterior(self) -> Arrays:
        return self.conjugate.posterior(self.stats, self.rule)

    def prior_draws(self, draws: int, rng: np.random.Generator) -> Arrays | None:
        """(draws, classes, slots) points, if its prior can be drawn from."""
        if isinstance(self.family, NonConjugate):
            return self.family.prior_draws(self.stats, draws, rng)
        return self.draw(self.prior(), draws, rng)

    def mode(self) -> Arrays:
        if isinstance(self.family, NonConjugate):
            return self.family.mode(self.stats)
        return self.conjugate.mode(self.posterior())

    def given(self, hyper: np.ndarray | None) -> "Part":
        """With these log hyperparameters in place of its prior."""
        return self._replace(rule=self.rule._replace(hyper=hyper))

    def listed_slots(self) -> np.ndarray:
        """Those whose parameters users see: not left out, and not implied by another's."""
        return np.flatnonzero(self.family.in_use(self.stats, self.rule) & self.family.slots()[2])

    def draw(
        self,
        conjugate: Arrays,
        draws: int,
        rng: np.random.Generator,
        slots: np.ndarray | None = None,
    ) -> Arrays:
        """(draws, classes, slots) points from its prior or its posterior."""
        classes, width = self.shape
        slots = np.arange(width) if slots is None else slots
        return self.conjugate.draw(conjugate, slots, (draws, classes, len(slots)), rng)
