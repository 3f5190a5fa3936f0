"""Scores in each of the groups that the splits kept together."""

from collections.abc import Iterator

import pandas as pd

from bayescmp.analysis.groups import scores_by_group
from bayescmp.analysis.metrics import METRICS
from bayescmp.reporting.document import Block, Section, section
from bayescmp.reporting.tables import cut, direction, grid, sample_note, tabulate
from bayescmp.reporting.views import HEADLINE_METRICS, Case
from bayescmp.reporting.wording import count, sentence

_MOST_GROUPS = 12


def of_one(case: Case) -> list[Section]:
    return section("Scores by group", case, _by_group)


def _by_group(case: Case) -> Iterator[Block]:
    if case.first_run is None or case.first_run.group is None:
        return
    if case.settings.get("group_copies"):  # sets of copies have no names
        return
    # Every method has the same groups in the same order, so the index pairs them.
    tables = {label: scores_by_group(run) for label, run in case.runs_with_baseline.items()}
    whole = pd.concat(tables, names=["method", None]).reset_index("method")
    for metric in HEADLINE_METRICS:
        rows, title = whole[whole["metric"] == metric], METRICS[metric].title
        means, errors = (rows.pivot(columns="method", values=x)[[*tables]] for x in ("mean", "se"))
        merit = METRICS[metric].sign * means[list(case.runs)].mean(axis=1)
        worst = merit.nsmallest(_MOST_GROUPS).index
        shown = tables[case.best].loc[worst]
        numbers, bold = grid(means.loc[worst], metric, errors=errors.loc[worst])
        yield tabulate(
            f"{title}-by-group",
            f"{sentence(title)} ± one standard error in each held-out group, hardest first; "
            f"{direction(metric)}.{cut(shown, means)}{sample_note(case)}",
            rows,
            {"Group": shown["group"]},
            {"Rows": map(count, shown["rows"]), **numbers},
            bold=bold,
        )
