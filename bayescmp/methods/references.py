"""Two of scikit-learn's classifiers, made to take any dataset, as yardsticks for naive Bayes."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import RobustScaler, StandardScaler

from bayescmp import threads
from bayescmp.methods.features import FeatureMatrix, Matrix
from bayescmp.models.batch import Batch, table_of

MOST_COEFFICIENTS = 2**21  # classes x levels and words; L-BFGS holds some thirty copies
MOST_ITERATIONS = 1_000
MOST_TREE_FEATURES = 5_000  # levels and words
MOST_TREE_ROWS = 20_000
MOST_TREE_DEPTH = 200  # rare levels split off a few rows at a time, thousands of times over
MOST_FOREST_BYTES = 2**29


class Reference(ClassifierMixin, BaseEstimator):
    """A subclass gives its `features`, and fits its classifier to them in `train`."""

    def features(self) -> FeatureMatrix:
        raise NotImplementedError

    def train(self, matrix: Matrix, y: np.ndarray) -> BaseEstimator:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        batch = Batch.of(X, y, None)
        self.classes_ = batch.classes
        self.features_ = self.features()
        matrix = self.features_.learn(batch)
        if len(self.classes_) < 2 or not matrix.shape[1]:
            self.model_ = DummyClassifier().fit(matrix, batch.y)
            return self
        with warnings.catch_warnings(), threads.serial_blas():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            self.model_ = self.train(matrix, batch.y)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(self.features_.read(table_of(X)))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Logistic(Reference):
    """Multinomial logistic regression with a ridge `penalty`."""

    def __init__(self, penalty: float = 1.0) -> None:
        self.penalty = penalty

    def features(self) -> FeatureMatrix:
        return FeatureMatrix(StandardScaler(), MOST_COEFFICIENTS // len(self.classes_))

    def train(self, matrix: Matrix, y: np.ndarray) -> BaseEstimator:
        model = LogisticRegression(max_iter=MOST_ITERATIONS)
        # scikit-learn 1.10 replaces C with its inverse.
        strength = {"alpha": self.penalty} if hasattr(model, "alpha") else {"C": 1 / self.penalty}
        return model.set_params(**strength).fit(matrix, y)


class Forest(Reference):
    """A random forest, with half a vote more that is spread over the classes."""

    def __init__(
        self, n_estimators: int = 100, min_samples_leaf: int = 1, random_state: int | None = None
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def features(self) -> FeatureMatrix:
        # Trees compare in float32, where an offset or a tiny unit would hide the differences.
        return FeatureMatrix(RobustScaler(), MOST_TREE_FEATURES)

    def train(self, matrix: Matrix, y: np.ndarray) -> BaseEstimator:
        rows = min(len(y), MOST_TREE_ROWS)
        node_bytes = 64 + 8 * len(self.classes_)
        leaves = max(MOST_FOREST_BYTES // (2 * node_bytes * self.n_estimators), 2)
        forest = RandomForestClassifier(
            **self.get_params(),
            max_depth=MOST_TREE_DEPTH,
            max_samples=rows if rows < len(y) else None,
            max_leaf_nodes=leaves if leaves < rows else None,
            n_jobs=threads.count() if rows > 1_000 else 1,
        )
        # Threads would add up the votes in an order, and so with a rounding, of their own.
        return forest.fit(matrix, y).set_params(n_jobs=1)

    @property
    def least_probability_(self) -> float:
        """That of a class with no vote, even one that training lacked."""
        return 0.5 / len(self.classes_) / (self.n_estimators + 0.5)

    def predict_proba(self, X: Any) -> np.ndarray:
        trees = self.n_estimators
        return super().predict_proba(X) * (trees / (trees + 0.5)) + self.least_probability_
