"""The commands that use a model: `fit` saves one, and `predict` and `prevalence` apply it."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bayescmp.cli.console import note, say, status
from bayescmp.cli.flags import ClassPrior, Costs, Set
from bayescmp.cli.options import Data, pairs, with_file_options, with_read_options
from bayescmp.data.kinds import is_conjugate, is_path
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError, listing, unknown
from bayescmp.methods.table import METHODS, SAVED_METHODS, make_estimator, setting_of
from bayescmp.runner.earlier import with_earlier
from bayescmp.runner.settings import read_setting, typed_settings

if TYPE_CHECKING:
    from bayescmp.models.base import NaiveBayes

_DEFAULT = "Default: exact, or pymc where a family has no closed form."
_SHARES = "New class shares: uniform, a=0.1,b=0.9, a list, or estimate to take them from DATA."

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` saved.")]
OwnLikelihoods = Annotated[
    list[str] | None,
    Option(help="A likelihood of your own that the model has.", metavar="MODULE:NAME"),
]
DrawsSeed = Annotated[int, Option(min=0, help="Seed of the intervals' draws.", metavar="N")]


@with_read_options
def fit(
    data: Data,
    options: ReadOptions,
    out: Annotated[Path, Option(help="The file to save the model in.", metavar="MODEL")],
    method: Annotated[
        str | None, Option(help=f"One of {', '.join(SAVED_METHODS)}. {_DEFAULT}", metavar="M")
    ] = None,
    class_prior: ClassPrior = None,
    seed: Annotated[int, Option(min=0, help="Seed of the sampler.", metavar="N")] = 0,
    settings: Set = None,
) -> None:
    """Fit one method to all the rows, and save the model.

    \b
    Examples:
      bayescmp fit penguins --out penguins.nc
      bayescmp fit mail.csv --target label --method smoothed --set smoothing=0.1 --out mail.nc
    """
    given = pairs(settings or (), "--set") | ({"class_prior": class_prior} if class_prior else {})
    method = method or ("exact" if is_conjugate(options.families, options.order) else "pymc")
    chosen = _settings(method, given)
    with status(f"Fitting {method}"):
        from bayescmp.data.labels import counted
        from bayescmp.data.large import Stream, is_large
        from bayescmp.data.loading import load
        from bayescmp.evaluation.streaming import fit_in_chunks, rows_refusal
        from bayescmp.methods.importing import imported_likelihood
        from bayescmp.models.saving import save_model, writable

        writable(out)
        paths = {column: str(each) for column, each in options.families.items() if is_path(each)}
        own = {column: imported_likelihood(path).model for column, path in paths.items()}
        options = replace(options, families={**options.families, **own})
        model = make_estimator(method, chosen, seed)
        if not is_large(data, options):
            dataset = load(data, **vars(options))
            _notes(dataset.notes)
            model.fit(dataset)
        elif reason := rows_refusal(model):
            raise UserError(reason)
        else:
            _notes(fit_in_chunks(model, Stream.of(data, options)))
        save_model(model, out)
    _warn_of_sampler(model)
    _say_families(model.chosen_families_)
    schema, rows = model.fit_.schema, int(model.fit_.statistics.rows.sum())
    shape = f"{counted(rows, 'row')} and {counted(schema.width, 'column')}"
    say(f"Saved {out}: {method}, fitted to {shape}, for the classes {listing(schema.classes)}.")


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
        level = _setting("level", 0.95 if level is None else level)
    estimates = class_prior is not None and class_prior.strip().lower() == "estimate"
    shares = None if estimates or class_prior is None else _class_prior(class_prior)
    from bayescmp.analysis.costs import read_costs
    from bayescmp.cli.predictions import PredictionTable, write_explanations
    from bayescmp.cli.shares import estimated_prior
    from bayescmp.models.class_prior import with_class_prior

    fitted, matrix = _opened(model, likelihood), costs and read_costs(Path(costs))
    if estimates:
        shares = estimated_prior(fitted, data, options, seed)
    if shares is not None:
        fitted = with_class_prior(fitted, shares)
    table = PredictionTable(fitted, level, seed, contributions, matrix)
    try:
        write = partial(write_explanations, fitted) if explain else table.write
        _notes(write(data, options, sys.stdout.buffer))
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
    level = _setting("level", level)
    from bayescmp.cli.predictions import new_rows
    from bayescmp.cli.shares import HEADINGS, print_shares, shares_of
    from bayescmp.cli.tables import check_replaceable, write_table
    from bayescmp.data.large import merged_notes

    if out:
        check_replaceable(out, HEADINGS)
    fitted, notes = _opened(model, likelihood), list[str]()
    with status("Estimating the class shares"):
        table, rows = shares_of(fitted, new_rows(fitted, data, options, notes), notes, level, seed)
    _notes(merged_notes(notes))
    print_shares(fitted, table, rows, level)
    if out:
        write_table(table, out)


def _opened(path: Path, likelihoods: list[str] | None) -> "NaiveBayes":
    from bayescmp.methods.importing import imported_likelihood
    from bayescmp.models.saving import load_model

    model = load_model(path, [imported_likelihood(each).model for each in likelihoods or ()])
    _warn_of_sampler(model)
    return model


def _class_prior(text: str) -> object:
    return _setting("class_prior", typed_settings({"class_prior": text})["class_prior"])


def _settings(method: str, given: dict[str, str]) -> dict[str, Any]:
    """A setting that would have no effect is refused, since the user expects one."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    typed = with_earlier(typed_settings(given), Path())
    settings = {key: _setting(key, value) for key, value in typed.items()}
    if idle := [key for key in settings if setting_of(key) not in METHODS[method].settings]:
        known = ", ".join(METHODS[method].settings) or "none"
        raise UserError(f"The method {method} has no setting {idle[0]}. It takes {known}.")
    return settings


def _setting(key: str, value: object) -> Any:
    try:
        return read_setting(key, value)
    except UserError as error:
        raise UserError(f"{key}: {error}") from None


def _notes(notes: Iterable[str]) -> None:
    for text in notes:
        note(f"Note: {text}")


def _say_families(chosen: dict[str, str]) -> None:
    for family in dict.fromkeys(chosen.values()):
        say(f"Chose {family} for {listing([name for name in chosen if chosen[name] == family])}.")


def _warn_of_sampler(model: Any) -> None:
    if (diagnostics := model.fit_.diagnostics) and diagnostics.problems:
        problems = " ".join(diagnostics.problems)
        note(f"Warning: the sampler failed its checks. {problems} Fit with more: --set draws=N.")
