"""What the studies of a conjugate posterior's draws share."""

from collections.abc import Iterator
from typing import Any

from bayescmp.errors import UserError
from bayescmp.evaluation.listing import size
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.fit import Fit

_BATCH_CELLS = 2**21


def conjugate_fit(model: Any) -> Fit:
    """The fit of a model whose posterior has a closed form."""
    if not isinstance(model, BayesianNB) or model.needs_rows:
        raise UserError('This needs a BayesianNB whose inference is "exact", "map" or "pymc".')
    return model.fitted


def batches(fit: Fit, rows: int, draws: int) -> Iterator[range]:
    """Runs of draws whose parameters, and predictions for `rows` rows, stay small."""
    step = max(_BATCH_CELLS // (size(fit) + rows * len(fit.schema.classes)), 1)
    return (range(start, min(start + step, draws)) for start in range(0, draws, step))
