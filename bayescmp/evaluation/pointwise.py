"""A sampled fit as ArviZ's `loo` and `compare` need it, with log p(y | x, θ) for each row.

The model is generative, so leaving row i out divides the posterior by the joint p(xᵢ, yᵢ | θ). But
predicting yᵢ then conditions on xᵢ, which multiplies p(xᵢ | θ) back in. The importance ratio is
therefore 1 / p(yᵢ | xᵢ, θ), and PSIS on these values estimates p(yᵢ | xᵢ, the other rows): the
quantity that `leave_one_out` gives exactly. They differ only in that a prior scaled to the data,
and the levels seen, are here those of all the rows.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayescmp.errors import UserError
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.draws import Draws
from bayescmp.models.labels import encode_labels

if TYPE_CHECKING:
    import xarray as xr

# A row that is certain under every draw has equal ratios, whose tail ArviZ refuses to fit.
_JITTER = 1e-7


def with_log_likelihood(model: BayesianNB, X: Any, y: Any) -> "xr.DataTree":
    """`model.posterior_` with a `log_likelihood` group for X and y, some or all of its own rows."""
    import xarray as xr

    if not isinstance(model, BayesianNB):
        raise UserError("Only a BayesianNB has a pointwise log-likelihood. Use leave_one_out.")
    sampling = model.fitted.sampling
    fit = model.fitted.with_sample(model.fitted.sample, sampling.chains)
    if fit.diagnostics.undrawn_share:
        raise UserError(
            "This model is too large to keep every draw. Use leave_one_out: it is exact."
        )
    design = model.encode(X)
    classes, codes = encode_labels(y, design.rows, model.classes_)
    if len(classes) > len(model.classes_):
        raise UserError("y holds classes that the model was not fitted to.")
    values = np.random.default_rng(0).uniform(-_JITTER, 0, (sampling.total, design.rows))
    for rows, logs in Draws(fit, count=sampling.total).log_probs(design):
        values[:, rows] += logs[np.arange(len(rows)), codes[rows]].T
    tree = model.posterior_
    pointwise = ("chain", "draw", "row"), values.reshape(sampling.chains, sampling.draws, -1)
    coords = {name: tree["posterior"][name] for name in ("chain", "draw")}
    tree["log_likelihood"] = xr.Dataset({"y": pointwise}, coords | {"row": range(design.rows)})
    return tree
