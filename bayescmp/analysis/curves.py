"""What a method's confidence is worth: reliability, and accuracy when it may decline a row."""

import numpy as np
import pandas as pd

from bayescmp.analysis.estimate import wilson
from bayescmp.analysis.scored import Scored

BINS = 10


def confidence_bins(scored: Scored) -> np.ndarray:
    """Which of ten equal bins holds each prediction's highest probability."""
    return np.minimum((scored.rows.confidence * BINS).astype(np.intp), BINS - 1)


def reliability(scored: Scored, level: float = 0.95) -> pd.DataFrame:
    """Columns `confidence, accuracy, rows, lower, upper` for each bin that holds a row."""
    bins = confidence_bins(scored)
    sizes = np.bincount(bins)
    held = sizes > 0
    confidence = np.bincount(bins, scored.rows.confidence)[held] / sizes[held]
    accuracy = np.bincount(bins, scored.correct)[held] / sizes[held]
    rows = sizes[held] / scored.repeats
    lower, upper = wilson(accuracy, rows, level)
    columns = {"confidence": confidence, "accuracy": accuracy, "rows": rows}
    return pd.DataFrame(columns | {"lower": lower, "upper": upper})


def rejection(scored: Scored) -> pd.DataFrame:
    """Columns `declined, accuracy`: accuracy on the rest when the least sure rows are declined.

    Equally sure rows are declined in proportion, so that their order does not matter.
    """
    _, tier, sizes = np.unique(-scored.rows.confidence, return_inverse=True, return_counts=True)
    declined = np.arange(50) / 50
    kept = (1 - declined) * len(tier)
    hits = np.append(0, np.cumsum(np.bincount(tier, scored.correct)))
    accuracy = np.interp(kept, np.append(0, np.cumsum(sizes)), hits) / kept
    return pd.DataFrame({"declined": declined, "accuracy": accuracy})
