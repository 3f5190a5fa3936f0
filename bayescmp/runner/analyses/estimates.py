"""What is known about the parameters."""

from bayescmp.evaluation.conflict import prior_conflict
from bayescmp.evaluation.listing import busiest
from bayescmp.evaluation.parameters import compare_parameters, parameter_curves
from bayescmp.evaluation.recovery import recovery as recover
from bayescmp.evaluation.words import telling_words
from bayescmp.runner.analyses.base import Context, Output
from bayescmp.sampling.sample import undrawn

MOST_LISTED = 10_000  # of one kind in one block
MOST_CURVES = 4
MOST_WORDS = 400  # over all classes


def parameters(context: Context) -> Output:
    """parameters: the columns of `compare_parameters`
    curves: name, x, prior, likelihood, posterior
    words: column, term, class, count, log_ratio, lower, upper
    """
    model, level = context.model, context.level
    if not model.fitted.parts:
        return Output()
    table = compare_parameters(model, level, MOST_LISTED)
    words = min(max(MOST_WORDS // len(model.classes_), 1), 20)
    tables = {
        "parameters": table,
        "curves": parameter_curves(model, table["name"].head(MOST_CURVES).tolist(), MOST_LISTED),
        "words": telling_words(model, words, level, context.seed),
    }
    note = (
        f"The table of parameters lists the {len(table):,} best observed. "
        "model.parameters() gives them all."
    )
    cut, _ = undrawn(model.fitted.parts, busiest(model.fitted, MOST_LISTED))
    return Output(tables, notes=(note,) if cut else ())


def conflict(context: Context) -> Output:
    """conflict: the columns of `prior_conflict`"""
    if context.estimator().prior is None:
        return Output()
    return Output({"conflict": prior_conflict(context.model, context.level)})


def weights(context: Context) -> Output:
    """weights: column, term, weight"""
    return Output({"weights": context.model.weights_})


def recovery(context: Context) -> Output:
    """recovery: the columns of `evaluation.recovery.recovery`"""
    shared = {"prior": context.estimator().prior, "level": context.level, "seed": context.seed}
    return Output({"recovery": recover(context.dataset, **shared, **context.options("recovery"))})
