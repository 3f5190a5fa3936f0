"""Arrays of parameters as one labelled table."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescmp.errors import UserError, check_number
from bayescmp.families.part import Part
from bayescmp.models.fit import Fit

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

SHARED = "(all)"  # stands for the class of a parameter that every class has in common

type Values = Mapping[str, Mapping[str, np.ndarray]]  # parameter -> heading -> (classes, slots)


def tabulate(fit: Fit, values: Callable[[Part], Values]) -> pd.DataFrame:
    """One row per parameter, class and slot. Those whose first value is NaN are left out."""
    tables, further = [], dict[str, str]()
    for part in fit.parts:
        for parameter, headings in values(part).items():
            names, listed, counts, shared = part.family.extent(parameter, part.stats)
            classes = np.array([SHARED], object) if shared else fit.schema.classes
            first = next(iter(headings.values()))
            slot, k = (listed & ~np.isnan(first)).T.nonzero()
            labels = {
                "column": names["column"][slot],
                "family": "class" if part.is_label else part.family.name,
                "parameter": parameter,
                "level": "" if part.is_label else names["level"][slot],
                "class": classes[slot if part.is_label else k],
                "count": counts[k, slot],
            }
            more = {name: each[slot] for name, each in names.items() if name not in labels}
            further |= dict.fromkeys(more if len(slot) else (), "")
            picked = {
                name: np.broadcast_to(v, counts.shape)[k, slot] for name, v in headings.items()
            }
            tables.append(pd.DataFrame(labels | picked | more))
    if not tables:
        raise UserError("A model with no columns and a fixed class prior has no parameters.")
    table = pd.concat([each for each in tables if len(each)] or tables, ignore_index=True)
    for name in reversed(further):
        table.insert(table.columns.get_loc("level") + 1, name, table.pop(name).fillna(""))
    return table


def tails(level: float) -> tuple[float, float]:
    """The quantiles that bound an equal-tailed interval."""
    check_number("level", level, 1e-6, 1 - 1e-12)
    return (1 - level) / 2, (1 + level) / 2


def by_distinct(
    marginal: "rv_frozen", summarise: "Callable[[rv_frozen], Mapping[str, np.ndarray]]"
) -> dict[str, np.ndarray]:
    """`summarise(marginal)`, computed once for each distinct distribution: most words repeat."""
    arguments = np.broadcast_arrays(*marginal.args)
    frame = pd.DataFrame({at: each.ravel() for at, each in enumerate(arguments)})
    which = frame.groupby(list(frame), sort=False, dropna=False).ngroup().to_numpy()
    distinct = marginal.dist(*frame.drop_duplicates().to_numpy().T)
    with np.errstate(all="ignore"):
        values = summarise(distinct)
    return {name: each[which].reshape(arguments[0].shape) for name, each in values.items()}
