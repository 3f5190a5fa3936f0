"""Which pairs of columns most break the naive assumption, that the class explains their link."""

import numpy as np
import pandas as pd
from scipy import special

from bayescmp.data.dataset import Dataset
from bayescmp.evaluation.narrowing import narrowed

ROWS, COLUMNS = 5_000, 100
_BINS = 5


def dependence(
    dataset: Dataset, rows: int = ROWS, columns: int = COLUMNS, seed: int = 0
) -> pd.DataFrame:
    """Columns `first, second, strength, p_value` for each pair of columns, strongest first.

    Each pair is cross-tabulated within each class, and Pearson's chi-square is summed over the
    classes. `strength` is Cramér's V less what chance would give: 0 for independence, 1 for a copy.
    """
    piece = narrowed(dataset, rows, columns, seed)
    frame, y = pd.DataFrame(piece.X), pd.factorize(piece.y)[0]
    width = frame.shape[1]
    codes = _binned(frame, y)
    tables = (_pearson(codes[y == code]) for code in range(y.max() + 1))
    first, second = np.triu_indices(width, 1)
    chi_square, df, most = sum(tables, np.zeros((3, width, width)))[:, first, second]
    strength = np.sqrt(np.clip((chi_square - df) / np.maximum(most - df, 1), 0, 1))
    p_value = np.where(df > 0, special.chdtrc(df, chi_square), 1.0)
    pairs = {"first": frame.columns[first], "second": frame.columns[second]}
    table = pd.DataFrame(pairs | {"strength": strength, "p_value": p_value})
    return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def _binned(frame: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Numbers by their quintile within the class, levels by how common they are; NaN if missing."""
    codes = np.empty(frame.shape)
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    by_class = frame.loc[:, numeric].astype(float).groupby(y)
    codes[:, numeric] = np.floor(_BINS * (by_class.rank() - 0.5) / by_class.transform("count"))
    for at in np.flatnonzero(~numeric):
        levels = pd.factorize(frame.iloc[:, at])[0]
        places = np.argsort(np.argsort(-np.bincount(levels[levels >= 0]), kind="stable"))
        codes[:, at] = np.append(np.minimum(places, _BINS - 1), np.nan)[levels]
    return codes


def _pearson(codes: np.ndarray) -> np.ndarray:
    """(3, columns, columns) in one class: chi-square, its degrees of freedom and its maximum."""
    rows, width = codes.shape
    known, hot = ~np.isnan(codes) * 1.0, codes[..., None] == np.arange(_BINS)
    share = hot.sum(axis=0) / np.maximum(known.sum(axis=0), 1)[:, None]
    residuals = (hot - share) * known[..., None] / np.sqrt(np.where(share > 0, share, 1))
    residuals = residuals.reshape(rows, width * _BINS)
    squares = ((residuals.T @ residuals) ** 2).reshape(width, _BINS, width, _BINS)
    both, free = np.maximum(known.T @ known, 1), np.maximum((share > 0).sum(axis=1) - 1, 0)
    # A cell counts no more than the rows that it expects, or two rare levels that meet once by
    # chance would pass for a copy.
    worth = np.minimum(np.multiply.outer(share, share) * both[:, None, :, None], 1)
    df = np.einsum("iajb,ia,jb->ij", worth, 1 - share, 1 - share) * (both > 1)
    # With n - 1 for n, the mean under independence is the degrees of freedom at any size.
    chi_square = (worth * squares).sum(axis=(1, 3)) * (both - 1) / both**2
    most = worth.max(axis=(1, 3)) * (both - 1) * np.minimum.outer(free, free)
    return np.array([chi_square, df, most])
