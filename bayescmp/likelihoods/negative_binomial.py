"""Counts that vary more than a Poisson's.

    x | class ~ NegativeBinomial(mu, alpha)      variance = mu + mu² / alpha

The prior on alpha reaches from a geometric distribution and beyond to all but a Poisson.
"""

import pymc as pm

from bayescmp.likelihoods.declaration import ColumnSummary, Likelihood, Value


@Likelihood
def negative_binomial(column: ColumnSummary) -> Value:
    mu = pm.LogNormal("mu", mu=pm.math.log(column.mean), sigma=1.5)
    alpha = pm.LogNormal("alpha", mu=1, sigma=1.5)
    return pm.NegativeBinomial.dist(mu=mu, alpha=alpha)
