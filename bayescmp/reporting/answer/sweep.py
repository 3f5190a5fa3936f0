"""What a sweep says: who leads where, and how each key moves the log loss."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayescmp.methods.table import METHODS
from bayescmp.reporting.answer.contest import Contest
from bayescmp.reporting.answer.verdict import opponent
from bayescmp.reporting.averages import comparable
from bayescmp.reporting.views import FOLD_KEYS, LEAST_TRAINING, StudyView
from bayescmp.reporting.wording import counted, joined, number, sentence, setting, shortened

_NOBODY = "no method beats the base rate"


def telling_point(study: StudyView) -> int:
    """Where the answer is given: at the best settings of the methods, and on the same folds.

    Along a key that changes the data, such as `train_size`, it is where the methods differ most.
    """
    if not study.keys or study.scores.empty or (losses := study.profile("log_loss")).empty:
        return study.best_point
    held = {"rope", *FOLD_KEYS}.union(*(method.settings for method in METHODS.values()))
    if not (free := [key for key in study.keys if key not in held - {"unlabelled"}]):
        return study.best_point
    points = study.along(*free)
    if "train_size" in free:
        points = points[points["train_size"] >= LEAST_TRAINING]
    losses = losses.drop(columns=study.baseline or [], errors="ignore").reindex(points.index)
    if len(users := losses.columns.intersection(study.table("unlabelled")["method"])) > 1:
        # Where some have the unlabelled rows, a gap to the others is not one between methods.
        using = [study.points[at].get("unlabelled") != "drop" for at in losses.index]
        losses.loc[using, losses.columns.difference(users)] = np.nan
    apart = (losses.max(axis=1) - losses.min(axis=1)).dropna()
    return apart.idxmax() if apart.max() > 0 else study.best_point


def in_short(study: StudyView, contest: Contest) -> Iterator[str]:
    """Clauses for the answer: each key's effect on the methods that it names, and who leads."""
    named = {*(contest.pair or contest.loss.index), opponent(contest)}
    trends = []
    for key, losses, values in _lines(study, but="unlabelled"):  # which has a sentence of its own
        moving = [label for label in losses if _moves(losses[label])]
        shown = ([label for label in moving if label in named] or moving)[:3]
        trends.append(_trend(losses[shown], values, key))
    yield from trends[:1]
    yield from _leaders(study, [label for label in contest.loss.index if contest.guesses(label)])
    yield from trends[1:]


def findings(study: StudyView) -> Iterator[str]:
    if not study.keys or study.scores.empty or study.profile("log_loss").empty:
        return
    if len(study.cases) > 1:
        sets = counted(len(comparable(study.wide("log_loss"))), "dataset")
        yield f"Over the sweep, log losses are geometric means over {sets}."
    if folds := [key for key in study.keys if key in FOLD_KEYS]:
        yield (
            f"Each value of {joined(folds)} tests on other folds, so methods are compared within "
            "each, and none is called best."
        )
    for key, losses, values in _lines(study):
        yield f"{sentence(_trend(losses, values, key))}."
        if flat := [str(label) for label in losses if not _moves(losses[label])]:
            yield f"It leaves {joined(flat)} unchanged."
    yield from _at_widest(study)


def _lines(study: StudyView, but: str = "") -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """For each key that leaves the folds alone: its name, the losses along it, its values."""
    losses = study.profile("log_loss")
    for key in study.keys:
        values = study.along(key)[key]
        values = values[values.index.isin(losses.index)]
        if len(values) > 1 and key not in (*FOLD_KEYS, but):
            held = [other for other in study.keys if other != key]
            name = study.title(key) + (
                f" (at {study.named(study.best_point, held)})" if held else ""
            )
            yield name, losses.loc[values.index], values


def _moves(line: pd.Series) -> bool:
    line = line.dropna()
    return len(line) > 1 and not np.allclose(line, line.iloc[0], rtol=1e-9, atol=0)


def _leaders(study: StudyView, guessers: list[str]) -> Iterator[str]:
    if study.profile("log_loss").empty:
        return
    losses = study.profile("log_loss", baseline=True).round(9)
    base = losses.pop(study.baseline) if study.baseline in losses else np.inf
    if (losses := losses.drop(columns=guessers, errors="ignore")).shape[1] < 2:
        return
    lowest = losses.eq(losses.min(axis=1), axis=0)
    leaders = lowest.apply(lambda row: joined(map(shortened, row.index[row]), 3), axis=1)
    # Within the equivalence region of the base rate, the lowest is only the best guesser.
    wins = leaders.where(losses.min(axis=1) < base - study.rope, _NOBODY).value_counts()
    (first, most), *others = wins.items()
    verb = "has" if first in map(shortened, losses.columns) else "tie for"
    what = first if first == _NOBODY else f"{first} {verb} the lowest log loss"
    share = f"{most} of the {counted(len(losses), 'setting')}" if others else "every setting"
    rest = "".join(f"; {names} at {times} of them" for names, times in others[:2])
    aside = f"leaving {joined(map(shortened, guessers), 3)} aside, " if guessers else ""
    yield f"{aside}{what} at {share} swept{rest}"


def _trend(losses: pd.DataFrame, values: pd.Series, key: str) -> str:
    courses: dict[str, list[str]] = {}
    ordered = pd.api.types.is_numeric_dtype(values)
    for label, line in losses.items():
        if _moves(line):
            course = (_course if ordered else _range)(line.dropna(), values)
            courses.setdefault(course, []).append(shortened(label))
    if not courses:
        return f"no method's log loss changes with {key}"
    parts = [f"for {joined(labels)} {course}" for course, labels in courses.items()]
    if not ordered:
        return f"by {key}, the log loss ranges: {'; '.join(parts)}"
    span = f"from {setting(values.iloc[0])} to {setting(values.iloc[-1])}"
    return f"as {key} goes {span}, the log loss goes: {'; '.join(parts)}"


def _range(line: pd.Series, values: pd.Series) -> str:
    """For values that have no order."""
    ends = (f"{number(line[at])} ({setting(values[at])})" for at in (line.idxmin(), line.idxmax()))
    return "from {} to {}".format(*ends)


def _course(line: pd.Series, values: pd.Series) -> str:
    def at(point: int, usual: int) -> str:
        return number(line[point]) + ("" if point == usual else f" (at {setting(values[point])})")

    first, last, lowest = line.index[0], line.index[-1], line.idxmin()
    text = f"from {at(first, values.index[0])} to {at(last, values.index[-1])}"
    if number(line[lowest]) not in (number(line[first]), number(line[last])):
        text += f", with a low of {number(line[lowest])} at {setting(values[lowest])}"
    return text


def _at_widest(study: StudyView) -> Iterator[str]:
    losses = study.profile("log_loss")
    if losses.shape[1] > 1:
        point = (losses.max(axis=1) - losses.min(axis=1)).idxmax()
        best, worst = losses.loc[point].idxmin(), losses.loc[point].idxmax()
        if (ratio := losses.loc[point, best] / losses.loc[point, worst]) < 0.995:
            yield (
                f"The methods are furthest apart at {study.named(point)}, where the log "
                f"loss of {best} is {number(ratio, 2)} times that of {worst}."
            )
