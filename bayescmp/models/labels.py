"""Checks of the labels, the sample weights and a fixed class prior."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from bayescmp.data.names import name_of
from bayescmp.errors import UserError, listing

UNLABELLED = -1  # the code of a row with no label
_BLANKS = ("", b"", "nan")  # the last is what NumPy makes of a NaN among strings
_TRUTHS = {"false": 0, "true": 1}

# "uniform", probabilities by class or in the classes' order, or None to learn them.
type ClassShares = str | Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray | None


class UnnamedClasses(UserError):
    """Rows have no label, and neither the labels nor the settings name two classes for them."""


def encode_labels(
    y: Any, rows: int, known: Any = (), unlabelled: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, among them those already `known`, and each row's int32 code.

    If rows may be `unlabelled`, that is what None, NaN and a blank string mean.
    """
    if y is None and unlabelled:
        y = np.full(rows, np.nan)
    if y is None:
        raise UserError("Fitting requires y to be passed, but the target y is None.")
    values = _with_gaps(y)
    if values.ndim == 2 and values.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        values = values.ravel()
    if values.shape != (rows,):
        raise UserError(f"X has {rows:,} rows, but y has shape {values.shape}.")
    codes, found = pd.factorize(values, size_hint=256)
    if codes.min() < 0 and not unlabelled:
        raise UserError(
            "y contains NaN or None. Drop the rows that have no label, or learn from them with "
            'unlabelled="use", which FrequentistNB and BayesianNB take.'
        )
    found = np.asarray(found)
    real = np.array([not (unlabelled and _is_blank(label)) for label in found], bool)
    places = np.full(len(found) + 1, UNLABELLED, np.int32)  # the last is for pandas' own -1
    found = found[real]
    if found.dtype == object and len(found) and not isinstance(found[0], str):
        found = pd.Series(found).infer_objects().to_numpy()
    if found.dtype.kind == "f" and not (np.isfinite(found) & (found == found.round())).all():
        raise UserError("Unknown label type: continuous. y must hold classes, not measurements.")
    classes = all_classes(found, known)
    places[:-1][real] = np.searchsorted(classes, found.astype(classes.dtype))
    return classes, places.take(codes)


def _with_gaps(y: Any) -> Any:
    """As an array in which a missing label is still missing, and the others keep their type."""
    if isinstance(y, pd.Series | pd.Index):
        return y.array
    if isinstance(y, pd.api.extensions.ExtensionArray):
        return y
    if np.ma.is_masked(y):
        return np.array(y.tolist(), object)
    values = np.asarray(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple) and set(map(type, y)) != {str}:
        return np.array(y, object)
    if values.dtype.kind == "f" and hasattr(y, "to_list") and np.isnan(values).any():
        return np.array(y.to_list(), object)  # polars, whose integers a null turns into floats
    return values


def _is_blank(label: object) -> bool:
    return isinstance(label, str | bytes) and label.strip() in _BLANKS


def lack_of_labels(labelled_rows: float) -> str:
    """The clause for labels that show fewer than two classes."""
    return "The labels show only one class" if labelled_rows else "No row has a label"


def warn_of_minus_one(classes: np.ndarray) -> None:
    """It marks a row with no label in scikit-learn, but is also a usual name for a class."""
    if len(classes) > 2 and classes.dtype.kind in "if" and classes[0] == -1:
        warnings.warn(
            "Every row has a label, and -1 is taken as a class. If it marks the rows that have "
            "none, make it None, NaN or blank.",
            stacklevel=4,
        )


def recoded(y: np.ndarray, classes: np.ndarray, wider: np.ndarray) -> np.ndarray:
    """Codes among `classes` as codes among the `wider` ones."""
    places = np.searchsorted(wider, classes.astype(wider.dtype))
    return np.append(places, UNLABELLED).astype(np.int32)[y]


def all_classes(found: np.ndarray, known: Any) -> np.ndarray:
    """The sorted union. NumPy would turn numbers into text, and so put them in another order."""
    labels = [*found.tolist(), *np.asarray(known).tolist()]
    if len({isinstance(label, str) for label in labels}) > 1:
        raise UserError(f"The labels mix text and numbers: {listing(map(repr, labels))}.")
    if not len(found):
        return np.unique(known)
    return np.union1d(found, known) if len(known) else np.sort(found)


def named_classes(names: Iterable[Any], classes: np.ndarray) -> np.ndarray:
    """The `names` that are not among `classes`, as labels of the same kind."""
    known = set(map(name_of, classes.tolist()))
    new = [name for name in names if name_of(name) not in known]
    if not len(classes):
        return all_classes(pd.Series(new, dtype=object).infer_objects().to_numpy(), ())
    if not new or isinstance(classes[0], str):
        return np.array(list(map(name_of, new)), object if classes.dtype == object else str)
    numbers = pd.to_numeric([_TRUTHS.get(name_of(each).lower(), each) for each in new], "coerce")
    if not (numbers % 1 == 0).all():
        raise UserError(f"The labels are numbers, but the classes include {listing(new)}.")
    return numbers.astype(classes.dtype)


def prior_names(class_prior: ClassShares) -> list[Any]:
    """The classes that a fixed prior names, if it is a mapping."""
    return list(class_prior.keys()) if isinstance(class_prior, Mapping | pd.Series) else []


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
    names = list(map(name_of, classes.tolist()))
    if isinstance(class_prior, Mapping | pd.Series):
        by_name = {name_of(name): share for name, share in class_prior.items()}
        found = [by_name.get(name_of(each), by_name.get(str(each))) for each in classes.tolist()]
        class_prior = found if len(by_name) == len(names) else []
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
