"""The observed rows and simulated copies of them, with a variable for each column.

A copy has each row's class, missing cells and length of text. Its `y` is drawn from
p(class | the observed row, θ).
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayescmp.data.bins import Bins
from bayescmp.data.columns import chunks
from bayescmp.data.counts import Counts
from bayescmp.data.discrete import Discrete
from bayescmp.data.encoding import Words
from bayescmp.data.levels import Levels
from bayescmp.data.ranks import Ordered
from bayescmp.families.base import Arrays, Family, largest, mapped
from bayescmp.families.bernoulli import Bernoulli
from bayescmp.families.conditional import Conditional
from bayescmp.families.part import Part
from bayescmp.models.design import Design
from bayescmp.models.draws import as_classes, log_prob_by_draw
from bayescmp.models.fit import Fit

_SHOWN = 10  # columns or words of a block that is taken as a whole


class _View(NamedTuple):
    """How a block's encoded rows become variables."""

    family: Family
    shown: np.ndarray  # columns or words
    used: np.ndarray  # False for each that the model leaves out

    @classmethod
    def of(cls, part: Part, x: np.ndarray | Counts) -> "_View":
        family, used = part.family, part.family.in_use(part.stats, part.rule)
        if isinstance(family, Conditional):  # whose slots are those of its tables
            used = np.isin(np.arange(family.terms), family.column[family.simplex[used]])
        elif isinstance(family.encoding, Levels | Bins):
            columns = np.split(used, family.encoding.sizes.cumsum()[:-1])
            used = np.array([levels.any() for levels in columns])
        elif isinstance(family, Bernoulli):
            used = used[1::2]
        shown = np.flatnonzero(used)
        if isinstance(x, Counts) and family.tied:
            shown = shown[largest(x.filled().matrix().sum(axis=0)[shown], _SHOWN)]
        return cls(family, shown[:_SHOWN] if family.tied else shown, used)

    def variables(self, x: np.ndarray | Counts) -> Iterator[tuple[str, np.ndarray, list[str]]]:
        """Each one's name, its value in each row (NaN if missing), and what any codes stand for."""
        encoding, levels = self.family.encoding, []
        if isinstance(x, Counts):
            values = x.dense(self.shown)
            values = np.sign(values.clip(0)) if isinstance(self.family, Bernoulli) else values
        elif isinstance(encoding, Levels | Bins | Discrete):
            slots = x if isinstance(encoding, Levels) else encoding.slots_of(x)
            starts = encoding.sizes.cumsum() - encoding.sizes
            values = np.where(slots < 0, np.nan, slots - starts)[:, self.shown]
            levels = np.split(encoding.slots()[1], starts[1:])
        else:
            values = x[:, self.shown]
            levels = list(map(np.array, encoding.levels)) if isinstance(encoding, Ordered) else []
        known = x.known if isinstance(x, Counts) and x.known is not None else True
        for at, column in zip(self.shown.tolist(), values.T, strict=True):
            worded = isinstance(encoding, Words)
            name = (
                f"{encoding.names[0]}_{encoding.vocabulary[at]}" if worded else encoding.names[at]
            )
            yield name, np.where(known, column, np.nan), levels[at].tolist() if levels else []
        if isinstance(x, Counts) and encoding.width > _SHOWN and self.family.tied:
            # Real documents repeat their words, so they have fewer than the model expects.
            distinct = x.having(x.data > 0).matrix() @ self.used
            name = encoding.names[0] if isinstance(encoding, Words) else self.family.name
            yield f"{name}_distinct", np.where(known, distinct, np.nan), []


class Replicates:
    """Of some `rows` of a design with class codes `y`."""

    def __init__(self, fit: Fit, design: Design, y: np.ndarray, rows: np.ndarray) -> None:
        self._fit, self._design, self._y, self._rows = fit, design.take(rows).held(), y[rows], rows
        blocks = [read(slice(None)) for read in self._design.readers]
        self._label = len(fit.parts) - len(blocks)  # 0 where the class prior is fixed
        self._views = list(map(_View.of, fit.parts[self._label :], blocks))
        self._observed = [
            ("y", 1.0 * self._y, list(map(str, fit.schema.classes.tolist()))),
            *(each for v, x in zip(self._views, blocks, strict=True) for each in v.variables(x)),
        ]

    def observed(self) -> xr.Dataset:
        return self._group([values for _, values, _ in self._observed], {})

    def simulated(
        self, points: Sequence[Arrays], steps: dict[str, np.ndarray], rng: np.random.Generator
    ) -> xr.Dataset:
        """One copy for each draw in `points`, whose chains and draws `steps` labels."""
        rows, classes = len(self._y), len(self._fit.schema.classes)
        shape = [len(each) for each in steps.values()]
        pieces = defaultdict(list)
        for some in chunks(int(np.prod(shape)), rows * cells_per_row(self._fit) / 8):
            batch = [mapped(point, itemgetter(some)) for point in points]
            log_prob = log_prob_by_draw(self._fit, batch, self._design)
            labels = (log_prob + rng.gumbel(size=log_prob.shape)).argmax(axis=2)  # a draw of each
            pieces[0].append(1.0 * labels.T.ravel())
            # Each (draw, class) stands in as a class.
            draw, row = np.divmod(np.arange((some.stop - some.start) * rows), rows)
            codes = draw * classes + self._y[row]
            blocks = zip(self._views, batch[self._label :], self._design.readers, strict=True)
            variables = (
                values
                for view, point, read in blocks
                for _, values, _ in view.variables(
                    view.family.simulate(as_classes(point), codes, rng, read(row))
                )
            )
            for at, values in enumerate(variables, 1):
                pieces[at].append(values)
        return self._group(
            [np.concatenate(p).reshape(*shape, rows) for p in pieces.values()], steps
        )

    def _group(self, arrays: list[np.ndarray], steps: dict[str, np.ndarray]) -> xr.Dataset:
        """Missing cells are dropped, so that whole numbers can be integers.

        Variables that lack the same rows share a dimension, named after the first of them.
        """
        dims = {np.ones(len(self._rows), bool).tobytes(): "row"}
        group, taken = {}, {"chain", "draw", "row", "sample", "class"}
        for (column, observed, levels), values in zip(self._observed, arrays, strict=True):
            name, known = re.sub(r"\W", "_", column), ~np.isnan(observed)
            while {name, f"{name}_row"} & taken:
                name += "_"
            taken |= {name, f"{name}_row"}
            if known.any():
                dim = dims.setdefault(known.tobytes(), f"{name}_row")
                coords = steps | {dim: self._rows[known]}
                attrs = {"levels": levels} if levels else {}
                group[name] = xr.DataArray(values[..., known], coords, list(coords), attrs=attrs)
        return xr.Dataset(group)


def cells_per_row(fit: Fit) -> int:
    """That simulating a row fills: every word of a vocabulary counts."""
    blocks = fit.schema.blocks
    sizes = (len(b.encoding.columns) if b.encoding.dense else b.encoding.width for b in blocks)
    return len(fit.schema.classes) + sum(sizes)


def with_integers(groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """Variables that are whole in every group as integers, of which ArviZ draws histograms.

    Those join the two highest values in one bar, so a binary variable is left as it is.
    """
    whole = [
        name
        for name, observed in groups["observed_data"].data_vars.items()
        if np.ptp(observed.to_numpy()) > 1
        and all(_is_whole(group[name].to_numpy()) for group in groups.values())
    ]
    return {
        key: group.assign({name: group[name].astype(np.int64) for name in whole})
        for key, group in groups.items()
    }


def _is_whole(values: np.ndarray) -> bool:
    return bool(((values == np.rint(values)) & (np.abs(values) < 2**53)).all())
