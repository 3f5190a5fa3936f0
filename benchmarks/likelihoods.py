"""A declared likelihood, against a PyMC model with one value per row and against SciPy's fits."""

import time
from collections.abc import Iterator

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from scipy import stats
from sklearn.neighbors import KernelDensity

from bayescmp import BayesianNB, FrequentistNB
from bayescmp.sampling import nuts
from benchmarks.timing import Result, seconds

CHAINS, DRAWS = 2, 300  # for both sides: at the default, the per-row model takes half an hour


def heavy_tailed(rows: int):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    centre, scale, nu = rng.normal(size=(3, 8)), rng.uniform(0.5, 2, (3, 8)), rng.uniform(3, 9, 8)
    return centre[y] + scale[y] * rng.standard_t(nu, (rows, 8)), y


def per_row_model(X, y) -> pm.Model:
    """The same priors and likelihood. Rows go class by class, so no parameter is gathered."""
    lower, median, upper = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
    spread, shape = (upper - lower) / 1.349, (3, X.shape[1])
    with pm.Model() as model:
        mu = pm.StudentT("mu", nu=3, mu=median, sigma=2.5 * spread, shape=shape)
        sigma = pm.InverseGamma("sigma", 2, spread, shape=shape)
        nu = pm.Gamma("nu", 2, 0.1, shape=shape)
        for k in range(3):
            pm.StudentT(f"x{k}", nu=nu[k], mu=mu[k], sigma=sigma[k], observed=X[y == k])
    return model


def _sampling(rows: int) -> float:
    """Seconds from the statistics to the checked draws."""
    fit = FrequentistNB(families="student").fit(*heavy_tailed(rows)).fitted
    model = BayesianNB(random_state=0)
    return seconds(lambda: model.solve(fit.schema, fit.statistics).sample)


def run() -> Iterator[Result]:
    X, y = heavy_tailed(100_000)
    model = BayesianNB(families="student", draws=DRAWS, chains=CHAINS, random_state=0)
    ours = seconds(lambda: model.fit(X, y)) / model.diagnostics_.ess_bulk
    compiled, start = nutpie.compile_pymc_model(per_row_model(X, y)), time.perf_counter()
    tune = nuts.EFFORTS[0].tune
    trace = nutpie.sample(
        compiled, draws=DRAWS, tune=tune, chains=CHAINS, seed=0, progress_bar=False
    )
    theirs = time.perf_counter() - start
    theirs /= min(float(each.min()) for each in az.ess(trace).data_vars.values())
    work = "`student`: 1,000 effective draws; 100,000 x 8, 3 classes"
    yield Result(work, "per-row model, nutpie", 1000 * ours, 1000 * theirs)
    large, small = _sampling(10**6), _sampling(10**4)
    yield Result("`student`: sampling at 1e6 rows", "itself at 1e4", large, small)
    for X, y in map(heavy_tailed, (300, 100_000)):
        ours = seconds(lambda X=X, y=y: FrequentistNB(families="student").fit(X, y))
        theirs = seconds(lambda X=X, y=y: [stats.t.fit(x[y == k]) for x in X.T for k in range(3)])
        yield Result(f"`student`: `mle` fit, {len(y):,} x 8", "scipy.stats.t.fit", ours, theirs)
    yield _kernel(*heavy_tailed(10_000))


def _kernel(X: np.ndarray, y: np.ndarray) -> Result:
    """scikit-learn is handed the bandwidths, which `fit` has to search for."""
    model = FrequentistNB(families="kernel")
    ours = seconds(lambda: model.fit(X, y).predict_proba(X))
    part = model.fitted.parts[1]
    (h,) = part.family.estimate(part.stats, part.rule)

    def by_sklearn() -> None:
        for k, j in np.ndindex(h.shape):
            KernelDensity(bandwidth=h[k, j]).fit(X[y == k][:, [j]]).score_samples(X[:, [j]])

    work = f"`kernel`: `mle` fit and predict_proba, {len(y):,} x 8"
    return Result(work, "KernelDensity, given the bandwidths", ours, seconds(by_sklearn))
