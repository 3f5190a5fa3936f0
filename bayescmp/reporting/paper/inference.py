"""How the scores' errors were found and their differences tested, in words."""

from collections.abc import Iterator

from bayescmp.analysis.gaps import SURE
from bayescmp.reporting.sections.across import testable
from bayescmp.reporting.views import StudyView
from bayescmp.reporting.wording import exactly


def sentences(study: StudyView) -> Iterator[str]:
    folded = {run.folded for case in study.cases if (run := case.first_run)}
    if not folded:
        return
    yield "The main score is log loss, in nats, with probabilities clipped at 1e-15."
    if costs := study.settings.get("costs"):
        yield f"Mean cost is that of the best decisions under the costs {exactly(costs)}."
    if True in folded:
        yield (
            "Over folds, standard errors carry Nadeau and Bengio's correction for overlapping "
            "training sets, and differences were judged by the Bayesian correlated t-test."
        )
    if False in folded:
        yield (
            "Under a hold-out, a test set or leave-one-out, standard errors come from the "
            "held-out rows, and differences were judged by a Bayesian paired t-test on them; this "
            "leaves out the variation between training sets."
        )
    yield (
        f"The region of practical equivalence was ±{study.rope:g} in log loss and in accuracy, and "
        f"a method is called better, equivalent or worse at a posterior probability of {SURE:g}. "
        "P-values are two-sided, and are not corrected for multiple comparisons."
    )
    if len(study.cases) > 1 and testable(study):
        yield (
            "Across datasets, methods were compared by the Bayesian signed-rank test with the same "
            "region, and by Friedman's test with Nemenyi's critical difference at 5%, leaving "
            "out the base rate."
        )
