"""Where methods scored on the same splits agree, and where they part."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from bayescmp.analysis.gaps import check_paired, coincide
from bayescmp.analysis.scored import Scored


def coinciding(runs: Mapping[str, Scored]) -> list[tuple[str, ...]]:
    """The groups of methods that are one and the same on this data."""
    check_paired(runs)
    groups: dict[str, list[str]] = {}
    for label, scored in runs.items():
        first = next((other for other in groups if coincide(runs[other], scored)), label)
        groups.setdefault(first, []).append(label)
    return [tuple(group) for group in groups.values() if len(group) > 1]


def distances(runs: Mapping[str, Scored]) -> pd.DataFrame:
    """Columns `a, b, mean, largest`: the absolute difference between two methods' probabilities."""
    check_paired(runs)
    table = []
    for a, b in combinations(runs, 2):
        apart = np.abs(np.exp(runs[a].log_prob) - np.exp(runs[b].log_prob))
        table.append((a, b, apart.mean(), apart.max()))
    return pd.DataFrame(table, columns=["a", "b", "mean", "largest"])


def disagreements(runs: Mapping[str, Scored], most: int = 10) -> pd.DataFrame:
    """The rows on which the probability of the true class, averaged over repeats, differs most.

    Columns: `row, class, spread` (highest less lowest), then that probability under each method.
    """
    check_paired(runs)
    first = next(iter(runs.values()))
    # By rank, not by number: a sample of a large file has row numbers in the hundreds of millions.
    rows, seen_at, rank, sizes = np.unique_all(first.row)
    sums = [np.bincount(rank, np.exp(each.rows.log_truth)) for each in runs.values()]
    chances = np.column_stack(sums) / sizes[:, None]
    spread = np.ptp(chances, axis=1)
    top = np.argsort(-spread, kind="stable")[:most]
    classes = first.classes[first.truth[seen_at[top]]]
    table = pd.DataFrame({"row": rows[top], "class": classes, "spread": spread[top]})
    return pd.concat([table, pd.DataFrame(chances[top], columns=list(runs))], axis=1)
