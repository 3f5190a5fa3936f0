"""A Bayesian fit and its rows as a DataTree with every group that ArviZ reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayescmp.data.dataset import Dataset
from bayescmp.errors import UserError, check_number
from bayescmp.evaluation.pointwise import class_codes, joint_log_likelihood, pointwise_refusal
from bayescmp.evaluation.replicates import Replicates, cells_per_row, with_integers
from bayescmp.families.base import Arrays, mapped
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.posterior import BayesianFit
from bayescmp.sampling.sample import Sample
from bayescmp.sampling.trees import to_tree

MOST_VALUES = 2**24  # draws x parameters, and draws x rows; beyond it the draws are thinned
LEAST_DRAWS = 400  # that thinning must leave
_PRIOR_DRAWS = 1000
_LEAST_COPIES = 100  # of the rows, in each predictive group
_USUAL_CELLS, _MOST_CELLS, _MOST_SIMULATED = 2**23, 2**24, 2**27  # of such a group


def to_arviz(model: BayesianNB, X: Any, y: Any = None, seed: int = 0) -> xr.DataTree:
    """`posterior_` with the prior, both predictives, the data, the log likelihood and log prior.

    `X` and `y`, or a `Dataset`, are the rows that the model was fitted to.
    """
    if not isinstance(model, BayesianNB):
        raise UserError(f"to_arviz takes a BayesianNB, not a {type(model).__name__}.")
    model.require_labels("to_arviz")
    check_number("seed", seed, 0, 2**63)
    from bayescmp.sampling.prior_groups import draw_prior, log_prior

    fit, design, rng = model.fitted, model.encode(X), np.random.default_rng(seed)
    codes = class_codes(model, X.y if y is None and isinstance(X, Dataset) else y, design.rows)
    if not np.array_equal(np.bincount(codes, minlength=len(model.classes_)), fit.statistics.rows):
        raise UserError(
            "to_arviz needs the very rows that the model was fitted to, with no weights. "
            "For some of them, use with_log_likelihood."
        )
    chains, kept = fit.sampling.chains, _kept_draws(fit, design.rows)
    sample = _whole_sample(fit, kept, rng)
    tree = to_tree(sample, fit.parts, model.classes_, chains)
    if not tree["posterior"].data_vars:
        raise UserError("This model has no parameters: its class prior is fixed, with no column.")
    posterior, pymc_model = tree["posterior"].to_dataset(), model.model_
    prior = draw_prior(pymc_model, min(len(kept), _PRIOR_DRAWS), seed)
    groups = {
        "prior": prior[[name for name in posterior.data_vars if name in prior]],
        "log_prior": log_prior(pymc_model, posterior),
    }
    if not pointwise_refusal(fit):
        groups["log_likelihood"] = joint_log_likelihood(
            fit, sample.points, design, codes, posterior
        )
    copies, rows = _predictive_size(fit, design.rows, rng)
    replicates = Replicates(fit, design, codes, rows)
    before = model.with_posterior(xr.DataTree.from_dict({"posterior": prior})).fitted
    prior_points = before.points(np.arange(prior.sizes["draw"]), rng)
    by_row = {
        "observed_data": replicates.observed(),
        "posterior_predictive": replicates.simulated(*_few(sample.points, posterior, copies), rng),
        "prior_predictive": replicates.simulated(*_few(prior_points, prior, copies), rng),
    }
    for name, group in (groups | with_integers(by_row)).items():
        tree[name] = group
    return tree


def _kept_draws(fit: BayesianFit, rows: int) -> np.ndarray:
    """All of them, or as many from each chain as there is room for."""
    parameters = sum(part.size for part in fit.parts)
    room = MOST_VALUES // max(rows, parameters)
    if room < LEAST_DRAWS:
        raise UserError(
            f"to_arviz is limited to {MOST_VALUES // LEAST_DRAWS:,} rows and as many parameters, "
            f"and this model has {rows:,} and {parameters:,}. Fit to fewer rows, or raise min_df; "
            "posterior_ and leave_one_out have no such limit."
        )
    if fit.sampling.total < _LEAST_COPIES:
        raise UserError(f"to_arviz needs at least {_LEAST_COPIES} draws in all.")
    return _spaced(fit.sampling.chains, fit.sampling.draws, room).ravel()


def _spaced(chains: int, draws: int, most: int) -> np.ndarray:
    """(chains, fewer draws) positions, evenly along each chain, of `most` in all."""
    each = int(np.clip(most // chains, 1, draws))
    return draws * np.arange(chains)[:, None] + np.arange(each) * draws // each


def _whole_sample(fit: BayesianFit, kept: np.ndarray, rng: np.random.Generator) -> Sample:
    """The draws of `posterior_`, joined by those of any parameters that it has no room for."""
    sample = fit.sample
    drawn = fit.with_sample(sample, fit.sampling.chains)
    return sample._replace(
        slots=[np.arange(part.shape[1]) for part in fit.parts],
        points=(fit if drawn.diagnostics.undrawn_share else drawn).points(kept, rng),
        hyper=[None if each is None else each[:, kept] for each in sample.hyper],
        statistics={name: each[kept] for name, each in sample.statistics.items()},
    )


def _predictive_size(
    fit: BayesianFit, rows: int, rng: np.random.Generator
) -> tuple[int, np.ndarray]:
    """How many copies to simulate, and of which rows. Fewer copies come before fewer rows."""
    cells, variables = cells_per_row(fit), 1 + sum(block.terms for block in fit.schema.blocks)
    copies = max(_USUAL_CELLS // (rows * cells), _LEAST_COPIES)
    most = max(min(_MOST_CELLS // variables, _MOST_SIMULATED // cells) // copies, 1)
    return copies, np.sort(rng.permutation(rows)[:most])


def _few(
    points: Sequence[Arrays], group: xr.Dataset, most: int
) -> tuple[list[Arrays], dict[str, np.ndarray]]:
    """Some of a group's draws, and their chains and numbers."""
    kept = _spaced(group.sizes["chain"], group.sizes["draw"], most)
    some = [mapped(point, lambda each: each[kept.ravel()]) for point in points]
    return some, {"chain": np.arange(len(kept)), "draw": kept[0]}
