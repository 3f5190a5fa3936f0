"""How well each school recovers known parameters from simulated rows."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescmp.data.columns import Reader, chunks
from bayescmp.data.dataset import Dataset
from bayescmp.errors import check_number
from bayescmp.evaluation.narrowing import conjugate_columns, narrowed, prior_for
from bayescmp.families.base import Arrays, Rule, mapped
from bayescmp.families.part import Part
from bayescmp.families.prior import Prior
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.draws import as_classes
from bayescmp.models.summaries import by_distinct, tails

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

SIZES = (5, 10, 20, 50, 100, 500)
ROWS, COLUMNS = 100_000, 8
_KEYS = ["column", "family", "parameter", "truth", "rows", "interval"]


def recovery(
    dataset: Dataset,
    sizes: Sequence[int] = SIZES,
    repeats: int = 1000,
    prior: Prior | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Bias, error and coverage when a class has each number of rows in `sizes`.

    The `truth` is either "fixed" at the dataset's own Laplace-smoothed estimates, or drawn from the
    "prior" for each repeat. The "credible" `interval` goes with the posterior mean, and the others
    with the MLE. Columns: `column, family, parameter, truth, rows, interval`, then `bias, rmse,
    width, coverage, coverage_se`, averaged over classes and levels, in the column's units. Columns
    whose family has no conjugate prior are left out.
    """
    for name, value in ("repeats", repeats), *(("Each size", size) for size in sizes):
        check_number(name, value, 2)
    piece = narrowed(conjugate_columns(dataset), ROWS, COLUMNS, seed)
    prior = prior_for(piece, dataset, prior)
    model, rng = BayesianNB("exact", prior).fit(piece), np.random.default_rng(seed)
    design, (label, *parts) = model.encode(piece).held(), model.fitted.parts
    # With no columns, as for a coin, the class label is all there is to estimate.
    readers = design.readers or [lambda rows: np.zeros_like(rows, np.int32)[:, None]]
    tables = []
    for part, read in zip(parts or [label], readers, strict=True):
        for truth, points in _truths(part, repeats, rng).items():
            for rows in sizes:
                trials = _trials(part, points, rows, read, design.rows, level, rng)
                tables.append(_summary(pd.concat(trials)).assign(truth=truth, rows=rows))
    measures = ["bias", "rmse", "width", "coverage", "coverage_se"]
    return pd.concat(tables, ignore_index=True)[_KEYS + measures]


def _truths(part: Part, repeats: int, rng: np.random.Generator) -> dict[str, Arrays]:
    """(repeats, slots) points. The fixed ones take the classes in turn."""
    fixed = part.family.estimate(part.stats, Rule("estimate", smoothing=1.0))
    drawn = as_classes(part.draw(part.prior(), -(-repeats // len(fixed[0])), rng))
    return {
        name: mapped(point, lambda field: field[np.arange(repeats) % len(field)])
        for name, point in (("fixed", fixed), ("prior", drawn))
    }


def _trials(
    part: Part,
    truth: Arrays,
    rows: int,
    read: Reader,
    known: int,
    level: float,
    rng: np.random.Generator,
) -> Iterator[pd.DataFrame]:
    """One row for each repeat, slot and interval. Each repeat is fitted as a class of its own."""
    family, (repeats, width) = part.family, truth[0].shape
    columns, _, listed = family.slots()
    for some in chunks(repeats, rows * width / 8):
        true, count = mapped(truth, itemgetter(some)), some.stop - some.start
        y = np.arange(count, dtype=np.int32).repeat(rows)
        x = family.simulate(true, y, rng, read(rng.integers(known, size=len(y))))
        stats = family.statistics(x, y, np.ones(len(y)), count)
        repeat, slot = (listed & ~np.isnan(true[-1])).nonzero()
        classes = np.arange(some.start, some.stop) % part.shape[0]  # as the truths take them
        for parameter, interval, answer in _answers(part, classes, stats, level):
            value = getattr(true, parameter)[repeat, slot]
            estimate, lower, upper = (each[repeat, slot] for each in answer)
            labels = {"column": columns[slot], "family": family.name, "parameter": parameter}
            labels |= {"interval": interval, "repeat": some.start + repeat}
            covered = (lower <= value) & (value <= upper)
            errors = {"bias": estimate - value, "square": (estimate - value) ** 2}
            yield pd.DataFrame(labels | errors | {"width": upper - lower, "coverage": covered})


def _answers(
    part: Part, classes: np.ndarray, stats: Arrays, level: float
) -> Iterator[tuple[str, str, Iterable[np.ndarray]]]:
    """Each parameter's and interval's name, with the estimates and their two limits."""
    family = part.conjugate
    for parameter, names in family.interval_names.items():
        for wald, name in enumerate(names):
            found = family.intervals(stats, Rule("estimate"), level, bool(wald))[parameter]
            yield parameter, name, (found.estimate, found.lower, found.upper)

    def summarise(marginal: "rv_frozen") -> dict[str, np.ndarray]:
        lower, upper = map(marginal.ppf, tails(level))
        return {"mean": marginal.mean(), "lower": lower, "upper": upper}

    # The prior is the dataset's, and is not scaled again to each simulation.
    prior = mapped(part.prior(), lambda each: np.broadcast_to(each, part.shape)[classes])
    for parameter, marginal in family.marginals(family.update(prior, stats)).items():
        yield parameter, "credible", by_distinct(marginal, summarise).values()


def _summary(trials: pd.DataFrame) -> pd.DataFrame:
    """The levels of a column covary, so the Monte Carlo error comes from whole repeats."""
    keys = ["column", "family", "parameter", "interval"]
    finite = trials.replace([np.inf, -np.inf], np.nan)  # missing cells can leave a single value
    by_repeat = finite.groupby([*keys, "repeat"], sort=False).mean().groupby(keys, sort=False)
    means = by_repeat.mean()
    errors = {"rmse": np.sqrt(means["square"]), "coverage_se": by_repeat["coverage"].sem()}
    return means.assign(**errors).reset_index()
