"""Whether the rows determine one maximum of the likelihood, and how precisely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayescmp.errors import listing
from bayescmp.models.latent import em
from bayescmp.models.latent.information import MOST_WORK, scores_of, standard_errors
from bayescmp.models.latent.likelihood import MOST_SMALL, Incomplete, State

_EQUAL = 1e-6  # nats, between maxima that are equally good


class NotIdentified(UserWarning):
    """Other parameters fit the rows as well as those that the model predicts with."""


class Identification(NamedTuple):
    """Arrays are (classes, slots), for each field of each part's point."""

    identified: bool | None  # None where it could not be tested
    reason: str  # unless it is identified
    arbitrary: Sequence[Sequence[np.ndarray]]  # True for a parameter that the rows do not determine
    nameless: Sequence[int]  # classes that are determined, except for which is which
    centres: Sequence[
        Sequence[np.ndarray]
    ]  # the maximum with no smoothing, which intervals are about
    se: Sequence[Sequence[np.ndarray]] | None = None


def identify(model: Incomplete, climbs: Sequence[em.Climb], weight: float) -> Identification:
    """From the `climbs` that ended highest. Smoothing would hide a ridge, so it is taken away."""
    estimated = model.fit.label_rule.kind == "estimate"
    if estimated and model.is_small and (plain := model.unsmoothed()) is not model:
        starts = [em.Climb.starting_at(plain.step(each.state.chances)) for each in climbs]
        model, climbs = plain, [em.climb(plain, each, em.FINE) for each in starts]
    best, what = climbs[0].state, "The MLE" if estimated else "The posterior's mode"
    centres = [list(point) for point in best.points]

    def marking(classes: np.ndarray) -> list[list[np.ndarray]]:
        """These classes' parameters. Those that all share are marked only with all."""
        return [
            [
                np.broadcast_to(classes[:, None] if len(it) > 1 else classes.all(), it.shape)
                for it in each
            ]
            for each in centres
        ]

    found = Identification(True, "", marking(np.zeros(model.classes, bool)), [], centres)

    def failed(reason: str, **changes: object) -> Identification:
        text = f"{what} is not identified: {reason}"
        return found._replace(identified=False, reason=text, **changes)  # type: ignore[arg-type]

    untested = _untested(model) if estimated else None
    if estimated and not untested:
        errors = standard_errors(model, best, weight)
        found = found._replace(
            se=list(map(list, errors.se)), arbitrary=list(map(list, errors.flat))
        )
        if errors.directions:
            found = failed(
                f"the likelihood is flat in {errors.directions} direction"
                f"{'s' * (errors.directions > 1)}, so many estimates fit these rows equally well. "
                "Add labels or columns, or use a prior."
            )
    if found.identified and any(_rivals(best, each.state) for each in climbs[1:]):
        everything = marking(np.ones(model.classes, bool))
        return failed("it has several maxima that are equally high.", arbitrary=everything)
    empty = (best.statistics.rows < 1e-7 * best.statistics.rows.sum()) & (model.labelled.rows == 0)
    if found.identified and estimated and empty.any():
        lost = marking(empty)
        return failed(
            f"it leaves no rows in {listing(model.schema.classes[empty])}.", arbitrary=lost
        )
    nameless = {
        k for pair in model.pairs if _rivals(best, em.swapped(model, best, pair)) for k in pair
    }
    found = found._replace(nameless=sorted(nameless))
    if found.identified and nameless:
        names = listing(model.schema.classes[sorted(nameless)])
        return failed(
            f"nothing says which class is which among {names}. "
            "Label a row of each, or use a prior that tells them apart."
        )
    if found.identified and not climbs[0].converged:
        untested = f"EM stopped short of a maximum, after {len(climbs[0].trace):,} steps."
    if found.identified and untested:
        reason = f"{untested} There are no standard errors, and identification is not tested."
        return found._replace(identified=None, reason=reason, se=None)
    return found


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
