"""`weighted`, with further terms for columns that depend on each other."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from bayescmp.data.dataset import Families
from bayescmp.models.labels import ClassShares
from bayescmp.models.stack.covariance import CovarianceTerm
from bayescmp.models.stack.pairs import PairTerms
from bayescmp.models.weighted import WeightedFit, WeightedNB


@dataclass(frozen=True, eq=False)
class StackedFit(WeightedFit):
    lacks_draws: ClassVar = (
        "stacked is tuned to predict, and has no posterior over its predictions. "
        "Fit a Bayesian method, such as exact, with a structure if the columns need one."
    )


class StackedNB(WeightedNB):
    """Closed-form Bayesian models of columns, pairs and covariance, each with a learnt weight.

    The weights minimise the log loss of the training rows, each left out in closed form. The
    result is tuned to predict, and is not a posterior.

    Args:
        families: As for `FrequentistNB`.
        class_prior: "uniform", or probabilities by class, to fix it rather than learn it.

    >>> from bayescmp import load
    >>> StackedNB().fit(load("iris")).weights_["term"].iloc[-3]
    'shared covariance'
    """

    _kind_of_fit = StackedFit
    _learners = (
        *WeightedNB._learners,
        PairTerms.learn,
        partial(CovarianceTerm.learn, shared=True, ranked=True),
        partial(CovarianceTerm.learn, shared=False, ranked=True),
        partial(CovarianceTerm.learn, shared=False, ranked=False),
    )

    def __init__(self, families: Families = None, class_prior: ClassShares = None) -> None:
        self.families = families
        self.class_prior = class_prior
