"""Whether the sampler can be trusted."""

import warnings

import numpy as np
import pandas as pd

from bayescmp.analysis.elpd import total_elpd
from bayescmp.evaluation.listing import size
from bayescmp.evaluation.narrowing import at_most, some_rows
from bayescmp.evaluation.pointwise import with_log_likelihood
from bayescmp.evaluation.sampler import against_exact, calibrate, rank_histograms
from bayescmp.methods.base import Ability
from bayescmp.runner.analyses.accuracy import diagnosed, left_out, no_leave_one_out
from bayescmp.runner.analyses.base import Context, Output

MOST_ROWS = 400
MOST_DENSITIES = 200_000_000  # rows x draws x parameters


def sampler(context: Context) -> Output:
    """One fit to all the rows.

    sampler: the fields of `Diagnostics`, problems
    ranks: name, chain, bin, count, expected
    sampled (where the posterior has a closed form): the columns of `against_exact`
    """
    model = context.model
    tables = {"sampler": diagnosed([model.diagnostics_]), "ranks": rank_histograms(model)}
    conjugate = context.method.can(Ability.FROM_STATISTICS)
    return Output(tables | {"sampled": against_exact(model)} if conjugate else tables)


def psis(context: Context) -> Output:
    """ArviZ's estimate of leave-one-out from the draws, beside the exact value, on the same rows.

    psis: elpd, se, exact_elpd, exact_se, rows, max_k, high_k
    pareto_k: row, k, elpd, exact_elpd
    """
    from arviz_stats import loo

    model, total = context.model, len(context.dataset.y)
    reason = no_leave_one_out(context)
    if reason or model.diagnostics_.undrawn_share:
        reason = reason or "the model is too large to keep the draws of every parameter."
        return Output(notes=(f"There is no PSIS estimate: {reason}",))
    checked = model.diagnostics_
    if checked.draws < 100:
        return Output(notes=("There is no PSIS estimate: it needs at least 100 draws.",))
    most = np.clip(MOST_DENSITIES // (checked.draws * max(size(model.fitted), 1)), 20, MOST_ROWS)
    rows = at_most(np.arange(total), most, context.seed)
    piece = some_rows(context.dataset, rows)
    tree = with_log_likelihood(model, piece, piece.y)
    with warnings.catch_warnings(action="ignore"):  # of high Pareto k, which the table shows
        found = loo(tree, pointwise=True, reff=min(checked.ess_bulk / checked.draws, 1.0))
    k, sampled, exact = found.pareto_k.to_numpy(), found.elpd_i.to_numpy(), left_out(context)[rows]
    totals = *total_elpd(sampled), *total_elpd(exact), len(rows), k.max(), (k > found.good_k).sum()
    names = ["elpd", "se", "exact_elpd", "exact_se", "rows", "max_k", "high_k"]
    tables = {
        "psis": pd.DataFrame([totals], columns=names),
        "pareto_k": pd.DataFrame({"row": rows, "k": k, "elpd": sampled, "exact_elpd": exact}),
    }
    note = f"PSIS and the exact value beside it sum over a random {len(rows):,} of the rows."
    return Output(tables, notes=(note,) if len(rows) < total else ())


def calibration(context: Context) -> Output:
    """Simulation-based calibration of `pymc`.

    calibration: name, p_value
    calibration_ranks: name, bin, count, expected
    """
    prior, options = context.estimator().prior, context.options("calibration")
    tests, ranks = calibrate(context.dataset, prior, seed=context.seed, **options)
    return Output({"calibration": tests, "calibration_ranks": ranks})
