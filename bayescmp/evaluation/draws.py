"""Many draws of the parameters at once.

A family handles any number of classes in one pass, so each (draw, class) stands in as a class.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayescmp.errors import UserError
from bayescmp.evaluation.listing import size
from bayescmp.families.base import Part
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, normalise

_BATCH_CELLS = 2**21


def conjugate_fit(model: Any) -> Fit:
    """The fit of a model whose posterior has a closed form."""
    if not isinstance(model, BayesianNB) or model.needs_rows:
        raise UserError('This needs a BayesianNB whose inference is "exact", "map" or "pymc".')
    return model.fitted


def draw(part: Part, conjugate: Any, draws: int, rng: np.random.Generator) -> Any:
    """(draws, classes, slots) points from the part's prior or posterior."""
    shape = draws, *part.family.support(part.stats).shape
    wide = type(conjugate)(*(np.broadcast_to(field, shape) for field in conjugate))
    return part.family.draw(wide, rng)


def as_classes(point: Any) -> Any:
    """(draws, classes, slots) as (draws · classes, slots)."""
    return type(point)(*(np.concatenate(field) for field in point))


def batches(fit: Fit, rows: int, draws: int) -> Iterator[range]:
    """Runs of draws whose parameters, and predictions for `rows` rows, stay small."""
    step = max(_BATCH_CELLS // (size(fit) + rows * len(fit.schema.classes)), 1)
    return (range(start, min(start + step, draws)) for start in range(0, draws, step))


def log_prob_by_draw(fit: Fit, points: Sequence[Any], design: Design) -> np.ndarray:
    """(rows, draws, classes) log p(class | x, θ), given (draws, classes, slots) for each part."""
    learnt = fit.class_prior is None
    shares = points[0].probability[:, 0] if learnt else fit.class_prior
    joint = np.empty((design.rows, len(points[0][0]), len(fit.schema.classes)))
    with np.errstate(divide="ignore"):
        joint[:] = np.log(shares)
    for (family, read), point in zip(design.blocks, points[learnt:], strict=True):
        family.density(as_classes(point)).add(read(slice(None)), joint.reshape(design.rows, -1))
    normalise(joint.reshape(-1, joint.shape[2]), fit.predictor.log_prior, True)
    return joint
