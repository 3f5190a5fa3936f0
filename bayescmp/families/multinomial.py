"""A block of counts that share one total, such as the words of a document.

    x | class ~ Multinomial(N, θ)      θ ~ Dirichlet(α)

With a = α + counts and A = Σa, the predictive of a whole document is Dirichlet-multinomial:

    p(x) ∝ Γ(A) / Γ(A + N) · Π Γ(a + x) / Γ(a)

Under the complement rule (Rennie et al. 2003), θ comes from every other class, and counts against.
"""

from typing import NamedTuple

import numpy as np

from bayescmp.data.counts import Counts
from bayescmp.data.encoding import Tallies
from bayescmp.families.base import Learnable, Rule, Scorer
from bayescmp.families.documents import OverDraws
from bayescmp.families.log_gamma import log_rising
from bayescmp.families.proportions import Dirichlet, Factorised, Shares, is_smoothed
from bayescmp.families.rising import Rising
from bayescmp.families.scorers import Linear, Sum, by_slot, evaluate
from bayescmp.families.sums import class_sums, column_of
from bayescmp.kernels import kernel, log

_CANCELS = 1e-6


class WordCounts(NamedTuple):
    counts: np.ndarray
    documents: np.ndarray | None  # rows that hold each word; kept only where min_df needs it


class Multinomial(Factorised[Counts, WordCounts]):
    name = "multinomial"
    encoder = Tallies
    shape_checks = ("sd", "zeros")
    has_complement = True

    @property
    def terms(self) -> int:
        return 1

    @property
    def tied(self) -> bool:
        return True

    @property
    def sizes(self) -> np.ndarray:
        return np.array([self.encoding.width])

    def for_weighing(self) -> list[Learnable]:
        return [DampedMultinomial(self.encoding)]

    def statistics(self, x: Counts, y: np.ndarray, weights: np.ndarray, classes: int) -> WordCounts:
        documents = None
        if self.encoding.min_df > 1:
            documents = class_sums(x.having(x.data > 0), y, weights, classes)
        return WordCounts(class_sums(x, y, weights, classes), documents)

    def active(self, stats: WordCounts, less: int = 0) -> np.ndarray:
        if self.encoding.min_df == 0:
            return np.ones(self.encoding.width, bool)
        held = stats.counts if stats.documents is None else stats.documents
        return held.sum(axis=0) - less > self.encoding.min_df - 1

    def tallies(self, stats: WordCounts, rule: Rule) -> np.ndarray:
        return self.seen(stats) - stats.counts if rule.kind == "complement" else stats.counts

    def scorer(self, stats: WordCounts, rule: Rule) -> Scorer:
        scorer = super().scorer(stats, rule)
        return scorer.scaled(-np.ones(1)) if rule.kind == "complement" else scorer

    def from_logs(self, table: np.ndarray) -> Scorer:
        return Linear(by_slot(table))

    def simulate(
        self, point: Shares, y: np.ndarray, rng: np.random.Generator, like: Counts
    ) -> Counts:
        used = ~np.isnan(point.probability[0])
        lengths = np.rint(np.nansum(like.dense(used), axis=1)).astype(int)
        counts = np.zeros((len(y), like.width))
        if used.any():
            counts[:, used] = rng.multinomial(lengths, point.probability[:, used][y])
        return Counts.of(counts)

    def predictive(self, posterior: Dirichlet) -> Scorer:
        a = posterior.concentration
        used = 1.0 * (a[0] > 0)
        length = Rising(a.sum(axis=1)[None], None, -1.0 * used.any(keepdims=True))
        return Sum([Rising(by_slot(a), None, used), OfLength(_lengths(used), length)])

    def averaged(self, draws: Shares, slots: np.ndarray, rest: Dirichlet) -> Scorer:
        """A row's words share θ, so their whole product is averaged.

        Words with no draws count in it as one, and how they divide is independent of the others.
        """
        others = rest.concentration.copy()
        others[:, slots] = 0
        drawn = OverDraws.of(draws.probability, slots, others[0] > 0)
        return Sum([drawn, self.predictive(Dirichlet(others))]) if others.any() else drawn

    def leave_one_out(self, x: Counts, y: np.ndarray, stats: WordCounts, rule: Rule) -> np.ndarray:
        pseudo = self.pseudo_counts(stats, rule)
        counts, used = self.tallies(stats, rule), self.used(stats, rule.prior, pseudo)
        totals = (np.maximum(counts + pseudo, 0) * used).sum(axis=1)
        # A word leaves the vocabulary with a row that holds at least `last` of it.
        last = self.seen(stats)
        if self.encoding.min_df > 1:
            last = last * self.counted(stats, rule.prior, less=1)
        declared = self.encoding.min_df == 0 or getattr(rule.prior, "named", False)
        last = np.where(declared & is_smoothed(pseudo), np.inf, last)
        words = by_slot(counts), by_slot(np.broadcast_to(pseudo, counts.shape) * 1.0), used, last
        kinds = rule.kind == "predictive", rule.kind == "complement"
        return _leave_one_out(*x.merged().arrays, y, *words, totals, *kinds)[..., None]


class DampedMultinomial(Multinomial):
    """Scores over √(1 + N). The longer a document, the more its words repeat one another."""

    def density(self, point: Shares) -> Scorer:
        return Damped(super().density(point), _lengths(~np.isnan(point.probability[0])))

    def predictive(self, posterior: Dirichlet) -> Scorer:
        return Damped(super().predictive(posterior), _lengths(posterior.concentration[0] > 0))

    def leave_one_out(self, x: Counts, y: np.ndarray, stats: WordCounts, rule: Rule) -> np.ndarray:
        damping = _damping(_lengths(self.active(stats, less=1)), x)
        return super().leave_one_out(x, y, stats, rule) * damping[..., None]


class Damped(NamedTuple):
    score: Scorer
    length: Linear

    def add(self, x: Counts, out: np.ndarray) -> None:
        out += evaluate(self.score, x, out.shape) * _damping(self.length, x)

    def scaled(self, weights: np.ndarray) -> "Damped":
        return Damped(self.score.scaled(weights), self.length)


def _lengths(used: np.ndarray) -> Linear:
    """Adds up each row's counts of the words in use."""
    return Linear(1.0 * used[:, None])


def _damping(length: Linear, x: Counts) -> np.ndarray:
    return (1 + evaluate(length, x, (len(x), 1))) ** -0.5


class OfLength(NamedTuple):
    """A score of each row's total count N."""

    length: Linear
    score: Rising

    def add(self, x: Counts, out: np.ndarray) -> None:
        self.score.add(Counts.of(evaluate(self.length, x, (len(out), 1))), out)

    def scaled(self, weights: np.ndarray) -> "OfLength":
        return OfLength(self.length, self.score.scaled(weights))


@kernel
def _leave_one_out(
    data: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    y: np.ndarray,
    counts: np.ndarray,
    pseudo: np.ndarray,
    used: np.ndarray,
    last: np.ndarray,
    totals: np.ndarray,
    predictive: bool,
    complement: bool,
) -> np.ndarray:
    scores, total = np.zeros((len(y), len(totals))), np.empty(len(totals))
    for i in range(len(y)):
        length, into = 0.0, scores[i]
        for k in range(len(totals)):
            total[k] = totals[k]
        for cell in range(indptr[i], indptr[i + 1]):
            x, j = data[cell], column_of(indices, indptr[i], cell)
            if not (x > 0 and used[j]):
                continue
            stays = x < last[j]
            length += x * stays
            for k in range(len(totals)):
                left = counts[j, k] - (x if (k == y[i]) != complement else 0.0)
                mass = max(left + pseudo[j, k], 0.0) * stays
                total[k] -= max(counts[j, k] + pseudo[j, k], 0.0) - mass
                if left != 0 and left < _CANCELS * counts[j, k]:
                    into[k] = np.nan
                elif stays and predictive and x != 1:  # the two agree on a single token
                    into[k] += log_rising(mass, x)
                elif stays:
                    into[k] += x * log(mass) if mass > 0 else -np.inf
        for k in range(len(totals)):
            if length > 0 and total[k] <= _CANCELS * totals[k]:
                into[k] = np.nan
            elif length > 0:
                into[k] -= log_rising(total[k], length) if predictive else length * log(total[k])
            into[k] = -into[k] if complement else into[k]
    return scores
