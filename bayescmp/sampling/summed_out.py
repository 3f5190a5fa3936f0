"""NUTS on a model in which some rows' classes are summed out.

Each of its families is exponential: log p(x | class) = T(x) · η(u), for free values u. A conjugate
prior that has seen the labelled rows is linear in the same η, so with π the classes' shares,

    log p(u) = Σ_c (a_c · η_c + α_c log π_c)  +  Σ_patterns count · log Σ_c π_c exp(T · η_c)

A PyMC graph of this spends most of a step on its own bookkeeping, so here it is one kernel, which
the tests hold to a sum over every labelling of a few rows.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
import numpy as np

from bayescmp.compiled import c_function
from bayescmp.families.base import Arrays
from bayescmp.families.part import Part
from bayescmp.kernels import exp, formula, log, summing_kernel
from bayescmp.sampling.charts import CHARTS
from bayescmp.sampling.density import SIGNATURE, Compiled


class SummedOut:
    """The free values are the label's, and then each class's: kind by kind, cell by cell."""

    def __init__(self, parts: Sequence[Part], class_prior: np.ndarray | None) -> None:
        self.charts = [CHARTS[type(part.prior())](part) for part in parts]
        self._fixed, self._first = class_prior, int(class_prior is None)
        kinds = list(CHARTS.values())
        self._order = sorted(
            range(self._first, len(parts)), key=lambda at: kinds.index(type(self.charts[at]))
        )
        self._shapes = [
            np.shape(chart.free(part.mode()))  # (values of a cell, classes, cells)
            for chart, part in zip(self.charts, parts, strict=True)
        ]
        self._cells = [
            sum(self._shapes[at][2] for at in self._order if type(self.charts[at]) is kind)
            for kind in kinds
        ]
        self.size = sum(int(np.prod(shape)) for shape in self._shapes)

    def compiled(
        self, labelled: Sequence[Arrays], rows: Sequence[Arrays], counts: np.ndarray
    ) -> Compiled:
        """From each part's posterior given the labelled rows, and each block's `rows`."""
        label = labelled[0][0].ravel() if self._fixed is None else self._fixed
        charts = [(at, self.charts[at]) for at in self._order]
        features = _by_cell([each.features(rows[at - self._first]) for at, each in charts])
        terms = _by_cell([each.coefficients(labelled[at]) for at, each in charts])
        head = [len(label), len(counts), *self._cells, self._first]
        values = np.concatenate([head, label, counts, terms.ravel(), features.T.ravel()])
        return Compiled(_callback().address, 1, self.size, values[None])

    def free(self, points: Sequence[Arrays]) -> np.ndarray:
        values = [chart.free(point) for chart, point in zip(self.charts, points, strict=True)]
        label = np.ravel(values[: self._first])
        return np.r_[label, _by_cell([values[at] for at in self._order]).ravel()]

    def points(self, values: np.ndarray) -> list[Arrays]:
        """From (draws, size)."""
        sticks, classes = self._shapes[0][2] * self._first, self._shapes[-1][1]
        found = {0: values[:, None, :sticks, None]}
        rest = values[:, sticks:].reshape(len(values), classes, -1)
        for at in self._order:
            each, _, cells = self._shapes[at]
            own, rest = np.split(rest, [each * cells], axis=-1)
            found[at] = own.reshape(len(values), classes, cells, each)
        return [chart.point(*np.moveaxis(found[at], -1, 0)) for at, chart in enumerate(self.charts)]


def _by_cell(parts: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Several parts' (rows, cells) arrays side by side, with each cell's values together."""
    return np.hstack([np.stack(each, axis=-1).reshape(len(each[0]), -1) for each in parts])


@cache
def _callback() -> Any:
    return c_function(_density, SIGNATURE)


def _density(point, gradient, variables, size, data, fields, cells):  # type: ignore[no-untyped-def]
    u, slopes = numba.carray(point, size), numba.carray(gradient, size)
    return log_density(u, slopes, numba.carray(data, cells))


@summing_kernel
def log_density(u: np.ndarray, gradient: np.ndarray, data: np.ndarray) -> float:
    """Of `SummedOut.compiled`'s data. It fills in the gradient."""
    classes, rows, learnt = int(data[0]), int(data[1]), int(data[5])
    sticks, normals, rates = int(data[2]), int(data[3]), int(data[4])
    width, terms = 2 * sticks + 3 * normals + 2 * rates, 2 * sticks + 5 * normals + 2 * rates
    label, counts = data[6 : 6 + classes], data[6 + classes : 6 + classes + rows]
    a = data[6 + classes + rows : len(data) - width * rows].reshape(classes, terms)
    features = data[len(data) - width * rows :].reshape(width, rows)
    first, size = learnt * (classes - 1), sticks + 2 * normals + rates
    values, slopes = u[first:].reshape(classes, size), gradient[first:].reshape(classes, size)

    total, left = 0.0, 0.0
    joint, eta = np.empty((classes, rows)), np.empty((classes, width))
    for k in range(classes):
        log_share = left if learnt else np.log(label[k])
        if k < first:
            log_share, left = left + _log_expit(u[k]), left + _log_expit(-u[k])
        total += label[k] * log_share if learnt else 0.0
        total += _natural(values[k], a[k], sticks, normals, eta[k])
        joint[k] = log_share
        for f in range(width):
            into, feature, weight = joint[k], features[f], eta[k, f]
            for i in range(rows):
                into[i] += weight * feature[i]
    total += _share_out(joint, counts)

    later, sums = 0.0, np.empty(width)
    for k in range(classes - 1, -1, -1):
        own = label[k] + joint[k].sum()
        if k < first:
            gradient[k] = own - (own + later) / (1 + np.exp(-u[k]))
        later += own
        for f in range(width):
            shares, feature, both = joint[k], features[f], 0.0
            for i in range(rows):
                both += shares[i] * feature[i]
            sums[f] = both
        _pull_back(values[k], a[k], sticks, normals, sums, slopes[k])
    return total


@formula
def _log_expit(x: float) -> float:
    return min(x, 0.0) - log(1 + exp(-abs(x)))


@formula
def _natural(u: np.ndarray, a: np.ndarray, sticks: int, normals: int, eta: np.ndarray) -> float:
    """Fill in one class's η, and give its prior's log density."""
    total = 0.0
    for j in range(sticks):
        eta[2 * j] = _log_expit(u[j])
        eta[2 * j + 1] = eta[2 * j] - u[j]
        total += a[2 * j] * eta[2 * j] + a[2 * j + 1] * eta[2 * j + 1]
    u, a, eta = u[sticks:], a[2 * sticks :], eta[2 * sticks :]
    for _ in range(normals):
        root = np.exp(u[0] / 2)
        shift = a[4] * root + u[1]  # μ√τ
        eta[0], eta[1], eta[2] = (u[0] - shift * shift) / 2, root * shift, -root * root / 2
        total += a[0] * eta[0] + a[1] * eta[1] + a[2] * eta[2] + a[3] * u[0]
        u, a, eta = u[2:], a[5:], eta[3:]
    for j in range(len(u)):
        eta[2 * j], eta[2 * j + 1] = u[j], -np.exp(u[j])
        total += a[2 * j] * eta[2 * j] + a[2 * j + 1] * eta[2 * j + 1]
    return total


@formula
def _pull_back(
    u: np.ndarray, a: np.ndarray, sticks: int, normals: int, sums: np.ndarray, out: np.ndarray
) -> None:
    """The gradient in u of `_natural`'s density plus sums · η."""
    for j in range(sticks):
        own, later = a[2 * j] + sums[2 * j], a[2 * j + 1] + sums[2 * j + 1]
        out[j] = own - (own + later) / (1 + exp(-max(u[j], -700.0)))
    u, a, sums, out = u[sticks:], a[2 * sticks :], sums[2 * sticks :], out[sticks:]
    for _ in range(normals):
        n, x, squares, root = a[0] + sums[0], a[1] + sums[1], a[2] + sums[2], np.exp(u[0] / 2)
        shift = a[4] * root + u[1]
        out[1] = x * root - n * shift
        out[0] = a[3] + (n + root * (out[1] * a[4] + x * shift - squares * root)) / 2
        u, a, sums, out = u[2:], a[5:], sums[3:], out[2:]
    for j in range(len(u)):
        out[j] = a[2 * j] + sums[2 * j] - (a[2 * j + 1] + sums[2 * j + 1]) * np.exp(u[j])


@formula
def _share_out(joint: np.ndarray, counts: np.ndarray) -> float:
    """Σ count · log Σ exp over (classes, rows) `joint`, which is left with the expected counts."""
    top, sums, total = joint[0].copy(), np.zeros(len(counts)), 0.0
    for k in range(1, len(joint)):
        for i in range(len(counts)):
            top[i] = joint[k, i] if joint[k, i] > top[i] else top[i]
    for k in range(len(joint)):
        own = joint[k]
        for i in range(len(counts)):
            own[i] = exp(own[i] - top[i])
            sums[i] += own[i]
    for i in range(len(counts)):
        total += counts[i] * (top[i] + log(sums[i]))
        sums[i] = counts[i] / sums[i]
    for k in range(len(joint)):
        own = joint[k]
        for i in range(len(counts)):
            own[i] *= sums[i]
    return total
