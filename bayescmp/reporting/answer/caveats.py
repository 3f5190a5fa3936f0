"""What undermines a comparison on one dataset."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from bayescmp.analysis.guessing import overconfidence
from bayescmp.data.kinds import has_closed_form
from bayescmp.reporting.answer.contest import OneDataset
from bayescmp.reporting.answer.sampler import worst_fits
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import counted, joined, number, shortened
from bayescmp.sampling.diagnostics import MOST_SWAPPED, Diagnostics

_OFTEN = 0.2  # of the predictions, that fell back on the class prior
_MANY_TWINS = 0.05  # of the test rows
_FEWEST_TWINS = 5
_TOO_SURE = 0.1


class Kind(IntEnum):
    """Gravest first."""

    INCOMPLETE = auto()
    NEW_CLASSES = auto()
    SHARED_GROUPS = auto()
    STUCK = auto()
    BASE_RATE = auto()
    FELL_BACK = auto()
    UNLIKE = auto()
    EXTRA_COLUMNS = auto()
    GIVEAWAY = auto()
    TWINS = auto()
    SAMPLER = auto()
    CONSTANT = auto()
    MISFIT = auto()
    TOO_SURE = auto()

    @property
    def of_scores(self) -> bool:
        """Whether it is about the methods' predictions, which a sweep changes."""
        return self in (Kind.BASE_RATE, Kind.FELL_BACK, Kind.CONSTANT, Kind.TOO_SURE)


_GUESS = "the base rate (guessing from the class shares)"
_TEMPER = "try the method calibrated, weighted or stacked"
# For several datasets, on which the doubt is not about the same methods or families.
IN_GENERAL = {
    Kind.UNLIKE: "the two sides differ in structure, class prior or training rows",
    Kind.BASE_RATE: f"some methods' probabilities do not clearly beat {_GUESS}",
    Kind.FELL_BACK: "some methods fell back on the class shares for many rows",
    Kind.TWINS: "many test rows have a twin in training, more than chance explains",
    Kind.STUCK: "the sampler failed a check: its chains disagree",
    Kind.SAMPLER: "the sampler failed a check",
    Kind.CONSTANT: "some methods give every row almost the same probabilities",
    Kind.MISFIT: "the likelihood does not fit some columns (the report names a family to try)",
    Kind.TOO_SURE: f"every method is far too sure ({_TEMPER})",
}


class Doubt(NamedTuple):
    kind: Kind
    text: str  # one sentence, without its capital and full stop
    brief: str = ""  # the same with no numbers, to be said of several datasets at once

    @property
    def grave(self) -> bool:
        return self.kind < Kind.MISFIT


def of_case(case: Case, contest: OneDataset) -> list[Doubt]:
    found = [*of_runs(contest), *_giveaway(case), *_twins(case), *_sampler(case), *_misfit(case)]
    found += [*_unlike(contest), *_test_set(case), *_extra_columns(case)]
    return sorted(found, key=lambda doubt: doubt.kind)


def of_runs(contest: OneDataset) -> list[Doubt]:
    """Those that the predictions alone show."""
    if contest.too_few or contest.loss.empty:
        return []
    return [*_base_rate(contest), *_fell_back(contest), *_constant(contest), *_too_sure(contest)]


def _names(contest: OneDataset, labels: list[str]) -> str:
    return joined(map(contest.cast.name if len(labels) < 3 else shortened, labels), 4)


def _base_rate(contest: OneDataset) -> Iterator[Doubt]:
    """Of every method if none beats it, or the opening pair if neither does, or any that lose."""
    loss, base = contest.loss, contest.base_loss
    failing = [label for label in loss.index if not contest.beats_base(label)]
    losing = [label for label in failing if loss[label] >= base]
    pair = [label for label in contest.pair or () if label in loss]
    if len(failing) == len(loss) > 1:
        labels, scores = failing, f"{number(loss.iloc[0])} at best"
        subject = "no method's probabilities"
    else:
        labels = pair or failing
        if not set(labels) <= set(failing):
            labels = [x for x in losing if x in pair or not contest.guesses(x)]
        scores = joined(map(number, loss[labels]), 4)
        subject = f"the probabilities of {_names(contest, labels)} do not"
    if labels:
        verb = "clearly beat" if loss[labels].min() < base - contest.rope / 10 else "beat"
        brief = f"{subject} {verb} {_GUESS}"
        text = f"{brief}: log loss {scores} against {number(base)}{_yet(contest, labels)}"
        yield Doubt(Kind.BASE_RATE, text, brief)


def _yet(contest: OneDataset, labels: list[str]) -> str:
    """Probabilities that are far too sure lose in log loss, however well they choose the class."""
    label = max(labels, key=lambda each: contest.runs[each].correct.mean())
    if contest.tests(label, contest.base)["outcome"].iloc[1] != "better":
        return ""
    accuracies = contest.accuracies(label, contest.base)
    return f", though {shortened(label)} is more accurate than the base rate ({accuracies})"


def _fell_back(contest: OneDataset) -> Iterator[Doubt]:
    labels = [label for label in contest.loss.index if contest.fell_back(label) > _OFTEN]
    if labels := sorted(labels, key=contest.fell_back, reverse=True):
        run, share = contest.runs[labels[0]], contest.fell_back(labels[0])
        rows = round(run.predictions / run.repeats)
        what = "ruled out every class, and fell back on the class shares,"
        up_to = "up to " if len(labels) > 1 else ""
        many = f"{up_to}{round(share * rows):,} of {rows:,} rows"
        who = _names(contest, labels)
        yield Doubt(Kind.FELL_BACK, f"{who} {what} for {many}", f"{who} {what} for many rows")


def _constant(contest: OneDataset) -> Iterator[Doubt]:
    labels = [x for x in contest.loss.index if contest.fell_back(x) <= _OFTEN]
    if labels := [label for label in labels if contest.is_constant(label)]:
        verb = "gives" if len(labels) == 1 else "each give"
        text = f"{_names(contest, labels)} {verb} every row almost the same probabilities"
        yield Doubt(Kind.CONSTANT, text, text)


def _too_sure(contest: OneDataset) -> Iterator[Doubt]:
    """The mark of columns that are not independent, unless a method that allows for it was run."""
    excess = {label: overconfidence(contest.runs[label]) for label in contest.loss.index}
    if any(map(contest.cast.calibrates, excess)):
        return
    if all(each.mean > _TOO_SURE and each.interval()[0] > 0 for each in excess.values()):
        which = "every method is" if len(excess) > 1 else "the method is"
        text = f"{which} far too sure of its predictions: {_TEMPER}"
        if not all(map(has_closed_form, contest.cast.families or ())):
            text += ", with --family auto"  # none of them takes a family that has no closed form
        yield Doubt(Kind.TOO_SURE, text, text)


def _unlike(contest: OneDataset) -> Iterator[Doubt]:
    if not (pair := contest.pair) or contest.base in pair:
        return
    if not contest.same_rows(*pair):
        used, other = sorted(pair, key=lambda label: label not in contest.with_unlabelled)
        text = (
            f"{shortened(used)} trained on the unlabelled rows and {shortened(other)} did not, so "
            "their gap is partly one of data: smoothed and pymc can both use them"
        )
        yield Doubt(Kind.UNLIKE, text, text)
    for part in contest.differences(*pair):
        each = joined(f"{shortened(contest.form(x)[part])} for {shortened(x)}" for x in pair)
        text = f"the {part} is {each}, so their gap may owe nothing to Bayes: give both the same"
        yield Doubt(Kind.UNLIKE, text, text)


def _test_set(case: Case) -> Iterator[Doubt]:
    for row in case.table("test_set").itertuples():
        if row.of_new_classes:
            yield Doubt(
                Kind.NEW_CLASSES,
                f"{row.of_new_classes:,} of {row.tested:,} test rows have a class that training "
                f"lacks ({shortened(row.new_classes, 60)}), so a gap in log loss may come from "
                "those alone: check the labels' spelling",
                "some test rows have a class that training lacks",
            )
        if row.of_trained_groups:
            yield Doubt(
                Kind.SHARED_GROUPS,
                f"{row.of_trained_groups:,} of {row.tested:,} test rows belong to a group that was "
                "trained on, so the scores are not those of new groups",
                "some test rows belong to a group that was trained on",
            )


def _extra_columns(case: Case) -> Iterator[Doubt]:
    if len(table := case.table("extra_columns")):
        who, first = joined(map(shortened, table["method"].unique()), 3), table.iloc[0]
        text = (
            f"{who} got your whole frame, with the column {shortened(first['column'])} "
            f"({first['reason']}) that the other methods did not: unless your pipeline leaves it "
            "out, it may flatter the scores"
        )
        yield Doubt(Kind.EXTRA_COLUMNS, text, text)


def _giveaway(case: Case) -> Iterator[Doubt]:
    if len(table := case.table("giveaways")):
        column, accuracy = table["column"].iloc[0], table["accuracy"].iloc[0]
        also = (
            f", as does the column {shortened(table['column'].iloc[1])}" if len(table) > 1 else ""
        )
        yield Doubt(
            Kind.GIVEAWAY,
            f"the column {shortened(column)} alone gives the class away ({accuracy:.1%} right)"
            f"{also}: if it would not be known in time, leave it out with --drop",
            "one column alone gives the class away",
        )


def _twins(case: Case) -> Iterator[Doubt]:
    for row in case.table("twins").itertuples():
        if row.beyond_chance >= max(_MANY_TWINS * row.tested, _FEWEST_TWINS):
            remedy = "--group-copies keeps copies in one fold"
            if case.about["test"] or "cv" in case.study.settings:
                remedy = "remove the copies, or keep them on one side"
            what = "have a twin in training, more than chance explains"
            yield Doubt(
                Kind.TWINS,
                f"{row.twinned:,} of {row.tested:,} test rows {what}, which may flatter the "
                f"scores: {remedy}",
                f"many test rows {what} ({remedy})",
            )


def _sampler(case: Case) -> Iterator[Doubt]:
    """Only the fits that were scored bear on the verdict."""
    if len(fits := case.results.table("diagnostics")):
        worst = worst_fits(fits, ["method"])
        if len(worst := worst[worst["failed"] > 0]):
            who = joined(map(shortened, worst["method"]), 3)
            many = f"{worst['failed'].sum()} of {counted(worst['fits'].sum(), 'fit')}"
            each = map(Diagnostics._make, worst[list(Diagnostics._fields)].itertuples(index=False))
            stuck = any(not x.mixes_badly or x.swapped > MOST_SWAPPED for x in each)
            advice = "its chains disagree, so try more labelled rows or a stronger prior"
            yield Doubt(
                Kind.STUCK if stuck else Kind.SAMPLER,
                f"the sampler failed a check in {many} of {who}, whose scores may be off: "
                f"{advice if stuck else 'try more draws'}",
                f"the sampler failed a check for {who}",
            )


def _misfit(case: Case) -> Iterator[Doubt]:
    if case.settings.get("structure") in ("tan", "aode"):  # which bin every number
        return
    if len(table := case.table("misfits")):
        worst = table.iloc[0]
        name = shortened(worst["column"])
        untried = f", or {worst['untried']}" if worst["untried"] else ""
        which = f"{len(table)} columns, such as {name}" if len(table) > 1 else f"the column {name}"
        yield Doubt(
            Kind.MISFIT,
            f"the {worst['family']} likelihood does not fit {which}: try the family "
            f"{worst['instead']}, which did clearly better in a trial{untried}",
            f"the {worst['family']} likelihood does not fit some columns (try the family "
            f"{worst['instead']})",
        )
