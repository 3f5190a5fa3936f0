"""Predictive scores with standard errors. The definitions are scikit-learn's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescmp.analysis.auc import roc_auc
from bayescmp.analysis.costs import realised_costs
from bayescmp.analysis.curves import BINS, confidence_bins
from bayescmp.analysis.estimate import Estimate, over_folds, over_rows, pooled_over_folds
from bayescmp.analysis.scored import LOG_FLOOR, Scored, Tally


class Metric(NamedTuple):
    title: str
    higher_is_better: bool

    @property
    def sign(self) -> int:
        """A score times this is better when higher."""
        return 1 if self.higher_is_better else -1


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
    if costs is not None:
        scored = replace(scored, cost=realised_costs(scored, costs))
    totals = scored.totals or tally(scored)
    sizes = totals.members.sum(axis=1)
    estimates = {
        name: pooled_over_folds(sums, sizes, scored.test_share)
        if scored.folded
        else _pooled(sums.sum() / sizes.sum(), values, scored, totals)
        for (name, values), sums in zip(_by_row(scored).items(), totals.sums.T, strict=True)
    }
    # A count in one repeat, where the others are means.
    clipped = totals.sums[:, list(estimates).index("impossible_rows")].sum()
    se = estimates["impossible_rows"].se * sizes.sum()
    estimates["impossible_rows"] = Estimate(clipped / scored.repeats, se / scored.repeats, 0)
    estimates["balanced_accuracy"], estimates["macro_f1"] = _class_averages(scored, totals)
    estimates["roc_auc"] = roc_auc(scored)
    estimates["calibration_error"] = _calibration_error(scored, totals)
    names = [name for name in METRICS if name in estimates]
    mean, se, _ = np.array([estimates[name] for name in names]).T
    return pd.DataFrame({"metric": names, "mean": mean, "se": se}, copy=False)


def log_losses(scored: Scored) -> np.ndarray:
    """-log p(true class) for each prediction, with p clipped at 1e-15."""
    return -np.maximum(scored.rows.log_truth, LOG_FLOOR)


def _by_row(scored: Scored) -> dict[str, np.ndarray]:
    """Each prediction's part in the metrics that are sums over rows."""
    return {
        "accuracy": scored.correct,
        "log_loss": log_losses(scored),
        "brier": scored.rows.squared_error / (2 if len(scored.classes) == 2 else 1),
        "impossible_rows": scored.rows.log_truth < LOG_FLOOR,
    } | ({} if scored.cost is None else {"risk": scored.cost})


def tally(scored: Scored) -> Tally:
    """All that the metrics but AUC need of these predictions."""
    starts, classes = scored.starts[:-1], len(scored.classes)
    return Tally(
        scored.members,
        scored.by_split(scored.rows.predicted, classes),
        scored.by_split(scored.truth, classes, scored.correct),
        np.transpose([np.add.reduceat(x, starts, dtype=float) for x in _by_row(scored).values()]),
        scored.by_split(confidence_bins(scored), BINS, scored.correct - scored.rows.confidence),
    )


def _pooled(mean: float, influence: np.ndarray, scored: Scored, totals: Tally) -> Estimate:
    """A metric of all the folds together, whose error comes from the kept rows' influence on it."""
    _, se, df = over_rows(influence, scored)
    return Estimate(mean, se * np.sqrt(len(influence) / totals.members.sum()), df)


def _class_averages(scored: Scored, totals: Tally) -> tuple[Estimate, Estimate]:
    """Balanced accuracy and macro F1.

    Averaging over folds that lack a rare class would weigh it less than the others, so then the
    folds are pooled, and the standard error comes from each row's influence (the delta method).
    """
    members, called, hits = totals.members, totals.called, totals.hits
    if scored.folded and members.all():
        recall, f1 = hits / members, 2 * hits / (members + called)
        share = scored.test_share
        return over_folds(recall.mean(axis=1), share), over_folds(f1.mean(axis=1), share)
    members, called, hits = members.sum(axis=0), called.sum(axis=0), hits.sum(axis=0)
    truth, predicted, size = scored.truth, scored.rows.predicted, members.sum()
    present, mentioned = np.count_nonzero(members), np.count_nonzero(members + called)
    both = np.maximum(members + called, 1)
    recall, f1 = hits / np.maximum(members, 1), 2 * hits / both
    on_recall = (scored.correct - recall[truth]) / members[truth]
    on_f1 = (2 * scored.correct - f1[truth]) / both[truth] - (f1 / both)[predicted]
    return (
        _pooled(recall.sum() / present, size * on_recall / present, scored, totals),
        _pooled(f1.sum() / mentioned, size * on_f1 / mentioned, scored, totals),
    )


def _calibration_error(scored: Scored, totals: Tally) -> Estimate:
    """The mean over rows of |accuracy - confidence| in the row's bin of confidence.

    Folds are pooled: in a bin of a few rows, noise alone would look like a large error.
    """
    by_bin = totals.surprise.sum(axis=0)
    influence = np.sign(by_bin)[confidence_bins(scored)] * (scored.correct - scored.rows.confidence)
    return _pooled(np.abs(by_bin).sum() / totals.members.sum(), influence, scored, totals)
