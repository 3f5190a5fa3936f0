"""Fits to rows of which some have no label.

Their statistics are those that the unlabelled rows are expected to add, so no closed form that
reads them is a posterior or a standard error.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bayescmp.errors import UserError
from bayescmp.families.base import Arrays, Scorer, mapped
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.latent import chains, em
from bayescmp.models.latent.averaging import JointAverage, at_draws
from bayescmp.models.latent.identification import Identification, identify
from bayescmp.models.latent.likelihood import Incomplete
from bayescmp.models.latent.relabelling import swap_chances
from bayescmp.models.latent.runs import each_field
from bayescmp.models.posterior import SampledFit
from bayescmp.models.schema import Statistics
from bayescmp.sampling.sample import Sample, Sampling, draw_posterior

if TYPE_CHECKING:
    import pymc as pm

MOST_OBSERVED = 2**24
_CHECKED_DRAWS = 64  # at which the rows' classes are worked out, and swaps of them are tried


@dataclass(frozen=True, eq=False, kw_only=True)
class IncompleteFit(Fit):
    unlabelled_rows: float
    rows: Incomplete | None = None

    @property
    def own_rows(self) -> Incomplete | None:
        """None once it has been saved, or given a class prior that was not its rows'."""
        return self.rows if self.rows and self.rows.fit.class_prior is self.class_prior else None

    def without_rows(self) -> Self:
        """Training rows never travel with a model."""
        return replace(self, rows=None)

    def __getstate__(self) -> dict[str, object]:
        return vars(self.without_rows())

    def pymc_model(self) -> "pm.Model":
        from bayescmp.sampling.mixture_model import build_mixture

        if not (rows := self.own_rows):
            raise UserError("model_ observes the unlabelled rows, which this copy lacks. Use fit.")
        if (cells := len(rows.hidden.y) * rows.size // rows.classes) > MOST_OBSERVED:
            raise UserError(
                f"model_ would observe {cells:,} values (distinct unlabelled rows x parameters "
                f"of a class), over the limit of {MOST_OBSERVED:,}."
            )
        labelled = [part.stats for part in rows.labelled_parts]
        hidden = rows.hidden.each(self.schema), rows.hidden.counts
        return build_mixture(self.parts, labelled, self.schema.classes, self.class_prior, *hidden)


class Search(NamedTuple):
    """What `identify` needs besides the rows."""

    climbs: list[em.Climb]
    weight: float


@dataclass(frozen=True, eq=False, kw_only=True)
class EMFit(IncompleteFit):
    """The highest maximum that EM found. Validation predicts with it, and never tests it."""

    trace: np.ndarray
    found: Identification | Search

    @classmethod
    def of(cls, rows: Incomplete, restarts: int | None, seed: int, weight: float = 1.0) -> Self:
        climbs = em.maxima(rows, restarts, seed)
        return cls(
            **rows.fit.common_fields(statistics=climbs[0].state.statistics),
            unlabelled_rows=round(float(rows.hidden.counts.sum()) / weight, 6),
            rows=rows,
            trace=np.array(climbs[0].trace),
            found=Search(climbs, weight),
        )

    @cached_property
    def identification(self) -> Identification:
        if isinstance(self.found, Identification):
            return self.found
        assert self.rows
        return identify(self.rows, *self.found)

    def without_rows(self) -> Self:
        return replace(self, rows=None, found=self.identification)


@dataclass(frozen=True, eq=False, kw_only=True)
class LatentFit(IncompleteFit, SampledFit):
    """Draws with the classes summed out, or drawn. They tie all the parts together.

    Where slots are too many to draw, it keeps the statistics of some draws of the classes. Given
    each of those the posterior is conjugate, so it predicts from their closed forms.
    """

    kept: list[Statistics] = field(default_factory=list)

    @classmethod
    def of(cls, rows: Incomplete, sampling: Sampling) -> Self:
        sample, kept = chains.draw(rows, sampling)
        fit = cls(
            **rows.fit.common_fields(),
            sampling=sampling,
            given=sample,
            unlabelled_rows=float(rows.hidden.counts.sum()),
            rows=rows,
            kept=kept,
        )
        return fit._checked(rows)

    def _checked(self, rows: Incomplete) -> Self:
        """With the expected statistics, and the chance that two classes have swapped names."""
        rng, pairs = np.random.default_rng(self.sampling.seed), rows.pairs
        draws = self.sampling.spaced(_CHECKED_DRAWS)
        every, mean, swapped = len(pairs) // 4 + 1, 0.0, []
        for at, draw in enumerate(draws):
            points = [mapped(each, lambda it: it[0]) for each in self.points(draw[None], rng)]
            mean += rows.evaluate(points)[1] / len(draws)
            if pairs and not at % every:
                swapped.append(swap_chances(rows, points))
        worst = float(np.mean(swapped, axis=0).max()) if swapped else 0.0
        sample = self.sample._replace(diagnostics=self.sample.diagnostics._replace(swapped=worst))
        return replace(self, statistics=rows.expected(np.asarray(mean)), given=sample)

    @cached_property
    def given_classes(self) -> list[Fit]:
        """The conjugate fit to each of the `kept` statistics."""
        return [Fit(**self.common_fields(statistics=each)) for each in self.kept]

    def part_scorers(self) -> list[Scorer]:
        """They only explain, and averaging a vocabulary would cost as much as predicting."""
        return Fit.part_scorers(self) if self.kept else super().part_scorers()

    @cached_property
    def predictor(self) -> Predictor:
        alone = super().predictor
        members = [each.predictor for each in self.given_classes]
        if not members:
            draws, rng = self.sampling.total, np.random.default_rng(self.sampling.seed)
            members = at_draws(self, self.points(np.arange(draws), rng), draws)
        return replace(alone, across={"jointly": JointAverage(alone, members)})

    def points(self, draws: np.ndarray, rng: np.random.Generator) -> list[Arrays]:
        if not self.kept:
            return super().points(draws, rng)
        fits = [self.given_classes[at] for at in draws * len(self.kept) // self.sampling.total]
        each = [[draw_posterior(part, None, 1, rng) for part in fit.parts] for fit in fits]
        return [each_field(np.concatenate, part) for part in zip(*each, strict=True)]

    def with_sample(self, sample: Sample, chains: int) -> Self:
        if sample is self.sample:
            return self
        pairs = zip(self.parts, sample.slots, strict=True)
        if any(len(np.setdiff1d(part.listed_slots(), slots)) for part, slots in pairs):
            raise UserError(
                "With unlabelled rows no parameter has a closed form, so the posterior needs "
                "draws of every one."
            )
        sampling = super().with_sample(sample, chains).sampling
        fit = replace(self, sampling=sampling, given=sample, kept=[])
        return fit._checked(self.own_rows) if self.own_rows else fit
