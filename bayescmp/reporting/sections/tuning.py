"""What each tuned method chose in each split."""

from collections.abc import Iterator

from bayescmp.reporting.document import Block, Section, section
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import StudyView
from bayescmp.reporting.wording import joined, setting

_MOST_ROWS = 30
_MOST_LISTED = 20


def of_study(study: StudyView) -> list[Section]:
    return section("What tuning chose", study, _choices)


def _choices(study: StudyView) -> Iterator[Block]:
    if (table := study.table("tuning")).empty:
        return
    keys = [*study.dataset_key, "method", *study.keys, "setting"]
    rows = table.groupby(keys, sort=False, dropna=False)["value"].agg(list).reset_index()
    shown = rows.head(_MOST_ROWS)
    yield tabulate(
        "tuning",
        "The values with the least log loss in cross-validation within each split's training "
        f"rows. No test row had a say.{cut(shown, rows)}",
        table,
        {key if key in study.keys else key.title(): shown[key] for key in keys},
        {},
        {"Choice in each split": [joined(map(setting, x), _MOST_LISTED) for x in shown["value"]]},
    )
