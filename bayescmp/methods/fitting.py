"""Fitting any classifier to some rows of a dataset, as its user would."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeGuard

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import get_tags

from bayescmp.data.dataset import Dataset, Features
from bayescmp.data.reading.raw import IDENTIFIER, INDEX, ROW_NUMBER
from bayescmp.data.text import Text
from bayescmp.errors import UserError
from bayescmp.methods.base import Classifier
from bayescmp.models.base import NaiveBayes

_CALIBRATION_FOLDS = 5
_TELLING = (IDENTIFIER, ROW_NUMBER, INDEX)  # in a file sorted by class


class ClassifierError(UserError):
    """A user's classifier raised an error, or gave what is not a probability."""


@contextmanager
def blamed(failure: str) -> Iterator[None]:
    """Report an error in a user's code, after the words `failure`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
        raise ClassifierError(f"{failure}: {kind}{' '.join(str(error).split())}") from error


def final_name(model: object) -> str:
    """The name of a classifier's class, or of a pipeline's last step."""
    steps = getattr(model, "steps", None)
    return final_name(steps[-1][-1]) if steps and isinstance(steps, list) else type(model).__name__


def shown(value: object) -> str:
    """Its repr on one line, without the addresses that differ from run to run."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))


def check_classifier(model: object) -> None:
    kind = None
    is_estimator = hasattr(model, "fit") and hasattr(model, "get_params")
    if is_estimator:
        with blamed(f"{final_name(model)} is not a scikit-learn classifier"):
            kind = get_tags(model).estimator_type if hasattr(model, "__sklearn_tags__") else None
    classifies = kind == "classifier" if kind else hasattr(model, "predict_proba")
    if not (is_estimator and classifies):
        raise UserError(f"{final_name(model)} is not a scikit-learn classifier.")
    if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise UserError(f"{final_name(model)} has neither predict_proba nor decision_function.")


def seeded(model: Classifier, seed: int) -> Classifier:
    """A clone in which every `random_state` that was unset, however deep, is `seed`."""
    model, seed = clone(model), seed % 2**32
    for name, value in model.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            model.set_params(**{name: seed})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            value.random_state = seed  # a splitter, which has no `set_params`
    return model


def is_ours(code: object) -> bool:
    """Whether this package defines a class or function. It does not define a user's subclass."""
    return str(getattr(code, "__module__", "")).startswith("bayescmp.")


def shares_encoding(model: object, dataset: Dataset) -> TypeGuard[NaiveBayes]:
    """Whether a fit to the dataset's one encoding is the fit that `model` asks for."""
    if not (isinstance(model, NaiveBayes) and is_ours(type(model))):
        return False
    if model.families is None:
        return True
    # ComplementNB's default stands for "the counts", which in a text are those of its words.
    given = dataset.families
    families = given.values() if isinstance(given, Mapping) else [given]
    has_text = any(isinstance(each, Text) or each == "text" for each in families)
    return has_text and model.families == type(model)().families


def fit_rows(model: Classifier, dataset: Dataset, rows: np.ndarray) -> Classifier:
    """A clone, fitted to these rows and their labels. One with no probabilities is calibrated."""
    piece = _rows_for(model, dataset, rows)
    with blamed(f"Fitting to {len(rows):,} rows failed"):
        model = clone(model) if hasattr(model, "predict_proba") else _calibrated(model, piece.y)
        # This package's estimators take a Dataset, which says what its columns are.
        model.fit(piece if is_ours(model.fit) else _features(model, piece), piece.y)
    return model


def predict_rows(
    model: Classifier, dataset: Dataset, rows: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """(rows, classes) log probabilities. A class that `model` never saw gets its least, or 0."""
    X = _features(model, _rows_for(model, dataset, rows))
    whole = np.full((len(rows), len(classes)), getattr(model, "least_probability_", 0.0))
    place = {label: column for column, label in enumerate(classes.tolist())}
    with blamed("Predicting failed"), np.errstate(divide="ignore"):
        columns = [place.get(label) for label in model.classes_]  # type: ignore[attr-defined]
        prob = np.asarray(model.predict_proba(X), np.float64)
        if prob.shape != (len(rows), len(columns)) or None in columns:
            raise UserError("predict_proba must have a column for each label in classes_.")
        if not ((prob >= 0).all() and np.allclose(prob.sum(axis=1), 1, atol=1e-3)):
            raise UserError("predict_proba gave rows that are not probabilities with a sum of 1.")
        whole[:, np.array(columns)] = prob
        return np.log(whole / whole.sum(axis=1, keepdims=True))


def _rows_for(model: Classifier, dataset: Dataset, rows: np.ndarray) -> Dataset:
    return _as_seen_by(model, dataset).take(rows)


def _as_seen_by(model: Classifier, dataset: Dataset) -> Dataset:
    """This package's methods get a frame as it was read, and others as the user passed it."""
    as_read = is_ours(type(model)) and getattr(model, "families", None) is None
    return dataset if as_read else dataset.as_given or dataset


def extra_columns(model: Classifier, dataset: Dataset) -> dict[str, str]:
    """Those that were set aside, yet reach it and could tell it the label, with the reasons."""
    if _as_seen_by(model, dataset) is dataset:
        return {}
    return {name: reason for name, reason in dataset.ignored.items() if reason in _TELLING}


def _features(model: Classifier, rows: Dataset) -> Features | pd.Series:
    X = rows.X
    wanted = _reads_documents(model) or (rows.documents and not is_ours(type(model)))
    if isinstance(X, pd.DataFrame) and X.shape[1] == 1 and wanted:
        return X.iloc[:, 0].fillna("")
    return X


def _reads_documents(model: object) -> bool:
    """Whether it starts with a text vectoriser, which takes a column and not a table."""
    steps = getattr(model, "steps", None) or getattr(model, "transformer_list", None)
    inner = steps[0][-1] if steps and isinstance(steps, list) else getattr(model, "estimator", None)
    return hasattr(model, "build_analyzer") or (inner is not None and _reads_documents(inner))


def _calibrated(model: Classifier, y: np.ndarray | pd.Series) -> Classifier:
    """scikit-learn's default calibration, with fewer folds where a class is too rare for five."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import StratifiedKFold

    codes = pd.factorize(y)[0]
    sizes = np.bincount(codes)[codes]
    # A class's only row always trains, or some fits would have fewer columns than the others.
    lone, rest = np.flatnonzero(sizes == 1), np.flatnonzero(sizes > 1)
    count = int(sizes[rest].min(initial=_CALIBRATION_FOLDS))
    folds = StratifiedKFold(count).split(rest, codes[rest])
    return CalibratedClassifierCV(model, cv=[(np.r_[rest[a], lone], rest[b]) for a, b in folds])
