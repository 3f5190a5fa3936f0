"""OpenML's sets, which scikit-learn downloads and keeps in its own cache."""

import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.datasets import fetch_openml

from bayescmp.data.reading.raw import RawTable, from_frame, unique_names
from bayescmp.errors import UserError


def fetch(number: str) -> RawTable:
    if not number.isdecimal():
        raise UserError(f"An OpenML set is named by its number, as in openml:61, not {number!r}.")
    try:
        bunch = fetch_openml(data_id=int(number), n_retries=1)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot fetch OpenML set {number}: {error}") from None
    target = bunch.target_names[0] if len(bunch.target_names) == 1 else None
    if isinstance(bunch.frame, pd.DataFrame):
        return from_frame(bunch.frame, target)
    if target is None:
        raise UserError(f"OpenML set {number} is sparse and has no single target.")
    names = tuple(unique_names(bunch.feature_names))
    labels = {target: pa.chunked_array([bunch.target.tolist()])}
    return RawTable(labels, sparse.csr_array(bunch.data), names, target)
