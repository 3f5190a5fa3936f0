"""What in the data could undermine a comparison."""

import pandas as pd

from bayescmp.errors import UserError
from bayescmp.evaluation import twins as copies
from bayescmp.evaluation.giveaways import Giveaway, giveaways
from bayescmp.evaluation.misfit import misfits
from bayescmp.evaluation.narrowing import used_columns
from bayescmp.evaluation.overlap import overlap
from bayescmp.runner.analyses.base import Context, Output


def twins(context: Context) -> Output:
    """twins: tested, twinned, beyond_chance
    test_set (where one is given): the fields of `Overlap`
    """
    validation = context.validation
    tables = {"test_set": pd.DataFrame([found])} if (found := overlap(validation)) else {}
    try:
        return Output(tables | {"twins": pd.DataFrame([copies.twins(validation)])})
    except UserError as error:  # a user's own classifier may read columns that no family does
        return Output(tables, notes=(f"The test rows were not searched for twins: {error}",))


def screening(context: Context) -> Output:
    """families: family, columns
    giveaways: column, accuracy
    misfits: column, family, instead, untried, log_loss, log_loss_instead
    """
    dataset = context.dataset
    try:
        described = used_columns(dataset)
        tables = {
            "families": described["family"].value_counts().reset_index(name="columns"),
            "giveaways": pd.DataFrame(giveaways(dataset, described), columns=Giveaway._fields),
            "misfits": misfits(dataset, described),
        }
    except UserError as error:  # as above
        return Output(notes=(f"The columns were not screened: {error}",))
    return Output(tables)
