"""The joint posterior of the class shares π and the parameters θ, given new rows with no labels.

    π ~ Dirichlet(1)      class | π ~ Categorical(π)      θ ~ its posterior from the training rows

Given the classes, θ is conjugate again. All the chains move at once: as in `draws.py`, each
(chain, class) stands in as a class.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayescmp.families.base import Arrays, mapped
from bayescmp.families.dependent import Dependent
from bayescmp.models.draws import as_classes, joint_by_draw
from bayescmp.models.joint import joint_log_proba
from bayescmp.models.posterior import BayesianFit, ConjugateFit, HierarchicalFit, SampledFit
from bayescmp.models.prevalence.moves import by_chain, draw_classes, move_shares
from bayescmp.models.prevalence.rows import CountedRows
from bayescmp.sampling.diagnostics import LEAST_ESS, convergence

_LEAST_CHAINS, _MOST_CHAINS = 4, 32
_FIRST_STEPS = 60
_AMPLE_ESS, _CHEAP = 2000, 16  # it is sought until a sixteenth of the work is spent
_STEP_WORK, _MOST_WORK = 2**20, 2**32  # in cells scored; drawing a parameter costs as much as 40
_CALLS = 2**17  # what one step's calls into NumPy cost, in the same unit


class ChainState(NamedTuple):
    shares: np.ndarray  # (chains, classes)
    points: Sequence[Arrays]  # for each block, (chains, classes, slots)


def can_learn(fit: BayesianFit) -> bool:
    """Whether more labelled rows would update each class's columns in closed form, one by one."""
    plain = type(fit) in (ConjugateFit, SampledFit, HierarchicalFit)
    given = fit.diagnostics is not None and fit.diagnostics.sampler == "given"
    naive = not any(isinstance(block, Dependent) for block in fit.schema.blocks)
    return plain and naive and not given and all(part.is_conjugate for part in fit.parts)


class ShareChains:
    """`fit` has a fixed class prior. The chains `start` at these shares, and as it predicts."""

    def __init__(
        self,
        fit: BayesianFit,
        rows: CountedRows,
        start: np.ndarray,
        partners: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._fit, self._rows, self._partners, self._rng = fit, rows, partners, rng
        table = by_chain(joint_log_proba(fit, rows.design)[:, None])
        size = sum(part.size for part in fit.parts)
        work = table.size * (rows.design.cells_per_row + 10) + 40 * size
        self._count = int(np.clip(_STEP_WORK // work, _LEAST_CHAINS, _MOST_CHAINS))
        self._affordable = int(_MOST_WORK // (self._count * work + _CALLS))
        self._states = self._run(table.repeat(self._count, 0), np.tile(start, (self._count, 1)))
        self._apart = 1  # steps between draws that are nearly independent

    def settle(self) -> tuple[np.ndarray, float]:
        """(draws, classes) shares, and their least effective number.

        The chains run until that is enough or they cost too much. Their first third is dropped.
        """
        trace: list[np.ndarray] = []
        steps = _FIRST_STEPS
        while True:
            trace += [state.shares for state in islice(self._states, steps - len(trace))]
            draws = np.concatenate(np.stack(trace[steps // 3 :], axis=1))
            effective = float(np.nanmin(convergence(draws, self._count)[:, 1]))
            wanted = _AMPLE_ESS if _CHEAP * steps < self._affordable else LEAST_ESS
            if effective >= wanted or steps >= self._affordable:
                self._apart = int(np.ceil(len(draws) / effective / 2))
                return draws, effective
            steps = min(steps * 3 // 2, self._affordable)

    def points(self, draws: int) -> Iterator[Sequence[Arrays]]:
        """Batches of further draws of the parameters, once the chains have settled."""
        steps = -(-min(draws, LEAST_ESS) // self._count)
        apart = min(self._apart, max(self._affordable // (2 * steps), 1))
        return (state.points for state in islice(self._states, 0, steps * apart, apart))

    def _run(self, tables: np.ndarray, shares: np.ndarray) -> Iterator[ChainState]:
        fit, design, rng = self._fit, self._rows.design.held(), self._rng
        counts, trained, classes = self._rows.counts.astype(float), self._trained(), shares.shape[1]
        apart = partial(np.reshape, shape=(self._count, classes, -1))
        while True:
            move_shares(tables, counts, shares, self._partners, classes - 1, rng)
            which, codes, weights = draw_classes(tables, counts, shares, rng)
            points = []
            for part, prior, read in zip(fit.parts, trained, design.readers, strict=True):
                family, slots = part.conjugate, np.arange(part.shape[1])
                posterior = family.update(
                    prior, family.statistics(read(which), codes, weights, shares.size)
                )
                point = family.draw(posterior, slots, (shares.size, len(slots)), rng)
                points.append(mapped(point, apart))
            yield ChainState(shares.copy(), points)
            tables = by_chain(joint_by_draw(fit, points, design))

    def _trained(self) -> list[Arrays]:
        """Each block's (chains · classes, slots) posterior. A chain keeps one learnt prior."""
        fit, parts = self._fit, self._fit.parts
        if isinstance(fit, HierarchicalFit):
            spaced = fit.sampling.spaced(self._count)
            hypers = (None if each is None else each[:, spaced] for each in fit.run.hyper)
            parts = [part.given(hyper) for part, hyper in zip(parts, hypers, strict=True)]
        trained = []
        for part in parts:
            for_each_chain = partial(np.broadcast_to, shape=(self._count, *part.shape))
            trained.append(as_classes(mapped(part.posterior(), for_each_chain)))
        return trained
