"""Naive Bayes at a point estimate."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayescmp.data.dataset import Families
from bayescmp.errors import UserError, check_number, check_whole, unknown
from bayescmp.families.base import Rule
from bayescmp.families.part import Part
from bayescmp.models.base import NaiveBayes
from bayescmp.models.labels import ClassShares, named_classes, prior_names
from bayescmp.models.latent.fits import EMFit
from bayescmp.models.latent.likelihood import Incomplete
from bayescmp.models.latent.tables import estimates
from bayescmp.models.schema import Schema
from bayescmp.models.summaries import Values, tabulate, tails


class PointNB(NaiveBayes):
    """A model whose parameters are estimates with confidence intervals."""

    def parameters(
        self, level: float = 0.95, proportions: Literal["wilson", "wald"] = "wilson"
    ) -> pd.DataFrame:
        """Every parameter's estimate, standard error and confidence interval.

        Means have t intervals, variances chi-square and Poisson rates exact ones. `degenerate`
        marks a maximum of the likelihood that is undefined or on the boundary.
        """
        tails(level)
        if proportions not in ("wilson", "wald"):
            raise unknown("interval", proportions, ["wilson", "wald"])
        if isinstance(self.fitted, EMFit):
            return estimates(self.fitted, level, proportions == "wald")

        def values(part: Part) -> Values:
            intervals = part.family.intervals(part.stats, part.rule, level, proportions == "wald")
            return {name: interval._asdict() for name, interval in intervals.items()}

        return tabulate(self.fitted, values)


class FrequentistNB(PointNB):
    """Naive Bayes by maximum likelihood, with optional additive smoothing.

    Args:
        smoothing: λ, added to every count. 0 is the maximum-likelihood estimate, 1 is Laplace's.
        class_smoothing: λ for the class counts. None follows `smoothing`; 0 is scikit-learn's way.
        ddof: A variance is the sum of squares over n − ddof.
        class_prior: "uniform", or probabilities by class, to fix it rather than estimate it.
        families: One name for all columns, or a mapping by column name or position. By default
            numbers are gaussian, sparse matrices multinomial, and the rest categorical.
        variance_smoothing: v, a number of rows with the whole column's variance that each class's
            variance also counts: (squares + v · the column's variance) / (n − ddof + v).
        unlabelled: "use" fits rows whose label is missing too, by EM.
        unlabelled_weight: What each of those rows counts for.
        restarts: Random starts of EM, besides that from the labelled rows. None is up to 10.
        classes: Names of classes that no row may show, as when no row has a label.

    >>> model = FrequentistNB().fit([[0.0], [2.0], [4.0], [6.0]], ["a", "a", "b", "b"])
    >>> model.predict_proba([[2.0]]).round(3)
    array([[0.982, 0.018]])
    """

    _naming = 'in classes, such as classes=["sick", "well"]'

    def __init__(
        self,
        smoothing: float = 0.0,
        class_smoothing: float | None = None,
        ddof: int = 0,
        class_prior: ClassShares = None,
        families: Families = None,
        variance_smoothing: float = 0.0,
        structure: str = "naive",
        unlabelled: str = "drop",
        unlabelled_weight: float = 1.0,
        restarts: int | None = None,
        classes: Sequence[Any] | None = None,
    ) -> None:
        self.smoothing = smoothing
        self.class_smoothing = class_smoothing
        self.ddof = ddof
        self.class_prior = class_prior
        self.families = families
        self.variance_smoothing = variance_smoothing
        self.structure = structure
        self.unlabelled = unlabelled
        self.unlabelled_weight = unlabelled_weight
        self.restarts = restarts
        self.classes = classes

    def more_classes(self, classes: np.ndarray) -> np.ndarray:
        if self.classes is None:
            names = prior_names(self.class_prior) if self.uses_unlabelled else []
            return named_classes(names if len(names) > len(classes) else (), classes)
        if np.ndim(self.classes) != 1:
            raise UserError(f"classes must be a list of names, not {self.classes!r}.")
        return named_classes(self.classes, classes)

    def solve_incomplete(self, model: Incomplete, split: int) -> EMFit:
        return EMFit.of(model, self.restarts, split, self.unlabelled_weight)

    def rules(self) -> tuple[Rule, Rule]:
        for_classes = self.smoothing if self.class_smoothing is None else self.class_smoothing
        check_number("smoothing", self.smoothing, 0)
        check_number("class_smoothing", for_classes, 0)
        check_number("ddof", self.ddof, 0, 1)
        check_number("variance_smoothing", added := self.variance_smoothing, 0)
        check_number("unlabelled_weight", self.unlabelled_weight, 0)
        if self.restarts is not None:
            check_whole("restarts", self.restarts, 0, 10_000)
        for_columns = Rule("estimate", self.smoothing, self.ddof, variance_smoothing=added)
        return Rule("estimate", for_classes), for_columns


class ComplementNB(PointNB):
    """Complement naive Bayes (Rennie et al. 2003), which suits counts with imbalanced classes.

    A class is scored by how badly the counts of all the other classes fit, with no class prior.
    Columns outside a multinomial block are smoothed as usual. The scores rank classes well, but
    they are not calibrated probabilities.
    """

    class_prior = "uniform"

    def __init__(
        self, smoothing: float = 1.0, families: Families = "multinomial", structure: str = "naive"
    ) -> None:
        self.smoothing = smoothing
        self.families = families
        self.structure = structure

    def rules(self) -> tuple[Rule, Rule]:
        check_number("The complement method's smoothing", self.smoothing, 1e-12)
        return Rule("estimate"), Rule("complement", self.smoothing)

    def refusal(self, schema: Schema) -> str | None:
        if any(block.has_complement for block in schema.blocks):
            return None
        return "The complement method needs counts: a text column, or the multinomial family."

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags
