"""The data, and whether the model's assumptions suit it."""

import pandas as pd

from bayescmp.evaluation import checks as predictive
from bayescmp.evaluation import dependence as pairs
from bayescmp.evaluation.narrowing import MOST_CLASSES
from bayescmp.runner.analyses.base import Context, Output

MOST_PAIRS = 200


def summary(context: Context) -> Output:
    """overview: target, rows (with a label), columns, classes, unlabelled_rows (if any are used)
    classes: class, rows, share
    columns: column, family ("ignored" if set aside), levels, missing, reason
    """
    dataset, counts = context.dataset, context.dataset.class_counts()
    (rows, columns), sizes = dataset.X.shape, counts.to_numpy()
    overview = {"target": dataset.target, "rows": rows, "columns": columns, "classes": len(counts)}
    overview |= {"unlabelled_rows": dataset.unlabelled_rows} if dataset.unlabelled else {}
    classes = pd.DataFrame(
        {"class": counts.index.astype(str), "rows": sizes, "share": sizes / rows}
    )
    described = dataset.with_unlabelled().describe()
    return Output({"overview": pd.DataFrame([overview]), "classes": classes, "columns": described})


def checks(context: Context) -> Output:
    """checks: the columns of `predictive_checks`
    dependence: first, second, strength, p_value
    """
    dataset, prior, seed = context.dataset, context.estimator().prior, context.seed
    tables = {
        "checks": predictive.predictive_checks(dataset, prior, level=context.level, seed=seed),
        "dependence": pairs.dependence(dataset, seed=seed).head(MOST_PAIRS),
    }
    width = sum(block.encoding.width for block in context.validation.design.schema.blocks)
    if len(dataset.y) <= predictive.ROWS and width <= predictive.COLUMNS:
        return Output(tables)
    note = (
        f"Predictive checks use at most {predictive.ROWS:,} rows and {predictive.COLUMNS} columns "
        f"or words of the {MOST_CLASSES} largest classes; the check of dependence, {pairs.ROWS:,} "
        f"rows and {pairs.COLUMNS} columns."
    )
    return Output(tables, notes=(note,))
