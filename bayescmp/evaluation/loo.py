"""Leave-one-out predictions, in closed form wherever that equals a refit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bayescmp import threads
from bayescmp.errors import UserError
from bayescmp.families.base import LeavesOneOut
from bayescmp.models.base import NaiveBayes
from bayescmp.models.batch import Batch
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, normalise
from bayescmp.models.heldout import HeldOutRows, held_out_priors, term_chunks

MOST_REFITS = 500  # rows, for a model that must be refitted once for each


class LeftOut(NamedTuple):
    rows: np.ndarray
    log_prob: np.ndarray  # (rows, classes)
    impossible: int  # rows that no class could have produced


def leave_one_out(model: NaiveBayes, X: Any, y: Any = None) -> np.ndarray:
    """(rows, classes) log p(class | x) of each row, under `model` fitted to all the others.

    Levels, vocabulary and data-scaled priors are those of the other rows. The set of classes stays
    whole. A "pymc" model gets its exact answer, free of Monte Carlo error. Models that learn bins,
    weights or priors are refitted for each row, up to `MOST_REFITS` rows.

    >>> from bayescmp import FrequentistNB
    >>> log_prob = leave_one_out(FrequentistNB(smoothing=1), [["u"], ["u"], ["v"]], [0, 0, 1])
    >>> np.exp(log_prob[0]).round(3)
    array([0.667, 0.333])
    """
    batch = Batch.of(X, y, model.families)
    design = model.prepare(batch.design(model.declared))
    if reason := model.refusal(design.schema) or refusal(model, design):
        raise UserError(reason)
    return np.concatenate([log_prob for _, log_prob, _ in predict_each(model, design, batch.y)])


def refusal(model: NaiveBayes, design: Design) -> str | None:
    if design.rows < 2:
        return "Leave-one-out needs at least two rows."
    return refit_refusal(design.rows) if needs_refits(model, design) else None


def needs_refits(model: NaiveBayes, design: Design) -> bool:
    closed = all(isinstance(block, LeavesOneOut) for block in design.schema.blocks)
    return model.needs_refits(design.schema) or not closed


def refit_refusal(rows: int) -> str | None:
    if rows <= MOST_REFITS:
        return None
    return (
        "Leave-one-out has no closed form for learnt families, bins, weights or priors, a "
        "structure, a declared or kernel family, tuning or another classifier, and refits are "
        f"limited to {MOST_REFITS} rows. Use k folds."
    )


def predict_each(model: NaiveBayes, design: Design, y: np.ndarray) -> Iterator[LeftOut]:
    """A chunk of rows at a time, so that many classes need no (rows, classes) array."""
    classes, refit = len(design.schema.classes), needs_refits(model, design)

    def train(rows: Design, labels: np.ndarray, split: int) -> Fit:
        if refit:
            return model.train(rows, labels, split=split)
        return NaiveBayes.solve(model, rows.schema, rows.statistics(labels, None, classes))

    if refit:
        pieces = iter([LeftOut(np.arange(design.rows), np.full((design.rows, classes), np.nan), 0)])
    else:
        pieces = _closed_form(train(design, y, 0), design, y)
    for rows, log_prob, impossible in pieces:
        for at in np.flatnonzero(np.isnan(log_prob[:, 0])).tolist():
            others = np.delete(np.arange(design.rows), rows[at])
            fit = train(design.take(others), y[others], rows[at])
            held = design.following(fit.schema).take(rows[[at]])
            impossible += fit.predictor.predict(held, out=log_prob[at : at + 1])[1]
        yield LeftOut(rows, log_prob, impossible)


def _closed_form(fit: Fit, design: Design, y: np.ndarray) -> Iterator[LeftOut]:
    """NaN for the rows whose removal cancels digits."""
    priors, held = held_out_priors(fit), HeldOutRows.of(fit, design, y, None)

    def score(rows: slice) -> LeftOut:
        labels = y[rows]
        joint = priors[labels] + held.likelihoods(rows)
        best = joint.max(axis=1)
        impossible = np.isneginf(best)
        joint[impossible] = priors[labels[impossible]]
        normalise(joint, priors[0], True)
        joint[np.isnan(best)] = np.nan
        return LeftOut(np.arange(rows.start, rows.stop), joint, int(impossible.sum()))

    return threads.spread(score, term_chunks(design))
