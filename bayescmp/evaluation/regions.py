"""A method's decisions over the plane of two numeric columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayescmp.data.dataset import Dataset
from bayescmp.errors import UserError, unknown
from bayescmp.evaluation.narrowing import narrowed, used_columns
from bayescmp.models.base import NaiveBayes

_STEPS = 60
_CONTINUOUS = ("gaussian", "lognormal", "binned", "kernel", "auto")


def telling_pair(dataset: Dataset) -> list[str] | None:
    """The two continuous columns whose variance the class explains most, if there are two."""
    piece = narrowed(dataset, rows=2_000, columns=200, seed=0)
    families = pd.Series(piece.families, dtype=str)
    numbers = pd.DataFrame(piece.X)[families.index[families.isin(_CONTINUOUS)]].astype(float)
    numbers = numbers.loc[:, numbers.nunique() > 1]
    if numbers.shape[1] < 2:
        return None
    best = (numbers.groupby(piece.y).transform("mean").var() / numbers.var()).nlargest(2).index
    return [name for name in numbers.columns if name in best]


def plane(dataset: Dataset, pair: Sequence[str]) -> Dataset:
    """The dataset's two named columns alone."""
    described = used_columns(dataset)
    names, frame = described["column"].tolist(), {}
    families: dict = {}
    for name in map(str, pair):
        if name not in names:
            raise unknown("column", name, names)
        X, at = dataset.X, names.index(name)
        values: Any = X.iloc[:, at] if isinstance(X, pd.DataFrame) else X[:, [at]]
        family = described["family"][at]
        if family in ("categorical", "text"):
            raise UserError(f"Decision regions need numeric columns, but {name!r} is {family}.")
        frame[name] = pd.Series(np.ravel(values.toarray() if sparse.issparse(X) else values))
        families[name] = family
    numbers = pd.DataFrame(frame).astype(float)
    if numbers.shape[1] != 2 or not (numbers.max() > numbers.min()).all():
        raise UserError("Decision regions need two different columns, neither of them constant.")
    return Dataset(numbers, np.asarray(dataset.y), dataset.name, dataset.target, families)


def grid_over(dataset: Dataset) -> pd.DataFrame:
    """Even points over a plane, the first column changing fastest. Far outliers are left off."""
    frame, axes = pd.DataFrame(dataset.X), []
    for (_, values), family in zip(frame.items(), used_columns(dataset)["family"], strict=True):
        low, high = values.quantile([0.002, 0.998])
        low, high = (low, high) if low < high else (values.min(), values.max())
        margin = (high - low) / 10
        start = max(low - margin, 0) if values.min() >= 0 else low - margin  # counts stop at 0
        start = max(start, low / 2) if family == "lognormal" else start
        axes.append(np.linspace(start, high + margin, _STEPS))
    return pd.DataFrame(np.reshape(np.meshgrid(*axes), (2, -1)).T, columns=frame.columns)


def decision_regions(model: NaiveBayes, grid: pd.DataFrame) -> pd.DataFrame:
    """Columns `x, y, class, probability, entropy` for a model fitted to the grid's two columns."""
    prob = model.predict_proba(grid)
    best = {
        "class": model.classes_[prob.argmax(axis=1)].astype(str),
        "probability": prob.max(axis=1),
    }
    return grid.set_axis(["x", "y"], axis=1).assign(**best, entropy=special.entr(prob).sum(axis=1))
