"""A fitted model, and the joint log-likelihood from which all its predictions derive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from bayescmp import threads
from bayescmp.data.counts import Counts
from bayescmp.errors import UserError
from bayescmp.families.aode import smoothed_with_class
from bayescmp.families.base import Rule, Scorer
from bayescmp.families.categorical import LevelCounts
from bayescmp.families.part import Part
from bayescmp.kernels import exp, formula, kernel, log
from bayescmp.models.design import Design
from bayescmp.models.schema import Schema, Statistics
from bayescmp.sampling.diagnostics import Diagnostics


@dataclass(frozen=True, eq=False)
class Fit:
    """Statistics, and the rules that turn them into predictions: as it stands, at a point."""

    schema: Schema
    statistics: Statistics
    label_rule: Rule
    rules: Sequence[Rule]  # one for each block
    class_prior: np.ndarray | None  # where the user has fixed it

    @cached_property
    def parts(self) -> list[Part]:
        """The class label, unless its prior is fixed, and then the blocks."""
        schema, (rows, blocks) = self.schema, self.statistics
        families = [
            family.bound(stats) for family, stats in zip(schema.blocks, blocks, strict=True)
        ]
        parts = list(map(Part, schema.block_names, families, blocks, self.rules))
        label = Part("class", schema.label, LevelCounts(rows[None]), self.label_rule)
        if self.class_prior is not None:
            return parts
        return [label, *(smoothed_with_class(part, label) for part in parts)]

    @property
    def first_block(self) -> int:
        """Where the blocks begin in `parts`, and in all that has an entry for each part."""
        return 1 if self.class_prior is None else 0

    @property
    def block_parts(self) -> list[Part]:
        return self.parts[self.first_block :]

    def common_fields(self, **changes: Any) -> dict[str, Any]:
        """Those that every kind of fit has, from which to make one of another kind."""
        return {each.name: getattr(self, each.name) for each in fields(Fit)} | changes

    def part_scorers(self) -> list[Scorer]:
        return [part.family.scorer(part.stats, part.rule) for part in self.parts]

    @cached_property
    def predictor(self) -> "Predictor":
        scorers = self.part_scorers()
        if self.class_prior is not None:
            with np.errstate(divide="ignore"):
                return self.combined(np.log(self.class_prior), scorers)
        log_prior = np.zeros((len(self.schema.classes), 1))
        scorers[0].add(np.arange(len(log_prior), dtype=np.int32).reshape(-1, 1), log_prior)
        return self.combined(log_prior.ravel(), scorers[1:])

    def __getstate__(self) -> dict[str, object]:
        """The predictor follows from the rest, and may hold functions that do not pickle."""
        return {name: value for name, value in vars(self).items() if name != "predictor"}

    def combined(self, log_prior: np.ndarray, scorers: Sequence[Scorer]) -> "Predictor":
        """The blocks' scorers as the model counts them: in naive Bayes, each term once."""
        return Predictor(log_prior, scorers)

    @property
    def diagnostics(self) -> Diagnostics | None:
        """None where nothing was sampled."""
        return None


@dataclass(frozen=True, eq=False)
class Predictor:
    """log p(x, class) = log_prior[class] + Σ over blocks of their scores."""

    log_prior: np.ndarray
    scorers: Sequence[Scorer]
    across: Mapping[str, Scorer] = field(default_factory=dict)  # terms that read every block

    def joint(self, blocks: Sequence[np.ndarray | Counts], out: np.ndarray) -> np.ndarray:
        """Fill (rows, classes) `out` from each block's encoded rows."""
        _fill(out, self.log_prior)
        for scorer, x in zip(self.scorers, blocks, strict=True):
            scorer.add(x, out)
        for scorer in self.across.values():
            scorer.add(blocks, out)
        return out

    def predict(
        self, design: Design, logs: bool = True, out: np.ndarray | None = None
    ) -> tuple[np.ndarray, int]:
        """(rows, classes) log probabilities or probabilities, and the number of impossible rows."""
        result = np.empty((design.rows, len(self.log_prior))) if out is None else out

        def score(rows: slice) -> int:
            blocks = [read(rows) for read in design.readers]
            impossible = normalise(self.joint(blocks, result[rows]), self.log_prior, logs)
            if impossible:
                _refuse_infinity(design.schema, blocks)
            return impossible

        return result, sum(threads.spread(score, design.chunks(len(self.log_prior))))

    def decide(self, design: Design) -> np.ndarray:
        """Each row's likeliest class, with no more than a chunk's probabilities in memory."""

        def decide(rows: slice) -> np.ndarray:
            blocks = [read(rows) for read in design.readers]
            joint = self.joint(blocks, np.empty((rows.stop - rows.start, len(self.log_prior))))
            best, impossible = _best(joint, int(self.log_prior.argmax()))
            if impossible:
                _refuse_infinity(design.schema, blocks)
            return best

        return np.concatenate(list(threads.spread(decide, design.chunks(len(self.log_prior)))))


def _refuse_infinity(schema: Schema, blocks: Sequence[np.ndarray | Counts]) -> None:
    for block, x in zip(schema.blocks, blocks, strict=True):
        if not isinstance(x, Counts) and (columns := np.isinf(x).any(axis=0).nonzero()[0]).size:
            name = block.encoding.names[columns[0]]
            raise UserError(
                f"Column {name!r} holds infinity. Correct it, or make it missing (NaN)."
            )


@kernel
def _fill(out: np.ndarray, row: np.ndarray) -> None:
    """out[:] = row, at which NumPy is slow for a few classes."""
    for i in range(len(out)):
        for k in range(len(row)):
            out[i, k] = row[k]


@kernel
def _best(joint: np.ndarray, fallback: int) -> tuple[np.ndarray, int]:
    best, impossible = np.empty(len(joint), np.intp), 0
    for i in range(len(joint)):
        top, at = -np.inf, fallback
        for k in range(joint.shape[1]):
            at, top = (k, joint[i, k]) if joint[i, k] > top else (at, top)
        best[i], impossible = at, impossible + (top == -np.inf)
    return best, impossible


@formula
def _centre(joint: np.ndarray, log_prior: np.ndarray) -> int:
    """Subtract each row's maximum. A row that is impossible in every class gets the class prior."""
    impossible = 0
    for i in range(len(joint)):
        top = -np.inf
        for k in range(len(log_prior)):
            top = joint[i, k] if joint[i, k] > top else top
        if top == -np.inf:
            impossible += 1
            for k in range(len(log_prior)):
                joint[i, k] = log_prior[k]
                top = max(top, log_prior[k])
        for k in range(len(log_prior)):
            joint[i, k] -= top
    return impossible


@kernel
def normalise(joint: np.ndarray, log_prior: np.ndarray, logs: bool) -> int:
    """Turn joint log-likelihoods into (log) class probabilities in place; count impossible rows."""
    impossible = _centre(joint, log_prior)
    flat, odds, totals = joint.reshape(-1), np.empty_like(joint), np.zeros(len(joint))
    flat_odds = odds.reshape(-1)
    for cell in range(len(flat)):
        flat_odds[cell] = exp(flat[cell])
    for i in range(len(joint)):
        for k in range(len(log_prior)):
            totals[i] += odds[i, k]
    for i in range(len(joint)):
        totals[i] = log(totals[i]) if logs else 1 / totals[i]
    for i in range(len(joint)):
        for k in range(len(log_prior)):
            joint[i, k] = joint[i, k] - totals[i] if logs else odds[i, k] * totals[i]
    return impossible
