"""Draws from a PyMC model's prior, and its log density at a posterior's draws.

Each graph runs once, so it is interpreted: compiling it would take far longer than running it.
"""

from typing import cast

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.logprob.utils import local_remove_check_parameter
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph import rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out

from bayescmp.errors import UserError, listing

_LARGEST = 1e100
_INTERPRETED = pytensor.compile.Mode(linker="py", optimizer="None")


def draw_prior(model: pm.Model, draws: int, seed: int) -> xr.Dataset:
    """The free and derived variables, in one chain."""
    variables = model.unobserved_RVs
    try:
        with np.errstate(all="ignore"):
            drawn = pm.draw(variables, draws, random_seed=seed, mode=_INTERPRETED)
    except NotImplementedError as error:  # as for a flat prior
        raise UserError(f"The prior has no draws. {error}.") from None
    except np.linalg.LinAlgError:
        raise UserError(
            "The prior is so vague that it draws singular covariances. Raise its shape to 1."
        ) from None
    # A vague prior draws precisions of 0, and so means without bound.
    values = (np.nan_to_num(each, nan=_LARGEST).clip(-_LARGEST, _LARGEST) for each in drawn)
    return _labelled(model, {v.name: each[None] for v, each in zip(variables, values, strict=True)})


def log_prior(model: pm.Model, posterior: xr.Dataset) -> xr.Dataset:
    """What `pm.stats.compute_log_prior` gives, for all the draws at once."""
    model = remove_value_transforms(model)
    names = [variable.name for variable in model.free_RVs]
    if absent := [name for name in names if name not in posterior]:
        raise UserError(f"The posterior has no draws of {listing(absent)}, which model_ has.")
    logs = model.logp(vars=model.free_RVs, sum=False)
    # The checks of the parameters' ranges would be made one draw at a time.
    logs = rewrite_graph(logs, include=(), custom_rewrite=in2out(local_remove_check_parameter))
    draws = {
        model.rvs_to_values[model[name]]: pt.as_tensor(posterior[name].to_numpy()) for name in names
    }
    batched = vectorize_graph(cast(list[pt.TensorVariable], logs), draws)
    values = pytensor.function([], batched, mode=_INTERPRETED)()
    group = _labelled(model, dict(zip(names, values, strict=True)))
    return group.assign_coords(chain=posterior["chain"], draw=posterior["draw"])


def _labelled(model: pm.Model, values: dict[str, np.ndarray]) -> xr.Dataset:
    """From (chains, draws, ...) arrays. A Dirichlet's log density lacks its last dimension."""
    arrays = {
        name: (("chain", "draw", *model.named_vars_to_dims.get(name, ()))[: each.ndim], each)
        for name, each in values.items()
    }
    group = xr.Dataset(arrays)
    labels = {dim: model.coords.get(dim) or range(size) for dim, size in group.sizes.items()}
    return group.assign_coords({dim: np.array(each) for dim, each in labels.items()})
