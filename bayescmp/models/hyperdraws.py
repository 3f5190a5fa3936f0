"""Draws of the hyperparameters of a model that is too large for NUTS.

Each set has at most three, and is independent of the others. So each has chains of its own, by
independence Metropolis (Tierney 1994) from a Student's t that is fitted to its posterior.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, special

from bayescmp import threads
from bayescmp.data.columns import chunks
from bayescmp.families.base import HIGHEST_LOG, SCIPY, Hyperprior, Learnable, learnable
from bayescmp.families.part import Part
from bayescmp.kernels import kernel
from bayescmp.models.hypermode import laplace
from bayescmp.sampling.diagnostics import diagnose
from bayescmp.sampling.sample import MOST_FOR_NUTS, Sample, Sampling

_DEGREES = 5  # of the t. Its tails outlast the normal hyperpriors', so no weight is unbounded.
_PILOT = 128  # points in each round of fitting the t, for each step of a draw
_WARM_UP = 25  # draws that each chain drops
_STEPS = 2, 6  # for each draw: at first, and again if the run fails a check
_STUCK = 20  # draws at one point, for which a set is run again with three times the steps
_TOO_FEW = 8  # cells, to be worth condensing
_FEW_CELLS = 24, 96  # the most that stand for all: at first, and if those fail their check
_REACH = 5.0  # of condensed evidence, in the sds of the Laplace approximation
_CHECKED = 24  # draws, and as many other points, at which those few are held to all the cells
_TOLERANCE = 0.01  # nats


class Proposal(NamedTuple):
    """A multivariate t."""

    centre: np.ndarray
    root: np.ndarray  # of its scale matrix

    def draw(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """(hyperpriors, size) points, and their log densities up to a constant."""
        z = rng.standard_normal((len(self.centre), size))
        z /= np.sqrt(rng.chisquare(_DEGREES, size) / _DEGREES)
        logs = -(_DEGREES + len(z)) / 2 * np.log1p((z * z).sum(axis=0) / _DEGREES)
        return self.at(z), logs

    def at(self, z: np.ndarray) -> np.ndarray:
        return self.centre[:, None] + self.root @ z

    def distance(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.linalg.inv(self.root) @ (points - self.centre[:, None]), axis=0)

    def refitted(self, points: np.ndarray, log_weights: np.ndarray) -> "Proposal":
        """To weighted points. Its own scale counts as one more, in case few have any weight."""
        weights = special.softmax(log_weights)
        centre, own = points @ weights, weights @ weights
        gaps = points - centre[:, None]
        scale = (gaps * weights) @ gaps.T + own * self.root @ self.root.T
        return Proposal(centre, np.linalg.cholesky(scale))


class SetEvidence(NamedTuple):
    """The log marginal likelihood of one set, at (hyperpriors, points) log hyperparameters."""

    family: Learnable
    cells: np.ndarray  # (fields, cells)
    weights: np.ndarray  # (cells,)

    def by_cell(self, points: np.ndarray) -> np.ndarray:
        """(cells, points)"""
        hyper = list(np.exp(points.clip(-HIGHEST_LOG, HIGHEST_LOG)))
        return self.family.evidence(hyper, list(self.cells[..., None]), SCIPY)

    def of(self, cells: slice | np.ndarray) -> Self:
        return self._replace(cells=self.cells[:, cells], weights=self.weights[cells])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        total = np.zeros(points.shape[1])
        for some in chunks(len(self.weights), 16 * len(total)):  # pieces that stay in the cache
            total += self.weights[some] @ self.of(some).by_cell(points)
        return total


class Condensed(NamedTuple):
    """Near the mode, a few cells that are weighted to stand for all. Further out, all of them."""

    exact: SetEvidence
    few: SetEvidence
    offset: float
    around: Proposal

    @classmethod
    def of(cls, exact: SetEvidence, around: Proposal, most: int, rng: np.random.Generator) -> Self:
        """Cells' evidences are smooth and alike, so a pivoted QR finds a few that span the rest."""
        z = _REACH / 2 * rng.standard_normal((len(around.centre), 4 * most))
        points = around.at(z / np.maximum(np.linalg.norm(z, axis=0) / _REACH, 1))
        some, total = exact.of(rng.permutation(len(exact.weights))[: 16 * most]), exact(points)
        table, target = some.by_cell(points).T, total - total.mean()
        q, r, order = linalg.qr(table - table.mean(axis=0), mode="economic", pivoting=True)
        along, sizes = q.T @ target, np.abs(r.diagonal())
        misfits = np.linalg.norm(target[:, None] - (q * along).cumsum(axis=1), axis=0)
        rank = min((misfits > _TOLERANCE).sum() + 1, most, (sizes > 1e-12 * sizes[0]).sum())
        weights = np.linalg.solve(r[:rank, :rank], along[:rank])
        few = some.of(order[:rank])._replace(weights=weights)
        return cls(exact, few, (total - few(points)).mean(), around)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        values, far = self.few(points) + self.offset, self.around.distance(points) > _REACH
        values[far] = self.exact(points[:, far])
        return values

    def holds(self, draws: np.ndarray, rng: np.random.Generator) -> bool:
        """At some draws, at the most extreme, and at new points, which chains may have shunned."""
        spaced = np.linspace(0, draws.shape[1] - 1, _CHECKED).astype(int)
        points = draws[:, np.r_[spaced, draws.argmin(axis=1), draws.argmax(axis=1)]]
        points = np.hstack([points, self.around.draw(_CHECKED, rng)[0]])
        return bool(np.abs(self(points) - self.exact(points)).max() < _TOLERANCE)


def sample(parts: Sequence[Part], sampling: Sampling) -> Sample:
    """The hyperparameters of every part but the class label, and no points yet."""
    if sum(part.size for part in parts) <= MOST_FOR_NUTS or all(part.is_label for part in parts):
        from bayescmp.sampling import hierarchical

        return hierarchical.sample(parts, sampling)
    rng = np.random.default_rng(sampling.seed)
    statistics = {"diverging": np.zeros(sampling.total, bool)}
    for steps in _STEPS:
        hyper = [None if part.is_label else _of_part(part, sampling, steps, rng) for part in parts]
        shown = (np.exp(each) for each in hyper if each is not None)  # as the posterior lists them
        diagnostics = diagnose("metropolis", shown, statistics, sampling.chains)
        if not diagnostics.problems:
            break
    return Sample((), (), hyper, statistics, diagnostics)


def _of_part(part: Part, sampling: Sampling, steps: int, rng: np.random.Generator) -> np.ndarray:
    """(hyperpriors, draws, sets)"""
    family = learnable(part.family)
    set_of, cells = family.cells_by_set(part.stats)
    centres, roots = laplace(family, set_of, cells)
    ends = np.bincount(set_of, minlength=family.hyper_sets).cumsum()
    by_set = np.split(np.array(cells)[:, set_of.argsort(kind="stable")], ends[:-1], axis=1)
    streams = rng.spawn(len(by_set))

    def of_set(at: int) -> np.ndarray:
        exact = SetEvidence(family, by_set[at], np.ones(by_set[at].shape[1]))
        return _of_set(exact, Proposal(centres[at], roots[at]), sampling, steps, streams[at])

    return np.stack(list(threads.spread(of_set, range(len(by_set)))), axis=-1)


def _of_set(
    exact: SetEvidence, proposal: Proposal, sampling: Sampling, steps: int, rng: np.random.Generator
) -> np.ndarray:
    """From condensed evidence if that proves accurate where the chains went, else the exact."""
    priors = exact.family.hyperpriors
    for most in _FEW_CELLS if len(exact.weights) > _TOO_FEW else ():
        condensed = Condensed.of(exact, proposal, most, rng)
        draws = _chains(condensed, priors, proposal, sampling, steps, rng)
        if condensed.holds(draws, rng):
            return draws
    return _chains(exact, priors, proposal, sampling, steps, rng)


def _chains(
    evidence: SetEvidence | Condensed,
    priors: Sequence[Hyperprior],
    proposal: Proposal,
    sampling: Sampling,
    least_steps: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(hyperpriors, chains · draws)"""
    centre, spread = np.array([(prior.centre, prior.spread) for prior in priors]).T[..., None]

    def weighted(proposal: Proposal, size: int) -> tuple[np.ndarray, np.ndarray]:
        points, logs = proposal.draw(size, rng)
        return points, evidence(points) - (((points - centre) / spread) ** 2).sum(axis=0) / 2 - logs

    for steps in least_steps, 3 * least_steps:
        for _ in range(2):
            proposal = proposal.refitted(*weighted(proposal, _PILOT * steps))
        points, logs = weighted(proposal, sampling.chains * (_WARM_UP + sampling.draws) * steps)
        logs = logs.reshape(sampling.chains, -1)
        states = _metropolis(logs, rng.standard_exponential(logs.shape))
        states = states[:, _WARM_UP * steps :: steps].ravel()
        if np.bincount(states).max() < _STUCK:
            break
    return points[:, states]


@kernel
def _metropolis(log_weights: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """(chains, steps) which of all the proposals each chain is at. `slack` is −log of a uniform."""
    states = np.empty(log_weights.shape, np.int64)
    for chain, weights in enumerate(log_weights):
        at = 0
        for step in range(len(weights)):
            at = step if weights[step] + slack[chain, step] > weights[at] else at
            states[chain, step] = chain * len(weights) + at
    return states
