"""Which of many columns matter: a spike-and-slab prior on each one's depending on the class.

A column either has a distribution for each class, or one for them all. Its Bayes factor compares
the two, and the share of the columns that matter is the one of highest marginal likelihood.
"""

from functools import reduce
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from bayescmp.families.base import Arrays, Family, LeavesOneOut, Rule, conjugate, mapped

MANY_COLUMNS = 50
_SHARES = 25  # that are tried


def has_many_columns(family: Family) -> bool:
    """Such a block has one more term: the sum of its columns, each times its relevance."""
    return family.terms >= MANY_COLUMNS and isinstance(family, LeavesOneOut)


class Relevance(NamedTuple):
    family: Family
    rule: Rule
    pooled: Arrays  # the statistics of all the classes as one
    log_odds: np.ndarray  # (terms,) that each matters, given the training rows

    @classmethod
    def of(cls, family: Family, stats: Arrays, rule: Rule) -> "Relevance":
        factors = log_bayes_factors(family, stats, rule)
        prior_odds = np.linspace(-np.log(len(factors)) - 1, 2, _SHARES)
        evidence = [
            (np.logaddexp(0, odds + factors) - np.logaddexp(0, odds)).sum() for odds in prior_odds
        ]
        return cls(family, rule, _pooled(family, stats), prior_odds[np.argmax(evidence)] + factors)

    @property
    def probability(self) -> np.ndarray:
        return special.expit(self.log_odds)

    def held_out(self, x: object, y: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """(rows, classes, 1) the sum of the held-out `terms`, each times its probability.

        The probability leaves the row out too: its predictive densities come off the Bayes factor.
        """
        family = cast(LeavesOneOut, self.family)
        null = family.leave_one_out(x, np.zeros_like(y), self.pooled, self.rule)[:, 0]
        probability = special.expit(self.log_odds - terms[np.arange(len(y)), y] + null)
        return terms @ probability[..., None]


def log_bayes_factors(family: Family, stats: Arrays, rule: Rule) -> np.ndarray:
    """(terms,) of a family whose columns are independent."""
    prior, marginal = conjugate(family).prior(stats, rule), conjugate(family).log_marginal
    return np.subtract(marginal(prior, stats), marginal(prior, _pooled(family, stats)))


def _pooled(family: Family, stats: Arrays) -> Arrays:
    classes = range(len(family.support(stats)))
    return reduce(family.merge, (mapped(stats, itemgetter([k])) for k in classes))
