"""Arrays, frames and sparse matrices as the bytes that a hash of their contents reads."""

import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def buffers_of(values: Any) -> Iterator[bytes | np.ndarray]:
    """Buffers that together identify `values`, whatever their layout in memory."""
    if values is None:
        return
    if sparse.issparse(values):
        for part in values.indptr, values.indices, values.data:
            yield from buffers_of(part)
    elif isinstance(values, pd.DataFrame):
        yield repr(list(values.columns)).encode()
        for _, column in values.items():
            yield from buffers_of(column)
    elif isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        yield values.dtype.str.encode()
        yield np.ascontiguousarray(values)
    elif values.ndim == 2:
        yield from buffers_of(pd.DataFrame(values))
    else:
        if isinstance(values.dtype, pd.CategoricalDtype):
            yield repr(list(values.dtype.categories)).encode()
        try:
            codes, distinct = pd.factorize(values)
        except TypeError:  # cells such as lists, which only a user's own classifier reads
            yield pickle.dumps(values.tolist())
            return
        yield codes
        yield repr(distinct.tolist()).encode()
