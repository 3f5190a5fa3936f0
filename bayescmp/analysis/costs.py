"""Decisions of least expected cost."""

from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayescmp.analysis.scored import Scored
from bayescmp.data.reading.spelling import match_levels
from bayescmp.errors import UserError, listing, unknown

type Costs = Mapping[Any, Mapping[Any, float]]  # true class -> decided class -> cost


def decide(log_prob: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
    """For each row, the position of the class that costs least on average to decide on.

    `costs[true, decided]` defaults to 0-1 loss, under which that is the likeliest class.
    """
    return log_prob.argmax(axis=1) if costs is None else (np.exp(log_prob) @ costs).argmin(axis=1)


def realised_costs(scored: Scored, costs: np.ndarray) -> np.ndarray:
    """What each prediction's decision turned out to cost."""
    if scored.sample is not None:
        raise UserError("Only a sample of these probabilities was kept. Run again with the costs.")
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


def read_costs(path: Path) -> dict[str, dict[str, float]]:
    """A table file with true classes down its first column and decisions along its header."""
    from bayescmp.data.loading import load_frame

    table = load_frame(path, header=True).dropna(axis=1, how="all")
    true, decided = [str(name) for name in table.iloc[:, 0]], list(table.columns[1:])
    if Counter(match_levels(true, decided, keep_case=False)) != Counter(decided):
        raise UserError(
            f"{path.name} must name each true class once down its first column, and each decision "
            f"along its header. It has {listing(true)} down and {listing(decided)} across."
        )
    numbers = table.iloc[:, 1:].apply(lambda column: column.mask(column.isin(["-", "–"])))
    try:
        cells = numbers.to_numpy(float, na_value=np.nan).tolist()
    except ValueError as error:
        raise UserError(f"Each cost in {path.name} must be a number: {error}.") from None
    return {
        name: {other: cost for other, cost in zip(decided, row, strict=True) if not np.isnan(cost)}
        for name, row in zip(true, cells, strict=True)
    }


def _position(name: Any, names: list[str]) -> int:
    [found] = match_levels([str(name)], names, keep_case=False)
    if found is None:
        raise unknown("class in the costs", str(name), names)
    return names.index(found)
