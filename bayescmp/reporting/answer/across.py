"""What several datasets say together, beyond the answer."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from bayescmp.analysis.gaps import SURE
from bayescmp.reporting.answer import ladder
from bayescmp.reporting.answer.cast import Cast
from bayescmp.reporting.answer.contest import Contest
from bayescmp.reporting.averages import geometric_mean
from bayescmp.reporting.views import FEWEST_TO_TEST, StudyView
from bayescmp.reporting.wording import chance, counted, joined, number, sentence


def ranking(study: StudyView, contest: Contest | None) -> Iterator[str]:
    losses = study.ranked
    if losses.empty:
        yield "Too many scores are missing to rank the methods."
        return
    over = counted(len(losses), "dataset")
    if len(losses) < len(study.cases):
        over = f"the {over} that every ranked method scored"
    opening = f"At {study.best_setting}, over {over}" if study.keys else f"Over {over}"
    best, means = losses.columns[0], geometric_mean(losses)
    if losses.shape[1] == 1:
        yield (
            f"{opening}, {best} has a log loss of {number(means[best])} (geometric mean); there "
            "is no other method to compare."
        )
        return
    ranks = losses.round(10).rank(axis=1)
    leaders = ranks.columns[ranks.mean() == ranks[best].mean()]
    if len(leaders) > 1:
        yield f"{opening}, {joined(leaders)} share the best mean rank in log loss."
    else:
        wins = (ranks[best] == ranks.min(axis=1)).sum()
        share = "every one" if wins == len(losses) else f"{wins} of them"
        text = f"{opening}, {best} ranks best in log loss, and is lowest or tied on {share}."
        if means.min() < 0.999 * means[best]:
            text += f" The lowest geometric mean, however, is that of {means.idxmin()}."
        if len(losses) < FEWEST_TO_TEST:
            text += " That is too few datasets for a test."
        yield text
    if len(losses) >= FEWEST_TO_TEST:
        yield from _tests(study, contest, best)
        yield from _coinciding(losses)
    else:
        yield from _averages(study)


def _averages(study: StudyView) -> Iterator[str]:
    """With no test to make, these show what earns the gain, and whether it costs accuracy."""
    means = geometric_mean(study.ranked).sort_values(kind="stable")
    accuracy = study.board("accuracy").loc[study.ranked.index, means.index].mean()
    best, surest = study.ranked.columns[0], accuracy.idxmax()
    losses = joined(f"{number(loss)} for {label}" for label, loss in means.items())
    yield f"In geometric mean, the log loss is {losses}."
    if accuracy[surest] - accuracy[best] > study.rope:
        yield (
            f"In mean accuracy, however, {surest} leads {best}: {accuracy[surest]:.1%} against "
            f"{accuracy[best]:.1%}."
        )


def _tests(study: StudyView, contest: Contest | None, best: str) -> Iterator[str]:
    """The best method against the best of another school, then what the gain is due to."""
    labels, cast = list(study.ranked), Cast(study.described)
    rival = next((x for x in labels if cast.school(x) != cast.school(best)), labels[1])
    accuracy = study.board("accuracy").loc[study.ranked.index].mean()
    yield (
        f"The log loss of {best} is {_against(study, best, rival)}. Its mean accuracy is "
        f"{accuracy[best]:.1%} against {accuracy[rival]:.1%} "
        f"({_outcome(study.signed_rank(best, rival, 'accuracy'))})."
    )
    if not contest:
        return
    alike = [label for label in labels if contest.alike(label, contest.reference)]
    losses = geometric_mean(study.ranked[alike]).to_dict()
    for before, after, adds in ladder.steps(contest.cast, losses, study.rope):
        if {before, after} == {best, rival}:
            yield f"The gap between {best} and {rival} is that of {adds}."
        else:
            yield f"{sentence(adds)}: the log loss of {after} is {_against(study, after, before)}."


def _against(study: StudyView, a: str, b: str) -> str:
    means = geometric_mean(study.ranked)
    outcome = _outcome(study.signed_rank(a, b, "log_loss"))
    ratio = number(means[a] / means[b])
    return f"{ratio} times that of {b} in geometric mean (by signed ranks, {outcome})"


def _outcome(test: pd.Series) -> str:
    chances = {
        "better": test["p_better"],
        "practically equivalent": test["p_equivalent"],
        "worse": test["p_worse"],
    }
    likeliest = max(chances, key=chances.__getitem__)
    text = f"{likeliest} with probability {chance(chances[likeliest])}"
    return text if chances[likeliest] >= SURE else f"not settled: {text}"


def _coinciding(losses: pd.DataFrame) -> Iterator[str]:
    same = {
        f"{a} with {b}": np.isclose(losses[a], losses[b], rtol=1e-7, atol=0).sum()
        for a, b in combinations(losses, 2)
    }
    # One chance tie proves little, such as both predicting a dataset perfectly.
    if pairs := [f"{pair} (on {times})" for pair, times in same.items() if times > 1]:
        yield f"Some methods coincide on some datasets: {joined(pairs, 3)}."
