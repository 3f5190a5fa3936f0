"""Ordered levels, such as ratings: a normal variable of each class, cut at shared points.

    P(x ≤ level | class) = Φ((cutpoint(level) − mu) / sigma)

The cutpoints make the whole training column standard normal, so a class that is like all the others
has mu = 0 and sigma = 1. Two parameters serve any number of levels.
"""

from functools import partial

import pymc as pm

from bayescmp.likelihoods.declaration import ColumnSummary, Likelihood, Value


@partial(Likelihood, ranked=True)
def ordinal(column: ColumnSummary) -> Value:
    mu = pm.Normal("mu", mu=0, sigma=1.5)
    sigma = pm.LogNormal("sigma", mu=-0.2, sigma=0.4)
    return pm.OrderedProbit.dist(eta=mu, cutpoints=column.cutpoints, sigma=sigma)
