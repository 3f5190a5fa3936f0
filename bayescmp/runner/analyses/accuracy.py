"""How well each method predicts rows that it has not seen."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescmp.analysis.costs import cost_matrix
from bayescmp.analysis.elpd import total_elpd
from bayescmp.analysis.metrics import score
from bayescmp.analysis.scored import LOG_FLOOR, Scored
from bayescmp.data.columns import at_most
from bayescmp.errors import UserError
from bayescmp.evaluation import learning_curves, loo
from bayescmp.evaluation.gains import stack_gains
from bayescmp.evaluation.narrowing import (
    conjugate_columns,
    for_some_rows,
    prior_for,
)
from bayescmp.evaluation.validation import Validation
from bayescmp.methods.base import Ability, Choice, Tuned
from bayescmp.methods.fitting import extra_columns, shown
from bayescmp.methods.table import setting_of
from bayescmp.runner.analyses import structure
from bayescmp.runner.analyses.base import Context, Output
from bayescmp.sampling.diagnostics import Diagnostics
from bayescmp.store.results import WITHOUT

MOST_ROWS = 20_000  # for a study that repeats the whole protocol
REFIT_FOLDS = 3  # for the learning curve of a method that learns weights or searches at each size


def scores(context: Context) -> Output:
    """The method's predictions under the protocol, kept as the arrays of a `Scored`.

    summary: metric, mean, se
    diagnostics (sampled methods): split, the fields of `Diagnostics`, problems
    tuning (tuned methods): split, setting, value (as text), inner_log_loss
    chosen_families (under `auto`): column, family, fits (that chose it)
    extra_columns (a user's classifier, of a frame): column, reason (why the others lack it)
    structure, edges: those of `structure.of_all_rows`
    unlabelled (where it trains on such rows): labelled_rows, unlabelled_rows, as means over the
    splits. Its predictions without them are then kept too, in arrays named after `WITHOUT`.
    """
    classes, costs = context.validation.classes, context.settings.get("costs")
    matrix = None if costs is None else cost_matrix(costs, classes)
    model = context.estimator()
    scored = context.validation.predict(model, context.progress, matrix, bounded=True)
    tables, notes = {"summary": score(scored)}, [*context.method.notes]
    ignored = "prior.columns" in set(map(setting_of, context.settings)) - {*context.method.settings}
    if ignored and context.method.school == "Bayesian":
        notes.append(f"{context.method.name} ignores the priors in prior.columns.")
    if scored.diagnostics:
        tables["diagnostics"] = diagnosed(scored.diagnostics).reset_index(names="split")
    if scored.choices:
        tables["tuning"] = _chosen(model, scored.choices)
    if scored.families:
        picks = pd.DataFrame(scored.families).melt(var_name="column", value_name="family")
        tables["chosen_families"] = picks.value_counts(sort=False).reset_index(name="fits")
    plain = model.candidates[0] if isinstance(model, Tuned) else model
    if extra := extra_columns(plain, context.dataset):
        tables["extra_columns"] = pd.DataFrame(extra.items(), columns=["column", "reason"])
    tied = structure.of_all_rows(context)
    tables |= tied.tables
    notes += [*tied.notes, *_notes_on(scored, context.method.name)]
    arrays, validation = scored.arrays(), context.validation
    if isinstance(validation, Validation) and validation.gives_unlabelled(model):
        sizes = validation.training_sizes()
        tables["unlabelled"] = pd.DataFrame([sizes], columns=["labelled_rows", "unlabelled_rows"])
        without = validation.labelled_only().predict(model, None, matrix, bounded=True)
        arrays |= {WITHOUT + name: each for name, each in without.arrays().items()}
    return Output(tables, arrays, tuple(notes))


def _notes_on(scored: Scored, method: str) -> Iterator[str]:
    made, kept = scored.predictions, len(scored.row)
    if scored.impossible:
        yield (
            f"{scored.impossible:,} of {made:,} predictions by {method} were impossible under "
            "every class, and got the class prior."
        )
    if kept < made:
        yield (
            f"All {made // scored.repeats:,} rows were scored. ROC AUC, the paired tests and the "
            f"figures use a sample of {kept // scored.repeats:,}, the same for every method."
        )
    if scored.sample is not None:
        yield (
            f"Every row was scored, but every class's probability is stored for a sample of "
            f"{len(scored.sample):,} predictions. ROC AUC ranks each row against those."
        )


def _chosen(tuned: Tuned, choices: Iterable[Choice]) -> pd.DataFrame:
    rows = [
        (split, key, value if isinstance(value, str) else shown(value), choice.log_loss)
        for split, choice in enumerate(choices)
        for key, value in tuned.values[choice.candidate].items()
    ]
    return pd.DataFrame(rows, columns=["split", "setting", "value", "inner_log_loss"])


def learning_curve(context: Context) -> Output:
    """learning_curve: train_rows, metric, mean, se"""
    if context.validation.protocol.labelled:
        return Output(notes=("There is no learning curve: sweep labelled to draw one.",))
    model, (validation, notes) = context.estimator(), _bounded(context, "The learning curve")
    protocol = validation.protocol
    folded = not (protocol.holdout or protocol.given or validation.test)
    many = folded and (protocol.folds == "loo" or protocol.folds > REFIT_FOLDS)
    if many and (context.sampled_families or context.method.can(Ability.WEIGHTS)):
        validation = Validation(validation.dataset, replace(protocol, folds=REFIT_FOLDS))
        whose = "each method" if context.sampled_families else "a method that learns weights"
        notes += (f"The learning curve of {whose} uses {REFIT_FOLDS} folds.",)
    curve = learning_curves.learning_curve(for_some_rows(model, context.dataset), validation)
    return Output({"learning_curve": curve}, notes=notes)


def sensitivity(context: Context) -> Output:
    """sensitivity: strength (a multiple of the prior's), metric, mean, se
    sensitivity_baseline: metric, mean, se of the base rate on the same folds
    sensitivity_left_out (where some have no closed form): family
    """
    study = "The check of the prior's strength"
    if context.all_sampled:
        return Output(notes=context.left_out(study))
    validation, notes = _bounded(context, study)
    if context.sampled_families:
        validation, notes = _conjugate(validation), notes + context.left_out(study)
    if validation.refusal(context.estimator()):
        validation = validation.resized(None)
    model = for_some_rows(context.estimator(), context.dataset)
    if context.sampled_families:  # a column's position is no longer the same
        model.set_params(prior=prior_for(validation.dataset, context.dataset, model.prior))
    table = learning_curves.prior_sensitivity(model, validation)
    baseline = score(validation.predict(context.estimator("base_rate"), bounded=True))
    tables = {"sensitivity": table, "sensitivity_baseline": baseline}
    if context.sampled_families:
        tables["sensitivity_left_out"] = pd.DataFrame({"family": context.sampled_families})
    return Output(tables, notes=notes)


def gains(context: Context) -> Output:
    """gains: source, gain, se, before, after"""
    validation, notes = _bounded(context, "The split of the stack's gain")
    return Output({"gains": stack_gains(context.estimator(), validation)}, notes=notes)


def _conjugate(validation: Validation) -> Validation:
    dataset, test = validation.dataset, validation.test
    if test and not isinstance(test.X, pd.DataFrame):  # a frame's columns are found by name
        test = conjugate_columns(replace(test, families=dataset.families, columns=dataset.columns))
    return Validation(conjugate_columns(dataset), validation.protocol, test)


def _bounded(context: Context, study: str) -> tuple[Validation, tuple[str, ...]]:
    """The protocol on few enough rows to be run several times over."""
    validation, rows = context.validation, np.arange(len(context.dataset.y))
    if len(rows) <= MOST_ROWS or validation.protocol.given:  # whose splits are of all the rows
        return validation, ()
    piece = context.dataset.take(at_most(rows, MOST_ROWS, validation.protocol.seed))
    if aside := context.dataset.unlabelled:
        places = np.arange(MOST_ROWS + context.dataset.unlabelled_rows) >= MOST_ROWS
        piece = replace(piece, unlabelled=aside._replace(places=places), as_given=None)
    note = f"{study} uses a random {MOST_ROWS:,} of the {len(rows):,} rows."
    return Validation(piece, validation.protocol, validation.test), (note,)


def elpd(context: Context) -> Output:
    """Exact leave-one-out. The array `pointwise` holds each row's log p(y | x).

    elpd: elpd, se, rows, impossible_rows, log_marginal_likelihood (NaN but for `exact`)
    """
    if reason := no_leave_one_out(context):
        return Output(notes=(f"There is no ELPD: {reason}",))
    pointwise = left_out(context)
    total, se = total_elpd(pointwise)
    evidence, notes = np.nan, []
    if context.method.can(Ability.EXACT_POSTERIOR):
        try:
            evidence = context.model.log_marginal_likelihood()
        except UserError as error:  # it has no closed form
            notes.append(str(error))
    row: dict[str, object] = {"elpd": total, "se": se, "rows": len(pointwise)}
    row |= {"impossible_rows": (pointwise < LOG_FLOOR).sum(), "log_marginal_likelihood": evidence}
    return Output({"elpd": pd.DataFrame([row])}, {"pointwise": pointwise}, tuple(notes))


def no_leave_one_out(context: Context) -> str | None:
    """Why leaving single rows out in closed form does not apply here, if it does not."""
    if context.fits_unlabelled:
        return "leave-one-out has no closed form for a fit to rows without a label."
    if context.dataset.groups is not None:
        return "a row that is left out would still be predicted from the rest of its group."
    model = context.estimator()
    if loo.needs_refits(model, model.prepare(context.validation.design)):
        if model.structure != "naive":
            return f"leave-one-out has no closed form under structure={model.structure}."
        return "leave-one-out has no closed form for these columns' families."
    return None


def left_out(context: Context) -> np.ndarray:
    """Each row's exact log p(y | x, the other rows)."""
    model, y = context.estimator(), context.validation.y
    pieces = loo.predict_each(model, model.prepare(context.validation.seen_by(model).design), y)
    return np.concatenate([logs[np.arange(len(rows)), y[rows]] for rows, logs, _ in pieces])


def diagnosed(fits: Iterable[Diagnostics]) -> pd.DataFrame:
    """One row for each fit's `Diagnostics`, with its problems as one text."""
    return pd.DataFrame([fit._asdict() | {"problems": " ".join(fit.problems)} for fit in fits])
