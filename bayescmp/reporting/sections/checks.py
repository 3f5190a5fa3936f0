"""Whether the sampler did its job, and whether the model suits the data."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayescmp.reporting.answer.sampler import fits_of, worst_fits
from bayescmp.reporting.document import Block, Figure, Paragraph, Problem, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.looks import BAYESIAN, other_looks
from bayescmp.reporting.tables import cut, plus_minus, tabulate
from bayescmp.reporting.views import Case, StudyView
from bayescmp.reporting.wording import apart, count, counted, fixed, p_value, significant, top
from bayescmp.sampling.diagnostics import LEAST_ESS, MOST_R_HAT

_MOST_ROWS = 8
_MOST_DOTS = 300
_MOST_SAMPLERS = 60


def of_one(case: Case) -> list[Section]:
    parts = _diagnostics, _ranks, _against_exact, _calibration, _psis, _predictive, _dependence
    return section("Checks", case, *parts)


def of_many(study: StudyView) -> list[Section]:
    return section("Checks", study, _diagnostics)


def _diagnostics(subject: Case | StudyView) -> Iterator[Block]:
    if (fits := fits_of(subject)).empty:
        return
    many = fits["dataset"].nunique() > 1
    worst = worst_fits(fits, ["dataset", "method"])
    worst = worst.sort_values("failed", key=lambda x: x == 0, kind="stable")
    shown = worst.head(_MOST_SAMPLERS)
    for row in shown[shown["failed"] > 0].head(5).itertuples():
        yield Problem(
            f"{row.method} failed a check in {row.failed} of {counted(row.fits, 'fit')}"
            f"{f' on {row.dataset}' if many else ''}. {row.problems}"
        )
    yield tabulate(
        "sampler",
        "The worst value of each diagnostic over every fit and parameter. A fit passes with no "
        f"divergences, an R-hat under {MOST_R_HAT} and effective sample sizes (ESS) of "
        f"{LEAST_ESS} or more.{cut(shown, worst)}",
        fits,
        ({"Dataset": shown["dataset"]} if many else {})
        | {"Method": shown["method"], "Sampler": shown["sampler"].str.replace("nuts", "NUTS")},
        {
            "Parameters": map(count, shown["parameters"]),
            "R-hat": map(fixed, shown["r_hat"]),
            "Bulk ESS": map(count, shown["ess_bulk"].round()),
            "Tail ESS": map(count, shown["ess_tail"].round()),
            "Divergences": map(count, shown["divergences"]),
            "Fits passed": [f"{x.fits - x.failed} of {x.fits}" for x in shown.itertuples()],
        },
        {"In closed form": shown["closed_form"]},
    )


def _ranks(case: Case) -> Iterator[Block]:
    for label, rows in _by_method(case, "ranks"):
        chains = "chain " + rows["chain"].astype(str)
        yield Figure(
            f"ranks-{label}",
            f"Rank plots of {label}'s worst-mixing parameters. Chains that have mixed stay about "
            "level with the dashed line.",
            partial(
                charts.curves,
                rows.assign(panel=rows["name"], series=chains, x=rows["bin"], y=rows["count"]),
                {
                    x: look._replace(marker="", dashes="-")
                    for x, look in other_looks(chains).items()
                },
                "Rank among all the draws, in bins",
                "Draws",
                guide=rows["expected"].mean(),
                ylim=(0, max(2 * rows["expected"].max(), 1.05 * rows["count"].max())),
                steps=True,
            ),
        )


def _by_method(case: Case, name: str) -> list[tuple[str, pd.DataFrame]]:
    table = case.table(name)
    groups = table.groupby("method", sort=False) if len(table) else ()
    return [(str(label), rows) for label, rows in groups]


def _against_exact(case: Case) -> Iterator[Block]:
    for label, rows in _by_method(case, "sampled"):
        x, y = (rows["mean"] - rows["exact_mean"]) / rows["exact_sd"], rows["sd"] / rows["exact_sd"]
        rows = rows.assign(x=x, y=y, series=label)[np.isfinite(x + y)]
        if len(rows):
            shown = rows.loc[np.hypot(rows["x"], rows["y"] - 1).nlargest(_MOST_DOTS).index]
            which = top(len(shown), len(rows), "parameter", "parameters", "worst")
            yield Figure(
                f"{label}-against-exact",
                f"Sampled against exact posterior, for {which}. A perfect sampler would "
                "put every point at (0, 1).",
                partial(
                    charts.curves,
                    shown[["series", "x", "y"]],
                    {label: case.study.looks[label]._replace(dashes="none")},
                    "Error in the mean, in posterior standard deviations",
                    "Sampled sd / exact sd",
                    guide=1.0,
                ),
            )


def _calibration(case: Case) -> Iterator[Block]:
    if (tests := case.table("calibration")).empty:
        return
    tests = tests.sort_values("p_value", kind="stable")
    shown, rows = tests.head(_MOST_ROWS), case.table("calibration_ranks")
    rows = rows[rows["name"].isin(tests["name"].head(4))]
    yield Figure(
        "calibration-ranks",
        "Simulation-based calibration of the least uniform parameters. A correct sampler leaves "
        "the true value's rank about level with the dashed line.",
        partial(
            charts.curves,
            rows.assign(panel=rows["name"], series="", x=rows["bin"], y=rows["count"]),
            {"": BAYESIAN._replace(marker="")},
            "Rank of the true value among the draws, in bins",
            "Simulations",
            guide=rows["expected"].mean(),
            ylim=(0, 1.1 * rows["count"].max()),
            steps=True,
        ),
    )
    yield tabulate(
        "calibration",
        "Simulation-based calibration: the test that the true value's rank is uniform, smallest "
        f"p-value first.{_of_naive(case)}{cut(shown, tests)}",
        tests,
        {"Parameter": shown["name"]},
        {"p-value": map(p_value, shown["p_value"])},
    )


def _psis(case: Case) -> Iterator[Block]:
    if len(table := case.table("psis")):
        closed_form = table["exact_elpd"].notna().any()
        exact = {"Exact": plus_minus(table, "exact_elpd", "exact_se", 1)} if closed_form else {}
        beside = ", beside its exact value" if closed_form else ""
        yield tabulate(
            "psis",
            f"Leave-one-out ELPD estimated from the draws (PSIS){beside}. The "
            "estimate is unreliable for rows with a high Pareto k.",
            table,
            {"Method": table["method"]},
            {
                "PSIS": plus_minus(table, "elpd", "se", 1),
                **exact,
                "Largest k": [fixed(k, 2) for k in table["max_k"]],
                "Rows with high k": [f"{x.high_k:,} of {x.rows:,}" for x in table.itertuples()],
            },
        )


def _predictive(case: Case) -> Iterator[Block]:
    if (table := case.table("checks")).empty:
        return
    table = table.sort_values("p_value", kind="stable")
    shown, level = table.head(_MOST_ROWS), case.study.level
    outside = (table["observed"] < table["posterior_lower"]) | (
        table["observed"] > table["posterior_upper"]
    )
    yield Paragraph(
        f"Could the model have produced these data? In {outside.sum():,} of "
        f"{counted(len(table), 'check')}, the observed statistic lies outside the {level} range of "
        f"data simulated from the posterior.{_of_naive(case)}"
    )
    prior = shown[["prior_lower", "prior_upper"]].to_numpy().tolist()
    ends = shown[["observed", "posterior_lower", "posterior_upper"]].to_numpy().tolist()
    posterior = list(map(significant, ends))
    yield tabulate(
        "predictive-checks",
        f"Prior and posterior predictive checks, worst fit first.{cut(shown, table)}",
        table,
        {name.title(): shown[name] for name in ("column", "class", "statistic")},
        {
            "Observed": [observed for observed, _, _ in posterior],
            "Prior range": [" to ".join(significant(ends)) for ends in prior],
            "Posterior range": [f"{low} to {high}" for _, low, high in posterior],
            "p-value": map(p_value, shown["p_value"]),
        },
    )


def _of_naive(case: Case) -> str:
    structured = len(case.study.table("structure")) > 0
    return " These checks are of naive Bayes, whatever the structure." if structured else ""


def _dependence(case: Case) -> Iterator[Block]:
    if len(table := case.table("dependence")):
        shown = table.head(5)
        yield tabulate(
            "dependence",
            "The pairs of columns that depend most on each other within a class, from 0 to 1. "
            "Naive Bayes counts their shared evidence twice. The method stacked models such pairs, "
            "as does the setting structure: try --set structure=tan, or sweep with --grid "
            f"structure=naive,tan,aode,lda,qda.{cut(shown, table)}",
            table,
            {"Column": shown["first"], "With": shown["second"]},
            {
                "Strength": apart(shown["strength"], 2),
                "p-value": map(p_value, shown["p_value"]),
            },
        )
