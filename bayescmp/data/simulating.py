"""Simulated classes with known parameters.

Each column is a monotone function of normal noise (a Gaussian copula), so `correlation` makes the
columns dependent while each keeps exactly its stated distribution within a class. With `tails`,
the noise is Student's t: a Gaussian column's stated variance is then its squared scale, and counts
are overdispersed around their stated means.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

from bayescmp.data.catalog import Knobs

TARGET = "class"
_MIXED = ("gaussian", "categorical", "bernoulli", "poisson")
_WORDS = 30  # in a document, on average


class Simulation(NamedTuple):
    frame: pd.DataFrame
    families: dict[str, str]
    truth: pd.DataFrame  # column, parameter, level, class, value


class _Draw(NamedTuple):
    """What a column is made from."""

    knobs: Knobs
    parameters: Generator  # apart from the rows' generator, so the truth is the same at any size
    rows: Generator
    y: np.ndarray
    noise: np.ndarray  # (rows,) standard normal, correlated with the other columns'

    def effects(self, *shape: int) -> np.ndarray:
        """(classes, *shape): how far each class lies from the others."""
        return self.parameters.normal(0, self.knobs.separation, (self.knobs.classes, *shape))

    def bursts(self) -> np.ndarray:
        """(rows,) Gamma(ν/2, ν/2), of mean 1. Dividing normal noise by its root gives t with ν."""
        if not self.knobs.tails:
            return np.ones(len(self.y))
        half = 0.5 / self.knobs.tails
        return self.rows.gamma(half, 1 / half, len(self.y))

    def invert(self, cumulative: np.ndarray) -> np.ndarray:
        """Each row's quantile of its class's distribution, given as (classes, values)."""
        # Shifting each class's distribution by its number lets one search serve them all.
        classes, values = cumulative.shape
        stacked = (cumulative + np.arange(classes)[:, None]).ravel()
        found = np.searchsorted(stacked, special.ndtr(self.noise) + self.y) - self.y * values
        return found.clip(0, values - 1)


type _Truth = dict[tuple[str, str | None], np.ndarray]  # (parameter, level) -> value by class
type _Simulated = tuple[np.ndarray | pd.Categorical, _Truth]  # one column


def _gaussian(draw: _Draw) -> _Simulated:
    mean, variance = draw.effects(), np.exp(draw.effects() / 2)
    values = mean[draw.y] + draw.noise * np.sqrt(variance[draw.y] / draw.bursts())
    return values, {("mean", None): mean, ("variance", None): variance}


def _categorical(draw: _Draw) -> _Simulated:
    shares = special.softmax(draw.effects(draw.knobs.levels), axis=1)
    levels = _names("v", draw.knobs.levels)
    values = pd.Categorical.from_codes(draw.invert(shares.cumsum(axis=1)), levels)
    return values, {("probability", name): s for name, s in zip(levels, shares.T, strict=True)}


def _bernoulli(draw: _Draw) -> _Simulated:
    share = special.expit(1.5 * draw.effects())
    present = special.ndtr(-draw.noise) < share[draw.y]
    return present.astype(float), {("probability", None): share}


def _poisson(draw: _Draw) -> _Simulated:
    rate = 3 * np.exp(draw.effects() / 2)
    counts = np.arange(int(rate.max() + 10 * np.sqrt(rate.max()) + 10))
    if draw.knobs.tails:  # a Gamma mixture of Poissons
        shape = 0.5 / draw.knobs.tails
        success = shape / (shape + rate[:, None])
        cumulative = special.betainc(shape, np.arange(1, 5 * len(counts)), success)
    else:
        cumulative = special.pdtr(counts, rate[:, None])
    return draw.invert(cumulative).astype(float), {("rate", None): rate}


_COLUMNS: dict[str, Callable[[_Draw], _Simulated]] = {
    "gaussian": _gaussian,
    "categorical": _categorical,
    "bernoulli": _bernoulli,
    "poisson": _poisson,
}


def _multinomial(draw: _Draw) -> list[_Simulated]:
    """Correlated words come from a Dirichlet for each document, and tails from its length."""
    shares = special.softmax(draw.effects(draw.knobs.columns), axis=1)
    own = shares[draw.y]
    if correlation := min(draw.knobs.correlation, 0.95):
        own = draw.rows.gamma(own * (1 / correlation - 1)) + 1e-300
        own /= own.sum(axis=1, keepdims=True)
    counts = draw.rows.multinomial(draw.rows.poisson(_WORDS * draw.bursts()), own)
    pairs = zip(counts.T, shares.T, strict=True)
    return [(values.astype(float), {("probability", None): share}) for values, share in pairs]


def simulate(kind: str, knobs: Knobs) -> Simulation:
    """Rows of one family's columns, or of several in turn where `kind` is "mixed"."""
    parameters, rng = np.random.default_rng(knobs.seed).spawn(2)
    prior = np.geomspace(knobs.imbalance, 1, knobs.classes)
    prior /= prior.sum()
    y = rng.choice(knobs.classes, knobs.rows, p=prior)
    names = _names("x", knobs.columns)
    families = {
        n: _MIXED[i % len(_MIXED)] if kind == "mixed" else kind for i, n in enumerate(names)
    }
    shared = _Draw(knobs, parameters, rng, y, rng.standard_normal(knobs.rows))

    def column(family: str) -> _Simulated:
        own = np.sqrt(1 - knobs.correlation) * rng.standard_normal(knobs.rows)
        noise = np.sqrt(knobs.correlation) * shared.noise + own
        return _COLUMNS[family](shared._replace(noise=noise))

    made = _multinomial(shared) if kind == "multinomial" else list(map(column, families.values()))
    frame = pd.DataFrame({name: values for name, (values, _) in zip(names, made, strict=True)})
    if knobs.missing:
        frame = frame.mask(rng.random(frame.shape) < knobs.missing)
    classes = _names("c", knobs.classes)
    frame[TARGET] = pd.Categorical.from_codes(y, classes)
    stated: dict[str, _Truth] = {TARGET: {("probability", None): prior}}
    stated |= {name: truth for name, (_, truth) in zip(names, made, strict=True)}
    records = [
        (name, parameter, level, label, value)
        for name, truth in stated.items()
        for (parameter, level), values in truth.items()
        for label, value in zip(classes, values, strict=True)
    ]
    truth = pd.DataFrame(records, columns=["column", "parameter", "level", "class", "value"])
    return Simulation(frame, families, truth)


def _names(prefix: str, count: int) -> list[str]:
    """Numbered so that they sort in order."""
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]
