"""Leave-one-out predictions, in closed form wherever that equals a refit."""

from typing import Any

import numpy as np

from bayescmp import threads
from bayescmp.errors import UserError
from bayescmp.models.base import Batch, NaiveBayes
from bayescmp.models.design import Design
from bayescmp.models.fit import Fit, normalise
from bayescmp.models.heldout import held_out_priors, term_chunks

MOST_REFITS = 500  # rows, for a model that must be refitted once for each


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
    design = model.prepare(batch.design())
    if reason := model.refusal(design.schema) or refusal(model, design):
        raise UserError(reason)
    return predict_each(model, design, batch.y)[0]


def refusal(model: NaiveBayes, design: Design) -> str | None:
    if design.rows < 2:
        return "Leave-one-out needs at least two rows."
    return refit_refusal(design.rows) if model.needs_refits(design.schema) else None


def refit_refusal(rows: int) -> str | None:
    if rows <= MOST_REFITS:
        return None
    return (
        "Leave-one-out has no closed form for learnt bins, weights or priors, or for another "
        f"classifier, and refitting is limited to {MOST_REFITS} rows. Use k folds."
    )


def predict_each(model: NaiveBayes, design: Design, y: np.ndarray) -> tuple[np.ndarray, int]:
    """The log probabilities, and how many rows were impossible under every class."""
    classes = len(design.schema.classes)
    out, impossible = np.full((design.rows, classes), np.nan), 0
    refit = model.needs_refits(design.schema)

    def train(rows: Design, labels: np.ndarray, split: int) -> Fit:
        if refit:
            return model.train(rows, labels, split=split)
        return NaiveBayes.solve(model, rows.schema, rows.statistics(labels, None, classes))

    if not refit:
        impossible = _closed_form(train(design, y, 0), design, y, out)
    for row in np.flatnonzero(np.isnan(out[:, 0])).tolist():
        others = np.delete(np.arange(design.rows), row)
        predictor = train(design.take(others), y[others], row).predictor
        impossible += predictor.predict(design.take(np.array([row])), out=out[row : row + 1])[1]
    return out, impossible


def _closed_form(fit: Fit, design: Design, y: np.ndarray, out: np.ndarray) -> int:
    """Fill `out`, but for rows whose removal cancels digits: those stay NaN."""
    priors = held_out_priors(fit)
    blocks = list(zip(design.blocks, fit.statistics.blocks, fit.rules, strict=True))

    def score(rows: slice) -> int:
        labels = y[rows]
        joint = priors[labels]
        for (family, read), stats, rule in blocks:
            terms = family.leave_one_out(read(rows), labels, stats, rule)
            joint += np.einsum("ikt->ik", terms)
        best = joint.max(axis=1)
        impossible = np.isneginf(best)
        joint[impossible] = priors[labels[impossible]]
        normalise(joint, priors[0], True)
        out[rows] = np.where(np.isnan(best)[:, None], np.nan, joint)
        return int(impossible.sum())

    return sum(threads.spread(score, term_chunks(design)))
