"""Predicting from a posterior that does not factorise: p(x, class) is averaged whole."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from bayescmp.families.base import Arrays, mapped
from bayescmp.kernels import exp, highest, summing_kernel
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.latent.patterns import Encoded, mix_in

_DRAWS_AT_ONCE, _CELLS_AT_ONCE = 250, 2**17


class JointAverage(NamedTuple):
    """What turns a predictor's terms, each averaged `alone`, into the mean of the members' joints.

    Those terms cancel. They are there to explain a prediction, with this as the remainder.
    """

    alone: Predictor
    members: Sequence[Predictor]  # each has the draws of one class after those of another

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
            rows, into = first[start : start + step], sums[start : start + step].reshape(-1)
            some = [x[rows] for x in blocks]
            for member in self.members:
                joint = member.joint(some, np.empty((len(rows), len(member.log_prior))))
                _add_exps(joint.reshape(len(into), -1), into)
        return sums[which] - np.log(sum(len(each.log_prior) for each in self.members) / classes)


def at_draws(fit: Fit, points: Sequence[Arrays], draws: int) -> list[Predictor]:
    """The members for each part's (draws, classes, slots). A draw of a class is as a class."""
    learnt = fit.class_prior is None
    shares = points[0][0][:, 0] if fit.class_prior is None else np.tile(fit.class_prior, (draws, 1))
    members = []
    for start in range(0, draws, _DRAWS_AT_ONCE):

        def by_class(values: np.ndarray, start: int = start) -> np.ndarray:
            return np.concatenate(values[start : start + _DRAWS_AT_ONCE].swapaxes(0, 1))

        pairs = zip(fit.parts[learnt:], points[learnt:], strict=True)
        scorers = [part.family.density(mapped(point, by_class)) for part, point in pairs]
        with np.errstate(divide="ignore"):
            members.append(Predictor(np.log(by_class(shares)), scorers))
    return members


@summing_kernel
def _add_exps(logs: np.ndarray, sums: np.ndarray) -> None:
    """sums[i] = log(exp sums[i] + Σ exp logs[i])."""
    for i in range(len(logs)):
        row = logs[i]
        top = max(highest(row), sums[i])
        if top > -np.inf:
            total = exp(sums[i] - top)
            for at in range(len(row)):
                total += exp(row[at] - top)
            sums[i] = top + np.log(total)
