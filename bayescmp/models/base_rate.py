"""The model that any other must beat."""

from dataclasses import replace

from bayescmp.families.base import Rule
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit
from bayescmp.models.frequentist import PointNB
from bayescmp.models.schema import Schema, Statistics


class BaseRate(PointNB):
    """Gives every row the classes' shares of the training rows: naive Bayes with no columns.

    >>> BaseRate().fit([[1], [2], [3], [4]], ["a", "a", "a", "b"]).predict_proba([[4]])
    array([[0.75, 0.25]])
    """

    families = class_prior = None
    reads_columns = False

    def rules(self) -> tuple[Rule, Rule]:
        return Rule("estimate"), Rule("estimate")

    def prepare(self, design: Design) -> Design:
        return design.having([])

    def solve(self, schema: Schema, statistics: Statistics, split: int = 0) -> Fit:
        return super().solve(replace(schema, blocks=()), statistics._replace(blocks=()))
