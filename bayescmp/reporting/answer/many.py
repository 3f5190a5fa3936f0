"""The answer of several datasets."""

from collections.abc import Iterator, Mapping

from bayescmp.reporting.answer import caveats, verdict
from bayescmp.reporting.answer.cast import Cast
from bayescmp.reporting.answer.caveats import Doubt, Kind
from bayescmp.reporting.answer.contest import ManyDatasets, OneDataset
from bayescmp.reporting.averages import comparable
from bayescmp.reporting.views import FEWEST_TO_TEST, Case, StudyView
from bayescmp.reporting.wording import counted, joined, shortened


def contest_of(cases: list[Case], point: int) -> ManyDatasets | None:
    """Of the datasets that have rows enough, and a score for every method that most have."""
    study = cases[0].study
    each = {case.dataset: OneDataset.of(case) for case in cases if case.runs}
    names = [name for name, contest in each.items() if not contest.too_few]
    board = study.wide("log_loss")[point].drop(columns=study.baseline or [], errors="ignore")
    losses = comparable(board.reindex(names).dropna(how="all"))
    labels = [label for label in losses if all(label in each[x].loss for x in losses.index)]
    if losses.empty or not labels:
        return None
    kept = {name: each[name] for name in losses.index}
    known = [contest.cast.families for contest in kept.values()]
    families = None if None in known else {family for some in known for family in some or ()}
    cast = Cast(study.described, {**study.settings, **cases[0].point}, families)
    return ManyDatasets(kept, labels, cast)


def doubts(cases: list[Case], contest: ManyDatasets) -> Iterator[Doubt]:
    """One for each kind, which names the datasets."""
    found: dict[Kind, dict[str, Doubt]] = {}
    for case in cases:
        if case.dataset in contest.each:
            for doubt in caveats.of_case(case, contest.each[case.dataset]):
                found.setdefault(doubt.kind, {})[case.dataset] = doubt
    for kind, by_dataset in found.items():
        briefs = {doubt.brief for doubt in by_dataset.values()}
        brief = briefs.pop() if len(briefs) == 1 else caveats.IN_GENERAL[kind]
        yield Doubt(kind, f"on {_listed(list(by_dataset))}, {brief}")


def _listed(names: list[str]) -> str:
    return joined(map(shortened, names), 3)


def core(study: StudyView, contest: ManyDatasets) -> Iterator[str]:
    over = counted(len(contest.each), "dataset")
    if len(contest.each) < len(study.cases):
        over = f"the {over} that could be compared"
    if len(contest.each) >= FEWEST_TO_TEST or not contest.pair:
        opening, *rest = verdict.core(contest)
        yield from [f"over {over}, {opening}", *rest]
        return
    ours, reference = contest.pair
    name, tally = contest.cast.name, _tally(contest.each, ours, reference)
    yield f"against {name(reference)} on {over}, {name(ours)} {tally}"
    if rival := verdict.opponent(contest):
        tally = _tally(contest.each, ours, rival)
        yield f"against {name(rival)}, which needs no Bayes, it {tally}"
    elif any(_leads(each, ours, reference) for each in contest.each.values()):
        yield from verdict.untested(contest.cast, ours, reference)


def _leads(contest: OneDataset, a: str, b: str) -> bool:
    gap = contest.gap(a, b)
    return gap.leader == a and gap.outcome == "clear" and not contest.guesses(a)


def _tally(each: Mapping[str, OneDataset], a: str, b: str) -> str:
    """Too few datasets for a test across them, so each has its own."""
    won = [name for name, contest in each.items() if _leads(contest, a, b)]
    lost = [name for name, contest in each.items() if _leads(contest, b, a)]
    if not (won or lost):
        return "shows no clear gain or loss in log loss on any"
    parts = [f"{word} on {_listed(x)}" for word, x in (("lower", won), ("higher", lost)) if x]
    text = f"has a clearly {' and '.join(parts).replace(' on ', ' log loss on ', 1)}"
    for word, names in ("less", won), ("more", lost):
        if costly := [name for name in names if each[name].gap(a, b).accuracy == "less"]:
            text += f", but is {word} accurate on {_listed(costly)}"
    return text


def best(contest: ManyDatasets) -> Iterator[str]:
    if len(contest.each) >= FEWEST_TO_TEST:
        yield from verdict.best(contest)
    elif (found := verdict.outsider(contest)) and any(
        _leads(each, *found) and each.beats_base(found[0]) for each in contest.each.values()
    ):
        top, rival = found
        yield (
            f"against {shortened(rival)}, {contest.cast.name(top)} "
            f"{_tally(contest.each, top, rival)}{verdict.thanks_to(contest, top, rival)}"
        )
