"""The command that fits one method, and saves the model or shows its parameters."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bayescmp.cli.console import say, show_notes, status
from bayescmp.cli.flags import ClassPrior, Set
from bayescmp.cli.model import checked, warn_of_fit
from bayescmp.cli.options import Data, pairs, with_read_options
from bayescmp.data.kinds import is_conjugate, is_path
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError, listing, unknown
from bayescmp.families.prior import Prior
from bayescmp.families.prior_keys import changed
from bayescmp.methods.table import METHODS, PRIOR, SAVED_METHODS, among, make_estimator, setting_of
from bayescmp.runner.config import read_toml
from bayescmp.runner.earlier import with_earlier
from bayescmp.runner.settings import Settings, flattened, typed_settings

if TYPE_CHECKING:
    from bayescmp.models.base import NaiveBayes

_DEFAULT = "Default: exact, or pymc where there is no closed form."
_NAME_THEM = "name the classes in a prior: --prior FILE, or --set prior.class_alpha=sick=1,well=1"
_HEADINGS = ("column", "family", "parameter")


@with_read_options
def fit(
    data: Data,
    options: ReadOptions,
    out: Annotated[
        Path | None, Option(help="The file to save the model in.", metavar="MODEL")
    ] = None,
    method: Annotated[
        str | None, Option(help=f"One of {', '.join(SAVED_METHODS)}. {_DEFAULT}", metavar="M")
    ] = None,
    prior: Annotated[
        Path | None, Option(help="A TOML file with a table named prior.", metavar="FILE")
    ] = None,
    class_prior: ClassPrior = None,
    parameters: Annotated[
        Path | None, Option(help="Write every parameter and its interval as CSV.", metavar="FILE")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seed of the sampler.", metavar="N")] = 0,
    settings: Set = None,
) -> None:
    """Fit one method to all the rows. Save the model, or without --out print its parameters.

    \b
    Examples:
      bayescmp fit penguins --out penguins.nc
      bayescmp fit mail.csv --target label --method smoothed --set smoothing=0.1 --out mail.nc
      bayescmp fit tests.csv --target none --unlabelled use --prior prior.toml
    """
    given = pairs(settings or (), "--set") | ({"class_prior": class_prior} if class_prior else {})
    chosen = (_prior_in(prior) if prior else {}) | _checked(typed_settings(given), Path())
    options = replace(options, unlabelled=chosen.get("unlabelled", options.unlabelled))
    if options.unlabelled == "use":
        chosen["unlabelled"] = "use"
    closed_form = is_conjugate(options.families, options.order) and options.unlabelled != "use"
    method = method or ("exact" if closed_form else "pymc")
    _refuse_idle(method, chosen)
    if out and parameters and out.resolve() == parameters.resolve():
        raise UserError("--out and --parameters name the same file.")
    with status(f"Fitting {method}"):
        from bayescmp.cli.tables import check_replaceable, print_parameters, write_table
        from bayescmp.models.saving import save_model, writable

        if out:
            writable(out)
        if parameters:
            check_replaceable(parameters, _HEADINGS)
        model = _fitted(make_estimator(method, chosen, seed), data, options, chosen)
        if out:
            save_model(model, out)
        # With unlabelled rows, nothing else shows what the classes have come to mean.
        prints = not (out or parameters) or model.unlabelled_rows_
        table = model.parameters() if prints or parameters else None
    if prints:
        print_parameters(table)
        say()
    if parameters:
        write_table(table, parameters)
    _say_families(model.chosen_families_)
    say(f"Saved {out}: {method}, fitted {_to(model)}." if out else f"Fitted {method} {_to(model)}.")
    warn_of_fit(model)


def _prior_in(path: Path) -> Settings:
    """A study's `[prior]` table, or a file that has the keys of one."""
    table = read_toml(path.expanduser())
    if "prior" in table and (others := table.keys() - {"prior"}):
        show_notes([f"Read only the prior from {path}, and not {listing(sorted(others))}."])
    return _checked(flattened({"prior": table.get("prior", table)}), path.expanduser().parent)


def _checked(settings: Settings, folder: Path) -> Settings:
    return {key: checked(key, value) for key, value in with_earlier(settings, folder).items()}


def _refuse_idle(method: str, settings: Settings) -> None:
    """A setting that would have no effect is refused, since the user expects one."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    read = known = METHODS[method].settings
    if settings.get("unlabelled") == "use":
        if "unlabelled" not in known:
            able = [name for name in METHODS if "unlabelled" in METHODS[name].settings]
            raise UserError(f"{method} cannot use unlabelled rows. Choose from: {listing(able)}.")
        read = (*known, *PRIOR)  # which names the classes
    if idle := [key for key in settings if setting_of(key) not in read]:
        takes = ", ".join(known) or "none"
        raise UserError(f"The method {method} has no setting {idle[0]}. It takes {takes}.")


def _fitted(
    model: "NaiveBayes", data: str, options: ReadOptions, settings: Settings
) -> "NaiveBayes":
    from sklearn.exceptions import ConvergenceWarning

    from bayescmp.cli.tables import warnings_as
    from bayescmp.data.large import Stream, is_large
    from bayescmp.data.loading import load
    from bayescmp.evaluation.streaming import fit_in_chunks, rows_refusal
    from bayescmp.methods.importing import imported_likelihood
    from bayescmp.models.labels import UnnamedClasses, lack_of_labels
    from bayescmp.models.latent.identification import NotIdentified
    from bayescmp.models.named_priors import class_names

    paths = {column: str(each) for column, each in options.families.items() if is_path(each)}
    own = {column: imported_likelihood(path).model for column, path in paths.items()}
    options = replace(options, families={**options.families, **own})
    keys = {key.removeprefix("prior."): value for key, value in among(settings, PRIOR).items()}
    notes: list[str] = []
    if keys and "classes" in model.get_params():
        model.set_params(classes=list(class_names(changed(Prior(), keys)).values()))
        notes.append("A frequentist method takes nothing from the prior but the classes' names.")
    with warnings_as(notes):
        for said_later in NotIdentified, ConvergenceWarning:  # by `warn_of_fit`
            warnings.simplefilter("ignore", said_later)
        if not is_large(data, options):
            dataset = load(data, **vars(options))
            show_notes(dataset.notes)
            try:
                model.fit(dataset)
            except UnnamedClasses:
                raise UserError(f"{lack_of_labels(len(dataset.y))}, so {_NAME_THEM}.") from None
        elif reason := rows_refusal(model):
            raise UserError(reason)
        else:
            notes += fit_in_chunks(model, Stream.of(data, options))
    notes += model.notes_
    show_notes(dict.fromkeys(notes))
    return model


def _say_families(chosen: dict[str, str]) -> None:
    for family in dict.fromkeys(chosen.values()):
        say(f"Chose {family} for {listing([name for name in chosen if chosen[name] == family])}.")


def _to(model: "NaiveBayes") -> str:
    from bayescmp.data.labels import counted

    schema, weight = model.fit_.schema, model.unlabelled_weight
    hidden = model.unlabelled_rows_
    rows = counted(round(model.fit_.statistics.rows.sum() + (1 - weight) * hidden), "row")
    rows += f" ({round(hidden):,} with no label)" if hidden else ""
    columns = counted(schema.width, "column")
    return f"to {rows} and {columns}, for the classes {listing(schema.classes)}"
