"""Whether one dataset agrees with the prior that the user gave."""

from collections.abc import Iterator

import numpy as np

from bayescmp.reporting.document import Block, Paragraph, Section, section
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import counted, joined, number, p_value, shortened

_MOST_SHOWN = 12


def of_one(case: Case) -> list[Section]:
    return section("The prior against the data", case, _conflicts)


def _conflicts(case: Case) -> Iterator[Block]:
    if (table := case.table("conflict")).empty:
        return
    shown, names = table.head(_MOST_SHOWN), table["name"][table["conflict"]]
    checked = f"{counted(len(table), 'parameter')} checked"
    if len(names):
        yield Paragraph(
            f"The data conflict with the prior for {len(names):,} of the {checked}: "
            f"{joined(map(shortened, names), 4)}. There the posterior is a compromise that "
            "neither supports. Check the prior's units and source, or weaken it."
        )
    else:
        yield Paragraph(f"The data do not conflict with the prior, in the {checked}.")
    yield tabulate(
        "prior-conflict",
        "Parameters whose prior is not the default. The p-value is the two-sided chance, under "
        "the prior, of a sample as far out as this one. A conflict allows for the number of "
        f"parameters checked.{cut(shown, table)}",
        table,
        {"Parameter": shown["name"]},
        {
            "Prior's centre": map(number, shown["expected"]),
            "Observed": map(number, shown["observed"]),
            "p-value": map(p_value, shown["p_value"]),
        },
        {"Finding": np.where(shown["conflict"], "conflict", "").tolist()},
    )
