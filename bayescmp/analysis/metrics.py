"""Predictive scores with standard errors. The definitions are scikit-learn's."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescmp.analysis.auc import roc_auc
from bayescmp.analysis.costs import realised_costs
from bayescmp.analysis.curves import confidence_bins
from bayescmp.analysis.estimate import Estimate, average, over_folds, over_rows
from bayescmp.analysis.scored import LOG_FLOOR, Scored


class Metric(NamedTuple):
    title: str
    higher_is_better: bool


METRICS = {
    "accuracy": Metric("accuracy", True),
    "balanced_accuracy": Metric("balanced accuracy", True),
    "macro_f1": Metric("macro F1", True),
    "roc_auc": Metric("ROC AUC", True),
    "log_loss": Metric("log loss", False),
    "brier": Metric("Brier score", False),
    "calibration_error": Metric("calibration error", False),
    "impossible_rows": Metric("impossible rows", False),
    "risk": Metric("mean cost", False),
}


def score(scored: Scored, costs: np.ndarray | None = None) -> pd.DataFrame:
    """Columns `metric, mean, se`. With a cost matrix, `risk` is the best decisions' mean cost."""
    members, called, hits = _class_counts(scored)
    balanced_accuracy, macro_f1 = _class_averages(scored, members, called, hits)
    halved = 0.5 if len(scored.classes) == 2 else 1.0
    estimates = {
        "accuracy": average(scored.correct, scored),
        "balanced_accuracy": balanced_accuracy,
        "macro_f1": macro_f1,
        "roc_auc": roc_auc(scored, members),
        "log_loss": average(log_losses(scored), scored),
        "brier": average(scored.rows.squared_error * halved, scored),
        "calibration_error": _calibration_error(scored),
        "impossible_rows": _impossible_rows(scored),
    }
    if costs is not None:
        estimates["risk"] = average(realised_costs(scored, costs), scored)
    mean, se, _ = np.array(list(estimates.values())).T
    return pd.DataFrame({"metric": list(estimates), "mean": mean, "se": se}, copy=False)


def log_losses(scored: Scored) -> np.ndarray:
    """-log p(true class) for each prediction, with p clipped at 1e-15."""
    return -np.maximum(scored.rows.log_truth, LOG_FLOOR)


def _class_counts(scored: Scored) -> list[np.ndarray]:
    """By (split, class): rows of the class, rows predicted as it, and rows that are both."""
    shape = len(scored.starts) - 1, len(scored.classes)
    offset = np.repeat(np.arange(shape[0]) * shape[1], np.diff(scored.starts))
    cells = shape[0] * shape[1]
    by_outcome = np.bincount(2 * (offset + scored.truth) + scored.correct, minlength=2 * cells)
    called = np.bincount(offset + scored.rows.predicted, minlength=cells)
    misses, hits = by_outcome[::2], by_outcome[1::2]
    return [each.reshape(shape) for each in (misses + hits, called, hits)]


def _class_averages(
    scored: Scored, members: np.ndarray, called: np.ndarray, hits: np.ndarray
) -> tuple[Estimate, Estimate]:
    """Balanced accuracy and macro F1.

    Averaging over folds that lack a rare class would weigh it less than the others, so then the
    folds are pooled, and the standard error comes from each row's influence (the delta method).
    """
    if scored.folded and members.all():
        recall, f1 = hits / members, 2 * hits / (members + called)
        share = scored.test_share
        return over_folds(recall.mean(axis=1), share), over_folds(f1.mean(axis=1), share)
    members, called, hits = members.sum(axis=0), called.sum(axis=0), hits.sum(axis=0)
    truth, predicted, size = scored.truth, scored.rows.predicted, len(scored.truth)
    present, mentioned = np.count_nonzero(members), np.count_nonzero(members + called)
    both = np.maximum(members + called, 1)
    recall, f1 = hits / np.maximum(members, 1), 2 * hits / both
    on_recall = (scored.correct - recall[truth]) / members[truth]
    on_f1 = (2 * scored.correct - f1[truth]) / both[truth] - (f1 / both)[predicted]
    return (
        over_rows((recall.sum() + size * on_recall) / present, scored),
        over_rows((f1.sum() + size * on_f1) / mentioned, scored),
    )


def _calibration_error(scored: Scored) -> Estimate:
    """The mean over rows of |accuracy - confidence| in the row's bin of confidence.

    Folds are pooled: in a bin of a few rows, noise alone would look like a large error.
    """
    bins = confidence_bins(scored)
    surprise = scored.correct - scored.rows.confidence
    return over_rows(np.sign(np.bincount(bins, surprise))[bins] * surprise, scored)


def _impossible_rows(scored: Scored) -> Estimate:
    """Rows in one repeat whose log loss was clipped: their own class was all but ruled out."""
    clipped = scored.rows.log_truth < LOG_FLOOR
    share = average(clipped, scored)
    rows = len(clipped) / scored.repeats
    return Estimate(np.count_nonzero(clipped) / scored.repeats, share.se * rows, share.df)
