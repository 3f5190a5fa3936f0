"""The answer with its figure, and the findings for which it has no room."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayescmp.reporting.answer import Answer, across, caveats, in_short, one, sweep
from bayescmp.reporting.answer.contest import Contest, ManyDatasets, OneDataset
from bayescmp.reporting.answer.sampler import trust
from bayescmp.reporting.document import Block, Caveat, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.looks import METHOD_LOOKS
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import FEWEST_TO_TEST, Case
from bayescmp.reporting.wording import counted, fixed, number

_MOST_ROWS = 12
_NUMBERS = ["value", "lower", "upper"]
_ANY = -np.inf, np.inf
_BASE_RATE = METHOD_LOOKS["base_rate"]._replace(marker="d")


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
    labels = [x for x in study.methods if x in contest.loss] + [contest.base]
    if not (labels := [label for label in labels if label != over]):
        return
    looks = {**study.looks, contest.base: _BASE_RATE}
    axis, band, where, within = f"Log loss saved against {over}", contest.rope, "", _ANY
    if isinstance(contest, ManyDatasets) and len(contest.each) < FEWEST_TO_TEST:
        rows = pd.concat(_rows(x, labels, over).assign(label=y) for y, x in contest.each.items())
    else:
        rows = _rows(contest, labels, over)
        if isinstance(contest, ManyDatasets):
            rows[_NUMBERS] *= 100
            axis, band = f"{axis}, in %", 0
            where = f", in geometric mean over {counted(len(contest.each), 'dataset')}"
        within = _span(rows[rows["series"] != contest.base], band)
        value = rows["value"].iloc[-1]  # the base rate's
        if np.isfinite(value) and not within[0] <= value <= within[1]:
            label = f"{contest.base} (off scale: {number(value)})"
            looks[label] = _BASE_RATE._replace(marker="<" if value < 0 else ">")
            rows.iloc[-1] = [np.clip(value, *within), np.nan, np.nan, label, label]
    where += f", at {study.named(answer.point)}" if study.keys else ""
    yield Figure(
        "gain",
        f"Each method's gain over {contest.cast.name(over)}{where}, with its 95% interval. "
        "Log loss is the error in the predicted probabilities; further right is better.",
        partial(charts.forest, rows, looks, axis, guide=0, band=band, within=within),
    )


def _rows(contest: Contest, labels: list[str], over: str) -> pd.DataFrame:
    rows = pd.DataFrame([contest.gain(label, over) for label in labels], columns=_NUMBERS)
    return rows.assign(label=labels, series=labels)


def _span(methods: pd.DataFrame, band: float) -> tuple[float, float]:
    """How far the axis may stretch for the base rate: any further would squash the methods."""
    ends = np.append(methods[_NUMBERS].to_numpy(), [-band, band])
    low, high = np.nanmin(ends), np.nanmax(ends)
    return (2 * low - high, 2 * high - low) if len(methods) and high > low else _ANY


def _study(answer: Answer) -> Iterator[Block]:
    study = answer.study
    texts = list(sweep.findings(study))
    if len(study.cases) > 1 and not study.scores.empty:
        texts += across.ranking(study, answer.contest)
    return map(Paragraph, [*texts, *trust(study)])


def _doubts_by_dataset(answer: Answer) -> Iterator[Block]:
    tested = answer.contest.each if isinstance(answer.contest, ManyDatasets) else {}
    contests = {x: tested.get(x.dataset) or OneDataset.of(x) for x in answer.cases if x.runs}
    rows = [
        (case.dataset, contest.cast.sentence(doubt.text))
        for case, contest in contests.items()
        for doubt in caveats.of_case(case, contest)
    ]
    if rows:
        table = pd.DataFrame(rows, columns=["dataset", "caveat"])
        where = f", at {answer.study.named(answer.point)}" if answer.study.keys else ""
        caption = f"What undermines the comparison on each dataset{where}."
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
