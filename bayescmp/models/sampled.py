"""Fitted models whose predictions come from draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayescmp.families.base import Part, Scorer
from bayescmp.families.scorers import Mixture
from bayescmp.models.fit import Fit
from bayescmp.sampling.diagnostics import Diagnostics
from bayescmp.sampling.sample import Learnt, Sample, Settings, choose_slots

_MIXED = 400  # hyperparameter draws whose predictives are averaged for each column
_MIXED_WHOLE = 8  # for a whole block, whose shared hyperparameters are known far more exactly


@dataclass(frozen=True, eq=False)
class ConjugateFit(Fit):
    """Predicts in closed form, and draws directly from the posterior only if asked for a sample."""

    settings: Settings

    @cached_property
    def sample(self) -> Sample:
        from bayescmp.sampling import conjugate

        return conjugate.sample(self.parts, self.settings, direct=True)

    @property
    def hyper(self) -> Sequence[np.ndarray | None]:
        """For each part, (hyperpriors, draws, terms) log hyperparameters, or None if fixed."""
        return ()

    def model(self) -> Any:
        from bayescmp.sampling import conjugate

        return conjugate.model(self.parts)


@dataclass(frozen=True, eq=False)
class SampledFit(ConjugateFit):
    """The posterior factorises, so each term is averaged over the draws on its own."""

    @cached_property
    def sample(self) -> Sample:
        from bayescmp.sampling import conjugate

        return conjugate.sample(self.parts, self.settings)

    @property
    def diagnostics(self) -> Diagnostics:
        return self.sample.diagnostics

    def part_scorers(self) -> list[Scorer]:
        # The terms' Monte Carlo errors add in squares. This holds a row's to 3 / √draws nats.
        terms = sum(part.family.factors for part in self.parts)
        noise = min(1.5, 3 / np.sqrt(max(terms, 1)))
        drawn = zip(self.parts, self.sample.points, self.sample.slots, strict=True)
        return [
            part.family.averaged(part.posterior(), point, slots, noise)
            for part, point, slots in drawn
        ]


@dataclass(frozen=True, eq=False)
class HierarchicalFit(ConjugateFit):
    """NUTS draws the hyperparameters; given those, everything else is exact."""

    @cached_property
    def learnt(self) -> Learnt:
        from bayescmp.sampling import hierarchical

        return hierarchical.sample(self._blocks, self.settings)

    @property
    def _blocks(self) -> Sequence[Part]:
        return self.parts[len(self.parts) - len(self.schema.blocks) :]

    @property
    def hyper(self) -> Sequence[np.ndarray | None]:
        return [None] * (len(self.parts) - len(self.schema.blocks)) + list(self.learnt.hyper)

    @property
    def diagnostics(self) -> Diagnostics:
        return self.learnt.diagnostics

    def model(self) -> Any:
        from bayescmp.sampling import hierarchical

        return hierarchical.model(self._blocks)

    def part_scorers(self) -> list[Scorer]:
        return list(map(_mixed, self.parts, self.hyper))

    @cached_property
    def sample(self) -> Sample:
        rng = np.random.default_rng(self.settings.seed)
        slots = choose_slots(self.parts, self.settings.total)
        each = zip(self.parts, self.hyper, slots, strict=True)
        points = [_draw(part, hyper, some, self.settings.total, rng) for part, hyper, some in each]
        return Sample(slots, points, self.learnt.statistics, self.diagnostics)


def _given(part: Part, hyper: np.ndarray | None) -> Any:
    return part._replace(rule=part.rule._replace(hyper=hyper)).posterior()


def _mixed(part: Part, hyper: np.ndarray | None) -> Scorer:
    family = part.family
    if hyper is None:
        return family.predictive(part.posterior())
    if not family.tied:
        return family.mixed(_given(part, hyper[:, :: max(hyper.shape[1] // _MIXED, 1)]))
    ranks = (np.arange(_MIXED_WHOLE) + 0.5) / _MIXED_WHOLE * hyper.shape[1]
    spread = hyper[0, :, 0].argsort()[ranks.astype(int)]
    return Mixture([family.predictive(_given(part, hyper[:, draw])) for draw in spread])


def _draw(part: Part, hyper: Any, slots: np.ndarray, total: int, rng: np.random.Generator) -> Any:
    """One point for each draw of the hyperparameters, a few at a time."""
    shape = part.family.support(part.stats).shape
    step, pieces = max(2**20 // max(shape[0] * shape[1], 1), 1), []
    for start in range(0, total, step):
        posterior = _given(part, None if hyper is None else hyper[:, start : start + step])
        size = (min(step, total - start), *shape)
        point = part.family.draw(
            type(posterior)(*(np.broadcast_to(f, size) for f in posterior)), rng
        )
        pieces.append([field[..., slots] for field in point])
    return type(point)(*map(np.concatenate, zip(*pieces, strict=True)))
