"""Class probabilities under many draws of the parameters at once.

A family handles any number of classes in one pass, so each (draw, class) stands in as a class.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from bayescmp import threads
from bayescmp.errors import UserError
from bayescmp.families.base import Arrays, mapped
from bayescmp.families.scorers import evaluate
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, normalise
from bayescmp.models.posterior import BayesianFit

_USUAL_DRAWS, _LEAST_DRAWS = 1000, 100
_MOST_HELD = 2**24  # draws x parameters, and draws x rows x classes
_BATCHES, _BATCH_CELLS = 8, 2**21


def as_classes[P: Arrays](point: P) -> P:
    """(draws, classes, slots) as (draws · classes, slots)."""
    return mapped(point, np.concatenate)


def log_prob_by_draw(fit: Fit, points: Sequence[Arrays], design: Design) -> np.ndarray:
    """(rows, draws, classes) log p(class | x, θ), given (draws, classes, slots) for each part."""
    joint = joint_by_draw(fit, points, design)
    normalise(joint.reshape(-1, joint.shape[2]), fit.predictor.log_prior, True)
    return joint


def joint_by_draw(fit: Fit, points: Sequence[Arrays], design: Design) -> np.ndarray:
    """The same for log p(x, class | θ), up to a term that depends on x alone."""
    shares = points[0][0][:, 0] if fit.class_prior is None else fit.class_prior
    joint = np.empty((design.rows, len(points[0][0]) if points else 1, len(fit.schema.classes)))
    pairs = zip(fit.block_parts, points[fit.first_block :], strict=True)
    with np.errstate(divide="ignore"):
        log_prior = np.log(shares)
    densities = [part.family.density(as_classes(point)) for part, point in pairs]
    each_draw = fit.combined(log_prior, densities)
    joint[:] = each_draw.log_prior
    blocks = [read(slice(None)) for read in design.readers]
    for scorer, x in zip(each_draw.scorers, blocks, strict=True):
        scorer.add(x, joint.reshape(design.rows, -1))
    for scorer in each_draw.across.values():  # these are the same under every draw
        joint += evaluate(scorer, blocks, (design.rows, joint.shape[2]))[:, None]
    return joint


class Draws:
    """Seeded draws from a fit's posterior, the same ones for any rows.

    Unless `count` is given there are 1,000, and as few as 100 of a large vocabulary.
    """

    def __init__(self, fit: Fit, seed: int = 0, count: int | None = None) -> None:
        if not isinstance(fit, BayesianFit):
            raise UserError(
                "This needs a posterior, and the model is a point estimate. "
                "Fit a Bayesian method, such as exact."
            )
        if fit.lacks_draws:
            raise UserError(fit.lacks_draws)
        self._fit, self._seed = fit, seed
        size = max(sum(part.size for part in fit.parts), 1)
        self.count = count or int(np.clip(_MOST_HELD // size, _LEAST_DRAWS, _USUAL_DRAWS))
        step = max(min(_BATCH_CELLS // size, self.count // _BATCHES), 1)
        self._batches = [range(self.count)[at : at + step] for at in range(0, self.count, step)]
        self._points = cache(self._draw) if self.count * size <= _MOST_HELD else self._draw
        # Each call prepares every parameter again, so many parameters ask for many rows at once.
        cells = int(np.clip(4 * self.count * size, _BATCH_CELLS, _MOST_HELD))
        self._rows_at_once = max(cells // (self.count * len(fit.schema.classes)), 1)

    def log_probs(
        self, design: Design, dtype: type[np.floating] = np.float64
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some rows at a time: their numbers, and (rows, classes, draws) log p(class | x, θ)."""
        for start in range(0, design.rows, self._rows_at_once):
            rows = np.arange(start, min(start + self._rows_at_once, design.rows))
            logs = np.empty((len(rows), len(self._fit.schema.classes), self.count), dtype)
            list(threads.spread(partial(self._fill, design.take(rows).held(), logs), self._batches))
            yield rows, logs

    def _fill(self, design: Design, logs: np.ndarray, batch: range) -> None:
        log_prob = log_prob_by_draw(self._fit, self._points(batch), design)
        logs[..., batch.start : batch.stop] = log_prob.swapaxes(1, 2)

    def _draw(self, batch: range) -> list[Arrays]:
        spaced = np.array(batch) * self._fit.sampling.total // self.count
        return self._fit.points(spaced, np.random.default_rng([self._seed, batch.start]))
