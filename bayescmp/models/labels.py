"""Checks of the labels, the sample weights and a fixed class prior."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from bayescmp.errors import UserError, listing


def encode_labels(y: Any, rows: int, known: Any = ()) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, among them those already `known`, and each row's int32 code."""
    if y is None:
        raise UserError("Fitting requires y to be passed, but the target y is None.")
    values = y.array if isinstance(y, pd.Series) else np.asarray(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple) and set(map(type, y)) != {str}:
        values = np.array(y, object)  # or a NaN among strings would be the class "nan"
    if values.ndim == 2 and values.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        values = values.ravel()
    if values.shape != (rows,):
        raise UserError(f"X has {rows:,} rows, but y has shape {values.shape}.")
    codes, found = pd.factorize(values, size_hint=256)
    if codes.min() < 0:
        raise UserError("y contains NaN or None. Drop the rows that have no label.")
    found = np.asarray(found)
    if found.dtype == object and not isinstance(found[0], str):
        found = pd.Series(found).infer_objects().to_numpy()
    if found.dtype.kind == "f" and not (np.isfinite(found) & (found == found.round())).all():
        raise UserError("Unknown label type: continuous. y must hold classes, not measurements.")
    classes = all_classes(found, known)
    return classes, np.searchsorted(classes, found).astype(np.int32).take(codes)


def all_classes(found: np.ndarray, known: Any) -> np.ndarray:
    """The sorted union. NumPy would turn numbers into text, and so put them in another order."""
    labels = [*found.tolist(), *np.asarray(known).tolist()]
    if len({isinstance(label, str) for label in labels}) > 1:
        raise UserError(f"The labels mix text and numbers: {listing(map(repr, labels))}.")
    return np.union1d(found, known) if len(known) else np.sort(found)


def check_weights(weights: Any, rows: int) -> np.ndarray | None:
    """A weight is a number of copies of its row."""
    if weights is None:
        return None
    weights = np.asarray(weights, np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else np.ascontiguousarray(weights)
    if weights.shape != (rows,):
        raise UserError(f"X has {rows:,} rows, but sample_weight has shape {weights.shape}.")
    if not 0 <= weights.min() <= weights.max() < np.inf:
        raise UserError("sample_weight must be finite, and Negative values are not allowed.")
    if not weights.any():
        raise UserError("sample_weight must contain at least one non-zero number.")
    return weights


def fixed_prior(class_prior: Any, classes: np.ndarray) -> np.ndarray | None:
    """From None (learn it), "uniform", a mapping by class, or a list in the classes' order."""
    if class_prior is None:
        return None
    if isinstance(class_prior, str) and class_prior == "uniform":
        return np.full(len(classes), 1 / len(classes))
    names = list(map(str, classes.tolist()))
    if isinstance(class_prior, Mapping | pd.Series):
        by_name = {str(name): share for name, share in class_prior.items()}
        class_prior = [by_name.get(name) for name in names] if len(by_name) == len(names) else []
    try:
        shares = np.asarray(class_prior, np.float64)
    except (TypeError, ValueError):
        shares = np.empty(0)
    if shares.shape != classes.shape or not (shares >= 0).all() or abs(shares.sum() - 1) > 1e-5:
        raise UserError(
            'class_prior must be "uniform", or probabilities that sum to 1, one for each class: '
            f"{listing(names)}."
        )
    return shares / shares.sum()
