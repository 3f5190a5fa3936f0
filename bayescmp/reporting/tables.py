"""From frames of numbers to the cells that a reader sees."""

from collections.abc import Container, Iterable, Mapping

import numpy as np
import pandas as pd

from bayescmp.analysis.metrics import METRICS
from bayescmp.reporting.document import ReportTable
from bayescmp.reporting.wording import chance, estimate, fixed, setting, shortened

type ColumnTexts = Mapping[str, Iterable[object]]


def tabulate(
    name: str,
    caption: str,
    data: pd.DataFrame,
    labels: ColumnTexts,
    numbers: ColumnTexts,
    remarks: ColumnTexts | None = None,
    bold: Mapping[str, list[bool]] | None = None,
) -> ReportTable:
    """Columns of `labels`, then of `numbers` already written out, then of `remarks`, if any."""
    columns = {head: [shortened(setting(x), 26) for x in cells] for head, cells in labels.items()}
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


def estimates(rows: pd.DataFrame, value: str, lower: str, upper: str) -> list[str]:
    return list(map(estimate, rows[value], rows[lower], rows[upper]))


def plus_minus(rows: pd.DataFrame, mean: str, se: str, places: int = 3) -> list[str]:
    return [
        fixed(value, places) + ("" if np.isnan(error) else f" ± {fixed(error, places)}")
        for value, error in rows[[mean, se]].to_numpy(float)
    ]


def winners(scores: pd.Series, metric: str) -> list[bool]:
    """Which scores are best as printed. None is, where all are alike."""
    printed = scores.round(3)
    best = printed.max() if METRICS[metric].higher_is_better else printed.min()
    return ((printed == best) & (printed.nunique() > 1)).tolist()


def direction(metric: str) -> str:
    return f"{'higher' if METRICS[metric].higher_is_better else 'lower'} is better"


def grid(
    scores: pd.DataFrame, metric: str, failed: Container[tuple[str, str]] = ()
) -> tuple[ColumnTexts, dict[str, list[bool]]]:
    """The cells of a table with a column for each method, and which are the best of their row."""
    cells = {
        str(label): [
            "failed" if np.isnan(score) and (row, label) in failed else fixed(score)
            for row, score in column.items()
        ]
        for label, column in scores.items()
    }
    best = zip(*(winners(row, metric) for _, row in scores.iterrows()), strict=True)
    return cells, dict(zip(cells, map(list, best), strict=True))


def chances(tests: pd.DataFrame) -> ColumnTexts:
    return {x.title(): map(chance, tests[f"p_{x}"]) for x in ("better", "equivalent", "worse")}
