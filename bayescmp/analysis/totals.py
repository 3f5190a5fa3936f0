"""The metrics that are sums over rows, for more predictions than can be held at once."""

import numpy as np
import pandas as pd

from bayescmp.analysis.costs import realised_costs
from bayescmp.analysis.estimate import Estimate, over_folds
from bayescmp.analysis.metrics import log_losses
from bayescmp.analysis.scored import LOG_FLOOR, Scored


class Totals:
    """Sums by split of a k-fold validation. Memory does not grow with the rows."""

    def __init__(self, classes: np.ndarray, costs: np.ndarray | None = None) -> None:
        self._classes, self._costs = classes, costs
        self._sums: dict[int, dict[str, np.ndarray]] = {}

    def add(self, split: int, log_prob: np.ndarray, truth: np.ndarray) -> None:
        classes, order = len(self._classes), np.arange(len(truth))
        scored = Scored(log_prob, truth, order, 0 * order, self._classes)
        sums = {
            "members": np.bincount(truth, minlength=classes),
            "called": np.bincount(scored.rows.predicted, minlength=classes),
            "hits": np.bincount(truth, scored.correct, classes),
            "accuracy": scored.correct.sum(),
            "log_loss": log_losses(scored).sum(),
            "brier": scored.rows.squared_error.sum() / (2 if classes == 2 else 1),
            "impossible_rows": (scored.rows.log_truth < LOG_FLOOR).sum(),
        }
        if self._costs is not None:
            sums["risk"] = realised_costs(scored, self._costs).sum()
        before = self._sums.get(split, {})
        self._sums[split] = {name: before.get(name, 0) + each for name, each in sums.items()}

    @property
    def predictions(self) -> int:
        return int(sum(sums["members"].sum() for sums in self._sums.values()))

    def corrected(self, summary: pd.DataFrame, repeats: int, test_share: float) -> pd.DataFrame:
        """`score`'s table for a sample, with each metric that is a sum put right for all rows."""
        splits = list(self._sums.values())
        sums = {name: np.array([each[name] for each in splits]) for name in splits[0]}
        members, called, hits = map(sums.pop, ("members", "called", "hits"))
        sizes = members.sum(axis=1)
        exact = {name: over_folds(each / sizes, test_share) for name, each in sums.items()}
        clipped, se = sums["impossible_rows"].sum(), exact["impossible_rows"].se * sizes.sum()
        exact["impossible_rows"] = Estimate(clipped / repeats, se / repeats, len(sizes) - 1)
        if not members.all():  # as in `score`, folds that lack a class are pooled
            members, called, hits = (each.sum(axis=0)[None] for each in (members, called, hits))
        exact["balanced_accuracy"] = over_folds((hits / members).mean(axis=1), test_share)
        exact["macro_f1"] = over_folds((2 * hits / (members + called)).mean(axis=1), test_share)
        table = summary.set_index("metric")
        table.loc[list(exact), ["mean", "se"]] = [each[:2] for each in exact.values()]
        return table.reset_index()
