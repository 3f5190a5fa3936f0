"""The sentences that open a report, and that the command line prints. Nothing here draws."""

from collections.abc import Iterator

from bayescmp.reporting.answer import across, one, recovery, sweep
from bayescmp.reporting.answer.sampler import trust
from bayescmp.reporting.views import FEW_DATASETS, StudyView
from bayescmp.reporting.wording import counted, joined
from bayescmp.store.results import Results


def answer(results: Results) -> list[str]:
    """What a run found, in a few plain sentences."""
    return list(findings(StudyView(results)))


def findings(study: StudyView) -> Iterator[str]:
    yield from [*_sentences(study), *_failures(study)] or ["This run scored no method."]


def _sentences(study: StudyView) -> Iterator[str]:
    cases, swept = study.cases, bool(study.keys) and not study.scores.empty
    alone = len(cases) == 1 and not study.keys
    if swept:
        yield from sweep.trends(study)
        yield from sweep.at_best(cases[0]) if len(cases) == 1 else sweep.at_widest(study)
    if alone:
        yield from one.findings(cases[0])
    if len(cases) > 1 and not study.scores.empty:
        yield from across.ranking(study)
    if 1 < len(cases) <= FEW_DATASETS and not study.keys:
        yield from across.each(study)
    yield from recovery.coverage(study)
    yield from trust(cases[0] if alone else study)
    yield from recovery.calibration(study)


def _failures(study: StudyView) -> Iterator[str]:
    if len(failures := study.results.failures):
        what = failures["method"].fillna(failures["analysis"])
        yield (
            f"This answer is incomplete: {counted(len(failures), 'cell')} of "
            f"{len(study.results.entries):,} failed ({joined(what.unique(), 4)})."
        )
