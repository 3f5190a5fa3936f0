"""The commands that apply a saved model to new rows: `predict` and `prevalence`."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bayescmp.cli.console import note, show_notes, status
from bayescmp.cli.flags import Costs
from bayescmp.cli.options import Data, with_file_options
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError
from bayescmp.runner.settings import read_setting, typed_settings

if TYPE_CHECKING:
    from bayescmp.models.base import NaiveBayes

_SHARES = "New class shares: uniform, a=0.1,b=0.9, a list, or estimate to take them from DATA."

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` saved.")]
OwnLikelihoods = Annotated[
    list[str] | None,
    Option(help="A likelihood of your own that the model has.", metavar="MODULE:NAME"),
]
DrawsSeed = Annotated[int, Option(min=0, help="Seed of the intervals' draws.", metavar="N")]


@with_file_options
def predict(
    model: ModelFile,
    data: Data,
    options: ReadOptions,
    intervals: Annotated[
        bool, Option("--intervals", help="Add each probability's credible interval.")
    ] = False,
    level: Annotated[
        float | None, Option(help="Add intervals of this probability, not 0.95.", metavar="P")
    ] = None,
    contributions: Annotated[
        bool, Option("--contributions", help="Add each column's share of the log odds.")
    ] = False,
    explain: Annotated[
        bool, Option("--explain", help="Print each row's working instead: a line for each factor.")
    ] = False,
    costs: Costs = None,
    class_prior: Annotated[str | None, Option(help=_SHARES, metavar="PRIOR")] = None,
    likelihood: OwnLikelihoods = None,
    seed: DrawsSeed = 0,
) -> None:
    """Print each row's predicted class and class probabilities as CSV, in the rows' order.

    \b
    Examples:
      bayescmp predict penguins.nc new.csv > predictions.csv
      bayescmp predict penguins.nc new.csv --intervals --contributions
      bayescmp predict penguins.nc new.csv --explain
      bayescmp predict penguins.nc new.csv --class-prior estimate
    """
    if explain and (intervals or level is not None or contributions or costs):
        raise UserError(
            "--explain prints a table of its own, so give no --intervals, --level, "
            "--contributions or --costs."
        )
    if intervals or level is not None:
        level = checked("level", 0.95 if level is None else level)
    estimates = class_prior is not None and class_prior.strip().lower() == "estimate"
    shares = None if estimates or class_prior is None else _class_prior(class_prior)
    from bayescmp.analysis.costs import read_costs
    from bayescmp.cli.predictions import PredictionTable, write_explanations
    from bayescmp.models.class_prior import with_class_prior

    fitted, matrix = _opened(model, likelihood), costs and read_costs(Path(costs))
    if estimates:
        from bayescmp.cli.shares import estimated_prior

        shares = estimated_prior(fitted, data, options, seed)
    if shares is not None:
        fitted = with_class_prior(fitted, shares)
    table = PredictionTable(fitted, level, seed, contributions, matrix)
    try:
        write = partial(write_explanations, fitted) if explain else table.write
        show_notes(write(data, options, sys.stdout.buffer))
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@with_file_options
def prevalence(
    model: ModelFile,
    data: Data,
    options: ReadOptions,
    level: Annotated[float, Option(help="The intervals' probability.", metavar="P")] = 0.95,
    out: Annotated[Path | None, Option(help="Also write the table as CSV.", metavar="FILE")] = None,
    likelihood: OwnLikelihoods = None,
    seed: DrawsSeed = 0,
) -> None:
    """Estimate each class's share of new rows, which need no labels, with an interval.

    \b
    Examples:
      bayescmp prevalence penguins.nc new.csv
      bayescmp prevalence penguins.nc new.csv --level 0.9 --out shares.csv
    """
    level = checked("level", level)
    from bayescmp.cli.predictions import new_rows
    from bayescmp.cli.shares import HEADINGS, print_shares, shares_of
    from bayescmp.cli.tables import check_replaceable, write_table
    from bayescmp.data.large import merged_notes

    if out:
        check_replaceable(out, HEADINGS)
    fitted, notes = _opened(model, likelihood), list[str]()
    with status("Estimating the class shares"):
        table, rows = shares_of(fitted, new_rows(fitted, data, options, notes), notes, level, seed)
    show_notes(merged_notes(notes))
    print_shares(fitted, table, rows, level)
    if out:
        write_table(table, out)


def _opened(path: Path, likelihoods: list[str] | None) -> "NaiveBayes":
    from bayescmp.methods.importing import imported_likelihood
    from bayescmp.models.saving import load_model

    model = load_model(path, [imported_likelihood(each).model for each in likelihoods or ()])
    warn_of_fit(model)
    return model


def _class_prior(text: str) -> object:
    return checked("class_prior", typed_settings({"class_prior": text})["class_prior"])


def checked(key: str, value: object) -> Any:
    try:
        return read_setting(key, value)
    except UserError as error:
        raise UserError(f"{key}: {error}") from None


def warn_of_fit(model: "NaiveBayes") -> None:
    if (diagnostics := model.fit_.diagnostics) and diagnostics.problems:
        problems = " ".join(diagnostics.problems)
        advice = "Fit with more: --set draws=N."
        if model.unlabelled_rows_:
            advice = "Fit with more labels, a prior that tells the classes apart, or --set draws=N."
        note(f"Warning: the sampler failed its checks. {problems} {advice}")
    if model.identification_:
        note(f"Warning: {model.identification_}")
