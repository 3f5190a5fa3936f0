"""Which family `auto` chose for each column, and how often."""

from collections.abc import Iterator

from bayescmp.reporting.document import Block, Section, section
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import StudyView

_MOST_ROWS = 40


def of_study(study: StudyView) -> list[Section]:
    return section("Which families were chosen", study, _choices)


def _choices(study: StudyView) -> Iterator[Block]:
    if (table := study.table("chosen_families")).empty:
        return
    keys = [*study.dataset_key, "column"]
    fits = table.groupby([*keys, "family"], sort=False)["fits"].sum().reset_index()
    fits["share"] = fits["fits"] / fits.groupby(keys)["fits"].transform("sum")
    fits = fits.sort_values("share", ascending=False, kind="stable")
    fits["text"] = fits["family"] + fits["share"].map(" {:.0%}".format)
    rows = table[keys].drop_duplicates().join(fits.groupby(keys)["text"].agg(", ".join), on=keys)
    shown = rows.head(_MOST_ROWS)
    yield tabulate(
        "chosen-families",
        "The family under which each column best predicted the class within a split's training "
        f"rows. No test row had a say, nor did the method.{cut(shown, rows)}",
        table,
        {key.title(): shown[key] for key in keys},
        {},
        {"Choice, and its share of the splits": shown["text"]},
    )
