"""NUTS on the statistics, against the usual PyMC model with one observed value per row."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import arviz as az
import numpy as np
import nutpie
import pandas as pd
import pymc as pm

from bayescmp import BayesianNB, Prior, compare
from bayescmp.families.gaussian import PRIOR_SHARE
from bayescmp.sampling import conjugate, nuts
from benchmarks import inputs
from benchmarks.peers import as_codes
from benchmarks.timing import Result, command, seconds


def per_row_model(X, y) -> pm.Model:
    """The same priors and likelihood, on standardised columns."""
    values, levels = as_codes(X)
    numbers, prior, classes = values[:, levels == 0], Prior(), y.max() + 1
    numbers, shape = (numbers - numbers.mean(0)) / numbers.std(0), (classes, numbers.shape[1])
    with pm.Model() as model:
        pm.Categorical("y", pm.Dirichlet("shares", np.ones(classes)), observed=y)
        tau = pm.Gamma("tau", prior.shape, prior.shape * PRIOR_SHARE, shape=shape)
        mu = pm.Normal("mu", 0, tau=prior.kappa * tau, shape=shape)
        pm.Normal("x", mu[y], tau=tau[y], observed=numbers)
        for at in np.flatnonzero(levels):
            theta = pm.Dirichlet(f"theta{at}", np.ones((classes, levels[at])))
            pm.Categorical(f"c{at}", theta[y], observed=values[:, at].astype(int))
    return model


def _ours(rows: int) -> tuple[float, float]:
    """Seconds to sample and diagnose, and the least bulk ESS."""
    fit = BayesianNB(random_state=0).fit(*inputs.mixed(rows)).fit_
    return seconds(partial(conjugate.sample, fit.parts, fit.sampling)), fit.diagnostics.ess_bulk


def _hierarchical() -> Iterator[Result]:
    (X, y), (codes, _) = inputs.numbers(10_000, 1, 5), inputs.levels(10_000, 1, 5, 2_000)
    levels = pd.DataFrame({"x": X[:, 0], "level": [f"v{code}" for code in codes[:, 0]]}), y
    for title, data, folds in (
        ("a column of 2,000 levels", levels, 10),
        ("60 x 20,000 numbers", inputs.numbers(60, 20_000, 2), 2),
    ):
        ours, theirs = (
            seconds(partial(compare, *data, [method], folds)) for method in ("hierarchical", "pymc")
        )
        yield Result(f"`hierarchical` on {title}, {folds} folds", "`pymc`", ours, theirs)


def run() -> Iterator[Result]:
    yield from _hierarchical()
    X, y = inputs.mixed(10_000)
    nutpie.compile_pymc_model(per_row_model(X[:9_000], y[:9_000]))  # fills PyTensor's cache
    sample = partial(nutpie.sample, chains=4, seed=0, progress_bar=False)
    compiled, start = nutpie.compile_pymc_model(per_row_model(X, y)), time.perf_counter()
    trace = sample(compiled, draws=1000, tune=nuts.EFFORTS[0].tune)
    theirs = time.perf_counter() - start
    ess = min(float(each.min()) for each in az.ess(trace).data_vars.values())
    ours, our_ess = _ours(10_000)
    work = "1,000 effective draws; 10,000 rows, 8 numeric and 4 categorical columns, 3 classes"
    yield Result(work, "per-row model, nutpie", 1000 * ours / our_ess, 1000 * theirs / ess)
    yield Result("sampling at 1e6 rows", "itself at 1e3", _ours(10**6)[0], _ours(10**3)[0])

    # The folds are alike, and each takes about a minute, so one stands for the ten.
    start = time.perf_counter()
    sample(nutpie.compile_pymc_model(per_row_model(X[:9_000], y[:9_000])), draws=1000)
    theirs = 10 * (time.perf_counter() - start)
    with TemporaryDirectory() as scratch:
        X.assign(label=y).to_csv(data := Path(scratch, "mixed.csv"), index=False)
        runs = [command("compare", data, "--target", "label", "--out", f"{data}{n}") for n in "abc"]
    work = "the default `bayescmp compare` on those rows, start-up and report included"
    yield Result(work, "ten times compiling and sampling it on one fold", min(runs), theirs)
