"""How much a row's prediction hangs on the parameters, by the posterior and by the bootstrap."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayescmp.data.dataset import Dataset
from bayescmp.errors import check_number
from bayescmp.models.base import NaiveBayes
from bayescmp.models.batch import Batch, table_of
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.design import Design
from bayescmp.models.draws import Draws
from bayescmp.models.summaries import tails

if TYPE_CHECKING:
    import xarray as xr


def entropy_split(
    model: BayesianNB, X: Any, draws: int = 200, level: float = 0.95, seed: int = 0
) -> pd.DataFrame:
    """For each row of X, how p(class | x, θ) varies over draws θ from the posterior.

    Columns: the model's `predicted` class, its `probability`, and that probability's `lower` and
    `upper` quantiles over the draws; the `entropy` of the draws' mean, in nats; `noise_entropy`,
    their mean entropy, which more data would not remove; and `parameter_entropy`, the rest.
    """
    check_number("draws", draws, 2)
    fit, design = model.fitted, model.encode(X)
    predictive = fit.predictor.predict(design, logs=False)[0]
    predicted = predictive.argmax(axis=1)
    entropy, noise, lower, upper = np.empty((4, design.rows))
    for rows, logs in Draws(fit, seed, int(draws)).log_probs(design):
        prob = np.exp(logs)
        noise[rows] = special.entr(prob).sum(axis=1).mean(axis=1)
        entropy[rows] = np.maximum(special.entr(prob.mean(axis=2)).sum(axis=1), noise[rows])
        chances = prob[np.arange(len(rows)), predicted[rows]]
        lower[rows], upper[rows] = np.quantile(chances, tails(level), axis=1)
    return pd.DataFrame(
        {
            "predicted": fit.schema.classes[predicted],
            "probability": predictive.max(axis=1),
            "lower": lower,
            "upper": upper,
            "entropy": entropy,
            "noise_entropy": noise,
            "parameter_entropy": entropy - noise,
        }
    )


def bootstrap(
    model: NaiveBayes, X: Any, y: Any, new: Any, replicates: int = 200, seed: int = 0
) -> "xr.DataArray":
    """(replicate, row, class) probabilities for the rows `new`, refitting to resamples of X and y.

    X may be a `Dataset`, with y None. If it has groups, whole groups are resampled.
    """
    import xarray as xr

    check_number("replicates", replicates, 1)
    batch, rng = Batch.of(X, y, model.families), np.random.default_rng(seed)
    learnt = batch.design(model.declared)
    training = model.prepare(learnt.held())
    tested = model.prepare(Design.read(learnt.schema, table_of(new)).held())
    groups = X.groups if isinstance(X, Dataset) else None
    unit = (
        np.arange(len(batch.y))
        if groups is None
        else pd.factorize(groups, use_na_sentinel=False)[0]
    )
    units = unit.max() + 1
    prob = np.empty((replicates, tested.rows, len(batch.classes)))
    for replicate, out in enumerate(prob):
        copies = np.bincount(rng.integers(units, size=units), minlength=units)[unit]
        fit = model.train(training, batch.y, copies.astype(float), replicate)
        fit.predictor.predict(tested.following(fit.schema), logs=False, out=out)
    return xr.DataArray(prob, {"class": batch.classes}, ("replicate", "row", "class"))
