"""Decisions of least expected cost."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.analysis.scored import Scored
from bayescmp.errors import UserError, listing, unknown

type Costs = Mapping[Any, Mapping[Any, float]]  # true class -> decided class -> cost


def decide(log_prob: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
    """For each row, the position of the class that costs least on average to decide on.

    `costs[true, decided]` defaults to 0-1 loss, under which that is the likeliest class.
    """
    return log_prob.argmax(axis=1) if costs is None else (np.exp(log_prob) @ costs).argmin(axis=1)


def realised_costs(scored: Scored, costs: np.ndarray) -> np.ndarray:
    """What each prediction's decision turned out to cost."""
    return costs[scored.truth, decide(scored.log_prob, costs)]


def cost_matrix(costs: Costs | pd.DataFrame, classes: Iterable[Any]) -> np.ndarray:
    """`costs` as an array in the order of `classes`. A right decision is free unless stated.

    >>> cost_matrix({"ham": {"spam": 9}, "spam": {"ham": 1}}, ["ham", "spam"]).tolist()
    [[0.0, 9.0], [1.0, 0.0]]
    """
    names = [str(name) for name in classes]
    rows: Any = dict(costs.iterrows()) if isinstance(costs, pd.DataFrame) else costs
    if not isinstance(rows, Mapping) or not all(hasattr(row, "items") for row in rows.values()):
        raise UserError("Give costs as {true class: {decided class: cost}}.")
    matrix = np.full((len(names), len(names)), np.nan)
    positions = {name: _position(name, names) for name in {*rows}.union(*map(dict, rows.values()))}
    for true, row in rows.items():
        for decided, cost in row.items():
            mistake = f"deciding {str(decided)!r} when the class is {str(true)!r}"
            if not isinstance(cost, Real) or not np.isfinite(float(cost)):
                raise UserError(f"The cost of {mistake} must be a finite number, not {cost!r}.")
            if not np.isnan(matrix[positions[true], positions[decided]]):
                raise UserError(f"The cost of {mistake} is given twice.")
            matrix[positions[true], positions[decided]] = cost
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    if len(lacking := np.argwhere(np.isnan(matrix))):
        mistakes = (f"{names[true]!r} taken for {names[decided]!r}" for true, decided in lacking)
        raise UserError(f"Every mistake needs a cost. There is none for {listing(mistakes, 3)}.")
    return matrix


def _position(name: Any, names: list[str]) -> int:
    """Which class `name` means, however it is cased or spaced; "1.0" also finds "1"."""
    if str(name) in names:
        return names.index(str(name))
    found = [at for at, each in enumerate(names) if _plain(each) == _plain(str(name))]
    if len(found) != 1:
        raise unknown("class in the costs", str(name), names)
    return found[0]


def _plain(name: str) -> str:
    return " ".join(name.casefold().split()).removesuffix(".0")
