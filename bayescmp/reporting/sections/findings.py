"""The answer with its figure, and the findings for which it has no room."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayescmp.reporting.answer import Answer, across, caveats, in_short, one, sweep
from bayescmp.reporting.answer.cast import Cast
from bayescmp.reporting.answer.contest import Contest, ManyDatasets, OneDataset
from bayescmp.reporting.answer.sampler import trust
from bayescmp.reporting.document import Block, Caveat, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.looks import METHOD_LOOKS
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import FEWEST_TO_TEST, Case
from bayescmp.reporting.wording import counted, fixed, number

_MOST_ROWS = 12
_FAR = 4  # times the methods' own span, beyond which the base rate would squash them


def opening(answer: Answer) -> list[Section]:
    return section("The answer", answer, _sentences, _gains)


def of_study(answer: Answer) -> list[Section]:
    if len(answer.cases) == 1 and not answer.study.keys:
        return []
    return section("Findings of the study", answer, _study, _doubts_by_dataset)


def of_one(case: Case) -> list[Section]:
    return section("Further findings", case, _doubts, _findings, _screens, _misfits)


def _sentences(answer: Answer) -> list[Paragraph]:
    return answer.sentences


def _gains(answer: Answer) -> Iterator[Block]:
    if not (contest := answer.contest):
        return
    study, over = answer.study, contest.reference
    looks = {contest.base: METHOD_LOOKS["base_rate"], **study.looks}
    labels = [x for x in study.methods if x in contest.loss] + [contest.base]
    if not (labels := [label for label in labels if label != over]):
        return
    axis, band, where = f"Log loss saved against {over}", contest.rope, ""
    if isinstance(contest, ManyDatasets) and len(contest.each) < FEWEST_TO_TEST:
        parts = (
            _rows(each, labels, over).assign(label=name) for name, each in contest.each.items()
        )
        rows, within = pd.concat(parts), (-np.inf, np.inf)
    else:
        rows = _rows(contest, labels, over)
        if isinstance(contest, ManyDatasets):
            rows[["value", "lower", "upper"]] *= 100
            axis, band = f"{axis}, in %", 0
            where = f", in geometric mean over {counted(len(contest.each), 'dataset')}"
        within = _span(rows[rows["series"] != contest.base], band)
        edge = rows["value"].clip(*within)
        if (far := rows["value"] != edge).any():
            value = rows.loc[far, "value"].iloc[0]
            rows.loc[far, "label"] += f" (off scale: {number(value)})"
            rows.loc[far, ["lower", "upper"]] = np.nan
            looks[contest.base] = looks[contest.base]._replace(marker="<" if value < 0 else ">")
            rows["value"] = edge
    where += f", at {study.named(answer.point)}" if study.keys else ""
    yield Figure(
        "gain",
        f"Each method's gain over {contest.cast.name(over)}{where}, with its 95% interval. "
        "Log loss is the error in the predicted probabilities; further right is better.",
        partial(charts.forest, rows, looks, axis, guide=0, band=band, within=within),
    )


def _rows(contest: Contest, labels: list[str], over: str) -> pd.DataFrame:
    gains = [contest.gain(label, over) for label in labels]
    rows = pd.DataFrame(gains, columns=["value", "lower", "upper"])
    return rows.assign(label=labels, series=labels)


def _span(rows: pd.DataFrame, band: float) -> tuple[float, float]:
    """How far the axis may stretch to take in the base rate."""
    ends = np.append(rows[["value", "lower", "upper"]].to_numpy(), [-band, band])
    low, high = np.nanmin(ends), np.nanmax(ends)
    reach = _FAR * (high - low) if len(rows) and high > low else np.inf
    return low - reach, high + reach


def _study(answer: Answer) -> Iterator[Block]:
    study = answer.study
    texts = list(sweep.findings(study))
    if len(study.cases) > 1 and not study.scores.empty:
        texts += across.ranking(
            study, answer.contest.cast if answer.contest else Cast(study.described)
        )
    return map(Paragraph, [*texts, *trust(study)])


def _doubts_by_dataset(answer: Answer) -> Iterator[Block]:
    if not isinstance(contest := answer.contest, ManyDatasets):
        return
    rows = [
        (case.dataset, each.cast.sentence(doubt.text))
        for case in answer.cases
        if (each := contest.each.get(case.dataset))
        for doubt in caveats.of_case(case, each)
    ]
    if rows:
        table = pd.DataFrame(rows, columns=["dataset", "caveat"])
        caption = "What undermines the comparison on each dataset."
        names = {"Dataset": table["dataset"]}
        yield tabulate("caveats", caption, table, names, {}, {"Caveat": table["caveat"]})


def _doubts(case: Case) -> Iterator[Block]:
    if case.runs:
        contest, said = OneDataset.of(case), {each.text for each in in_short(case)}
        texts = (contest.cast.sentence(doubt.text) for doubt in caveats.of_case(case, contest))
        yield from (Caveat(text) for text in texts if text not in said)


def _findings(case: Case) -> Iterator[Block]:
    return map(Paragraph, one.findings(case))


def _screens(case: Case) -> Iterator[Block]:
    found = {}
    for row in case.table("twins").itertuples():
        found["Test rows with a twin in training"] = f"{row.twinned:,} of {row.tested:,}"
        found["Of those, beyond chance (estimated)"] = f"{row.beyond_chance:,}"
    if len(case.table("families")):
        found["Columns that give the class away"] = f"{len(case.table('giveaways'))}"
        found["Columns better served by another family"] = f"{len(case.table('misfits'))}"
    if found:
        table = pd.DataFrame({"check": list(found), "found": list(found.values())})
        caption = "What the data were screened for."
        yield tabulate("screening", caption, table, {"Check": found}, {"Found": found.values()})


def _misfits(case: Case) -> Iterator[Block]:
    if len(table := case.table("misfits")):
        shown, first = table.head(_MOST_ROWS), table.iloc[0]
        yield tabulate(
            "misfits",
            "Columns that their family does not fit, worst first. In a trial on part of the data, "
            f"changing them all took a smoothed model's log loss from {fixed(first['log_loss'])} "
            f"to {fixed(first['log_loss_instead'])}. To do so, pass --family "
            f"COLUMN={first['instead']} for each.{cut(shown, table)}",
            table,
            {"Column": shown["column"], "Family": shown["family"], "Try": shown["instead"]},
            {},
        )
