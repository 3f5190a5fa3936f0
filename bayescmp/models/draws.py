"""Class probabilities under many draws of the parameters at once.

A family handles any number of classes in one pass, so each (draw, class) stands in as a class.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from bayescmp import threads
from bayescmp.errors import UserError
from bayescmp.families.base import Part
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, normalise
from bayescmp.models.sampled import ConjugateFit

_USUAL_DRAWS, _LEAST_DRAWS = 1000, 100
_MOST_HELD = 2**24  # draws x parameters, and draws x rows x classes
_BATCHES, _BATCH_CELLS = 8, 2**21


def draw(part: Part, conjugate: Any, draws: int, rng: np.random.Generator) -> Any:
    """(draws, classes, slots) points from the part's prior or posterior."""
    shape = draws, *part.family.support(part.stats).shape
    wide = type(conjugate)(*(np.broadcast_to(field, shape) for field in conjugate))
    return part.family.draw(wide, rng)


def as_classes(point: Any) -> Any:
    """(draws, classes, slots) as (draws · classes, slots)."""
    return type(point)(*(np.concatenate(field) for field in point))


def log_prob_by_draw(fit: Fit, points: Sequence[Any], design: Design) -> np.ndarray:
    """(rows, draws, classes) log p(class | x, θ), given (draws, classes, slots) for each part."""
    learnt = fit.class_prior is None
    shares: Any = points[0].probability[:, 0] if learnt else fit.class_prior
    joint = np.empty((design.rows, len(points[0][0]) if points else 1, len(fit.schema.classes)))
    with np.errstate(divide="ignore"):
        joint[:] = np.log(shares) + getattr(fit, "offsets", 0.0)  # a weighted fit has them
    pairs = zip(fit.schema.blocks, points[learnt:], strict=True)
    scorers = fit.weighed([family.density(as_classes(point)) for family, point in pairs])
    for scorer, read in zip(scorers, design.readers, strict=True):
        scorer.add(read(slice(None)), joint.reshape(design.rows, -1))
    normalise(joint.reshape(-1, joint.shape[2]), fit.predictor.log_prior, True)
    return joint


class Draws:
    """Seeded draws from a fit's posterior, the same ones for any rows.

    Given any hyperparameters the posterior is conjugate, so it is drawn from directly, with no
    PyMC. There are 1,000 draws, and as few as 100 of a large vocabulary.
    """

    def __init__(self, fit: Fit, seed: int = 0) -> None:
        if not isinstance(fit, ConjugateFit):
            raise UserError(
                "Credible intervals need a posterior, and this model is a point estimate. "
                "Fit a Bayesian method, such as exact."
            )
        self._fit, self._seed = fit, seed
        size = max(sum(part.family.support(part.stats).size for part in fit.parts), 1)
        self.count = int(np.clip(_MOST_HELD // size, _LEAST_DRAWS, _USUAL_DRAWS))
        step = int(np.clip(_BATCH_CELLS // size, 1, self.count // _BATCHES))
        self._batches = [range(self.count)[at : at + step] for at in range(0, self.count, step)]
        self._points = cache(self._draw) if self.count * size <= _MOST_HELD else self._draw
        # Each call prepares every parameter again, so many parameters ask for many rows at once.
        cells = int(np.clip(4 * self.count * size, _BATCH_CELLS, _MOST_HELD))
        self.rows_at_once = max(cells // (self.count * len(fit.schema.classes)), 1)

    def sorted_logs(self, design: Design) -> np.ndarray:
        """(rows, classes, draws) log p(class | x, θ), ascending.

        Logarithms keep their digits in single precision, for probabilities near 0 and near 1.
        """
        rows = design.held()
        logs = np.empty((rows.rows, len(self._fit.schema.classes), self.count), np.float32)

        def fill(batch: range) -> None:
            log_prob = log_prob_by_draw(self._fit, self._points(batch), rows)
            logs[..., batch.start : batch.stop] = log_prob.swapaxes(1, 2)

        list(threads.spread(fill, self._batches))
        list(threads.spread(np.ndarray.sort, np.array_split(logs, _BATCHES)))
        return logs

    def _draw(self, batch: range) -> list[Any]:
        fit, points = self._fit, []
        rng = np.random.default_rng([self._seed, batch.start])
        for part, hyper in zip(fit.parts, fit.hyper or [None] * len(fit.parts), strict=True):
            if hyper is not None:
                some = hyper[:, np.array(batch) * hyper.shape[1] // self.count]
                part = part._replace(rule=part.rule._replace(hyper=some))
            points.append(draw(part, part.posterior(), len(batch), rng))
        return points
