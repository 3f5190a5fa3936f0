"""A fitted model's parameters as named rows, each of which knows where its numbers lie."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bayescmp.errors import UserError
from bayescmp.families.base import Arrays
from bayescmp.families.part import Part
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.fit import Fit
from bayescmp.models.posterior import BayesianFit
from bayescmp.models.summaries import SHARED, Values, tabulate
from bayescmp.sampling.sample import Sample

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen


class Selection(NamedTuple):
    """Some classes and slots of one parameter, such as the Gaussians' means."""

    at: int  # the part's place in the fit
    part: Part
    parameter: str
    classes: np.ndarray
    slots: np.ndarray
    shape: tuple[int, ...]  # of the parameter's arrays

    def pick(self, values: np.ndarray) -> np.ndarray:
        """From anything that broadcasts to (classes, slots)."""
        return np.broadcast_to(values, self.shape)[self.classes, self.slots]

    def marginal(self, conjugate: Arrays) -> "rv_frozen":
        """These cells' frozen SciPy distribution under a prior or a posterior."""
        whole = self.part.conjugate.marginals(conjugate)[self.parameter]
        return whole.dist(*map(self.pick, whole.args))

    def drawn(self, sample: Sample) -> np.ndarray:
        """(draws, cells) from a sample that holds these slots."""
        drawn = self.part.family.places(self.parameter, sample.slots[self.at])
        places = np.searchsorted(drawn, self.slots)
        return getattr(sample.points[self.at], self.parameter)[:, self.classes, places]


def conjugate_fit(model: object) -> BayesianFit:
    """The fit of a model whose priors are fixed, so that conjugate ones stay so."""
    if not isinstance(model, BayesianNB) or model.hierarchical:
        raise UserError('This needs a BayesianNB whose inference is "exact", "map" or "pymc".')
    return model.fitted


def size(fit: Fit) -> int:
    """About how many parameters the columns have."""
    return sum(part.size for part in fit.block_parts)


def busiest(fit: Fit, most: int | None) -> list[np.ndarray]:
    """Each part's slots: all, or the most observed where they would make over `most` cells."""
    return [
        np.arange(part.shape[1])
        if most is None or part.size <= most
        else part.family.busiest(part.stats, max(part.slots_within(most), 2))
        for part in fit.parts
    ]


def list_parameters(fit: Fit, slots: Sequence[np.ndarray]) -> pd.DataFrame:
    """Columns `name, column, family, parameter, level, class, count`, indexed by (part, cell)."""
    places = {part.name: at for at, part in enumerate(fit.parts)}

    def values(part: Part) -> Values:
        at, family, found = places[part.name], part.family, {}
        used = np.intersect1d(np.flatnonzero(family.in_use(part.stats, part.rule)), slots[at])
        for name in family.parameters:
            cells = np.full(family.extent(name, part.stats).counts.shape, np.nan)
            own = family.places(name, used)
            cells[:, own] = np.arange(cells.size).reshape(cells.shape)[:, own]
            found[name] = {"cell": cells, "part": np.array(at)}
        return found

    table = tabulate(fit, values).astype({"cell": int, "class": str})
    table.insert(0, "name", list(map(parameter_name, table.to_dict("records"))))
    return table.set_index(["part", "cell"])


def extended(
    fit: Fit, table: pd.DataFrame, measure: Callable[[Selection], Mapping[str, np.ndarray]]
) -> pd.DataFrame:
    """Rows of `list_parameters`, with the columns that `measure` gives them."""
    if table.empty:
        raise UserError(
            "With a fixed class prior and no column that varies, there is no parameter."
        )
    pieces = [rows.assign(**measure(cells)) for cells, rows in grouped(fit, table)]
    return pd.concat(pieces, ignore_index=True)


def grouped(fit: Fit, table: pd.DataFrame) -> list[tuple[Selection, pd.DataFrame]]:
    """Rows of `list_parameters`, by part and parameter."""
    groups = []
    for (at, parameter), rows in table.groupby(["part", "parameter"], sort=False):
        part = fit.parts[at]
        shape = part.family.extent(parameter, part.stats).counts.shape
        classes, slots = np.divmod(rows.index.get_level_values("cell").to_numpy(), shape[1])
        groups.append((Selection(at, part, parameter, classes, slots, shape), rows))
    return groups


def parameter_name(row: Mapping[Hashable, str]) -> str:
    """Of a row of `parameters()`."""
    if row["family"] == "class":
        return f"P({row['class']})"
    subject = ", ".join(filter(None, [row["column"], row.get("other_column")]))
    given = [f"{row['parent']} = {row['parent_level']}"] if row.get("parent") else []
    given += [row["class"]] if row["class"] != SHARED else []
    condition = f" | {', '.join(given)}" if given else ""
    if row["parameter"] != "probability":
        return f"{row['parameter']}({subject}{condition})"
    return (
        f"P({subject} = {row['level']}{condition})" if row["level"] else f"P({subject}{condition})"
    )
