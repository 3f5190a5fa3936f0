"""How well each method predicts rows that it has not seen."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.analysis.costs import cost_matrix
from bayescmp.analysis.metrics import score
from bayescmp.analysis.scored import Scored
from bayescmp.runner.analyses.base import Context, Output


def scores(context: Context) -> Output:
    """The method's predictions under the protocol, kept as the arrays of a `Scored`.

    summary: metric, mean, se
    diagnostics (sampled methods): split, the fields of `Diagnostics`, problems
    """
    classes, costs = context.validation.classes, context.settings.get("costs")
    matrix = None if costs is None else cost_matrix(costs, classes)
    predictions = context.validation.predict(context.estimator(), context.progress)
    scored = Scored.of(predictions, classes)
    tables = {"summary": score(scored, matrix)}
    if predictions.diagnostics:
        tables["diagnostics"] = diagnosed(predictions.diagnostics).reset_index(names="split")
    known = {"train_rows": predictions.train_rows, "impossible": predictions.impossible}
    notes = []
    if predictions.impossible:
        notes.append(
            f"{predictions.impossible:,} of {len(scored.row):,} predictions by {context.method} "
            "were impossible under every class, and got the class prior."
        )
    arrays = scored.arrays() | {name: np.asarray(value) for name, value in known.items()}
    return Output(tables, arrays, tuple(notes))


def diagnosed(fits: Iterable[Any]) -> pd.DataFrame:
    """One row for each fit's `Diagnostics`, with its problems as one text."""
    return pd.DataFrame([fit._asdict() | {"problems": " ".join(fit.problems)} for fit in fits])
