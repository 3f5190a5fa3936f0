"""Whether the rows determine one maximum of the likelihood, and how precisely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayescmp.data.labels import counted
from bayescmp.errors import listing
from bayescmp.models.latent import em
from bayescmp.models.latent.information import MOST_WORK, Fields, scores_of, standard_errors
from bayescmp.models.latent.likelihood import MOST_SMALL, Incomplete, State

_EQUAL = 1e-6  # nats, between maxima that are equally good
_EMPTY = 1e-7  # of the rows


class NotIdentified(UserWarning):
    """Other parameters fit the rows as well as those that the model predicts with."""


class Identification(NamedTuple):
    identified: bool | None  # None where it could not be tested
    reason: str  # unless it is identified
    arbitrary: Fields  # True for a parameter that the rows do not determine
    nameless: Sequence[int]  # classes that are determined, except for which is which
    centres: Fields  # the maximum with no smoothing, which intervals are about
    se: Fields | None = None


def identify(model: Incomplete, climbs: Sequence[em.Climb], weight: float) -> Identification:
    """From the `climbs` that ended highest. Smoothing would hide a ridge, so it is taken away."""
    estimated = model.fit.label_rule.kind == "estimate"
    if estimated and model.is_small and (plain := model.unsmoothed()) is not model:
        starts = [em.Climb.starting_at(plain.step(each.state.chances)) for each in climbs]
        model, climbs = plain, [em.climb(plain, each, em.FINE) for each in starts]
    best, what = climbs[0].state, "The MLE" if estimated else "The posterior's mode"
    untested = _untested(model) if estimated else None
    errors = standard_errors(model, best, weight) if estimated and not untested else None
    rows = best.statistics.rows
    empty = (rows < _EMPTY * rows.sum()) & (model.labelled.rows == 0) & estimated
    swaps = (pair for pair in model.pairs if _rivals(best, em.swapped(model, best, pair)))
    nameless = sorted({k for pair in swaps for k in pair})

    arbitrary, reason = _of_classes(best, empty), ""
    if errors and (count := errors.directions):
        arbitrary = errors.flat
        reason = (
            f"the likelihood is flat in {counted(count, 'direction')}, so many estimates fit these "
            "rows equally well. Add labels or columns, or use a prior."
        )
    elif any(_rivals(best, each.state) for each in climbs[1:]):
        arbitrary = _of_classes(best, np.ones(model.classes, bool))
        reason = "it has several maxima that are equally high."
    elif empty.any():
        reason = f"it leaves no rows in {listing(model.schema.classes[empty])}."
    elif nameless:
        reason = (
            f"nothing says which class is which among {listing(model.schema.classes[nameless])}. "
            "Label a row of each, or use a prior that tells them apart."
        )
    elif not climbs[0].converged:
        untested = f"EM stopped short of a maximum, after {len(climbs[0].trace):,} steps."
    centres = [list(point) for point in best.points]
    if untested and not reason:
        reason = f"{untested} There are no standard errors, and identification is not tested."
        return Identification(None, reason, arbitrary, nameless, centres)
    reason = reason and f"{what} is not identified: {reason}"
    return Identification(
        not reason, reason, arbitrary, nameless, centres, errors.se if errors else None
    )


def _of_classes(state: State, marked: np.ndarray) -> Fields:
    """True for the `marked` classes' parameters. What all share is marked only with all."""

    def mask(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(marked[:, None] if len(values) > 1 else marked.all(), values.shape)

    return [list(map(mask, point)) for point in state.points]


def _untested(model: Incomplete) -> str | None:
    if lacking := [each for each in model.schema.blocks if not scores_of(each)]:
        name = getattr(lacking[0], "structure", f"the {lacking[0].name} family")
        return f"With unlabelled rows, the information under {name} is not worked out."
    if not model.is_small:
        return f"The model has {model.size:,} parameters, over the limit of {MOST_SMALL:,}."
    if len(model.hidden.y) * model.size**2 > MOST_WORK:
        return f"Distinct unlabelled rows x parameters² is over the limit of {MOST_WORK:.0e}."
    return None


def _rivals(best: State, other: State) -> bool:
    gap = abs(best.objective - other.objective)
    return gap < _EQUAL + 1e-11 * abs(best.objective) and em.differ(best.chances, other.chances)
