"""Which classes are found, and which are mistaken for each other."""

import numpy as np
import pandas as pd

from bayescmp.analysis.estimate import wilson
from bayescmp.analysis.scored import Scored


def confusion(scored: Scored) -> pd.DataFrame:
    """Rows of each true class (down) by predicted class (across), averaged over repeats."""
    size = len(scored.classes)
    cells = scored.truth.astype(np.intp) * size + scored.rows.predicted
    counts = np.bincount(cells, minlength=size * size).reshape(size, size) / scored.repeats
    axes = pd.Index(scored.classes, name="true"), pd.Index(scored.classes, name="predicted")
    return pd.DataFrame(counts, *axes)


def recall(scored: Scored, level: float = 0.95) -> pd.DataFrame:
    """Columns `class, rows, recall, lower, upper` for each class that has a scored row."""
    counts = confusion(scored).to_numpy()
    held = counts.any(axis=1)
    rows = counts.sum(axis=1)[held]
    found = counts.diagonal()[held] / rows
    lower, upper = wilson(found, rows, level)
    columns = {"class": scored.classes[held], "rows": rows, "recall": found}
    return pd.DataFrame(columns | {"lower": lower, "upper": upper})
