"""Each metric against each swept key."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import pandas as pd

from bayescmp.analysis.metrics import METRICS
from bayescmp.reporting.averages import comparable
from bayescmp.reporting.document import Block, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts, maps
from bayescmp.reporting.tables import cut, direction, grid, tabulate
from bayescmp.reporting.views import HEADLINE_METRICS, StudyView
from bayescmp.reporting.wording import counted, number, places_for, sentence

_MOST_ROWS = 30
_MOST_MAPS = 3
_MOST_PANELS = 10
_LOSSES = ("log_loss", "brier", "risk")  # drawn with the base rate, which would flatten the others


def of_study(study: StudyView) -> list[Section]:
    if not study.keys or study.scores.empty:
        return []
    # With several keys the curves have subsections, which must come last.
    parts = (_heat_maps, _losses, _curves) if len(study.keys) > 1 else (_curves, _losses)
    return section("The sweep", study, _introduction, *parts)


def _introduction(study: StudyView) -> Iterator[Block]:
    if study.profile("log_loss").empty:
        yield Paragraph("Too many scores are missing to average over the datasets.")
        return
    text = "Bars are ± one standard error."
    if len(study.cases) > 1:
        sets = counted(len(comparable(study.wide("log_loss"))), "dataset")
        text = (
            f"Scores are means over the {sets} scored at every setting; for log loss, geometric "
            "means."
        )
    held = " Each figure holds the other keys there." if len(study.keys) > 1 else ""
    yield Paragraph(
        f"{text} The methods do best together at {study.best_setting}, which the later sections "
        f"use. It was chosen on the same rows that score it, which flatters it a little.{held}"
    )


def _points(study: StudyView, metric: str, key: str) -> pd.DataFrame:
    if len(study.cases) == 1:
        return _by_dataset(study, metric, key).drop(columns="panel")
    means = study.profile(metric, baseline=metric in _LOSSES).stack()
    means = means.rename("y").rename_axis(["point", "series"]).reset_index()
    return study.along(key)[key].rename("x").rename_axis("point").reset_index().merge(means)


def _by_dataset(study: StudyView, metric: str, key: str) -> pd.DataFrame:
    scores = study.scores_with_baseline if metric in _LOSSES else study.scores
    rows = scores[(scores["metric"] == metric) & scores["point"].isin(study.along(key).index)]
    x = "train_rows" if key == "train_size" and "train_rows" in rows else key
    return charts.barred(rows, x, "method").assign(panel=rows["dataset"])


def _curves(study: StudyView) -> Iterator[Block]:
    for key in study.keys:
        figures = list(_against(study, key))
        yield from [Section(f"Against {key}", figures)] if len(study.keys) > 1 else figures


def _against(study: StudyView, key: str) -> Iterator[Figure]:
    curves = partial(charts.curves, looks=study.looks, xlabel=study.title(key), log="x")
    titles = {name: sentence(METRICS[name].title) for name in study.scores["metric"].unique()}
    others = []
    for metric, title in sorted(titles.items(), key=lambda each: each[0] != "log_loss"):
        if (points := _points(study, metric, key)).empty:
            continue
        if metric in HEADLINE_METRICS:
            draw = partial(curves, points, ylabel=title, log="xy" if metric == "log_loss" else "x")
            yield Figure(f"{title}-by-{key}", f"{title} against {key}; {direction(metric)}.", draw)
        elif points["y"].any():
            others.append(points[["series", "x", "y"]].assign(panel=title))
    if 1 < len(study.cases) <= _MOST_PANELS:
        yield Figure(
            f"each-dataset-by-{key}",
            f"Each dataset's log loss ± one standard error against {key}; lower is better.",
            partial(
                curves, _by_dataset(study, "log_loss", key), xlabel=key, ylabel="Log loss", log="xy"
            ),
        )
    if others:
        yield Figure(
            f"more-scores-by-{key}",
            f"The other scores against {key}. Higher is better for balanced accuracy, F1 and AUC, "
            "and lower for the rest.",
            partial(curves, pd.concat(others), ylabel="Score"),
        )


def _heat_maps(study: StudyView) -> Iterator[Block]:
    for down, across in list(combinations(study.keys, 2))[:_MOST_MAPS]:
        points = study.along(down, across)
        index = pd.MultiIndex.from_frame(points)
        for metric in HEADLINE_METRICS:
            means = study.profile(metric, baseline=True).reindex(points.index).set_axis(index)
            level = _base_rate(study, means)
            # One flat panel, often far worse, would use up the whole colour scale.
            means = means.loc[:, means.round(9).nunique() > 1]
            title = METRICS[metric].title
            grids = {str(x): line.unstack(sort=False) for x, line in means.items()}
            if grids:
                yield Figure(
                    f"{title}-by-{down}-and-{across}",
                    f"{sentence(title)} of each method that {down} or {across} affects. Darker is "
                    f"{'better' if METRICS[metric].higher_is_better else 'worse'}.{level}",
                    partial(
                        maps.heat,
                        grids,
                        study.title(across),
                        study.title(down),
                        sentence(title),
                        partial(number, digits=2),
                    ),
                )


def _base_rate(study: StudyView, means: pd.DataFrame) -> str:
    """Its score in words, where it is the same throughout and so gets no panel."""
    if study.baseline not in means or means[study.baseline].round(9).nunique() != 1:
        return ""
    return f" {study.baseline} scores {number(means[study.baseline].mean())} throughout."


def _losses(study: StudyView) -> Iterator[Block]:
    if (losses := study.profile("log_loss", baseline=True)).empty:
        return
    shown = losses.head(_MOST_ROWS)
    numbers, bold = grid(shown, "log_loss", places=max(places_for(shown[x]) for x in shown))
    yield tabulate(
        "sweep",
        f"Log loss at each setting, with each row's best in bold.{cut(shown, losses)}",
        study.results.with_baseline.summary,
        {
            study.title(key): [study.shown[point][key] for point in shown.index]
            for key in study.keys
        },
        numbers,
        bold=bold,
    )
