"""Scores within each of the groups that were kept together: patients, sites, years."""

import numpy as np
import pandas as pd

from bayescmp.analysis.metrics import log_losses
from bayescmp.analysis.scored import Scored
from bayescmp.errors import UserError


def scores_by_group(scored: Scored) -> pd.DataFrame:
    """Columns `group, rows, metric, mean, se`, for log loss and accuracy.

    A row's predictions in several repeats count as one. Groups without stored names are numbered
    from 0, in the order in which they appear in the data.
    """
    if scored.group is None:
        raise UserError("These predictions were made without groups.")
    values = pd.DataFrame({"log_loss": log_losses(scored), "accuracy": scored.correct})
    groups = values.groupby([scored.group, scored.row]).mean().groupby(level=0)
    sizes, means, errors = groups.size(), groups.mean(), groups.sem()
    codes = np.asarray(sizes.index)
    names = codes.astype(str) if scored.group_names is None else scored.group_names[codes]
    front = pd.DataFrame({"group": names, "rows": sizes})
    tables = (front.assign(metric=name, mean=means[name], se=errors[name]) for name in values)
    return pd.concat(tables, ignore_index=True)
