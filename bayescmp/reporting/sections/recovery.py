"""Simulations from known parameters: how each school's estimates and intervals behave."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayescmp.reporting.answer.recovery import calibration, coverage, recoveries
from bayescmp.reporting.document import Block, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.looks import BAYESIAN, FREQUENTIST, METHOD_LOOKS
from bayescmp.reporting.tables import tabulate
from bayescmp.reporting.views import FEW_DATASETS, StudyView
from bayescmp.reporting.wording import apart, count, significant, visible

_TRUTHS = {"fixed": "at fixed parameters", "prior": "with parameters drawn from the prior"}
_ESTIMATES = {"MLE": FREQUENTIST, "posterior mean": BAYESIAN}
_MOST_ROWS = 40


def of_study(study: StudyView) -> list[Section]:
    return section("Coverage and recovery", study, _introduction, _findings, _smallest, _curves)


def _introduction(study: StudyView) -> Iterator[Block]:
    if len(study.table("recovery")):
        structured = len(study.table("structure")) > 0
        naive = " The model is naive Bayes, whatever the structure." if structured else ""
        yield Paragraph(
            "Data are simulated many times from known parameters. Coverage is how often an "
            f"interval holds the truth, and should be {study.level}. Confidence intervals aim for "
            "that at any fixed parameters; credible intervals, on average over the prior. Each "
            f"family is shown by its first column.{naive}"
        )


def _findings(study: StudyView) -> Iterator[Block]:
    if not study.scores.empty:  # or else they are the answer
        yield from map(Paragraph, [*coverage(study), *calibration(study)])


def _curves(study: StudyView) -> Iterator[Block]:
    if (table := recoveries(study)).empty:
        return
    sources = table["source"].unique()
    if len(sources) > FEW_DATASETS:
        yield Paragraph(f"The figures show the first {FEW_DATASETS} of {len(sources)} simulations.")
    for source in sources[:FEW_DATASETS]:
        rows = _one_of_each(table[table["source"] == source])
        figures = list(_figures(study, rows))
        yield from [Section(source, figures, source)] if len(sources) > 1 else figures


def _one_of_each(table: pd.DataFrame) -> pd.DataFrame:
    """The first column of each family: widths and errors in different units have no mean."""
    first = table.groupby(["source", "family"])["column"].transform("first")
    return table[table["column"] == first].assign(panel=table["family"] + " " + table["parameter"])


def _figures(study: StudyView, table: pd.DataFrame) -> Iterator[Figure]:
    looks = {"Wald": FREQUENTIST, "credible": BAYESIAN}
    # No panel has more than one of the other confidence intervals, so they share a look.
    others = [name for name in table["interval"].unique() if name not in looks]
    looks[" / ".join(others)] = METHOD_LOOKS["smoothed"]
    table = table.assign(
        x=table["rows"], series=table["interval"].replace(others, " / ".join(others))
    )
    curves = partial(charts.curves, xlabel="Rows in the class", log="x")
    for truth, rows in table.groupby("truth", sort=False):
        points = charts.barred(
            rows.assign(metric="coverage", mean=rows["coverage"], se=2 * rows["coverage_se"]),
            "rows",
            "series",
        )
        yield Figure(
            f"coverage-{truth}",
            f"Coverage {_TRUTHS[str(truth)]}, ± two Monte Carlo errors. Below the dashed line, an "
            "interval claims too much.",
            partial(curves, points, looks, ylabel="Coverage", guide=study.probability),
        )
    rows = table[table["truth"] == table["truth"].iloc[0]]
    truth = _TRUTHS[rows["truth"].iloc[0]]
    yield Figure(
        "width",
        f"The intervals' mean width {truth}. Narrower is better only if coverage holds.",
        partial(curves, rows.assign(y=rows["width"]), looks, ylabel="Width", log="xy"),
    )
    rows = rows.assign(
        series=["posterior mean" if x == "credible" else "MLE" for x in rows["interval"]]
    )
    rows = rows.drop_duplicates(["panel", "series", "x"])
    yield Figure(
        "error",
        f"The estimates' root mean squared error {truth}. Lower is better.",
        partial(curves, rows.assign(y=rows["rmse"]), _ESTIMATES, ylabel="RMSE", log="xy"),
    )


def _smallest(study: StudyView) -> Iterator[Block]:
    if (table := recoveries(study)).empty:
        return
    rows = _one_of_each(table[table["truth"] == table["truth"].iloc[0]])
    rows = rows[rows["rows"] == rows["rows"].min()]
    shown = rows.sort_values(["source", "panel"], kind="stable").head(_MOST_ROWS)
    sources = {"Data": shown["source"]} if table["source"].nunique() > 1 else {}
    yield tabulate(
        "recovery",
        f"The smallest samples, {_TRUTHS[shown['truth'].iloc[0]]}. The CSV has all the rest.",
        table,
        sources | {"Parameter": shown["panel"], "Interval": shown["interval"]},
        {
            "Rows": map(count, shown["rows"]),
            "Coverage": apart(shown["coverage"]),
            "Width": significant(list(shown["width"])),
            "Bias": map(visible, shown["bias"]),
            "RMSE": significant(list(shown["rmse"])),
        },
    )
