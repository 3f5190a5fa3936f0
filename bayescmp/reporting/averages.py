"""Averaging a table of scores, datasets x methods, over its datasets."""

import numpy as np
import pandas as pd


def comparable(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that most datasets lack, and then without incomplete datasets.

    If that would leave no dataset, the incomplete columns go instead.
    """
    counts = table.count()
    common = table.loc[:, counts > counts.max() / 2]
    return complete if len(complete := common.dropna()) else common.dropna(axis=1)


def geometric_mean(losses: pd.DataFrame) -> pd.Series:
    """Down each column."""
    return np.exp(np.log(floored(losses)).mean())


def floored(losses: pd.DataFrame) -> pd.DataFrame:
    """The floor stops one perfectly predicted dataset from deciding a geometric mean."""
    return losses.clip(lower=1e-4 if len(losses) > 1 else 1e-300)
