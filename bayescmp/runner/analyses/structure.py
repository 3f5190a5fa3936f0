"""What a method's structure made of the columns. It is stored with the method's scores."""

import pandas as pd

from bayescmp.evaluation.streaming import StreamedValidation
from bayescmp.methods.base import Tuned
from bayescmp.models.base import NaiveBayes
from bayescmp.runner.analyses.base import Context, Output


def of_all_rows(context: Context) -> Output:
    """structure (unless it is naive): structure, edges (their number), note
    edges (under tan): parent, child, information
    """
    given = context.estimator()
    candidates = given.candidates if isinstance(given, Tuned) else [given]
    if not any(isinstance(x, NaiveBayes) and x.structure != "naive" for x in candidates):
        return Output()
    validation: object = context.validation
    model = (
        validation.fitted(given) if isinstance(validation, StreamedValidation) else context.model
    )
    edges, notes = model.edges_, model.notes_
    about = {"structure": model.structure, "edges": len(edges), "note": " ".join(notes)}
    tables = {"structure": pd.DataFrame([about])} | ({"edges": edges} if len(edges) else {})
    return Output(tables, notes=notes)
