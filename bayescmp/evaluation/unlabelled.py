"""The rows that join a training set without their labels."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayescmp.data.dataset import Dataset
from bayescmp.methods.base import Classifier
from bayescmp.methods.fitting import fit_rows
from bayescmp.models.base import NaiveBayes
from bayescmp.models.batch import Batch, table_of
from bayescmp.models.design import Design
from bayescmp.models.labels import UNLABELLED


class AllRows:
    """A dataset's rows with and without a label, in their first order.

    Arguments number the labelled rows alone, as splits do. Results number all the rows.
    """

    def __init__(
        self, labelled: Dataset, y: np.ndarray, classes: np.ndarray, test: Dataset | None
    ) -> None:
        self.dataset, self._classes, self._test = labelled.with_unlabelled(), classes, test
        lacking = np.asarray(pd.isna(self.dataset.y))
        self.places, self._unlabelled = np.flatnonzero(~lacking), np.flatnonzero(lacking)
        self._y = np.full(len(lacking), UNLABELLED, np.int32)
        self._y[self.places] = y
        groups = self.dataset.groups
        self._groups = None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]

    def joining(self, hidden: np.ndarray, tested: np.ndarray) -> np.ndarray:
        """Those with no label or a `hidden` one, unless they share a group with a `tested` row."""
        rows = np.r_[self._unlabelled, self.places[hidden]]
        if self._groups is None:
            return rows
        return rows[~np.isin(self._groups[rows], self._groups[self.places[tested]])]

    def training(self, train: np.ndarray, joining: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of one fit, and their codes. Only those of `train` keep their labels."""
        rows = np.sort(np.r_[self.places[train], joining])
        return rows, np.where(np.isin(rows, joining), np.int32(UNLABELLED), self._y[rows])

    def encoded(self, estimator: NaiveBayes) -> tuple[Design, Design]:
        """These rows, and those to test, with any levels that only the estimator's prior knows."""
        design = self._design
        if (schema := estimator.declared(design.schema)) is not design.schema:
            design = Design.read(schema, table_of(self.dataset)).held()
        return design, Design.read(schema, table_of(self._test)) if self._test else design

    @cached_property
    def _design(self) -> Design:
        table, families = table_of(self.dataset), self.dataset.families
        return Batch(table, families, self._classes, self._y, None).design().held()

    def fitted(self, model: Classifier, rows: np.ndarray, y: np.ndarray) -> Classifier:
        """A clone, fitted to the rows as they were given."""
        piece = self.dataset.take(rows)
        labels = pd.Series(piece.y, dtype=object).mask(y == UNLABELLED)
        as_given = piece.as_given and replace(piece.as_given, y=labels)
        return fit_rows(model, replace(piece, y=labels, as_given=as_given), np.arange(len(rows)))
