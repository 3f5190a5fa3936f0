"""The verdict's clauses: who predicts better, whether that takes Bayes, and who does best.

Each is one sentence without its capital and full stop, so that a sweep can say where it holds.
"""

from collections.abc import Iterable, Iterator, Mapping

from bayescmp.analysis.gaps import ROPE
from bayescmp.analysis.scored import Scored
from bayescmp.reporting.answer import caveats
from bayescmp.reporting.answer.cast import Cast
from bayescmp.reporting.answer.contest import Contest, Gap, OneDataset
from bayescmp.reporting.document import Caveat, Paragraph
from bayescmp.reporting.views import described
from bayescmp.reporting.wording import counted, joined, number, shortened

MOST_SENTENCES = 5


def verdict(
    runs: Mapping[str, Scored], methods: Mapping[str, str] | None = None, rope: float = ROPE
) -> list[str]:
    """What undermines the comparison, then Bayes against maximum likelihood, and why they differ.

    `runs` holds each label's predictions on the same splits. `methods` names the method behind
    any label that is not itself a method's name.
    """
    if not runs:
        return []
    entries = {x: described({"method": (methods or {}).get(x, x), "settings": {}}) for x in runs}
    contest = OneDataset(runs, Cast(entries, {"rope": rope}))
    said = fitted(contest.cast, caveats.of_runs(contest), core(contest), best(contest))
    return [each.text for each in said]


def fitted(
    cast: Cast, doubts: Iterable[caveats.Doubt], needed: Iterable[str], further: Iterable[str] = ()
) -> list[Paragraph]:
    """Five sentences at most, with the doubts first.

    Room goes to the `needed` clauses, the grave doubts, the `further` clauses, and the mild doubts.
    """
    needed, ranked = list(needed), sorted(doubts, key=lambda doubt: doubt.kind)
    grave = [x for x in ranked if x.grave][: MOST_SENTENCES - len(needed)]
    clauses = [*needed, *further][: MOST_SENTENCES - len(grave)]
    mild = [x for x in ranked if not x.grave][: MOST_SENTENCES - len(grave) - len(clauses)]
    warned: list[Paragraph] = [Caveat(cast.sentence(doubt.text)) for doubt in grave + mild]
    return warned + [Paragraph(cast.sentence(clause)) for clause in clauses]


def core(contest: Contest) -> Iterator[str]:
    """The opening pair, and what a frequentist could do about their gap."""
    if isinstance(contest, OneDataset) and contest.too_few:
        losses = joined((f"{number(x)} for {shortened(y)}" for y, x in contest.loss.items()), 5)
        rows = counted(contest.first.held_out, "held-out row")
        yield f"no verdict can rest on {rows}" + (f": the log loss is {losses}" if losses else "")
    elif contest.pair:
        yield _opening(contest, contest.gap(*contest.pair))
        yield from _credit(contest, *contest.pair)
    else:
        label = next(iter(contest.loss.index), contest.base)
        yield f"{contest.cast.name(label)} {_scores(contest, label)}no other method to compare"


def _scores(contest: Contest, label: str) -> str:
    if label not in contest.loss:
        return "has "
    text = f"has a log loss of {number(contest.loss[label])}"
    if isinstance(contest, OneDataset):
        text += f" and an accuracy of {contest.runs[label].correct.mean():.1%}"
    return f"{text}; there is "


def _opening(contest: Contest, gap: Gap) -> str:
    leader, other = contest.cast.name(gap.leader), contest.cast.name(gap.other)
    tiny = isinstance(contest, OneDataset) and contest.tiny
    lower = f"log loss is lower by {gap.size}{accuracy(gap, always=tiny)}"
    if gap.outcome == "same":
        return f"{leader} and {other} coincide: they give the same probabilities"
    if gap.outcome == "equivalent":
        return (
            f"{leader} and {other} show no practical difference in log loss"
            f"{accuracy(gap, shortened(gap.leader), always=tiny)}"
        )
    if gap.outcome == "unclear":
        whose = f"{shortened(gap.leader)}'s"
        return f"there is no clear difference between {leader} and {other}: {whose} {lower}"
    if contest.guesses(gap.leader) and gap.leader != contest.base:
        return f"{leader} leads {other} largely by guessing: its {lower}"
    if gap.outcome == "slight":
        return f"{leader} leads {other}, perhaps by too little to matter: its {lower}"
    useful = gap.leader != contest.base and contest.beats_base(gap.leader)
    return f"{leader} {'predicts better than' if useful else 'leads'} {other}: its {lower}"


def accuracy(gap: Gap, who: str = "it", always: bool = False) -> str:
    """The end of a sentence about the leader in log loss."""
    if gap.accuracy == "less":
        return f", but {who} is less accurate ({gap.accuracies})"
    if gap.accuracy == "more":
        return f", and {who} is more accurate ({gap.accuracies})"
    return f", and {who} gets {gap.accuracies}" if always else ""


def _cost(gap: Gap) -> str:
    return accuracy(gap) if gap.accuracy == "less" else ""


def opponent(contest: Contest) -> str | None:
    """The frequentist method that Bayes must beat too, where the reference is maximum likelihood.

    It is the plainest that Bayes does not beat, or else the best.
    """
    cast, pair = contest.cast, contest.pair
    if not pair or cast.school(pair[0]) != "Bayesian" or cast.method(pair[1]) != "mle":
        return None
    school = cast.of_school(
        "frequentist", (x for x in contest.loss.index if contest.alike(x, pair[0]))
    )
    if not (mending := [label for label in school if cast.method(label) != "mle"]):
        return None
    sound = [label for label in mending if not contest.guesses(label)] or mending
    unbeaten = (label for label in sound if not contest.gap(pair[0], label).won_by(pair[0]))
    return next(unbeaten, None) or contest.loss[sound].idxmin()


def _credit(contest: Contest, ours: str, reference: str) -> Iterator[str]:
    cast, opening = contest.cast, contest.gap(ours, reference)
    ahead = opening.won_by(ours)
    if not (rival := opponent(contest)):
        yield from untested(cast, ours, reference) if ahead else ()
        return
    gap, name, own = contest.gap(ours, rival), cast.name(rival), shortened(ours)
    if gap.outcome == "same":
        yield f"{name} gives the very same probabilities as {own}, with no Bayes"
    elif gap.outcome == "equivalent":
        if opening.outcome not in ("equivalent", "same"):
            yield f"{name} matches {own} with no Bayes{accuracy(gap, shortened(gap.leader))}"
    elif contest.gap(rival, reference).outcome in ("same", "equivalent"):
        yield f"{shortened(rival)} makes no practical difference: it matches {shortened(reference)}"
        if ahead and calibrating(contest, ours):
            yield from untested(cast, ours, reference)
    elif gap.outcome == "unclear":
        yield (
            f"{name}, which needs no Bayes, cannot be told from {own}: {shortened(gap.leader)} "
            f"leads by {gap.size}{_cost(gap)}"
        )
    elif gap.leader == rival:
        yield f"{name} needs no Bayes, and leads {own} by {gap.size}{accuracy(gap)}"
    else:
        share = (contest.loss[reference] - contest.loss[rival]) / (
            contest.loss[reference] - contest.loss[ours] or 1
        )
        if ahead and share >= 0.01:
            most = f"{min(share, 0.99):.0%} of that gain"
            start = f"{name} gets {most} with no Bayes; {own} still leads it"
        else:
            leads = "also leads" if ahead else "leads"
            start = f"against {name}, which needs no Bayes, {own} {leads}"
        yield f"{start} by {gap.size}{accuracy(gap)}{calibrating(contest, ours)}"


def untested(cast: Cast, ours: str, reference: str) -> Iterator[str]:
    """Bayes has won against an opponent that was not allowed what it was."""
    if cast.school(ours) == "Bayesian" and cast.school(reference) == "frequentist":
        if cast.calibrates(ours) and cast.method(reference) != "calibrated":
            rival = "calibrated"
        elif cast.method(reference) == "mle":
            rival = "smoothed"
        else:
            return
        advice = f"set {rival} up alike" if cast.ran(rival) else f"add the method {rival}"
        yield f"that gain may need no Bayes: {advice} to find out"


def outsider(contest: Contest) -> tuple[str, str] | None:
    """The best method, if the core does not name it, and the best of its rivals."""
    cast, told = contest.cast, {*(contest.pair or ()), opponent(contest)}
    ranked = sorted(contest.loss.index, key=contest.guesses)
    if not contest.pair or (top := ranked[0]) in told or contest.guesses(top):
        return None
    allies = cast.school(top), "reference"
    rivals = [x for x in ranked if x in told or cast.school(x) not in allies]
    # Or it would be credited with what those rows, or that form, did.
    if top in contest.with_unlabelled or contest.differences(top, rivals[0]):
        rivals.sort(key=lambda x: not contest.alike(x, top))
    return top, rivals[0]


def best(contest: Contest) -> Iterator[str]:
    if not (found := outsider(contest)) or not contest.beats_base(top := found[0]):
        return
    gap, name = contest.gap(*found), contest.cast.name(top)
    if gap.leader != top or gap.outcome in ("same", "equivalent"):
        return
    lead = f"{shortened(gap.other)} by {gap.size}{_cost(gap)}"
    if gap.outcome == "unclear":
        yield f"{name} does best, perhaps by chance: it leads {lead}"
    else:
        yield f"{name} does best{thanks_to(contest, *found)}: it leads {lead}"


def thanks_to(contest: Contest, label: str, rival: str) -> str:
    """What its lead may come from, besides its school."""
    if parts := contest.differences(label, rival):
        return f", under a different {joined(parts)}"
    if label in contest.with_unlabelled and not contest.same_rows(label, rival):
        return ", with the unlabelled rows"
    return calibrating(contest, label)


def calibrating(contest: Contest, label: str) -> str:
    tried = any(contest.cast.method(each) == "calibrated" for each in contest.loss.index)
    if tried or not contest.cast.calibrates(label):
        return ""
    return ", partly by calibrating, which needs no Bayes"
