"""How often intervals hold a shifted prevalence, and how long they take."""

import time
import warnings
from collections.abc import Callable, Iterator

import arviz as az
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
from sklearn.naive_bayes import GaussianNB

from bayescmp import BayesianNB, FrequentistNB, Prior, prevalence
from bayescmp.models.prevalence.likelihood import likeliest, profile_interval
from bayescmp.sampling.diagnostics import LEAST_ESS
from benchmarks.timing import Result, seconds

REPEATS = 200
COLUMNS, LEVELS = 3, 3
PRIOR = Prior(mean=0, kappa=2, shape=4, rate=4)

type Population = Callable[[np.ndarray], np.ndarray | pd.DataFrame]  # rows of these classes


def gaussian(rng: np.random.Generator, classes: int = 2, columns: int = COLUMNS) -> Population:
    """With its parameters drawn from `PRIOR`."""
    sd = rng.gamma(PRIOR.shape, 1 / PRIOR.rate, (classes, columns)) ** -0.5
    mean = rng.normal(PRIOR.mean, sd / np.sqrt(PRIOR.kappa))
    return lambda y: rng.normal(mean[y], sd[y])


def categorical(rng: np.random.Generator) -> Population:
    bounds = rng.dirichlet(np.ones(LEVELS), (2, COLUMNS)).cumsum(axis=-1)

    def rows(y: np.ndarray) -> pd.DataFrame:
        levels = (rng.random((len(y), COLUMNS, 1)) > bounds[y]).sum(axis=-1)
        return pd.DataFrame(levels).astype(pd.CategoricalDtype(range(LEVELS)))

    return rows


def plug_in(model: FrequentistNB, X: object) -> np.ndarray:
    """The profile-likelihood interval that takes the fitted parameters for true."""
    table, counts = model.predict_proba(X), np.ones(len(X))  # the training classes are even
    return profile_interval(table, counts, likeliest(table, counts, np.full(2, 0.5)), 0.95)[:, 1]


def coverage(kind: Callable[..., Population], trained: int, new: int) -> Iterator[Result]:
    rng, ends, shares = np.random.default_rng(0), [], np.random.default_rng(1).random(REPEATS)
    for share in shares:
        rows = kind(rng)
        X, fresh = rows(y := np.arange(trained) % 2), rows(1 * (rng.random(new) < share))
        models = BayesianNB("exact", PRIOR).fit(X, y), FrequentistNB().fit(X, y)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            tables = [prevalence(model, fresh) for model in models]
        ends.append(
            [*(each.loc[1, ["lower", "upper"]] for each in tables), plug_in(models[1], fresh)]
        )
    lower, upper = np.array(ends, float).T
    bayes, mle, naive = 100 * ((lower <= shares) & (shares <= upper)).mean(axis=1)
    work = f"95% intervals, {kind.__name__} columns, {trained:,} training and {new:,} new rows"
    yield Result(f"{work}: coverage of `exact`", "`mle`", bayes, mle, unit="%")
    yield Result("the same", "`mle` with its parameters taken for true", bayes, naive, unit="%")
    yield Result("their mean width", "`mle`", *(upper - lower).mean(axis=1)[:2], unit="")


def usual_em(model: GaussianNB, X: np.ndarray, tolerance: float = 1e-6) -> np.ndarray:
    """Saerens's loop, which gives no interval."""
    ratios, shares = model.predict_proba(X) / model.class_prior_, model.class_prior_
    while True:
        before, shares = shares, shares * ((1 / (ratios @ shares)) @ ratios) / len(X)
        if np.abs(shares - before).max() < tolerance:
            return shares


def per_row_model(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> pm.Model:
    shape = y.max() + 1, X.shape[1]
    with pm.Model() as model:
        tau = pm.Gamma("tau", PRIOR.shape, PRIOR.rate, shape=shape)
        mu = pm.Normal("mu", PRIOR.mean, tau=PRIOR.kappa * tau, shape=shape)
        pm.Normal("x", mu[y], tau=tau[y], observed=X)
        shares = pm.Dirichlet("shares", np.ones(shape[0]))
        each = pm.logp(pm.Normal.dist(mu, tau=tau), new[:, None]).sum(axis=-1)
        pm.Potential("new", pm.math.logsumexp(each + pm.math.log(shares), axis=1).sum())
    return model


def speed() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    rows = gaussian(rng, classes=3, columns=8)
    X, new = rows(y := np.arange(600) % 3), rows(rng.choice(3, 10**6, p=[0.7, 0.25, 0.05]))
    ours, theirs = FrequentistNB().fit(X, y), GaussianNB().fit(X, y)
    times = seconds(lambda: prevalence(ours, new)), seconds(lambda: usual_em(theirs, new))
    work = "shares and intervals of 1e6 rows, 8 numeric columns, 3 classes"
    yield Result(work, "EM over `GaussianNB.predict_proba`, with no interval", *times)

    model, new = BayesianNB("exact", PRIOR).fit(X, y), new[:5_000]
    nutpie.compile_pymc_model(per_row_model(X, y, new[:4_000]))  # fills PyTensor's cache
    start = time.perf_counter()
    compiled = nutpie.compile_pymc_model(per_row_model(X, y, new))
    trace = nutpie.sample(compiled, draws=LEAST_ESS // 2, chains=4, seed=0, progress_bar=False)
    spent = time.perf_counter() - start
    ess = float(az.ess(trace, var_names="shares")["shares"].min())
    against = f"per-row model, nutpie, compiling included ({ess:.0f} effective draws)"
    yield Result(
        "their posterior, on 5,000 rows", against, seconds(lambda: prevalence(model, new)), spent
    )


def run() -> Iterator[Result]:
    # Each pair of sizes once, and each kind of column at every size of either set.
    yield from coverage(categorical, 20, 1_000)
    yield from coverage(categorical, 500, 50)
    yield from coverage(gaussian, 20, 50)
    yield from coverage(gaussian, 500, 1_000)
    yield from speed()
