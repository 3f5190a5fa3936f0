"""Single rows, and the plane of two columns: where the methods part, and how sure they are."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayescmp.analysis.agreement import disagreements
from bayescmp.analysis.curves import rejection
from bayescmp.reporting.document import Block, Figure, Section, section
from bayescmp.reporting.figures import charts, maps
from bayescmp.reporting.looks import other_looks
from bayescmp.reporting.tables import by_row, cut, tabulate
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import apart, fixed, visible

_MOST_ROWS = 8
_MOST_POINTS = 200


def of_one(case: Case) -> list[Section]:
    return section("Predictions", case, _disagreements, _regions, _declining, _uncertain_rows)


def _disagreements(case: Case) -> Iterator[Block]:
    if len(case.distinct) < 2:
        return
    table = disagreements(case.runs, most=200)
    shown = table.head(_MOST_ROWS)
    yield tabulate(
        "disagreements",
        "The held-out rows on which the methods disagree most, counted from 0, with the "
        f"probability that each gives to the true class. The CSV has {len(table)}.",
        table,
        {"Row": shown.iloc[:, 0], "True class": shown.iloc[:, 1]},
        by_row(shown.iloc[:, 3:]),
    )


def _regions(case: Case) -> Iterator[Block]:
    if (table := case.table("regions")).empty:
        return
    grids = dict(list(table.groupby("method", sort=False)))
    points = case.table("region_points")
    points = points[points["method"] == points["method"].iloc[0]]
    sample = f"{_MOST_POINTS} of the" if len(points) > _MOST_POINTS else "the"
    looks = other_looks(sorted({*points["class"], *table["class"]}))
    points = points.sample(min(len(points), _MOST_POINTS), random_state=0)
    axes = table["x_column"].iloc[0], table["y_column"].iloc[0]
    yield Figure(
        "decision-regions",
        f"Each method fitted to these two columns alone. Shading is the class that it predicts, "
        f"under {sample} training points.",
        partial(maps.regions, grids, points, looks, *axes),
    )
    for label, grid in grids.items():
        if grid["parameter_entropy"].notna().any():
            yield Figure(
                "posterior-uncertainty",
                f"How much of {label}'s doubt about the class comes from not knowing the "
                "parameters. Where it is dark, more data would change the prediction.",
                partial(
                    maps.surface,
                    grid.assign(value=grid["parameter_entropy"]),
                    points,
                    looks,
                    *axes,
                    "Parameter uncertainty (nats)",
                ),
            )
            return


def _declining(case: Case) -> Iterator[Block]:
    if case.runs:
        rows = pd.concat(rejection(run).assign(series=x) for x, run in case.runs.items())
        yield Figure(
            "declining",
            "Accuracy when a method may decline the rows of which it is least sure. The sooner a "
            "line rises, the better the method knows its own mistakes.",
            partial(
                charts.curves,
                rows.assign(x=rows["declined"], y=rows["accuracy"]),
                case.study.looks,
                "Share of rows declined",
                "Accuracy on the rest",
            ),
        )


def _uncertain_rows(case: Case) -> Iterator[Block]:
    if (table := case.table("uncertainty")).empty:
        return
    table = table.sort_values("parameter_entropy", ascending=False, kind="stable")
    shown, level = table.head(_MOST_ROWS), case.study.level
    spreads = {"Credible": ("lower", "upper"), "Bootstrap": ("bootstrap_lower", "bootstrap_upper")}
    yield tabulate(
        "uncertain-rows",
        f"The held-out rows whose prediction hangs most on the parameters: the predicted class's "
        f"probability with its {level} intervals, and the entropy in nats that is due to noise and "
        f"to the parameters.{cut(shown, table)}",
        table,
        {"Row": shown["row"], "True class": shown["class"], "Predicted": shown["predicted"]},
        {
            "Probability": map(fixed, shown["probability"]),
            **{
                head: [" to ".join(apart(pair, 2)) for pair in shown[list(ends)].to_numpy()]
                for head, ends in spreads.items()
            },
            "Noise": map(visible, shown["noise_entropy"]),
            "Parameters": apart(shown["parameter_entropy"]),
        },
    )
