"""Positive columns whose logarithms are Gaussian, such as concentrations and prices.

    log x | class ~ Normal(mean_of_log, variance_of_log)      p(x) = p(log x) / x

The prior, the posterior and the intervals are those of `gaussian.py`, for the natural log of x.
"""

from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from bayescmp.data.columns import Reader
from bayescmp.errors import UserError
from bayescmp.families.base import Rule, Scorer
from bayescmp.families.gaussian import Gaussian, Moments, Normal, NormalGamma

_FURTHEST = 300.0  # of a simulated log: a vague prior's draws could not otherwise be squared


class NormalOfLog(NamedTuple):
    mean_of_log: np.ndarray
    variance_of_log: np.ndarray


class LogNormal(Gaussian):
    name = "lognormal"
    point = NormalOfLog  # type: ignore[assignment]
    interval_names: ClassVar = {"mean_of_log": ("t",), "variance_of_log": ("chi-square",)}
    shape_checks = ("minimum", "maximum")

    @cached_property
    def _of_logs(self) -> Gaussian:
        return Gaussian(self.encoding)

    def logs(self, x: np.ndarray) -> np.ndarray:
        if (wrong := x <= 0).any():
            row, column = np.argwhere(wrong)[0]
            raise UserError(
                f"Column {self.encoding.names[column]!r} holds {x[row, column]:g}, and the "
                "lognormal family needs values above 0. Correct it, make it missing (NaN), or "
                "give the column another family, such as binned."
            )
        return np.log(x)

    def adapted(self, read: Reader, weights: np.ndarray) -> Self:
        return super().adapted(lambda rows: self.logs(read(rows)), weights)

    def statistics(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> Moments:
        return super().statistics(self.logs(x), y, weights, classes)

    def leave_one_out(self, x: np.ndarray, y: np.ndarray, stats: Moments, rule: Rule) -> np.ndarray:
        return super().leave_one_out(self.logs(x), y, stats, rule)

    def simulate(
        self, point: Normal, y: np.ndarray, rng: np.random.Generator, like: np.ndarray
    ) -> np.ndarray:
        return np.exp(super().simulate(point, y, rng, like).clip(-_FURTHEST, _FURTHEST))

    def log_marginal(self, prior: NormalGamma, stats: Moments) -> np.ndarray:
        sum_of_logs = stats.count * stats.mean * ~np.isnan(prior.rate)
        return super().log_marginal(prior, stats) - sum_of_logs.sum(axis=0)

    def density(self, point: Normal) -> Scorer:
        return self._of_x(self._of_logs.density(point), point[1])

    def predictive(self, posterior: NormalGamma) -> Scorer:
        return self._of_x(self._of_logs.predictive(posterior), posterior.rate)

    def averaged(self, draws: Normal, slots: np.ndarray, rest: NormalGamma) -> Scorer:
        return self._of_x(self._of_logs.averaged(draws, slots, rest), rest.rate)

    def mixed(self, posteriors: NormalGamma) -> Scorer:
        return self._of_x(self._of_logs.mixed(posteriors), posteriors.rate[0])

    def _of_x(self, of_logs: Scorer, spread: np.ndarray) -> Scorer:
        """`spread` is (classes, columns), and NaN for a column that is left out."""
        return Logged(self, of_logs, 1.0 - np.isnan(spread[0]))


class Logged(NamedTuple):
    """The density of x, from that of log x."""

    family: LogNormal
    of_logs: Scorer
    weights: np.ndarray  # (columns,) of each Jacobian, 1/x

    def add(self, x: np.ndarray, out: np.ndarray) -> None:
        logs = self.family.logs(x)
        self.of_logs.add(logs, out)
        out -= (np.nan_to_num(logs, posinf=0.0) @ self.weights)[:, None]

    def scaled(self, weights: np.ndarray) -> "Logged":
        return Logged(self.family, self.of_logs.scaled(weights), self.weights * weights)
