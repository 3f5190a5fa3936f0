"""Whether the sampler can be trusted."""

import warnings

import numpy as np
import pandas as pd

from bayescmp.analysis.elpd import total_elpd
from bayescmp.data.columns import at_most
from bayescmp.evaluation.listing import size
from bayescmp.evaluation.pointwise import pointwise_refusal, with_log_likelihood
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
    if not context.method.can(Ability.FROM_STATISTICS):
        return Output(tables)
    if context.fits_unlabelled:
        note = (
            "With rows that have no label, there is no exact posterior to check the draws against."
        )
        return Output(tables, notes=(note,) if context.scored else ())
    if any(part.is_conjugate for part in model.fitted.parts):
        tables["sampled"] = against_exact(model)
    return Output(tables, notes=context.left_out("The check against the exact posterior"))


def psis(context: Context) -> Output:
    """ArviZ's estimate of leave-one-out from the draws, beside the exact value, on the same rows.

    psis: elpd, se, exact_elpd, exact_se, rows, max_k, high_k
    pareto_k: row, k, elpd, exact_elpd

    The exact values are NaN where a family has no closed form.
    """
    from arviz_stats import loo

    if context.fits_unlabelled:
        return Output(notes=("There is no PSIS estimate for a fit to rows without a label.",))
    model, total = context.model, len(context.dataset.y)
    reason = no_leave_one_out(context)
    closed_form = not context.sampled_families
    if not closed_form and context.dataset.groups is None and model.fitted.schema.mergeable:
        reason = None
    reason = reason or pointwise_refusal(model.fitted)
    if reason or model.diagnostics_.undrawn_share:
        reason = reason or "the model is too large to keep the draws of every parameter."
        return Output(notes=(f"There is no PSIS estimate: {reason}",))
    checked = model.diagnostics_
    if checked.draws < 100:
        return Output(notes=("There is no PSIS estimate: it needs at least 100 draws.",))
    most = np.clip(MOST_DENSITIES // (checked.draws * max(size(model.fitted), 1)), 20, MOST_ROWS)
    rows = at_most(np.arange(total), most, context.seed)
    piece = context.dataset.take(rows)
    tree = with_log_likelihood(model, piece, piece.y)
    with warnings.catch_warnings(action="ignore"):  # of high Pareto k, which the table shows
        found = loo(tree, pointwise=True, reff=min(checked.ess_bulk / checked.draws, 1.0))
    k, sampled = found.pareto_k.to_numpy(), found.elpd_i.to_numpy()
    exact = left_out(context)[rows] if closed_form else np.full(len(rows), np.nan)
    totals = *total_elpd(sampled), *total_elpd(exact), len(rows), k.max(), (k > found.good_k).sum()
    names = ["elpd", "se", "exact_elpd", "exact_se", "rows", "max_k", "high_k"]
    tables = {
        "psis": pd.DataFrame([totals], columns=names),
        "pareto_k": pd.DataFrame({"row": rows, "k": k, "elpd": sampled, "exact_elpd": exact}),
    }
    sums = "and the exact value beside it sum" if closed_form else "sums"
    note = f"PSIS {sums} over a random {len(rows):,} of the rows."
    return Output(tables, notes=(note,) if len(rows) < total else ())


def calibration(context: Context) -> Output:
    """Simulation-based calibration of `pymc`.

    calibration: name, p_value
    calibration_ranks: name, bin, count, expected
    """
    notes = context.left_out("Simulation-based calibration")
    if context.all_sampled:
        return Output(notes=notes)
    prior, options = context.estimator().prior, context.options("calibration")
    tests, ranks = calibrate(context.dataset, prior, seed=context.seed, **options)
    return Output({"calibration": tests, "calibration_ranks": ranks}, notes=notes)
