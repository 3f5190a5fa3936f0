"""What a competent user would write without bayescmp."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

INNER_FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)  # many files are sorted


def as_codes(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A frame as one array, and each column's number of levels (0 for numbers).

    A missing category is one more level, and a missing number is NaN.
    """
    columns, levels = [], []
    for _, column in frame.items():
        numeric = column.dtype.kind in "iuf"
        codes = column if numeric else pd.factorize(column, use_na_sentinel=False)[0]
        columns.append(np.asarray(codes, float))
        levels.append(0 if numeric else codes.max() + 1)
    return np.column_stack(columns), np.array(levels)


class MixedNB(ClassifierMixin, BaseEstimator):
    """GaussianNB on the numeric columns, mean-imputed, plus CategoricalNB on the rest."""

    def __init__(self, levels, alpha=1.0, var_smoothing=1e-9, scaled=False):
        self.levels = levels
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.scaled = scaled

    def fit(self, X, y):
        numeric = self.levels == 0
        self.classes_, counts = np.unique(y, return_counts=True)
        self.log_prior_, self.models_ = np.log(counts / len(y)), []
        if numeric.any():
            self.means_ = np.nanmean(X[:, numeric], axis=0)
            self.scaler_ = StandardScaler().fit(X[:, numeric]) if self.scaled else None
            self.models_.append(GaussianNB(var_smoothing=self.var_smoothing))
        if not numeric.all():
            self.models_.append(
                CategoricalNB(alpha=self.alpha, min_categories=self.levels[~numeric])
            )
        for model, columns in zip(self.models_, self._split(X), strict=True):
            model.fit(columns, y)
        return self

    def _split(self, X):
        numeric = self.levels == 0
        if numeric.any():
            numbers = np.where(np.isnan(numbers := X[:, numeric]), self.means_, numbers)
            yield self.scaler_.transform(numbers) if self.scaled else numbers
        if not numeric.all():
            yield X[:, ~numeric]

    def predict_proba(self, X):
        joint = self.log_prior_ + sum(
            model.predict_joint_log_proba(columns) - self.log_prior_
            for model, columns in zip(self.models_, self._split(X), strict=True)
        )
        return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def encoded_for(model, levels: np.ndarray):
    """The model, given scaled numbers and one-hot categories."""
    numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((numbers, levels == 0), (categories, levels > 0))
    return make_pipeline(columns, model)


def tuned_naive_bayes(levels: np.ndarray):
    """Both kinds of smoothing by cross-validation. Numbers are scaled, so each has its floor."""
    grid = {"alpha": [0.1, 1] if levels.any() else [1]}
    grid["var_smoothing"] = [1e-9] if levels.all() else [1e-3, 1e-2, 0.1, 1]
    return GridSearchCV(MixedNB(levels, scaled=True), grid, scoring=_likelihood, cv=INNER_FOLDS)


def _likelihood(model: MixedNB, X: np.ndarray, y: np.ndarray) -> float:
    """Defined where a fold lacks a class."""
    of_truth = (model.predict_proba(X) * (model.classes_ == y[:, None])).sum(axis=1)
    return np.log(of_truth.clip(1e-15)).mean()
