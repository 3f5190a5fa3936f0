"""The labelled rows that every model and command works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from bayescmp.data.text import Text

type Families = str | Text | Mapping[str | int, str | Text] | None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features, labels and what was decided about them while reading.

    In a frame, a `pd.Categorical` column has declared levels, which count even where no training
    row shows them. The levels of any other categorical column are those seen in training.
    """

    X: pd.DataFrame | np.ndarray | sparse.csr_array
    y: np.ndarray | pd.Series
    name: str = "data"
    target: str = "class"
    families: Families = None
    columns: tuple[str, ...] | None = None  # names, where X is not a frame
    groups: np.ndarray | None = None  # rows of one group stay in one fold
    ignored: Mapping[str, str] = field(default_factory=dict)  # column -> why it was set aside
    notes: tuple[str, ...] = ()
