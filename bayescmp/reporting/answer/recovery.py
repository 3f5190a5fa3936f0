"""What simulations from known parameters say about the intervals and the sampler."""

from collections.abc import Iterator

import pandas as pd

from bayescmp.reporting.views import StudyView, named
from bayescmp.reporting.wording import counted, number

FAILS = 0.01  # a p-value
_MEASURES = ["coverage", "coverage_se", "width", "bias", "rmse"]
_INTERVALS = {"wald": "Wald", "wilson": "Wilson", "exact": "exact Poisson"}


def recoveries(study: StudyView) -> pd.DataFrame:
    """The recovery table with seeds pooled, and each dataset and swept point named in `source`."""
    if (table := study.table("recovery")).empty:
        return table
    keys = [key for key in study.keys if table[key].nunique() > 1]
    points = [named(row) for row in table[keys].to_dict("records")] if keys else [""] * len(table)
    table = table.assign(
        source=[
            f"{name} at {at}" if at else name
            for name, at in zip(table["dataset"], points, strict=True)
        ],
        interval=table["interval"].replace(_INTERVALS),
    )
    by = ["source", "truth", "column", "family", "parameter", "interval", "rows"]
    groups = table.groupby(by, sort=False)
    pooled = groups[_MEASURES].mean()
    return pooled.assign(coverage_se=pooled["coverage_se"] / groups.size() ** 0.5).reset_index()


def coverage(study: StudyView) -> Iterator[str]:
    if (table := recoveries(study)).empty:
        return
    table = table.dropna(subset="coverage")
    if len(fixed := table[table["truth"] == "fixed"]):
        worst = fixed.loc[fixed["coverage"].idxmin()]
        place = ["source", "column", "parameter", "rows"]
        beside = fixed[(fixed[place] == worst[place]).all(axis=1)].drop(index=worst.name)
        others = "".join(
            f", the {x.interval} interval {x.coverage:.0%}" for x in beside.itertuples()
        )
        where = f" of {worst['source']}" if table["source"].nunique() > 1 else ""
        yield (
            f"At fixed parameters, {study.level} intervals do worst for a {worst['family']} "
            f"{worst['parameter']} from {counted(worst['rows'], 'row')} "
            f"(column {worst['column']}{where}): the "
            f"{worst['interval']} interval holds the truth {worst['coverage']:.0%} of the "
            f"time{others}."
        )
        most = fixed[fixed["rows"] == fixed["rows"].max()]
        size = counted(most["rows"].max(), "row")
        yield f"With {size}, every interval's coverage is {_span(most)}."
    if len(drawn := table[(table["truth"] == "prior") & (table["interval"] == "credible")]):
        yield (
            f"With parameters drawn from the prior, where theory promises {study.level} at any "
            f"size, the credible intervals' coverage is {_span(drawn)}."
        )


def _span(rows: pd.DataFrame) -> str:
    low, high = (f"{x:.0%}" for x in (rows["coverage"].min(), rows["coverage"].max()))
    span = low if low == high else f"between {low} and {high}"
    return f"{span}, with a Monte Carlo error of up to {rows['coverage_se'].max():.1%}"


def calibration_p_value(study: StudyView) -> float:
    """The smallest, with Bonferroni's correction. It is 1 if there was no test."""
    tests = study.table("calibration")
    return min(tests["p_value"].min() * len(tests), 1) if len(tests) else 1


def calibration(study: StudyView) -> Iterator[str]:
    if len(tests := study.table("calibration")):
        smallest = calibration_p_value(study)
        yield (
            f"The sampler {'fails' if smallest < FAILS else 'passes'} simulation-based "
            f"calibration: the smallest p-value, corrected for {counted(len(tests), 'test')}, is "
            f"{number(smallest, 2)}."
        )
