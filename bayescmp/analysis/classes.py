"""Which classes are found, and which are mistaken for each other."""

import numpy as np
import pandas as pd

from bayescmp.analysis.estimate import wilson
from bayescmp.analysis.scored import Scored


def confusion(scored: Scored, among: np.ndarray | None = None) -> pd.DataFrame:
    """Rows of each true class (down) by predicted class (across), averaged over repeats.

    `among` keeps the classes at those positions, and a last column for the others together.
    """
    kept = np.arange(len(scored.classes)) if among is None else among
    place, size = np.full(len(scored.classes), len(kept)), len(kept) + 1
    place[kept] = np.arange(len(kept))
    cells = place[scored.truth] * size + place[scored.rows.predicted]
    counts = np.bincount(cells, minlength=size * size).reshape(size, size)[:-1] / scored.repeats
    names = list(scored.classes[kept])
    axes = pd.Index(names, name="true"), pd.Index([*names, "others"], name="predicted")
    table = pd.DataFrame(counts, *axes)
    return table if len(kept) < len(scored.classes) else table.iloc[:, :-1]


def most_confused(scored: Scored, most: int) -> np.ndarray:
    """The positions, in order, of the classes that take part in the most mistakes."""
    mistaken = np.append(scored.truth[~scored.correct], scored.rows.predicted[~scored.correct])
    errors = np.bincount(mistaken, minlength=len(scored.classes))
    return np.sort(np.argsort(-errors, kind="stable")[:most])


def recall(scored: Scored, level: float = 0.95) -> pd.DataFrame:
    """Columns `class, rows, recall, lower, upper` for each class that has a scored row."""
    sizes = np.bincount(scored.truth)
    held = np.flatnonzero(sizes)
    rows = sizes[held] / scored.repeats
    found = np.bincount(scored.truth, scored.correct)[held] / sizes[held]
    lower, upper = wilson(found, rows, level)
    columns = {"class": scored.classes[held], "rows": rows, "recall": found}
    return pd.DataFrame(columns | {"lower": lower, "upper": upper})
