"""The sentences that open a report, and that the command line prints. Nothing here draws."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from bayescmp.reporting.answer import caveats, many, recovery, sampler, sweep, unlabelled, verdict
from bayescmp.reporting.answer.cast import Cast
from bayescmp.reporting.answer.caveats import Doubt, Kind
from bayescmp.reporting.answer.contest import Contest, ManyDatasets, OneDataset
from bayescmp.reporting.document import Paragraph
from bayescmp.reporting.views import FOLD_KEYS, Case, StudyView
from bayescmp.reporting.wording import joined, shortened
from bayescmp.runner.analyses import FOR_THE_ANSWER
from bayescmp.store.results import Results

READS = (*FOR_THE_ANSWER, "calibration", "unlabelled")  # the analyses that an answer depends on


def answer(results: Results) -> list[str]:
    """What a run found, in at most five plain sentences."""
    return [each.text for each in Answer(StudyView(results)).sentences]


def in_short(case: Case) -> list[Paragraph]:
    """The answer that one dataset of a study would have alone."""
    if not case.runs:
        return []
    contest = OneDataset.of(case)
    doubts = caveats.of_case(case, contest)
    return verdict.fitted(contest.cast, doubts, verdict.core(contest), verdict.best(contest))


class Answer:
    """A study's answer. In a sweep it is given at one point, where all have the same folds."""

    def __init__(self, study: StudyView) -> None:
        self.study, self.point = study, sweep.telling_point(study)
        where = {**study.focus, **study.points.get(self.point, {})}
        at_focus = self.point == study.best_point
        self.cases = [x if at_focus else Case(study, x.dataset, where) for x in study.cases]

    @cached_property
    def contest(self) -> Contest | None:
        if not any(case.runs for case in self.cases):
            return None
        if len(self.cases) == 1:
            return OneDataset.of(self.cases[0])
        return many.contest_of(self.cases, self.point)

    @cached_property
    def effects(self) -> pd.DataFrame:
        return unlabelled.effects(self.study)

    @cached_property
    def sentences(self) -> list[Paragraph]:
        study, contest = self.study, self.contest
        doubts = [*self._failures(), *self._calibration()]
        if isinstance(contest, OneDataset):
            doubts += caveats.of_case(self.cases[0], contest)
            needed, further = list(verdict.core(contest)), list(verdict.best(contest))
        elif isinstance(contest, ManyDatasets):
            doubts += many.doubts(self.cases, contest)
            needed, further = list(many.core(study, contest)), list(many.best(contest))
        else:
            failed, needed = unlabelled.unscored(study) if study.scores.empty else ([], [])
            doubts, needed = doubts + failed, needed or self._without_a_contest()
            if not (needed or doubts):
                needed = ["this run scored no method"]
            return verdict.fitted(Cast(study.described), doubts, [], needed)
        if study.keys:
            at = f"at {study.named(self.point)}, "
            doubts = [x._replace(text=at + x.text) if x.kind.of_scores else x for x in doubts]
            needed[0] = at + self._why_there() + needed[0]
            further = list(sweep.in_short(study, contest))
        if effects := list(unlabelled.in_short(study, self.effects)):
            asked = {"labelled", "unlabelled"} & set(study.keys)  # it is the sweep's question
            needed = effects[:1] + needed if asked else needed + effects[:1]
            further = effects[1:] + further
        elif study.keys:
            needed, further = needed + further[:1], further[1:]
        return verdict.fitted(contest.cast, doubts, needed, further)

    def _why_there(self) -> str:
        """A point that was picked by its scores flatters them, so the reader is told."""
        if self.point != self.study.best_point:
            return "where the methods differ most, "
        return "" if set(self.study.keys) <= set(FOLD_KEYS) else "the best setting tried, "

    def _without_a_contest(self) -> list[str]:
        study = self.study
        if not study.scores.empty:
            return ["too few rows were held out, or too many scores are missing, for a verdict"]
        found = [*recovery.coverage(study), *recovery.calibration(study), *sampler.in_short(study)]
        return [text.removesuffix(".") for text in found]

    def _failures(self) -> Iterator[Doubt]:
        results = self.study.results
        failures, cells = results.failures, [entry.place.analysis for entry in results.entries]
        if "scores" in cells:
            failures = failures[failures["analysis"].isin(READS)]
        if len(failures):
            what = failures["method"].fillna(failures["analysis"]).unique()
            times = "once" if len(failures) == 1 else f"{len(failures):,} times in all"
            text = f"this answer is incomplete: {joined(map(shortened, what), 4)} failed {times}"
            yield Doubt(Kind.INCOMPLETE, text)

    def _calibration(self) -> Iterator[Doubt]:
        if self.contest and recovery.calibration_p_value(self.study) < recovery.FAILS:
            yield Doubt(Kind.SAMPLER, "the sampler fails simulation-based calibration")
