"""From frames of numbers to the cells that a reader sees."""

from collections.abc import Container, Iterable, Mapping

import numpy as np
import pandas as pd

from bayescmp.analysis.metrics import METRICS
from bayescmp.reporting.document import ReportTable
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import (
    apart,
    chance,
    counted,
    estimate,
    places_for,
    settings_apart,
    shortened,
    with_error,
)

type ColumnTexts = Mapping[str, Iterable[object]]


def tabulate(
    name: str,
    caption: str,
    data: pd.DataFrame,
    labels: ColumnTexts,
    numbers: ColumnTexts,
    remarks: ColumnTexts | None = None,
    bold: Mapping[str, list[bool]] | None = None,
    room: float = 26,
) -> ReportTable:
    """Columns of `labels`, cut to `room` ems, then of `numbers` as text, then of any `remarks`."""
    columns = {
        head: [shortened(x, room) for x in settings_apart(cells)] for head, cells in labels.items()
    }
    columns |= {head: list(map(str, cells)) for head, cells in numbers.items()}
    for head, cells in (remarks or {}).items():
        if any(texts := [shortened(x, 200) if isinstance(x, str) else "" for x in cells]):
            columns[head] = texts
    return ReportTable(name, caption, columns, data, list(numbers), bold or {})


def cut(shown: pd.DataFrame, whole: pd.DataFrame) -> str:
    """The end of a caption, saying how much of the table is shown."""
    if len(shown) == len(whole):
        return ""
    return f" The first {len(shown)} of {len(whole):,}; the CSV has all."


def sample_note(case: Case) -> str:
    """The end of a caption, where the stored predictions are not all that were made."""
    if not (case.sampled and (run := case.first_run)):
        return ""
    return f" This uses a sample of {counted(len(run.row) / run.repeats, 'row')} of the file."


def estimates(rows: pd.DataFrame, value: str, lower: str, upper: str, *beside: str) -> list[str]:
    return list(map(estimate, *(rows[name] for name in (value, lower, upper, *beside))))


def plus_minus(rows: pd.DataFrame, mean: str, se: str, places: int = 3) -> list[str]:
    """With at least so many places, and more if it takes them to tell the means apart."""
    places = places_for(rows[mean], places)
    return [with_error(value, error, places) for value, error in rows[[mean, se]].to_numpy(float)]


def winners(scores: pd.Series, metric: str, places: int = 3) -> list[bool]:
    """Which scores are best as printed. None is, where all are alike."""
    printed = scores.round(places_for(scores, places))
    best = printed.max() if METRICS[metric].higher_is_better else printed.min()
    return ((printed == best) & (printed.nunique() > 1)).tolist()


def direction(metric: str) -> str:
    return f"{'higher' if METRICS[metric].higher_is_better else 'lower'} is better"


def grid(
    scores: pd.DataFrame,
    metric: str,
    failed: Container[tuple[str, str]] = (),
    errors: pd.DataFrame | None = None,
    places: int = 3,
) -> tuple[ColumnTexts, dict[str, list[bool]]]:
    """The cells of a table with a column for each method, and which are the best of their row.

    Each row has the places that tell its scores apart. `errors` has the shape of `scores`.
    """
    cells: dict[str, list[str]] = {str(label): [] for label in scores}
    best: dict[str, list[bool]] = {str(label): [] for label in scores}
    spreads = np.full(scores.shape, np.nan) if errors is None else errors.to_numpy(float)
    for (name, row), spread in zip(scores.iterrows(), spreads, strict=True):
        own, wins = places_for(row, places), winners(row, metric, places)
        for label, score, error, won in zip(cells, row, spread, wins, strict=True):
            lost = np.isnan(score) and (name, label) in failed
            cells[label].append("failed" if lost else with_error(score, error, own))
            best[label].append(won)
    return cells, best


def by_row(table: pd.DataFrame) -> ColumnTexts:
    """Columns of numbers that are read against each other along the rows."""
    texts = [apart(row) for row in table.to_numpy(float)]
    return {str(head): [row[at] for row in texts] for at, head in enumerate(table)}


def chances(tests: pd.DataFrame) -> ColumnTexts:
    return {x.title(): map(chance, tests[f"p_{x}"]) for x in ("better", "equivalent", "worse")}
