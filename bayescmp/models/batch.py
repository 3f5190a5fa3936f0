"""Training rows as the user gave them, checked but not yet encoded."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayescmp.data.columns import Documents, Table, as_table
from bayescmp.data.dataset import Dataset, Families, text_families
from bayescmp.models.design import Design
from bayescmp.models.labels import (
    all_classes,
    check_weights,
    encode_labels,
    recoded,
)
from bayescmp.models.schema import Schema


class Batch(NamedTuple):
    """Rows, their weights and groups, and their labels as codes among `classes`."""

    table: Table
    families: Families
    classes: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        families: Families,
        weights: Any = None,
        known: Any = (),
        unlabelled: bool = False,
    ) -> Self:
        """`X` may be a `Dataset`, which brings its own labels and families.

        If rows may be `unlabelled`, their code is `UNLABELLED`.
        """
        if isinstance(X, Dataset) and y is None:
            X = X.with_unlabelled() if unlabelled else X.without_unlabelled()
        table = table_of(X)
        if isinstance(table, Documents) or (isinstance(X, Dataset) and X.documents and families):
            families = text_families(families)
        if isinstance(X, Dataset):
            y = X.y if y is None else y
            families = X.families_given(families)
        labels = encode_labels(y, table.rows, known, unlabelled)
        groups = X.groups if isinstance(X, Dataset) else None
        return cls(table, families, *labels, check_weights(weights, table.rows), groups)

    def design(self, declared: Callable[[Schema], Schema] = lambda schema: schema) -> Design:
        """`declared` may add levels and words that these rows do not show."""
        design = Design.learn(self.table, self.families, self.classes)
        schema = declared(design.schema)
        design = design if schema is design.schema else Design.read(schema, self.table)
        return replace(design, groups=self.groups)

    def with_classes(self, more: np.ndarray) -> Self:
        if not len(more):
            return self
        classes = all_classes(self.classes, more)
        return self._replace(classes=classes, y=recoded(self.y, self.classes, classes))

    def followed_by(self, other: "Batch", columns: np.ndarray) -> "Batch":
        """Both batches in one. The other's classes include these."""
        y = recoded(self.y, self.classes, other.classes)
        weights = [np.ones(len(b.y)) if b.weights is None else b.weights for b in (self, other)]
        table = self.table.joined(other.table, columns)
        grouped = self.groups is not None and other.groups is not None
        groups = np.r_[self.groups, other.groups] if grouped else None
        y = np.r_[y, other.y]
        return Batch(table, self.families, other.classes, y, np.concatenate(weights), groups)


def table_of(X: Any) -> Table:
    return as_table(X.X, X.columns) if isinstance(X, Dataset) else as_table(X)
