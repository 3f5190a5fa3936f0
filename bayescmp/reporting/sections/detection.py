"""One of two classes as the thing to be found: a diagnostic test's scores and curves."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayescmp.analysis.binary import binary_scores, operating_points, positive_class
from bayescmp.errors import UserError
from bayescmp.reporting.document import Block, Figure, Paragraph, Problem, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.tables import plus_minus, sample_note, tabulate
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import shortened

_TITLES = {
    "average_precision": "Average precision",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
}
_MOST_POINTS = 300  # on one curve


def of_one(case: Case) -> list[Section]:
    return section("Finding the positive class", case, _detection)


def _detection(case: Case) -> Iterator[Block]:
    if (run := next(iter(case.runs.values()), None)) is None or len(run.classes) != 2:
        return
    try:
        at = positive_class(run, case.settings.get("positive"))
    except UserError as error:  # a study's setting need not suit each of its datasets
        yield Problem(str(error))
        at = positive_class(run)
    name, share = str(run.classes[at]), (run.truth == at).mean()
    yield Paragraph(
        f"The positive class is {shortened(name)}, with {share:.1%} of the held-out rows; the "
        "setting positive chooses it. A row is called positive if that is its likelier class. The "
        "predictive values (PPV and NPV) are the shares of positive and negative calls that are "
        f"right, and hold only where the class is as common as here."
    )
    yield _scores(case, name)
    if 0 < share < 1:
        yield from _curves(case, name, share)


def _scores(case: Case, positive: str) -> Block:
    runs = case.runs_with_baseline
    table = pd.concat(binary_scores(run, positive).assign(method=x) for x, run in runs.items())
    return tabulate(
        "two-class-scores",
        f"Finding {shortened(positive)}: scores ± one standard error. Higher is better."
        f"{sample_note(case)}",
        table.assign(positive=positive)[["method", "positive", "metric", "mean", "se"]],
        {"Method": list(runs)},
        {
            title: plus_minus(table[table["metric"] == metric], "mean", "se")
            for metric, title in _TITLES.items()
        },
    )


def _curves(case: Case, positive: str, share: float) -> Iterator[Block]:
    points = {label: _thinned(operating_points(run, positive)) for label, run in case.runs.items()}
    roc = pd.concat(_roc(each).assign(series=label) for label, each in points.items())
    steps = pd.concat(_steps(each).assign(series=label) for label, each in points.items())
    draw = partial(charts.curves, looks=case.study.looks, ylim=(-0.03, 1.03))
    about = (
        f"for {shortened(positive)}, of all folds together. The grey dashes are the base rate."
        f"{sample_note(case)}"
    )
    yield Figure(
        "roc",
        f"ROC curves {about}",
        partial(draw, roc, xlabel="1 − specificity", ylabel="Sensitivity", guide="diagonal"),
    )
    yield Figure(
        "precision-recall",
        f"Precision-recall curves {about}",
        partial(draw, steps, xlabel="Recall (sensitivity)", ylabel="Precision (PPV)", guide=share),
    )


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    """Evenly along the ROC curve, so that a rare class's part of it keeps its detail."""
    along = (points["false_positive_rate"] + points["recall"]).to_numpy()
    return points.iloc[np.unique(along.searchsorted(np.linspace(0, 2, _MOST_POINTS)))]


def _roc(points: pd.DataFrame) -> pd.DataFrame:
    x, y = (np.append(0, points[name]) for name in ("false_positive_rate", "recall"))
    return pd.DataFrame({"x": x, "y": y})


def _steps(points: pd.DataFrame) -> pd.DataFrame:
    """Each precision holds back to the recall before it: a sloping line would overstate it."""
    x = np.append(0, points["recall"].to_numpy().repeat(2)[:-1])
    return pd.DataFrame({"x": x, "y": points["precision"].to_numpy().repeat(2)})
