"""Whether the sampler can be trusted, from the diagnostics of every fit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.analysis.agreement import distances
from bayescmp.reporting.views import Case, StudyView
from bayescmp.reporting.wording import counted, fixed, joined, number
from bayescmp.sampling.diagnostics import Diagnostics

_OTHER_SAMPLERS = {
    "direct": "drew directly from the conjugate posterior",
    "gibbs": "drew by Gibbs sampling",
    "metropolis": "drew the priors' own parameters by independence Metropolis",
}


def fits_of(subject: Case | StudyView) -> pd.DataFrame:
    """One row for each sampled fit: to a training set, or to all the rows."""
    fits = pd.concat([subject.results.table(name) for name in ("diagnostics", "sampler")])
    fits = _whole(fits)
    # A cell stands at every value of a swept key that does not affect it.
    return fits.drop_duplicates(fits.columns.difference(subject.results.swept))


def _whole(fits: pd.DataFrame) -> pd.DataFrame:
    """With the diagnostics that earlier results lack."""
    return fits.assign(**{name: fits.get(name, np.nan) for name in ("undrawn_share", "swapped")})


def worst_fits(fits: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """By group: each diagnostic's worst, its `problems`, and how many `fits` have `failed`."""
    groups = _whole(fits).assign(fits=1, failed=fits["problems"] != "").groupby(by, sort=False)
    worst = groups.agg(
        dict.fromkeys(["sampler", "closed_form"], "first")
        | dict.fromkeys(["parameters", "r_hat", "undrawn_share", "swapped"], "max")
        | dict.fromkeys(["ess_bulk", "ess_tail"], "min")
        | dict.fromkeys(["draws", "divergences", "fits", "failed"], "sum")
    )
    rows = worst[list(Diagnostics._fields)].itertuples(index=False)
    return worst.assign(problems=[" ".join(Diagnostics(*x).problems) for x in rows]).reset_index()


def in_short(study: StudyView) -> Iterator[str]:
    """For a study that has nothing else to tell."""
    if len(fits := fits_of(study)):
        failed, total = (fits["problems"] != "").sum(), counted(len(fits), "fit")
        yield f"The sampler passed its checks in {len(fits) - failed} of {total}."


def trust(subject: Case | StudyView) -> Iterator[str]:
    if (fits := fits_of(subject)).empty:
        return
    worst = worst_fits(fits, ["method"])
    for row in worst[worst["failed"] > 0].itertuples():
        yield (
            f"Treat {row.method} with caution: its sampler failed a check in {row.failed} of "
            f"{counted(row.fits, 'fit')}. {row.problems}"
        )
    if len(sound := worst[worst["failed"] == 0]):
        ess = sound[["ess_bulk", "ess_tail"]].min(axis=None)
        yield (
            f"The sampler can be trusted for {joined(sound['method'])} "
            f"({counted(sound['fits'].sum(), 'fit')}: no divergences, R-hat at most "
            f"{fixed(sound['r_hat'].max())}, effective sample size at least {ess:,.0f})."
            f"{_direct(fits)}{_undrawn(fits)}"
            f"{_against_exact(subject) if isinstance(subject, Case) else ''}"
        )


def _direct(fits: pd.DataFrame) -> str:
    used = fits["sampler"].value_counts()
    return "".join(
        f" {'All' if used[name] == len(fits) else f'{used[name]} of them'} {how}, not by NUTS."
        for name, how in _OTHER_SAMPLERS.items()
        if name in used
    )


def _undrawn(fits: pd.DataFrame) -> str:
    if not (share := fits["undrawn_share"].max()) > 0:
        return ""
    given = ", given each draw of the labels" if (fits["sampler"] == "gibbs").any() else ""
    return (
        f" Up to {share:.1%} of the parameters were too many to sample, and are in closed form"
        f"{given}."
    )


def _against_exact(case: Case) -> str:
    """Only a pair with the same settings shares a posterior."""
    described = case.study.described
    label_of = {case.study.methods[label]: label for label in case.runs}
    sampled, exact = label_of.get("pymc"), label_of.get("exact")
    if not (sampled and exact) or _prior(described[sampled]) != _prior(described[exact]):
        return ""
    if sampled in set(case.table("unlabelled").get("method", ())):
        return ""  # it trained on more rows
    if described[sampled]["description"] or described[exact]["description"]:
        return ""  # an estimator that the user made has a prior of its own
    apart = distances({label: case.runs[label] for label in (sampled, exact)})["mean"].iloc[0]
    size = "less than 0.0001" if apart < 1e-4 else number(apart, 1)
    return f" On average, {sampled}'s probabilities differ from {exact}'s by {size}."


def _prior(method: Mapping[str, Any]) -> dict[str, object]:
    return {key: value for key, value in method["settings"].items() if "prior" in key}
