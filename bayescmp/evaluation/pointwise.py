"""A sampled fit as ArviZ's `loo` and `compare` need it, with log p(y | x, θ) for each row.

The model is generative, so leaving row i out divides the posterior by the joint p(xᵢ, yᵢ | θ). But
predicting yᵢ then conditions on xᵢ, which multiplies p(xᵢ | θ) back in. The importance ratio is
therefore 1 / p(yᵢ | xᵢ, θ), and PSIS on these values estimates p(yᵢ | xᵢ, the other rows): the
quantity that `leave_one_out` gives exactly. They differ only in that a prior scaled to the data,
and the levels seen, are here those of all the rows.
"""

import warnings
from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayescmp.data.columns import chunks
from bayescmp.errors import UserError
from bayescmp.families.aode import Aode
from bayescmp.families.base import Arrays, mapped
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.design import Design
from bayescmp.models.draws import Draws, joint_by_draw
from bayescmp.models.fit import Fit
from bayescmp.models.labels import encode_labels

if TYPE_CHECKING:
    import xarray as xr

# A row that is certain under every draw has equal ratios, whose tail ArviZ refuses to fit.
_JITTER = 1e-7


def with_log_likelihood(model: BayesianNB, X: Any, y: Any) -> "xr.DataTree":
    """`model.posterior_` with a `log_likelihood` group for X and y, some or all of its own rows."""
    if not isinstance(model, BayesianNB):
        raise UserError("Only a BayesianNB has a pointwise log-likelihood. Use leave_one_out.")
    model.require_labels("with_log_likelihood")
    if reason := pointwise_refusal(model.fitted):
        raise UserError(f"There is no pointwise log-likelihood: {reason} Use leave_one_out.")
    sampling = model.fitted.sampling
    fit = model.fitted.with_sample(model.fitted.sample, sampling.chains)
    if fit.diagnostics.undrawn_share:
        raise UserError(
            "This model is too large to keep every draw. Use leave_one_out: it is exact."
        )
    design = model.encode(X)
    codes = class_codes(model, y, design.rows)
    values = np.random.default_rng(0).uniform(-_JITTER, 0, (sampling.total, design.rows))
    for rows, logs in Draws(fit, count=sampling.total).log_probs(design):
        values[:, rows] += logs[np.arange(len(rows)), codes[rows]].T
    tree = model.posterior_
    tree["log_likelihood"] = _group(values, tree["posterior"].to_dataset())
    return tree


def pointwise_refusal(fit: Fit) -> str | None:
    """Why importance sampling cannot leave a row out of this fit, if it cannot."""
    if any(isinstance(block, Aode) for block in fit.schema.blocks):
        return "under aode each parent's model has a posterior, but their average has none."
    return None


def class_codes(model: BayesianNB, y: Any, rows: int) -> np.ndarray:
    classes, codes = encode_labels(y, rows, model.classes_)
    if len(classes) > len(model.classes_):
        raise UserError("y holds classes that the model was not fitted to.")
    return codes


def joint_log_likelihood(
    fit: Fit, points: Sequence[Arrays], design: Design, y: np.ndarray, posterior: "xr.Dataset"
) -> "xr.Dataset":
    """log p(xᵢ, yᵢ | θ) − log p(xᵢ | the other rows), which serves power-scaling and `loo` alike.

    Power-scaling needs the likelihood that made the posterior, which is the joint, and is blind to
    a constant for each row. With this one, `loo`'s p(xᵢ, yᵢ | the others) becomes the classifier's
    p(yᵢ | xᵢ, the others). The constant is the ratio of PSIS's estimates of those two.
    """
    draws, rng = len(points[0][0]), np.random.default_rng(0)
    values, efficiency = np.empty((draws, design.rows)), _efficiency(posterior)
    parameters = sum(part.size for part in fit.parts)
    for rows in chunks(design.rows, draws / 8):
        held = design.take(np.arange(rows.start, rows.stop)).held()
        joint, given_x = values[:, rows], np.empty((draws, held.rows))
        for some in chunks(draws, parameters + held.rows * len(fit.schema.classes)):
            batch = [mapped(point, itemgetter(some)) for point in points]
            by_class = joint_by_draw(fit, batch, held)
            joint[some] = by_class[np.arange(held.rows), :, y[rows]].T
            if not np.isfinite(joint[some]).all():
                raise UserError("Some draws give a row no probability, so it has no likelihood.")
            given_x[some] = joint[some] - special.logsumexp(by_class, axis=2).T
        jitter = rng.uniform(-_JITTER, 0, joint.shape)
        joint += jitter
        joint += _loo(given_x + jitter, posterior, efficiency) - _loo(joint, posterior, efficiency)
    return _group(values, posterior)


def _efficiency(posterior: "xr.Dataset") -> float:
    """The relative efficiency that `az.loo` works out for itself."""
    from arviz_stats import ess

    if posterior.sizes["chain"] == 1:
        return 1.0
    sizes = ess(posterior, method="mean", relative=True).data_vars.values()
    return float(np.hstack([each.to_numpy().ravel() for each in sizes]).mean())


def _loo(values: np.ndarray, posterior: "xr.Dataset", efficiency: float) -> np.ndarray:
    import xarray as xr
    from arviz_stats import loo

    tree = xr.DataTree.from_dict({"log_likelihood": _group(values, posterior)})
    with warnings.catch_warnings(action="ignore"):  # the user's own `loo` gives them
        return loo(tree, pointwise=True, reff=efficiency).elpd_i.to_numpy()


def _group(values: np.ndarray, posterior: "xr.Dataset") -> "xr.Dataset":
    """From (draws, rows)."""
    import xarray as xr

    coords = {name: posterior[name] for name in ("chain", "draw")}
    pointwise = (*coords, "row"), values.reshape(posterior.sizes["chain"], -1, values.shape[1])
    return xr.Dataset({"y": pointwise}, coords | {"row": range(values.shape[1])})
