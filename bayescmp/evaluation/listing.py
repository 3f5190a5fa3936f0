"""A fitted model's parameters as named rows, each of which knows where its numbers lie."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bayescmp.errors import UserError
from bayescmp.families.base import Arrays
from bayescmp.families.part import Part
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.fit import Fit
from bayescmp.models.posterior import BayesianFit
from bayescmp.models.summaries import Values, tabulate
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

    def pick(self, values: np.ndarray) -> np.ndarray:
        """From anything that broadcasts to (classes, slots)."""
        return np.broadcast_to(values, self.part.shape)[self.classes, self.slots]

    def marginal(self, conjugate: Arrays) -> "rv_frozen":
        """These cells' frozen SciPy distribution under a prior or a posterior."""
        whole = self.part.conjugate.marginals(conjugate)[self.parameter]
        return whole.dist(*map(self.pick, whole.args))

    def drawn(self, sample: Sample) -> np.ndarray:
        """(draws, cells) from a sample that holds these slots."""
        places = np.searchsorted(sample.slots[self.at], self.slots)
        return getattr(sample.points[self.at], self.parameter)[:, self.classes, places]


def conjugate_fit(model: object) -> BayesianFit:
    """The fit of a model whose priors are fixed, so that conjugate ones stay so."""
    if not isinstance(model, BayesianNB) or model.hierarchical:
        raise UserError('This needs a BayesianNB whose inference is "exact", "map" or "pymc".')
    return model.fitted


def size(fit: Fit) -> int:
    """Classes times columns, levels and words."""
    return len(fit.schema.classes) * sum(block.encoding.width for block in fit.schema.blocks)


def busiest(fit: Fit, most: int | None) -> list[np.ndarray]:
    """Each part's slots: all, or the most observed where they would make over `most` cells."""
    return [
        np.arange(part.shape[1])
        if most is None or np.prod(part.shape) <= most
        else part.family.busiest(part.stats, max(most // part.shape[0], 2))
        for part in fit.parts
    ]


def list_parameters(fit: Fit, slots: Sequence[np.ndarray]) -> pd.DataFrame:
    """Columns `name, column, family, parameter, level, class, count`, indexed by (part, cell)."""
    places = {part.name: at for at, part in enumerate(fit.parts)}

    def values(part: Part) -> Values:
        at, (classes, width) = places[part.name], part.shape
        used = part.family.in_use(part.stats, part.rule) & np.isin(np.arange(width), slots[at])
        cells = np.where(used, np.arange(classes * width).reshape(part.shape), np.nan)
        return {name: {"cell": cells, "part": np.array(at)} for name in part.family.parameters}

    table = tabulate(fit, values).astype({"cell": int, "class": str})
    described = table[["column", "family", "parameter", "level", "class"]].to_numpy().tolist()
    table.insert(0, "name", [_name(*row) for row in described])
    return table.set_index(["part", "cell"])


def extended(
    fit: Fit, table: pd.DataFrame, measure: Callable[[Selection], Mapping[str, np.ndarray]]
) -> pd.DataFrame:
    """Rows of `list_parameters`, with the columns that `measure` gives them."""
    pieces = [rows.assign(**measure(cells)) for cells, rows in grouped(fit, table)]
    return pd.concat(pieces, ignore_index=True)


def grouped(fit: Fit, table: pd.DataFrame) -> list[tuple[Selection, pd.DataFrame]]:
    """Rows of `list_parameters`, by part and parameter."""
    groups = []
    for (at, parameter), rows in table.groupby(["part", "parameter"], sort=False):
        part = fit.parts[at]
        cells = np.divmod(rows.index.get_level_values("cell").to_numpy(), part.shape[1])
        groups.append((Selection(at, part, parameter, *cells), rows))
    return groups


def _name(column: str, family: str, parameter: str, level: str, label: str) -> str:
    if family == "class":
        return f"P({label})"
    if parameter != "probability":
        return f"{parameter}({column} | {label})"
    return f"P({column} = {level} | {label})" if level else f"P({column} | {label})"
