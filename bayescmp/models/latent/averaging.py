"""Predicting from a posterior that does not factorise: p(x, class) is averaged whole."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple, NoReturn

import numpy as np

from bayescmp.families.base import Arrays, mapped
from bayescmp.kernels import exp, highest, summing_kernel
from bayescmp.models.draws import as_classes
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.hashing import mix_in
from bayescmp.models.latent.patterns import Encoded

_DRAWS_AT_ONCE, _CELLS_AT_ONCE = 250, 2**17


class JointAverage(NamedTuple):
    """What turns a predictor's terms, each averaged `alone`, into the mean of the members' joints.

    Those terms cancel. They are there to explain a prediction, with this as the remainder.
    """

    alone: Predictor
    members: Sequence[Predictor]  # in each, a draw of a class stands in as a class

    def add(self, x: Sequence[Encoded], out: np.ndarray) -> None:
        alone = self.alone.joint(x, np.empty(out.shape))
        possible = np.isfinite(alone)
        out += np.where(possible, self._mean(x, len(out)) - np.where(possible, alone, 0.0), 0.0)

    def scaled(self, weights: np.ndarray) -> NoReturn:
        raise NotImplementedError("It has no terms to weigh.")

    def _mean(self, blocks: Sequence[Encoded], size: int) -> np.ndarray:
        keys, classes = mix_in(blocks, np.zeros(size, np.uint64)), len(self.alone.log_prior)
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        sums = np.full((len(first), classes), -np.inf)
        step = _CELLS_AT_ONCE // len(self.members[0].log_prior) + 1
        for start in range(0, len(first), step):
            rows, into = first[start : start + step], sums[start : start + step]
            some = [x[rows] for x in blocks]
            for member in self.members:
                joint = member.joint(some, np.empty((len(rows), len(member.log_prior))))
                _add_exps(joint.reshape(len(into), -1, classes), into)
        return sums[which] - np.log(sum(len(each.log_prior) for each in self.members) / classes)


def at_draws(fit: Fit, points: Sequence[Arrays], draws: int) -> list[Predictor]:
    """The members for each part's (draws, classes, slots)."""
    shares = points[0][0] if fit.class_prior is None else np.tile(fit.class_prior, (draws, 1))

    def member(some: slice) -> Predictor:
        pairs = zip(fit.block_parts, points[fit.first_block :], strict=True)
        scorers = [p.family.density(as_classes(mapped(it, itemgetter(some)))) for p, it in pairs]
        with np.errstate(divide="ignore"):
            return Predictor(np.log(shares[some].ravel()), scorers)

    return [member(slice(at, at + _DRAWS_AT_ONCE)) for at in range(0, draws, _DRAWS_AT_ONCE)]


@summing_kernel
def _add_exps(logs: np.ndarray, sums: np.ndarray) -> None:
    """sums = log(exp sums + Σ over draws of exp logs), for (rows, draws, classes) logs."""
    row = np.empty(logs.shape[1])
    for i, k in np.ndindex(sums.shape):
        for at in range(len(row)):
            row[at] = logs[i, at, k]
        top = np.maximum(highest(row), sums[i, k])
        if top > -np.inf:
            total = exp(sums[i, k] - top)
            for at in range(len(row)):
                total += exp(row[at] - top)
            sums[i, k] = top + np.log(total)
