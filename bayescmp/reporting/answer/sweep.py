"""What a sweep says: who leads where, and how each key moves the log loss."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayescmp.reporting.answer import one
from bayescmp.reporting.views import Case, StudyView, comparable
from bayescmp.reporting.wording import counted, joined, number, setting


def trends(study: StudyView) -> Iterator[str]:
    if (losses := study.profile("log_loss")).empty:
        return
    over = ""
    if len(study.cases) > 1:
        over = (
            f" (geometric mean over {counted(len(comparable(study.wide('log_loss'))), 'dataset')})"
        )
    if losses.shape[1] > 1:
        yield _leaders(losses, over)
        over = ""
    for key in study.keys:
        values = study.along(key)[key]
        values = values[values.index.isin(losses.index)]
        if len(values) > 1:
            held = [other for other in study.keys if other != key]
            subject = study.title(key)
            subject += f" (at {study.named(study.best_point, held)})" if held else ""
            yield _trend(losses.loc[values.index], values, subject, over)


def _leaders(losses: pd.DataFrame, over: str) -> str:
    lowest = losses.round(9).eq(losses.round(9).min(axis=1), axis=0)
    wins = lowest.apply(lambda row: joined(row.index[row]), axis=1).value_counts()
    (first, most), *others = wins.items()
    verb = "has" if first in losses.columns else "tie for"
    share = f"{most} of the {counted(len(losses), 'setting')}" if others else "every setting"
    rest = "".join(f"; {names} at {times} of them" for names, times in others[:3])
    return f"{first} {verb} the lowest log loss{over} at {share} swept{rest}."


def _trend(losses: pd.DataFrame, values: pd.Series, key: str, over: str) -> str:
    flat = []
    courses: dict[str, list[str]] = {}
    for label, line in losses.items():
        if len(line := line.dropna()) < 2:
            continue
        if np.allclose(line, line.iloc[0], rtol=1e-9, atol=0):
            flat.append(str(label))
        else:
            courses.setdefault(_course(line, values), []).append(str(label))
    if not courses:
        return f"{key} changes no method's log loss."
    parts = [f"for {joined(labels)} {course}" for course, labels in courses.items()]
    span = f"from {setting(values.iloc[0])} to {setting(values.iloc[-1])}"
    still = f" It leaves {joined(flat)} unchanged." if flat else ""
    return f"As {key} goes {span}, the log loss{over} goes: {'; '.join(parts)}.{still}"


def _course(line: pd.Series, values: pd.Series) -> str:
    def at(point: int, usual: int) -> str:
        return number(line[point]) + ("" if point == usual else f" (at {setting(values[point])})")

    first, last, lowest = line.index[0], line.index[-1], line.idxmin()
    text = f"from {at(first, values.index[0])} to {at(last, values.index[-1])}"
    if number(line[lowest]) not in (number(line[first]), number(line[last])):
        text += f", with a low of {number(line[lowest])} at {setting(values[lowest])}"
    return text


def _widest(study: StudyView) -> int:
    losses = study.profile("log_loss")
    return (losses.max(axis=1) - losses.min(axis=1)).idxmax()


def at_widest(study: StudyView) -> Iterator[str]:
    """The largest gap over several datasets, if the ranking at the best setting would miss it."""
    losses = study.profile("log_loss")
    if losses.shape[1] > 1 and (point := _widest(study)) != study.best_point:
        best, worst = losses.loc[point].idxmin(), losses.loc[point].idxmax()
        if (ratio := losses.loc[point, best] / losses.loc[point, worst]) < 0.995:
            yield (
                f"The methods are furthest apart at {study.named(point)}, where the log "
                f"loss of {best} is {number(ratio, 2)} times that of {worst}."
            )


def at_best(case: Case) -> Iterator[str]:
    """How sure the lead is: where the methods do best, and where they are furthest apart."""
    study = case.study
    if study.profile("log_loss").shape[1] < 2:
        return
    places = {_widest(study): "are furthest apart", study.best_point: "do best together"}
    for place, why in places.items():
        point = study.points[place]
        for text in one.prediction(Case(study, case.dataset, {**case.point, **point}))[:1]:
            yield f"The methods {why} at {study.named(place)}. {text}"
