"""What a method makes of all the rows, where some or all of them have no label."""

import pandas as pd

from bayescmp.evaluation.listing import busiest, list_parameters, parameter_name
from bayescmp.models.base import NaiveBayes
from bayescmp.runner.analyses.accuracy import diagnosed
from bayescmp.runner.analyses.base import Context, Output
from bayescmp.runner.analyses.estimates import MOST_LISTED

_KEYS = ["column", "family", "parameter", "level", "class"]
_NUMBERS = ["estimate", "median", "lower", "upper"]


def parameters(context: Context) -> Output:
    """unlabelled_parameters: name, column, family, parameter, level, class, estimate, median,
    lower, upper; NaN where there is no unique estimate, and `median` unless it was sampled
    unlabelled_fit: labelled_rows, unlabelled_rows, unidentified, reason (or why that is unknown)
    sampler (sampled methods): the fields of `Diagnostics`, problems
    """
    if not context.fits_unlabelled or not isinstance(model := context.model, NaiveBayes):
        return Output()
    dataset, fit = context.dataset, model.fitted
    listed = list_parameters(fit, busiest(fit, MOST_LISTED))[_KEYS]
    found = model.parameters(context.level).astype({"class": str})
    if found["estimate"].isna().all():  # then it does not matter that EM cannot name its classes
        found = listed
    else:
        found = listed.drop(columns="class").drop_duplicates().merge(found)
    found["name"] = list(map(parameter_name, found.to_dict("records")))
    about = {
        "labelled_rows": len(dataset.y),
        "unlabelled_rows": dataset.unlabelled_rows,
        "unidentified": model.identified_ is False,
        "reason": model.identification_,
    }
    tables = {
        "unlabelled_parameters": found.reindex(columns=["name", *_KEYS, *_NUMBERS]),
        "unlabelled_fit": pd.DataFrame([about]),
    }
    return Output(tables | ({"sampler": diagnosed([fit.diagnostics])} if fit.diagnostics else {}))
