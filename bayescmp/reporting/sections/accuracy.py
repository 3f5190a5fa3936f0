"""How well each method predicts one dataset's held-out rows."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from bayescmp.analysis import classes, curves
from bayescmp.analysis.elpd import compare_elpd
from bayescmp.analysis.metrics import METRICS
from bayescmp.analysis.slope import calibration_slope
from bayescmp.reporting.document import Block, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts, maps
from bayescmp.reporting.paper.protocol import scheme
from bayescmp.reporting.tables import by_row, cut, plus_minus, sample_note, tabulate, winners
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import ABSENT, apart, count, ems, sentence, top

_FIRST_METRICS = ("accuracy", "log_loss", "impossible_rows", "brier", "calibration_error")
_MOST_RECALLS = 8
_MOST_CONFUSED = 30


def of_one(case: Case) -> list[Section]:
    parts = _scores, _reliability, _recall_figure, _confusion, _slopes, _recall_table, _elpd
    return section("Predictive accuracy", case, *parts)


def in_brief(case: Case) -> list[Section]:
    return section("Predictive accuracy", case, _scores)


def _scores(case: Case) -> Iterator[Block]:
    if (summary := case.results.summary).empty:
        return
    seeds = len(case.results.manifest["seeds"])
    over = f", at each of {seeds} seeds" if seeds > 1 else ""
    yield Paragraph(
        f"Every method is scored on the same held-out rows ({scheme(case)}{over}). Log loss judges "
        "the probabilities, and lower is better. A row is impossible if its own class was given a "
        "probability under 1e-15, where log loss is clipped."
    )
    if case.study.baseline:
        yield Paragraph(
            f"{case.study.baseline} ignores the columns, and gives each class its share of the "
            "training rows: the score of an informed guess."
        )
    caption = "Scores ± one standard error, with the best in bold."
    yield _score_table(case, "scores", caption, _FIRST_METRICS)
    others = [name for name in summary["metric"].unique() if name not in _FIRST_METRICS]
    caption = "Further scores ± one standard error."
    if scheme(case).startswith("leave-one-out"):
        caption += (
            " Leaving a row out makes its class rarer, which biases AUC down on small data, and "
            "the base rate's scores most of all."
        )
    yield _score_table(case, "more-scores", caption, others)


def _score_table(case: Case, name: str, caption: str, metrics: Sequence[str]) -> Block:
    summary, failures = case.results.with_baseline.summary, case.results.failures
    failed = set(failures.loc[failures["analysis"] == "scores", "method"]) - set(summary["method"])
    labels = [x for x in case.study.labels if x in failed or x in set(summary["method"])]
    numbers, bold = {}, {}
    for metric in metrics:
        rows = summary[summary["metric"] == metric].set_index("method").reindex(labels)
        cells = plus_minus(rows, "mean", "se")
        if metric == "impossible_rows":
            cells = list(map(count, rows["mean"]))
        else:
            # The base rate is calibrated by construction, which is no merit.
            idle = (rows.index == case.study.baseline) & (metric == "calibration_error")
            bold[sentence(METRICS[metric].title)] = winners(rows["mean"].mask(idle), metric)
        numbers[sentence(METRICS[metric].title)] = np.where(
            rows.index.isin(failed), "failed", cells
        )
    data = summary[summary["metric"].isin(metrics)]
    return tabulate(name, caption, data, {"Method": labels}, numbers, bold=bold)


def _reliability(case: Case) -> Iterator[Block]:
    if not case.runs:
        return
    bins = pd.concat(curves.reliability(run).assign(series=x) for x, run in case.runs.items())
    bins = bins.assign(x=bins["confidence"], y=bins["accuracy"], panel=bins["series"])
    yield Figure(
        "reliability",
        "Reliability, with 95% intervals. Below the diagonal a method is surer than it should be.",
        partial(
            charts.curves,
            bins,
            case.study.looks,
            "Probability given to the predicted class",
            "Share predicted rightly",
            guide="diagonal",
            ylim=(-0.04, 1.04),
        ),
    )


def _slopes(case: Case) -> Iterator[Block]:
    if not (runs := {x: run for x, run in case.runs.items() if x != case.study.baseline}):
        return
    table = pd.DataFrame(map(calibration_slope, runs.values())).drop(columns="df")
    table.insert(0, "method", list(runs))
    two = len(case.runs[case.best].classes) == 2
    yield tabulate(
        "calibration-slope",
        f"Calibration slope{'' if two else ' of the predicted class'} ± one standard error. It is "
        "1 for honest probabilities, and less where they are too extreme. There is none for the "
        f"base rate, or where a threshold parts the outcomes.{sample_note(case)}",
        table,
        {"Method": table["method"]},
        {"Slope": plus_minus(table, "mean", "se", 2)},
    )


def _recall_figure(case: Case) -> Iterator[Block]:
    if not case.runs:
        return
    rows = pd.concat(classes.recall(run).assign(series=x) for x, run in case.runs.items())
    means = rows.groupby("class", sort=False)["recall"].mean()
    which = top(_MOST_RECALLS, len(means), "class", "classes", "hardest")
    rows = pd.concat(rows[rows["class"] == x] for x in means.nsmallest(_MOST_RECALLS).index)
    rows = rows.assign(label=rows["class"], value=rows["recall"])
    yield Figure(
        "recall",
        f"Recall of {which}, with 95% intervals. Further right, more of the class is found.",
        partial(charts.forest, rows, case.study.looks, "Share of the class's rows found"),
    )


def _confusion(case: Case) -> Iterator[Block]:
    if not case.runs:
        return
    size = len(case.runs[case.best].classes)
    kept = classes.most_confused(case.runs[case.best], _MOST_CONFUSED)
    counts = {label: classes.confusion(run, kept) for label, run in case.runs.items()}
    which = f", for the {len(kept)} most confused of {size:,} classes" if len(kept) < size else ""
    names = counts[case.best].index
    if size > 8 and max(map(ems, names)) > 3:
        numbers = range(1, len(names) + 1)  # long names do not fit under so many columns
        down = [f"{name} {number}" for name, number in zip(names, numbers, strict=True)]
        across = [*numbers, *counts[case.best].columns[len(names) :]]
        counts = {x: pd.DataFrame(each.to_numpy(), down, across) for x, each in counts.items()}
    pair = dict.fromkeys([next((x for x in case.distinct if x != case.best), case.best), case.best])
    for labels in [list(pair)] if size <= 4 else [[label] for label in pair]:
        yield Figure(
            "confusion" if size <= 4 else f"confusion-{labels[0]}",
            f"Held-out rows by true and predicted class{which}. Off the diagonal are the mistakes.",
            partial(
                maps.heat,
                {label: counts[label] for label in labels},
                "Predicted class",
                "True class",
                "Share of row",
                count,
                by_row=True,
            ),
        )


def _recall_table(case: Case) -> Iterator[Block]:
    if not case.runs:
        return
    runs = case.runs_with_baseline
    rows = pd.concat(classes.recall(run).assign(method=x) for x, run in runs.items())
    table = rows.pivot(index=["class", "rows"], columns="method", values="recall")
    shown = table.loc[table[list(case.runs)].mean(axis=1).nsmallest(_MOST_RECALLS).index]
    yield tabulate(
        "recall",
        f"Recall by class, hardest first.{cut(shown, table)}",
        rows,
        {"Class": shown.index.get_level_values("class")},
        {"Rows": map(count, shown.index.get_level_values("rows"))}
        | dict(by_row(shown[list(runs)])),
    )


def _elpd(case: Case) -> Iterator[Block]:
    if case.table("elpd").empty:
        return
    exact, results = case.table("elpd", baseline=True), case.results.with_baseline
    pointwise = {x: results.array("pointwise", method=x) for x in exact["method"]}
    table = compare_elpd({label: each for label, each in pointwise.items() if each is not None})
    table = table.merge(exact[["method", "log_marginal_likelihood"]])
    yield tabulate(
        "elpd",
        "Expected log predictive density of the class by exact leave-one-out (higher is better), "
        "and each method's paired difference from the best.",
        table,
        {"Method": table["method"]},
        {
            "ELPD": plus_minus(table, "elpd", "se", 1),
            "Difference": [
                ABSENT,
                *plus_minus(table, "difference", "difference_se", 1)[1:],
            ],
            "Log marginal likelihood": apart(table["log_marginal_likelihood"], 1),
        },
    )
