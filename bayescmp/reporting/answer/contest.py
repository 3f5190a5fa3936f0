"""Methods set against each other, on one dataset or on many: the facts that a verdict words."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from bayescmp.analysis import guessing
from bayescmp.analysis.estimate import over_folds
from bayescmp.analysis.gaps import FEWEST_ROWS, ROPE, SURE, coincide, gaps
from bayescmp.analysis.metrics import log_losses
from bayescmp.analysis.ranks import signed_rank_test
from bayescmp.analysis.scored import LOG_FLOOR, Scored
from bayescmp.reporting.answer.cast import Cast
from bayescmp.reporting.averages import floored, geometric_mean
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import gain

_CONSTANT = 0.01  # of `guessing.spread`
_MUCH = 1 / 3  # of the predictions, that fell back on the class prior
_LARGE = 0.02  # a loss of accuracy that is told even if it may be chance
_TINY = 50  # rows, up to which accuracy is told as a count
_WINS = ("clear", "slight")

type Margin = Literal["same", "equivalent", "clear", "slight", "unclear"]


class Gap(NamedTuple):
    """Between two methods, from the side of the one with the lower log loss."""

    leader: str
    other: str
    outcome: Margin
    size: str  # such as "0.080 (95% interval 0.020 to 0.140)"
    accuracy: Literal["more", "less", "level"]  # accurate, where that is worth telling
    accuracies: str  # such as "96.0% against 95.3%"

    def won_by(self, label: str) -> bool:
        return self.leader == label and self.outcome in _WINS


class Contest(ABC):
    """`loss` has each method's log loss, lowest first, and not the base rate's."""

    cast: Cast
    rope: float
    base: str  # the base rate's label
    loss: pd.Series
    with_unlabelled: Collection[str] = ()  # the methods that also trained on such rows
    structures: Mapping[str, str] = {}  # of the methods that are not naive

    def same_rows(self, a: str, b: str) -> bool:
        return (a in self.with_unlabelled) == (b in self.with_unlabelled)

    def form(self, label: str) -> dict[str, str]:
        """What its model is, apart from its school. It lacks what the method has no setting for."""
        form = {}
        if self.cast.has_structure(label):
            form["structure"] = self.structures.get(label, "naive")
        if (shares := self.cast.class_prior(label)) is not None:
            form["class prior"] = shares
        return form

    def differences(self, a: str, b: str) -> list[str]:
        first, second = self.form(a), self.form(b)
        return [part for part in first if part in second and first[part] != second[part]]

    def losses_alike(self) -> dict[str, float]:
        """Of the methods that are `alike` to the reference."""
        return {str(x): loss for x, loss in self.loss.items() if self.alike(str(x), self.reference)}

    def alike(self, a: str, b: str) -> bool:
        """Whether their gap is one of method, and not of data or of form."""
        return self.same_rows(a, b) and not self.differences(a, b)

    @abstractmethod
    def gap(self, a: str, b: str) -> Gap: ...

    @abstractmethod
    def gain(self, label: str, over: str) -> tuple[float, float, float]:
        """How much lower its log loss is, and the 95% interval of that."""

    @abstractmethod
    def guesses(self, label: str) -> bool:
        """Whether it largely ignores the columns, and so must not be crowned."""

    def beats_base(self, label: str) -> bool:
        return self.gap(label, self.base).won_by(label)

    @cached_property
    def reference(self) -> str:
        """What gaps are measured against: the user's choice, or the plainest frequentist method."""
        chosen, ranked = self.cast.settings.get("reference"), list(self.loss.index)
        if chosen and chosen in ranked:
            return chosen
        if chosen in ("base_rate", self.base) or len(ranked) < 2:
            return self.base
        return next(iter(self._by_school("frequentist", "Bayesian") + ranked))

    @cached_property
    def pair(self) -> tuple[str, str] | None:
        """The reference and the plainest method of another school, with the Bayesian one first.

        Where there is no other school, the best method that differs from it stands in.
        """
        reference, school = self.reference, self.cast.school
        if reference == self.base and "reference" not in self.cast.settings:
            return None
        schooled = self._by_school("Bayesian", "frequentist")
        others = [label for label in schooled if school(label) != school(reference)] or sorted(
            (label for label in self.loss.index if label != reference),
            key=lambda label: self.gap(label, reference).outcome == "same",
        )
        if not (others := [x for x in others if self.alike(x, reference)] or others):
            return None
        return (reference, others[0]) if school(reference) == "Bayesian" else (others[0], reference)

    def _by_school(self, *schools: str) -> list[str]:
        return [label for each in schools for label in self.cast.of_school(each, self.loss.index)]


class OneDataset(Contest):
    def __init__(
        self, runs: Mapping[str, Scored], cast: Cast, baseline: Scored | None = None, base: str = ""
    ) -> None:
        self.cast, self.rope = cast, cast.settings.get("rope", ROPE)
        asked = [label for label in runs if cast.method(label) == "base_rate"]
        self.base = base or next(iter(asked), "base_rate")
        self.first = next(iter(runs.values()))
        stand_in = baseline or runs.get(self.base) or guessing.class_shares(self.first)
        self.runs = {**runs, self.base: stand_in}
        losses = pd.Series({label: log_losses(run).mean() for label, run in self.runs.items()})
        self.base_loss = losses.pop(self.base)
        self.loss = losses.sort_values(key=lambda x: x.round(9), kind="stable")
        self._tests: dict[tuple[str, str], pd.DataFrame] = {}

    @classmethod
    def of(cls, case: Case) -> Self:
        study, table = case.study, case.table("families")
        cast = Cast(study.described, case.settings, set(table["family"]) if len(table) else None)
        contest = cls(case.runs, cast, case.baseline, study.baseline or "")
        contest.with_unlabelled = set(case.table("unlabelled").get("method", ()))
        tied = case.results.table("structure")  # `case.table` would drop the column of a swept key
        tuned = (x.method for x in case.table("tuning").itertuples() if x.setting == "structure")
        fixed = {x.method: x.structure for x in tied.itertuples()}
        contest.structures = fixed | dict.fromkeys(tuned, "tuned")
        return contest

    @property
    def too_few(self) -> bool:
        return self.first.held_out < FEWEST_ROWS

    @property
    def tiny(self) -> bool:
        return len(self.first.row) == self.first.held_out <= _TINY

    def tests(self, a: str, b: str) -> pd.DataFrame:
        """The rows of `gaps` for a - b: log loss, then accuracy."""
        if (a, b) not in self._tests:
            self._tests[a, b] = gaps({a: self.runs[a], b: self.runs[b]}, self.rope)
        return self._tests[a, b]

    def gain(self, label: str, over: str) -> tuple[float, float, float]:
        test = self.tests(label, over).iloc[0]
        return -test["difference"], -test["upper"], -test["lower"]

    def gap(self, a: str, b: str) -> Gap:
        leader, other = (a, b) if self.gain(a, b)[0] > -1e-9 else (b, a)
        on_loss, on_accuracy = self.tests(leader, other).itertuples()
        size = self.gain(leader, other)
        outcome = _outcome(on_loss.outcome, size[1] > 0 and not self.too_few)
        if coincide(self.runs[a], self.runs[b]):
            outcome = "same"
        told = _told(on_accuracy.difference, on_accuracy.p_value < 1 - SURE, self.rope)
        return Gap(leader, other, outcome, gain(*size), told, self.accuracies(leader, other))

    def beats_base(self, label: str) -> bool:
        """A row of a class that training lacked counts as a tie.

        The base rate rules it out, and that one clipped loss would swamp the standard error.
        """
        run, base = self.runs[label], self.runs[self.base]
        if not (unseen := base.rows.log_truth <= LOG_FLOOR).any():
            return super().beats_base(label)
        tied = np.where(unseen, run.rows.log_truth, base.rows.log_truth)
        fair = replace(base, summaries=base.rows._replace(log_truth=tied))
        test = gaps({label: run, "": fair}, self.rope).iloc[0]
        return _outcome(test["outcome"], test["upper"] < 0 and not self.too_few) in _WINS

    def accuracies(self, a: str, b: str) -> str:
        first, second = (self.runs[label].correct for label in (a, b))
        if self.tiny:
            return f"{first.sum()} of {len(first)} rows right against {second.sum()}"
        return f"{first.mean():.1%} against {second.mean():.1%}"

    def fell_back(self, label: str) -> float:
        return guessing.fallback_share(self.runs[label])

    def is_constant(self, label: str) -> bool:
        """On many rows, probabilities that barely move may still be a real, weak signal."""
        return not self.beats_base(label) and guessing.spread(self.runs[label]) < _CONSTANT

    def guesses(self, label: str) -> bool:
        return label == self.base or self.fell_back(label) > _MUCH or self.is_constant(label)


class ManyDatasets(Contest):
    """The same methods on each of `each`. Log losses are set against each other as ratios."""

    def __init__(self, each: Mapping[str, OneDataset], labels: list[str], cast: Cast) -> None:
        first = next(iter(each.values()))
        self.each, self.cast, self.rope, self.base = each, cast, first.rope, first.base
        self.with_unlabelled = {label for x in each.values() for label in x.with_unlabelled}
        self.structures = ChainMap(*(dict(x.structures) for x in each.values()))
        self._losses = pd.DataFrame([{**x.loss, self.base: x.base_loss} for x in each.values()])
        means = geometric_mean(self._losses[labels])
        self.loss = means.sort_values(key=lambda x: x.round(9), kind="stable")

    def gain(self, label: str, over: str) -> tuple[float, float, float]:
        """As a share of the other's log loss, with Student's interval for the log ratios."""
        logs = np.log(floored(self._losses))
        ratio = over_folds((logs[label] - logs[over]).to_numpy(), test_share=0)
        lower, upper = ratio.interval()
        return 1 - np.exp(ratio.mean), 1 - np.exp(upper), 1 - np.exp(lower)

    def gap(self, a: str, b: str) -> Gap:
        leader, other = (a, b) if self.gain(a, b)[0] > -1e-9 else (b, a)
        size, losses = self.gain(leader, other), self._losses
        better, equivalent, _ = signed_rank_test(-losses[leader], -losses[other], self.rope)
        tested = "equivalent" if equivalent >= SURE else "better" if better >= SURE else "unclear"
        outcome = _outcome(tested, size[1] > 0)
        if np.allclose(losses[a], losses[b], rtol=1e-9, atol=0):
            outcome = "same"
        first, second = (
            np.array([x.runs[label].correct.mean() for x in self.each.values()])
            for label in (leader, other)
        )
        more, _, less = signed_rank_test(first, second, self.rope)
        told = _told(first.mean() - second.mean(), max(more, less) >= SURE, self.rope)
        accuracies = f"{first.mean():.1%} against {second.mean():.1%} on average"
        return Gap(leader, other, outcome, gain(*size, percent=True), told, accuracies)

    def guesses(self, label: str) -> bool:
        return 2 * sum(each.guesses(label) for each in self.each.values()) >= len(self.each)


def _outcome(tested: str, excludes_zero: bool) -> Margin:
    if tested == "equivalent":
        return "equivalent"
    if not excludes_zero:
        return "unclear"
    return "clear" if tested == "better" else "slight"


def _told(difference: float, sure: bool, rope: float) -> Literal["more", "less", "level"]:
    if difference < -_LARGE or (sure and difference < -rope / 2):
        return "less"
    return "more" if sure and difference > rope else "level"
