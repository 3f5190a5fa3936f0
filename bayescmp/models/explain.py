"""One row's working: each factor by class, and their product.

Every number comes from the scorers that the model predicts with, asked about one cell at a time.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import sparse

from bayescmp.data.columns import Table, chunks
from bayescmp.data.counts import Counts
from bayescmp.data.dataset import Dataset
from bayescmp.data.encoding import Words
from bayescmp.data.levels import MISSING, Levels
from bayescmp.data.text import count_words
from bayescmp.errors import UserError
from bayescmp.families.base import Family, Scorer
from bayescmp.families.dependent import Dependent
from bayescmp.families.multinomial import DampedMultinomial
from bayescmp.families.one_dependence import OneDependence
from bayescmp.families.scorers import evaluate
from bayescmp.models.base import NaiveBayes
from bayescmp.models.batch import table_of
from bayescmp.models.calibrated import CalibratedFit
from bayescmp.models.contributions import block_name, top_two
from bayescmp.models.fit import Fit, Predictor
from bayescmp.models.joint import joint_predictor
from bayescmp.models.schema import Schema
from bayescmp.models.weighted import WeightedFit

_MOST_COLUMNS = 5_000  # of a dense block that is taken apart, which costs their square
_ROUNDING = 1e-11
_MISSING, _UNSEEN = "left out: missing", "left out: not seen in training"
_SILENT = "left out: training says nothing of it"


class Evidence(NamedTuple):
    name: str
    logs: np.ndarray  # (classes,)
    value: str = ""  # the cell, or the word
    times: float = np.nan  # of a word
    note: str = ""


def explain(model: NaiveBayes, row: Any) -> pd.DataFrame:
    """The class prior, each column or word, their product, and the probability that it gives.

    `row` is a one-row frame, a Series, a dict, a list, an array or a string of text. Each class has
    its factors in `p_CLASS`, and in `log_p_CLASS` their logs, which do not underflow. `log_odds`
    sets the likeliest class against the runner-up.

    >>> from bayescmp import FrequentistNB, load
    >>> table = explain(FrequentistNB().fit(load("li-hang", families="categorical")), [2, "S"])
    >>> table[["value", "p_-1", "p_1"]].round(4)
      value    p_-1     p_1
    0        0.4000  0.6000
    1     2  0.3333  0.3333
    2     S  0.5000  0.1111
    3        0.0667  0.0222
    4        0.7500  0.2500
    """
    if not isinstance(model, NaiveBayes):
        raise UserError(f"explain takes one of bayescmp's models, not a {type(model).__name__}.")
    fit = model.fitted
    X = _as_rows(row, fit.schema)
    design, table = model.encode(X), table_of(X)
    if design.rows != 1:
        raise UserError(f"explain takes one row, not {design.rows:,}. For many, use contributions.")
    (log_prob,), impossible = fit.predictor.predict(design)
    pair = top_two(log_prob)
    predictor, blocks = joint_predictor(fit), [read(slice(None)) for read in design.readers]
    places = fit.schema.locate(table) if fit.schema.width > 1 else np.zeros(1, int)
    placed: list[tuple[int, Evidence]] = []
    by_block = zip(fit.block_parts, predictor.scorers, blocks, _powers(fit), strict=True)
    for part, scorer, x, power in by_block:
        block = _EncodedRow(part.family, scorer, x, len(log_prob), power)
        placed += block.factors(table, places[part.family.encoding.columns], pair)
    product = predictor.joint(blocks, np.empty((1, len(log_prob))))[0]
    fallback = "no class could have produced the row, so this is the class prior"
    factors = [
        *_priors(fit, predictor.log_prior),
        *(factor for _, factor in sorted(placed, key=lambda each: each[0])),
        *_across(predictor, blocks),
        Evidence("(product)", product),
        Evidence("(probability)", log_prob, note=fallback if impossible else ""),
    ]
    return _tabulate(factors, fit.schema.classes, pair)


def _as_rows(row: Any, schema: Schema) -> Any:
    if isinstance(row, Mapping | pd.Series):
        unnamed = isinstance(row, pd.Series) and len(row) == schema.width == 1
        return _as_rows(list(row), schema) if unnamed else pd.DataFrame([dict(row.items())])
    if sparse.issparse(row):
        return row.reshape(1, -1) if row.ndim == 1 else row
    if isinstance(row, Dataset) or hasattr(row, "columns"):
        return row
    cells = np.array(row, object, ndmin=1)
    if cells.ndim > 1:
        return row
    if len(cells) != schema.width:
        raise UserError(
            f"A row of this model has {schema.width:,} values, and this has {len(cells):,}."
        )
    if schema.names is None and isinstance(row, np.ndarray) and row.dtype.kind in "biuf":
        return row.reshape(1, -1)
    return pd.DataFrame([cells.tolist()], columns=schema.names)


def _powers(fit: Fit) -> list[np.ndarray | None]:
    """For each block, the powers that its terms are raised to, if any."""
    if isinstance(fit, WeightedFit):
        return list(fit.weights)
    power = np.array([fit.power]) if isinstance(fit, CalibratedFit) else None
    return [power] * len(fit.schema.blocks)


def _priors(fit: Fit, log_prior: np.ndarray) -> Iterator[Evidence]:
    offsets = fit.offsets if isinstance(fit, WeightedFit | CalibratedFit) else None
    yield Evidence("(class prior)", log_prior if offsets is None else log_prior - offsets)
    if offsets is not None:
        yield Evidence("(class offset)", offsets, note="learnt with the powers")


def _across(predictor: Predictor, blocks: list[np.ndarray | Counts]) -> Iterator[Evidence]:
    for name, scorer in predictor.across.items():
        yield Evidence(f"({name})", evaluate(scorer, blocks, (1, len(predictor.log_prior)))[0])


class _EncodedRow(NamedTuple):
    """One row of one block, encoded as `x`."""

    family: Family
    scorer: Scorer
    x: np.ndarray | Counts
    classes: int
    powers: np.ndarray | None

    def factors(
        self, table: Table, places: np.ndarray, pair: np.ndarray
    ) -> list[tuple[int, Evidence]]:
        """Each with the position of its column. Together they make the block's whole score."""
        encoding, name = self.family.encoding, block_name(self.family)
        whole, first = self._score(self.x)[0], int(encoding.columns[0])
        if isinstance(self.x, Counts) and (self.family.tied or isinstance(encoding, Words)):
            bag = sorted(self._words(self.x), key=lambda word: -abs(_log_odds(word.logs, pair)))
            bag += self._others(self.x, table, places[0])
            placed = [(first, factor) for factor in bag]
        elif len(places) <= _MOST_COLUMNS:
            cells = table.frame(places).astype(object).iloc[0].tolist()
            each = self._tables if isinstance(self.family, OneDependence) else self._columns
            placed = list(zip(encoding.columns.tolist(), each(cells), strict=True))
        else:
            return [(first, Evidence(name, whole, note="too many columns to list"))]
        with np.errstate(invalid="ignore"):
            rest = np.nan_to_num(whole - sum(factor.logs for _, factor in placed), neginf=-np.inf)
        if (np.abs(rest) > 1e-9 * (1 + np.abs(np.nan_to_num(whole, neginf=0)))).any():
            dependent = isinstance(self.family, Dependent)
            why = "depend on each other" if dependent else "share uncertain parameters"
            note = f"these {why}, so together they differ from their product"
            placed.append((placed[-1][0], Evidence(name, rest, "(together)", note=note)))
        return placed

    def _score(self, x: np.ndarray | Counts) -> np.ndarray:
        return evaluate(self.scorer, x, (len(x), self.classes))

    def _columns(self, cells: list[object]) -> Iterator[Evidence]:
        """A column's factor is the score of the row with every other cell missing."""
        encoding, counts = self.family.encoding, isinstance(self.x, Counts)
        x = self.x.dense() if isinstance(self.x, Counts) else self.x
        blank = MISSING if isinstance(encoding, Levels) else np.nan
        for some in chunks(len(cells), len(cells)):
            columns = np.arange(len(cells))[some]
            alone = np.where(columns[:, None] == np.arange(len(cells)), x, blank).astype(x.dtype)
            scores = self._score(Counts.of(alone) if counts else alone)
            for at, logs in zip(columns.tolist(), scores, strict=True):
                name, cell = encoding.names[at], cells[at]
                if pd.isna(cell):
                    yield self._left_out(name, _MISSING)
                elif blank == MISSING and x[0, at] < 0:
                    yield self._left_out(name, _UNSEEN, _shown(cell))
                else:
                    yield self._noted(Evidence(name, logs, _shown(cell)), at)

    def _tables(self, cells: list[object]) -> Iterator[Evidence]:
        """A column's factor is its term, which is given the row's other cells."""
        family = cast(OneDependence, self.family)
        names, slots = family.encoding.names, family.encoding.slots_of(np.asarray(self.x))[0]
        known = (slots >= 0) & ~pd.isna(np.array(cells, object))
        for at, cell in enumerate(cells):
            if not known[at]:
                why = (_MISSING,) if pd.isna(cell) else (_UNSEEN, _shown(cell))
                yield self._left_out(names[at], *why)
                continue
            alone = self._replace(scorer=self.scorer.scaled(1.0 * (np.arange(len(cells)) == at)))
            factor = self._noted(Evidence(names[at], alone._score(self.x)[0], _shown(cell)), at)
            given = "" if factor.note == _SILENT else family.given_in_words(at, known)
            yield factor._replace(note="; ".join(filter(None, [given, factor.note])))

    def _words(self, x: Counts) -> Iterator[Evidence]:
        """A word's factor is what it adds to the score of a row in which it is missing."""
        encoding, cells = self.family.encoding, sparse.csr_array(x.matrix()).tocoo()
        cells.sum_duplicates()
        slots, counts = cells.col[cells.data > 0], cells.data[cells.data > 0]
        # Rows that are not `known` score their stored cells alone, and not the absent words.
        alone = Counts(
            counts, slots, np.arange(len(slots) + 1), x.width, np.zeros(len(slots), bool)
        )
        scores = self._score(alone) - self._score(alone.having(counts * np.nan))
        if isinstance(self.family, DampedMultinomial):  # by the row's length, and not the word's
            scores *= np.sqrt((1 + counts) / (1 + counts @ scores.any(axis=1)))[:, None]
        for slot, count, logs in zip(slots.tolist(), counts.tolist(), scores, strict=True):
            if isinstance(encoding, Words):
                word = Evidence(encoding.names[0], logs, encoding.vocabulary[slot], count)
            else:
                word = Evidence(encoding.names[slot], logs, _shown(count))
            yield self._noted(word, slot)

    def _others(self, x: Counts, table: Table, place: int) -> Iterator[Evidence]:
        """What a bag holds besides its known words: absent ones, missing cells and new words."""
        encoding, name = self.family.encoding, block_name(self.family)
        absent = self._score(x.having(np.where(x.data > 0, np.nan, x.data)))[0]
        if np.abs(absent).max() > _ROUNDING:
            yield Evidence(name, absent, "(absent)", note="all those that the row does not hold")
        if not isinstance(encoding, Words):
            for slot in sparse.coo_array(x.missing().matrix()).nonzero()[1].tolist():
                yield self._left_out(encoding.names[slot], _MISSING)
        elif x.known is not None:
            yield self._left_out(name, _MISSING)
        else:
            counts, words = count_words(pd.Series(table.column(place)), encoding.text)
            new = encoding.vocabulary.get_indexer(words) < 0
            for word, count in zip(words[new], counts.toarray()[0, new], strict=True):
                yield self._left_out(name, _UNSEEN, word)._replace(times=count)

    def _left_out(self, name: str, why: str, value: str = "") -> Evidence:
        return Evidence(name, np.zeros(self.classes), value, note=why)

    def _noted(self, factor: Evidence, term: int) -> Evidence:
        power = None if self.powers is None else self.powers[min(term, len(self.powers) - 1)]
        if power != 0 and np.abs(factor.logs).max() < _ROUNDING:
            return factor._replace(logs=np.zeros(self.classes), note=_SILENT)
        if power is None:
            return factor
        damped = " / √(1 + length)" if isinstance(self.family, DampedMultinomial) else ""
        return factor._replace(note=f"{self.family.name}, to the power {power:.3g}{damped}")


def _shown(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _log_odds(logs: np.ndarray, pair: np.ndarray) -> float:
    """0 where both classes are ruled out."""
    first, second = logs[pair]
    return 0.0 if first == second else float(first - second)


def _tabulate(factors: list[Evidence], classes: np.ndarray, pair: np.ndarray) -> pd.DataFrame:
    names, logs, values, times, notes = zip(*factors, strict=True)
    by_class = list(zip(classes.tolist(), np.transpose(logs), strict=True))
    with np.errstate(over="ignore"):
        plain = {f"p_{label}": np.exp(each) for label, each in by_class}
    return pd.DataFrame(
        {"factor": names, "value": values, "count": np.array(times, float)}
        | plain
        | {f"log_p_{label}": each for label, each in by_class}
        | {"log_odds": [_log_odds(each, pair) for each in logs], "note": notes}
    )
