"""The scikit-learn estimator that every model is."""

import warnings
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from bayescmp.data.columns import Documents, Table
from bayescmp.data.dataset import Dataset, Families
from bayescmp.errors import UserError, unknown
from bayescmp.families.base import Rule
from bayescmp.models.batch import Batch, table_of
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit
from bayescmp.models.joint import joint_log_proba
from bayescmp.models.labels import (
    UNLABELLED,
    ClassShares,
    UnnamedClasses,
    all_classes,
    check_weights,
    encode_labels,
    fixed_prior,
    lack_of_labels,
    warn_of_minus_one,
)
from bayescmp.models.latent.fits import EMFit, IncompleteFit
from bayescmp.models.latent.identification import NotIdentified
from bayescmp.models.latent.likelihood import Incomplete, family_refusal
from bayescmp.models.schema import Schema, Statistics, named
from bayescmp.models.structures import LeftNaive, edges, structure_notes, structured, within_limits


class NaiveBayes(ClassifierMixin, BaseEstimator):
    """A subclass gives its `rules`, and overrides `solve` or `train` if it needs more than those.

    Attributes:
        fit_: The fitted model: its schema, its statistics and its predictor.
        recipe_: How the training file was read, if there was one. A saved model keeps it.
    """

    families: Families
    class_prior: ClassShares
    structure = "naive"
    unlabelled = "drop"
    _rows: Batch | None  # kept for `partial_fit`, where statistics are not enough
    unlabelled_weight = 1.0
    _naming = ""  # how to name classes that no row shows
    reads_columns = True  # False where the labels alone determine the model

    @property
    def uses_unlabelled(self) -> bool:
        if self.unlabelled not in ("drop", "use"):
            raise unknown("choice for unlabelled rows", self.unlabelled, ["drop", "use"])
        return self.unlabelled == "use"

    @property
    def samples(self) -> bool:
        """Whether a fit runs a sampler."""
        return False

    @property
    def learns_from_rows(self) -> bool:
        """Whether statistics alone do not determine the model."""
        return self.uses_unlabelled

    def rules(self) -> tuple[Rule, Rule]:
        """Check the settings, and give the rules for the class label and for the columns."""
        raise NotImplementedError

    def needs_refits(self, schema: Schema) -> bool:
        """Whether other training rows mean a new fit, rather than a merge of statistics."""
        return self.learns_from_rows or not schema.mergeable

    def refusal(self, schema: Schema) -> str | None:
        """Why this model does not apply to these columns, if it does not."""
        return None

    def unlabelled_refusal(self, schema: Schema) -> str | None:
        """Why it cannot use rows with no label, besides any `refusal`."""
        return family_refusal(schema)

    def more_classes(self, classes: np.ndarray) -> np.ndarray:
        """Those that a fit has besides the classes of its rows."""
        return classes[:0]

    def declared(self, schema: Schema, complete: bool = True) -> Schema:
        """The schema, with any levels and words that the settings add. Their names are checked.

        Unless it is `complete`, rows that are still to come may show other names.
        """
        return schema

    def rules_for(self, schema: Schema) -> tuple[Rule, list[Rule]]:
        """The rules of the class label and of each block."""
        label, rule = self.rules()
        return label, [rule] * len(schema.blocks)

    def solve(self, schema: Schema, statistics: Statistics, split: int = 0) -> Fit:
        """The model given its statistics. Each `split` has random numbers of its own."""
        prior = fixed_prior(self.class_prior, schema.classes)
        return Fit(schema, statistics, *self.rules_for(schema), prior)

    def prepare(self, design: Design) -> Design:
        """The blocks that this model fits, given those that the user chose."""
        return structured(design, self.structure)

    def settled(self, design: Design, y: np.ndarray, weights: np.ndarray | None) -> Design:
        """With all that the training rows decide before any statistics: families, then bins."""
        return within_limits(design.decided(y, weights, self.prepare).adapted(weights), y, weights)

    def train(
        self, design: Design, y: np.ndarray, weights: np.ndarray | None = None, split: int = 0
    ) -> Fit:
        """The model given rows that `prepare` has been through. `y` may hold `UNLABELLED`."""
        if self.uses_unlabelled and (hidden := y == UNLABELLED).any():
            weights = np.ones(len(y)) if weights is None else weights
            weights = np.where(hidden, self.unlabelled_weight * weights, weights)
            if weights[hidden].any():
                return self.solve_incomplete(self._incomplete(design, y, weights), split)
            if not weights.any():
                raise UserError("No row has a label, and unlabelled_weight is 0.")
            y = np.maximum(y, 0)
        design = self.settled(design, y, weights)
        statistics = design.statistics(y, weights, len(design.schema.classes))
        return self.solve(design.schema, statistics, split)

    def _incomplete(self, design: Design, y: np.ndarray, weights: np.ndarray) -> Incomplete:
        """As `settled` does, but labelled rows alone choose families, and all the rows bins."""
        if reason := self.unlabelled_refusal(design.schema):
            raise UserError(reason)
        if not design.schema.blocks:
            raise UserError("With no columns, rows that have no label say nothing. Drop them.")
        codes, labelled = np.maximum(y, 0), weights * (y != UNLABELLED)
        if design.schema.undecided and not labelled.any():
            raise UserError("auto chooses families by the labels, and no row has one. Name them.")
        design = design.decided(codes, labelled, self.prepare).adapted(weights)
        design = within_limits(design, codes, labelled)
        statistics = design.statistics(codes, labelled, len(design.schema.classes))
        return Incomplete.of(NaiveBayes.solve(self, design.schema, statistics), design, y, weights)

    def solve_incomplete(self, model: Incomplete, split: int) -> Fit:
        """The model given rows of which some have no label."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array, a sparse matrix, a pandas or polars frame, strings or a `Dataset`."""
        self._fit(Batch.of(X, y, self.families, sample_weight, (), self.uses_unlabelled))
        self.recipe_ = X.recipe if isinstance(X, Dataset) else None
        _ = self.fit_.predictor
        return self

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add rows. The result is that of one `fit` to all of them.

        New classes, levels and words may turn up in any batch; `classes` names ones still to come.
        Models that learn families, bins, weights or priors keep the rows so far, and refit them.
        """
        known = np.asarray([] if classes is None else classes)
        if fitted := hasattr(self, "fit_"):
            known = all_classes(self.classes_, known)
        batch = Batch.of(X, y, self.families, sample_weight, known, self.uses_unlabelled)
        if not fitted:
            self._fit(batch, complete=False)
            if self._rows is not None:  # the caller may reuse its buffers for the next batch
                table = type(batch.table)(batch.table.values.copy(), batch.table.names)
                self._rows = self._rows._replace(table=table, weights=copy(batch.weights))
            return self
        schema, name = self.fit_.schema, type(self).__name__
        self._warn_of_names(batch.table)
        if not self.needs_refits(schema):
            design, relayout = Design.extend(schema, batch.table, batch.classes, name)
            more = design.statistics(batch.y, batch.weights, len(batch.classes))
            statistics = design.schema.merge(relayout(self.fit_.statistics), more)
            return self.adopt(self.solve(design.schema, statistics))
        if self._rows is None:
            raise UserError("This model needs its earlier rows, which are not saved. Use fit.")
        rows = self._rows.followed_by(batch, schema.locate(batch.table, name))
        return self._fit(rows, complete=False)

    def _fit(self, batch: Batch, complete: bool = True) -> Self:
        self.rules()
        batch = batch.with_classes(self.more_classes(batch.classes))
        if self.uses_unlabelled:
            self._check_classes(batch, complete)
        design = self.prepare(batch.design(partial(self.declared, complete=complete)))
        if reason := self.refusal(design.schema):
            raise UserError(reason)
        self.adopt(self.train(design, batch.y, batch.weights))
        if self.needs_refits(design.schema):
            self._rows = batch
        if self.identified_ is False:
            warnings.warn(self.identification_, NotIdentified, stacklevel=3)
        if self.unlabelled_rows_ and (checks := self.fit_.diagnostics) and checks.problems:
            message = " ".join(["The sampler failed its checks.", *checks.problems])
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        for note in self.notes_:
            warnings.warn(note, LeftNaive, stacklevel=3)
        return self

    def _check_classes(self, batch: Batch, complete: bool) -> None:
        """With one class, every unlabelled row would be put in it. Later rows may show another."""
        hidden = batch.y == UNLABELLED
        if not hidden.any():
            warn_of_minus_one(batch.classes)
        elif len(batch.classes) < 2 and (complete or hidden.all()):
            lack = lack_of_labels((~hidden).sum())
            raise UnnamedClasses(f"{lack}, so name two classes or more {self._naming}.")

    def adopt(self, fit: Fit) -> Self:
        """Become a fitted estimator."""
        self.fit_, self.classes_, self.n_features_in_ = fit, fit.schema.classes, fit.schema.width
        self._rows = None
        self.__dict__.pop("feature_names_in_", None)
        if fit.schema.names is not None:
            self.feature_names_in_ = np.array(fit.schema.names, object)
        return self

    @property
    def fitted(self) -> Fit:
        if not hasattr(self, "fit_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.fit_

    @property
    def chosen_families_(self) -> dict[str, str]:
        """The family that `auto` picked for each column that was left to it."""
        return dict(self.fitted.schema.chosen)

    @property
    def edges_(self) -> pd.DataFrame:
        """The tree of `structure="tan"`: each `parent`, `child` and their `information` in nats."""
        return edges(self.fitted.parts)

    @property
    def notes_(self) -> tuple[str, ...]:
        """What `structure` left naive, if anything."""
        return structure_notes(self.fitted.schema, self.structure)

    @property
    def unlabelled_rows_(self) -> float:
        """How many rows with no label the fit has used."""
        return self.fitted.unlabelled_rows if isinstance(self.fitted, IncompleteFit) else 0.0

    @property
    def identified_(self) -> bool | None:
        """Whether EM found the only maximum. None where that was not tested, as in sampling."""
        if isinstance(self.fitted, EMFit):
            return self.fitted.identification.identified
        return None if self.unlabelled_rows_ else True

    @property
    def identification_(self) -> str:
        """Why EM's `identified_` is not True."""
        return self.fitted.identification.reason if isinstance(self.fitted, EMFit) else ""

    @property
    def log_likelihoods_(self) -> np.ndarray:
        """After each step of EM, plus any penalty of smoothing or a prior. Empty with no EM."""
        return self.fitted.trace if isinstance(self.fitted, EMFit) else np.empty(0)

    def require_labels(self, what: str) -> None:
        """Refuse `what`, which reads the statistics as if every row's class were known."""
        if self.unlabelled_rows_:
            raise UserError(
                f"{what} needs a model whose rows all have labels, and this one was fitted to "
                f"{self.unlabelled_rows_:,.0f} with none."
            )

    def encode(self, X: Any) -> Design:
        """Rows in the form that the fitted model reads. Columns are matched by name."""
        schema, table = self.fitted.schema, table_of(X)
        if isinstance(table, Documents):
            if schema.width != 1:
                raise UserError(
                    f"A plain list of strings is one column of text, but the model has "
                    f"{schema.width:,} columns. For a single row, give a list of one list."
                )
            table = Documents(table.values, schema.names)
        self._warn_of_names(table)
        return Design.read(schema, table, type(self).__name__)

    def _warn_of_names(self, table: Table) -> None:
        """As scikit-learn does, where a column out of order could not be noticed."""
        if named(self.fitted.schema.names) and not (
            named(table.names) or isinstance(table, Documents)
        ):
            warnings.warn(
                f"X does not have valid feature names, but {type(self).__name__} was fitted with "
                "feature names. Its columns are matched by position.",
                stacklevel=4,
            )

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """(rows, classes) log p(x, class). Multinomial counts are one sequence of their tokens."""
        return joint_log_proba(self.fitted, self.encode(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """(rows, classes) log p(class | x), in the order of `classes_`."""
        return self.fitted.predictor.predict(self.encode(X))[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes) p(class | x), in the order of `classes_`."""
        return self.fitted.predictor.predict(self.encode(X), logs=False)[0]

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        return self.fitted.schema.classes[self.fitted.predictor.decide(self.encode(X))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. Under `unlabelled="use"`, it is that on the rows which have a label."""
        if not self.uses_unlabelled:
            return float(super().score(X, y, sample_weight))
        predicted = self.predict(X)
        classes, codes = encode_labels(y, len(predicted), self.classes_, unlabelled=True)
        weights = check_weights(sample_weight, len(codes))
        weights = (codes != UNLABELLED) * (1.0 if weights is None else weights)
        if not weights.any():
            raise UserError("No row has a label, so there is no accuracy.")
        return float(np.average(classes[codes] == predicted, weights=weights))

    def __getstate__(self) -> dict[str, Any]:
        """Training rows never travel with a model."""
        state = dict(super().__getstate__())
        return state | {"_rows": None} if "_rows" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
