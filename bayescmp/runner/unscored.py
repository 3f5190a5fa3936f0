"""Cells of a dataset with too few labels to score on. Only its parameters can be reported."""

from bayescmp.data.dataset import Dataset
from bayescmp.errors import UserError
from bayescmp.methods.base import Tuned
from bayescmp.methods.unlabelled import uses_unlabelled
from bayescmp.models.base import NaiveBayes
from bayescmp.models.batch import Batch
from bayescmp.models.labels import lack_of_labels
from bayescmp.runner.analyses.base import Context

ANALYSED = ("data", "unlabelled", "sampler")


def is_unscored(dataset: Dataset, test: Dataset | None) -> bool:
    """Whether its labels show fewer than two classes, and a test set cannot make up for it."""
    if not dataset.unlabelled or len(dataset.class_counts()) > 1:
        return False
    if test and not len(dataset.y):
        raise UserError(
            "No training row has a label, so nothing ties the classes to the test set's. Drop "
            "--test for a report of the parameters, or use `fit` and `predict`."
        )
    return not test


def why_no_scores(dataset: Dataset) -> str:
    lack = lack_of_labels(len(dataset.y))
    return f"{lack}, so there are no scores, and only the parameters are reported."


def refusal(context: Context) -> str | None:
    """Why the context's method cannot be fitted to such rows, if it cannot."""
    model = context.estimator()
    if not uses_unlabelled(model):
        return "It needs labelled rows of two classes. Use mle, smoothed, map or pymc."
    return "Tuning needs labelled rows of two classes." if isinstance(model, Tuned) else None


def check_names(context: Context) -> None:
    """Refuse a method for which nothing names the classes, or a prior with names of its own."""
    dataset, model = context.dataset, context.with_classes(context.estimator())
    if not isinstance(model, NaiveBayes):
        return
    batch = Batch.of(dataset, None, model.families, unlabelled=True)
    if len((batch := batch.with_classes(model.more_classes(batch.classes))).classes) < 2:
        raise UserError(
            f"{lack_of_labels(len(dataset.y))}, so the study's prior must name the classes, as in "
            "--set 'prior.class_alpha={sick=1, well=1}'. If a column holds the labels, name it "
            "with --target."
        )
    batch.design(model.declared)
