"""Scores as the training set grows, on one dataset or on many."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayescmp.analysis.metrics import METRICS
from bayescmp.reporting.document import Block, Figure, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.tables import cut, direction, grid, tabulate
from bayescmp.reporting.views import HEADLINE_METRICS, Case, StudyView
from bayescmp.reporting.wording import count, sentence

_PANELS = 4  # in one figure
_MOST_DRAWN = 16
_MOST_ROWS = 40


def of_one(case: Case) -> list[Section]:
    return section("Learning curves", case, _curves)


def of_many(study: StudyView) -> list[Section]:
    return section("Learning curves", study, _panels)


def _curves(case: Case) -> Iterator[Block]:
    if len(table := _table(case)):
        yield from (_figure(case.study, table, metric) for metric in HEADLINE_METRICS)


def _panels(study: StudyView) -> Iterator[Block]:
    tables = [_table(case).assign(dataset=case.dataset) for case in study.cases]
    if not (tables := [table for table in tables if len(table)]):
        return
    for start in range(0, min(len(tables), _MOST_DRAWN), _PANELS):
        rows = pd.concat(tables[start : start + _PANELS])
        yield _figure(study, rows.assign(panel=rows["dataset"]), "log_loss")
    yield _smallest(study, pd.concat(tables, ignore_index=True))


def _table(case: Case) -> pd.DataFrame:
    table = case.table("learning_curve", baseline=True)
    return table if len(table) and table["train_rows"].nunique() > 1 else table.iloc[:0]


def _figure(study: StudyView, table: pd.DataFrame, metric: str) -> Figure:
    rows, title = table[table["metric"] == metric], METRICS[metric].title
    return Figure(
        f"learning-{title}",
        f"{sentence(title)} ± one standard error as the training set grows ({direction(metric)}).",
        partial(
            charts.curves,
            charts.barred(rows, x="train_rows", series="method"),
            study.looks,
            "Training rows",
            sentence(title),
            log="xy" if metric == "log_loss" else "x",
        ),
    )


def _smallest(study: StudyView, table: pd.DataFrame) -> Block:
    """The left end of every curve, drawn or not."""
    rows = table[table["metric"] == "log_loss"]
    rows = rows[rows["train_rows"] == rows.groupby("dataset")["train_rows"].transform("min")]
    starts = rows.drop_duplicates("dataset")
    shown = starts.head(_MOST_ROWS)
    labels = [label for label in study.labels if label in set(rows["method"])]
    wide = rows.pivot(index="dataset", columns="method").loc[shown["dataset"]]
    numbers, bold = grid(wide["mean"][labels], "log_loss", errors=wide["se"][labels])
    drawn = ""
    if len(starts) > _MOST_DRAWN:
        drawn = f" The figures show the first {_MOST_DRAWN} datasets."
    return tabulate(
        "learning-curves",
        "Log loss ± one standard error with the fewest training rows. The CSV has every size and "
        f"metric.{drawn}{cut(shown, starts)}",
        table,
        {"Dataset": shown["dataset"]},
        {"Training rows": map(count, shown["train_rows"]), **numbers},
        bold=bold,
    )
