"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from bayescmp import __version__
from bayescmp.cli import data, experiments, fitting, model
from bayescmp.cli.console import note
from bayescmp.errors import UserError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    experiments.compare,
    data.inspect,
    fitting.fit,
    model.predict,
    model.prevalence,
    experiments.run,
    experiments.sweep,
    experiments.report,
    data.datasets,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bayescmp {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """What does fully Bayesian naive Bayes gain over maximum likelihood on your data?

    \b
    Example:
      bayescmp compare penguins
    """


def main() -> None:
    """Exits with 2 for a mistake in the input, 1 for a failed run, and 130 after Ctrl-C."""
    # Imports make millions of objects that never die. Sweeping them takes a seventh of a small run.
    gc.set_threshold(50_000, 50)
    atexit.register(gc.freeze)
    # A label that the terminal cannot show must not cost the results.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        app(prog_name="bayescmp")
    except UserError as error:
        note(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        note("Error: Out of memory.")
        sys.exit(1)
    except OSError as error:
        where = f" ({os.fsdecode(error.filename)})" if error.filename else ""
        note(f"Error: {error.strerror or error}{where}.")
        sys.exit(1)
