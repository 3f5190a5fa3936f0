"""Real values with outliers.

    x | class ~ StudentT(nu, mu, sigma)

The prior on nu is that of Juárez and Steel (2010). That on sigma vanishes at 0 faster than any
power, which keeps the posterior proper however many values are tied.
"""

import pymc as pm

from bayescmp.likelihoods.declaration import ColumnSummary, Likelihood, Value


@Likelihood
def student(column: ColumnSummary) -> Value:
    mu = pm.StudentT("mu", nu=3, mu=column.median, sigma=2.5 * column.spread)
    sigma = pm.InverseGamma("sigma", alpha=2, beta=column.spread)
    nu = pm.Gamma("nu", alpha=2, beta=0.1)
    return pm.StudentT.dist(nu=nu, mu=mu, sigma=sigma)
