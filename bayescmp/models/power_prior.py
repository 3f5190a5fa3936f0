"""An earlier study as the prior of the next: the power prior (Ibrahim and Chen 2000).

prior(θ) ∝ earlier prior(θ) · p(earlier rows | θ) ^ discount
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from bayescmp.data.encoding import OUTCOMES
from bayescmp.data.names import name_of
from bayescmp.errors import UserError, check_number
from bayescmp.families.bernoulli import TrialCounts
from bayescmp.families.dependent import Dependent
from bayescmp.families.part import Part
from bayescmp.families.prior import OTHERS, Alpha, Prior, column_and_class
from bayescmp.models.bayesian import BayesianNB
from bayescmp.models.column_slots import ColumnSlots, column_name, columns_of
from bayescmp.models.fit import Fit


def prior_from(model: BayesianNB, discount: float = 1.0) -> Prior:
    """A fitted model's posterior as a `Prior`, with each of its rows worth `discount` of a row.

    >>> earlier = BayesianNB("exact").fit([["u"], ["u"], ["v"]], ["a", "a", "b"])
    >>> prior_from(earlier, discount=0.5).columns["x0", "a"]
    Prior(alpha={'u': 2.0, 'v': 1.0}, family='categorical')
    """
    if not isinstance(model, BayesianNB) or model.hierarchical:
        raise UserError(
            'prior_from needs a BayesianNB whose inference is "exact", "map" or "pymc".'
        )
    model.require_labels("prior_from")
    check_number("discount", discount, 0, 1)
    fit, old = model.fitted, model.prior or Prior()
    counts = np.asarray(fit.label_rule.prior.alpha, np.float64) + discount * fit.statistics.rows
    class_alpha = dict(zip(fit.schema.classes.tolist(), counts.tolist(), strict=True))
    class_alpha |= _others(old.given.get("class_alpha"))
    columns = _column_priors(fit, old, discount)
    return replace(old, class_alpha=class_alpha, columns=columns, allow_new=True)


def _column_priors(fit: Fit, old: Prior, discount: float) -> dict[Any, Prior]:
    """One for each column in each class, beside the `old` ones that name a column alone."""
    columns, parts = columns_of(fit.schema.blocks), fit.block_parts
    posteriors = [_posterior(part, discount) for part in parts]
    priors = {}
    for key, prior in old.columns.items():
        column, label = column_and_class(key)
        name = column_name(column, columns)
        priors[name if label is None else (name, name_of(label))] = prior
    for name, column in columns.items():
        stats, posterior = parts[column.block].stats, posteriors[column.block]
        for k, label in enumerate(fit.schema.classes.tolist()):
            own = priors.pop((name, name_of(label)), Prior())
            found: dict[str, Any] = {f: each[k, column.slots] for f, each in posterior.items()}
            if "alpha" not in found:
                found = {field: each.item() for field, each in found.items()}
                found = {} if np.isnan(found["rate"]) else found  # the column was left out
            elif column.has_outcomes:
                # A word that only the next study shows was absent from every earlier document.
                others = _outcomes_of_others(old, priors.get(name, Prior()), own)
                others["absent"] += discount * float(cast(TrialCounts, stats).rows[k])
                found["alpha"] = {OTHERS: others} | _by_word(column, found["alpha"])
            else:
                found["alpha"] = _by_level(column, found["alpha"], own)
            priors[name, label] = replace(own, **found, family=column.family.name)
    return priors


def _posterior(part: Part, discount: float) -> dict[str, np.ndarray]:
    """(classes, slots) of each field of `Prior` that the family reads."""
    family = part.conjugate
    if isinstance(family, Dependent):
        raise UserError(
            "A Prior speaks of one column at a time, so it cannot hold what this model has learnt "
            'of their dependence. Add the new rows with partial_fit, or use structure="naive".'
        )
    if not family.encoding.mergeable:
        raise UserError(
            f"Column {family.encoding.names[0]!r} is {family.name}, and another study would cut "
            "other bins. Cut it yourself, and make it categorical."
        )
    posterior = family.update(part.prior(), family.discounted(part.stats, discount))
    pairs = zip(family.prior_fields, posterior, strict=True)
    return {field: np.broadcast_to(values, part.shape) for field, values in pairs}


def _by_level(column: ColumnSlots, alpha: np.ndarray, own: Prior) -> Alpha:
    """A level that was left out stays unnamed, and so undeclared."""
    if column.kind == "outcome":
        return dict(zip(("absent", "present"), alpha.tolist(), strict=True))
    if not column.grows:
        return alpha.item()
    encoding = column.family.encoding
    names = encoding.vocabulary.tolist() if column.kind == "word" else encoding.levels[column.at]
    table = {name: value for name, value in zip(names, alpha.tolist(), strict=True) if value > 0}
    return table | _others(own.given.get("alpha"))


def _by_word(column: ColumnSlots, alpha: np.ndarray) -> dict[str, Alpha]:
    words = zip(column.family.encoding.vocabulary, alpha.reshape(-1, 2).tolist(), strict=True)
    return {word: {"absent": no, "present": yes} for word, (no, yes) in words if yes > 0}


def _others(alpha: Alpha | None) -> dict[str, Any]:
    """What it gives to the names that it does not list, if anything."""
    value = alpha.get(OTHERS) if isinstance(alpha, dict) else alpha
    return {} if value is None else {OTHERS: value}


def _outcomes_of_others(*layers: Prior) -> dict[str, float]:
    pair = [1.0, 1.0]
    for layer in layers:
        for value in _others(layer.given.get("alpha")).values():
            by_outcome = value if isinstance(value, dict) else {0: value, 1: value}
            for outcome, each in by_outcome.items():
                pair[OUTCOMES[name_of(outcome)]] = each
    return {"absent": pair[0], "present": pair[1]}
