"""The expected log predictive density, from each row's leave-one-out log p(y | x)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayescmp.analysis.scored import LOG_FLOOR


def total_elpd(pointwise: np.ndarray) -> tuple[float, float]:
    """The sum over rows and its standard error. As in log loss, p is clipped at 1e-15."""
    return _total(np.maximum(pointwise, LOG_FLOOR))


def compare_elpd(pointwise: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Columns `method, elpd, se, difference, difference_se`: best first, paired with the best."""
    clipped = {label: np.maximum(values, LOG_FLOOR) for label, values in pointwise.items()}
    order = sorted(clipped, key=lambda label: -clipped[label].sum())
    table = [
        (label, *_total(clipped[label]), *_total(clipped[label] - clipped[order[0]]))
        for label in order
    ]
    return pd.DataFrame(table, columns=["method", "elpd", "se", "difference", "difference_se"])


def _total(values: np.ndarray) -> tuple[float, float]:
    return float(values.sum()), float(np.sqrt(len(values) * values.var(ddof=1)))
