"""What a competent user would write without bayescmp."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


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

    def __init__(self, levels, alpha=1.0):
        self.levels = levels
        self.alpha = alpha

    def fit(self, X, y):
        numeric = self.levels == 0
        self.classes_, counts = np.unique(y, return_counts=True)
        self.log_prior_, self.models_ = np.log(counts / len(y)), []
        if numeric.any():
            self.means_ = np.nanmean(X[:, numeric], axis=0)
            self.models_.append(GaussianNB())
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
            yield np.where(np.isnan(numbers := X[:, numeric]), self.means_, numbers)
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


def logistic_regression(levels: np.ndarray):
    """With every setting at its default."""
    return encoded_for(LogisticRegression(), levels)
