"""Which columns made a prediction: its log odds, split among them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayescmp import threads
from bayescmp.families.base import Family, Scorer
from bayescmp.families.one_dependence import ByColumn
from bayescmp.families.scorers import evaluate
from bayescmp.models.base import NaiveBayes
from bayescmp.models.design import Design


def contributions(model: NaiveBayes, X: Any) -> pd.DataFrame:
    """Each row's log odds of its likeliest class against the runner-up, and where they come from.

    `log_odds` is the sum of `prior_log_odds` and of a `log_odds_NAME` for each column. The words
    of a text count as one column, as do a multinomial block and a block of over 500 columns.

    >>> from bayescmp import FrequentistNB
    >>> model = FrequentistNB(1).fit(pd.DataFrame({"sky": ["sun", "sun", "rain"]}), [1, 1, 0])
    >>> contributions(model, pd.DataFrame({"sky": ["sun"]})).round(3)
       likeliest  runner_up  log_odds  prior_log_odds  log_odds_sky
    0          1          0     1.216           0.405         0.811
    """
    table = split_log_odds(model, model.encode(X))
    return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table


def split_log_odds(model: NaiveBayes, design: Design) -> pd.DataFrame:
    """`contributions` of encoded rows."""
    schema, predictor = design.schema, model.fitted.predictor
    log_prob = predictor.predict(design)[0]
    pair = top_two(log_prob)
    terms = [list(_terms(*each)) for each in zip(schema.blocks, predictor.scorers, strict=True)]
    names = list(dict.fromkeys(name for _, name in sorted(t[:2] for each in terms for t in each)))
    across = [(schema.width, f"({name})", scorer) for name, scorer in predictor.across.items()]
    names += [name for _, name, _ in across]
    odds, place = np.zeros((len(names), design.rows)), {name: at for at, name in enumerate(names)}

    def fill(rows: slice) -> None:
        possible = np.ones(rows.stop - rows.start, bool)
        blocks = [read(rows) for read in design.readers]
        wholes = [*predictor.scorers, None]
        for x, whole, own in zip([*blocks, blocks], wholes, [*terms, across], strict=True):
            each = _scores(x, whole, [scorer for _, _, scorer in own], log_prob[rows].shape)
            for (_, name, _), scores in zip(own, each, strict=True):
                first, second = np.take_along_axis(scores, pair[rows], axis=1).T
                possible &= first > -np.inf
                with np.errstate(invalid="ignore"):
                    odds[place[name], rows] += first - second
        # A row that is impossible under every class has the class prior, and nothing else.
        odds[:, rows][:, ~possible] = 0

    list(threads.spread(fill, design.chunks(len(schema.classes))))
    front = {
        "likeliest": schema.classes[pair[:, 0]],
        "runner_up": schema.classes[pair[:, 1]],
        "log_odds": np.subtract(*np.take_along_axis(log_prob, pair, axis=1).T),
        "prior_log_odds": np.subtract(*predictor.log_prior[pair].T),
    }
    return pd.DataFrame(front | {f"log_odds_{name}": odds[place[name]] for name in names})


def top_two(log_prob: np.ndarray) -> np.ndarray:
    """The likeliest class and the runner-up, along the last axis. A lone class is both."""
    return np.argsort(-log_prob, kind="stable")[..., [0, min(log_prob.shape[-1] - 1, 1)]]


def _scores(
    x: object, whole: Scorer | None, terms: list[Scorer], shape: tuple[int, ...]
) -> Iterator[np.ndarray]:
    """(rows, classes) for each of a block's terms: in one pass, if its scorer can."""
    if isinstance(whole, ByColumn) and len(terms) > 1:
        yield from whole.by_term(np.asarray(x)).swapaxes(0, 1)
        return
    for scorer in terms:
        yield evaluate(scorer, x, shape)


def block_name(family: Family) -> str:
    """Of a block taken as a whole."""
    names = family.encoding.names
    return names[0] if len(names) == 1 else f"{len(names):,} {family.name} columns"


def _terms(family: Family, scorer: Scorer) -> Iterator[tuple[int, str, Scorer]]:
    """Each term's position among the columns, its name, and a scorer of that term alone."""
    columns, names = family.encoding.columns, family.term_names()
    if family.tied or family.terms == 1:
        yield int(columns[0]), block_name(family), scorer
    else:
        for column, name, alone in zip(columns.tolist(), names, np.eye(family.terms), strict=True):
            yield column, name, scorer.scaled(alone)
