"""Fits with a posterior. Each kind predicts from its own, and borrows nothing from another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayescmp.families.base import Arrays, NonConjugate, Scorer, learnable, mapped
from bayescmp.families.part import Part
from bayescmp.families.scorers import Mixture
from bayescmp.models import hyperdraws
from bayescmp.models.fit import Fit
from bayescmp.sampling.diagnostics import Diagnostics
from bayescmp.sampling.sample import (
    Sample,
    Sampling,
    draw_directly,
    draw_posterior,
    sample_all,
    undrawn,
)

_MIXED = 400  # hyperparameter draws whose predictives are averaged for each column
_MIXED_LEAST = 25
_MIXED_WHOLE = 8  # for a whole block, whose shared hyperparameters are known far more exactly


@dataclass(frozen=True, eq=False)
class BayesianFit(Fit, ABC):
    sampling: Sampling

    lacks_draws: ClassVar[str | None] = None  # why draws do not describe its predictions

    @property
    @abstractmethod
    def sample(self) -> Sample:
        """Draws of as many parameters as there is room for."""

    @abstractmethod
    def points(self, draws: np.ndarray, rng: np.random.Generator) -> list[Arrays]:
        """Every parameter of every part, at these draws among `sampling.total`."""

    def with_sample(self, sample: Sample, chains: int) -> "SampledFit":
        """The same model and statistics, predicting from these draws."""
        draws = len(sample.statistics["diverging"]) // chains
        sampling = Sampling(draws, chains, self.sampling.seed)
        return SampledFit(**self.common_fields(), sampling=sampling, given=sample)


@dataclass(frozen=True, eq=False)
class ConjugateFit(BayesianFit):
    """Predicts in closed form, and draws from the posterior only when asked for a sample."""

    @cached_property
    def sample(self) -> Sample:
        return sample_all(self.parts, self.sampling, draw_directly)

    def points(self, draws: np.ndarray, rng: np.random.Generator) -> list[Arrays]:
        return [
            draw_posterior(part, None, len(draws), rng)
            if part.is_conjugate
            else mapped(self.sample.points[at], lambda each: each[draws])
            for at, part in enumerate(self.parts)
        ]


@dataclass(frozen=True, eq=False)
class DrawnFit(BayesianFit):
    """Its predictions rest on a sampler's run, which a saved model must therefore keep."""

    given: Sample | None = None  # else it samples on first use

    @property
    @abstractmethod
    def run(self) -> Sample:
        """What the sampler drew, or what was `given` in its place."""


@dataclass(frozen=True, eq=False)
class SampledFit(DrawnFit):
    """Predicts from draws. The posterior factorises, so each term is averaged on its own.

    Only the slots that were too many to draw are integrated in closed form.
    """

    @property
    def run(self) -> Sample:
        return self.sample

    @cached_property
    def sample(self) -> Sample:
        if self.given:
            return self.given
        from bayescmp.sampling import conjugate

        return sample_all(self.parts, self.sampling, conjugate.sample)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        lacking, every = undrawn(self.parts, self.sample.slots)
        share = lacking / max(every, 1)
        text = f"the least observed {lacking:,} of {every:,} parameters ({share:.1%})"
        return self.sample.diagnostics._replace(
            closed_form=text if lacking else "nothing", undrawn_share=share
        )

    @cached_property
    def _drawn(self) -> list[tuple[Part, Arrays, np.ndarray]]:
        """Each part, with its draws and their slots. A learnt prior stands at its median."""
        sample = self.sample
        parts = [
            part if hyper is None else part.given(np.median(hyper, axis=1))
            for part, hyper in zip(self.parts, sample.hyper, strict=True)
        ]
        return list(zip(parts, sample.points, sample.slots, strict=True))

    def part_scorers(self) -> list[Scorer]:
        return [_averaged(*each) for each in self._drawn]

    def points(self, draws: np.ndarray, rng: np.random.Generator) -> list[Arrays]:
        points = []
        for part, point, slots in self._drawn:
            point = mapped(point, lambda each: each[draws])
            if len(slots) < part.shape[1]:
                rest = draw_posterior(part, None, len(draws), rng)
                point = part.conjugate.overlaid(rest, point, slots)
            points.append(point)
        return points


@dataclass(frozen=True, eq=False)
class HierarchicalFit(DrawnFit):
    """The priors' own parameters are drawn. Given each draw, the predictive has a closed form."""

    @cached_property
    def run(self) -> Sample:
        """The hyperparameters alone."""
        return self.given or hyperdraws.sample(self.parts, self.sampling)

    @cached_property
    def sample(self) -> Sample:
        return draw_directly(self.parts, self.sampling, self.run)

    @property
    def diagnostics(self) -> Diagnostics:
        text = "every parameter, given each draw of the priors' own"
        return self.run.diagnostics._replace(closed_form=text)

    def part_scorers(self) -> list[Scorer]:
        return list(map(_mixed, self.parts, self.run.hyper))

    def points(self, draws: np.ndarray, rng: np.random.Generator) -> list[Arrays]:
        return [
            draw_posterior(part, None if hyper is None else hyper[:, draws], len(draws), rng)
            for part, hyper in zip(self.parts, self.run.hyper, strict=True)
        ]


def _averaged(part: Part, draws: Arrays, slots: np.ndarray) -> Scorer:
    if isinstance(part.family, NonConjugate):
        return part.family.averaged(part.stats, draws)
    if not len(slots):
        return part.conjugate.predictive(part.posterior())
    return part.conjugate.averaged(draws, slots, part.posterior())


def _mixed(part: Part, hyper: np.ndarray | None) -> Scorer:
    if hyper is None:
        return part.conjugate.predictive(part.posterior())
    family = learnable(part.family)
    if not family.tied:
        # Hyperparameters' variance falls as 1 / classes, so beyond ten, fewer draws are as precise.
        draws = np.clip(_MIXED * 10 // part.shape[0], _MIXED_LEAST, _MIXED)
        few = hyper[:, :: max(hyper.shape[1] // draws, 1)]
        return family.learnt_predictive(part.stats, part.given(few).rule)
    ranks = (np.arange(_MIXED_WHOLE) + 0.5) / _MIXED_WHOLE * hyper.shape[1]
    quantiles: Sequence[int] = hyper[0, :, 0].argsort()[ranks.astype(int)].tolist()
    return Mixture([family.predictive(part.given(hyper[:, at]).posterior()) for at in quantiles])
