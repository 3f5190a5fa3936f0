"""How `weighted` and `stacked` are fitted, for the methods paragraph."""

from collections.abc import Iterator

from bayescmp.models import tempering
from bayescmp.reporting.views import StudyView


def sentences(study: StudyView, methods: set[str]) -> Iterator[str]:
    if "stacked" in methods:
        yield (
            "Besides the terms of single columns, stacked had one for each strongly dependent pair "
            "of binned columns (a Dirichlet table shrunk to naive Bayes), and multivariate t "
            "densities with a shared covariance and with one for each class."
        )
    if methods & {"weighted", "stacked"}:
        yield _penalties(study)


def _penalties(study: StudyView) -> str:
    if not study.is_current:
        return (
            "The weights minimise the training rows' leave-one-out log loss, within the bounds and "
            f"with the penalties of bayescmp {study.results.manifest['version']}."
        )
    return (
        f"The weights, from 0 to {tempering.HEAVIEST:g}, minimise the training rows' "
        f"leave-one-out log loss, with quadratic penalties of {tempering.SPREAD_COST:g} + "
        f"{tempering.CROWDING_COST:g} · terms / rows on each one's distance from the mean of its "
        f"kind (linear beyond {tempering.SPREAD_KNEE:g}), {tempering.OFFSET_COST:g} on each "
        "class's offset, and one that holds each of those means near a fixed value."
    )
