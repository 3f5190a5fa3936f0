"""`compare`, `sweep` and `run` declare a study in three ways; `report` redraws a finished one."""

import re
import shlex
import sys
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from bayescmp.cli.console import note, print_table, say, status
from bayescmp.cli.flags import (
    Analyses,
    DryRun,
    Grid,
    Jobs,
    Out,
    Scheduler,
    Set,
    StudyFlags,
    with_study_flags,
)
from bayescmp.cli.options import Data, pairs, with_read_options
from bayescmp.data.options import ReadOptions
from bayescmp.errors import UserError
from bayescmp.runner.analyses import FOR_THE_ANSWER

if TYPE_CHECKING:
    from bayescmp.runner.config import Study
    from bayescmp.runner.plan import Plan
    from bayescmp.studies import Outcome

_MOST_ROWS, _MOST_NOTES = 120, 12


@with_read_options
@with_study_flags
def compare(
    data: Data,
    options: ReadOptions,
    flags: StudyFlags,
    analyses: Analyses = "default",
) -> None:
    """Compare the methods on one dataset, and write a report.

    \b
    Examples:
      bayescmp compare penguins
      bayescmp compare survey.csv --target answer --methods mle,exact --folds loo
    """
    study = _study([data], options, flags, ",".join([*FOR_THE_ANSWER, analyses]), {})
    _run(study, flags.out or _default_folder(study.sources[0].name), jobs=1)


@with_read_options
@with_study_flags
def sweep(
    data: Annotated[
        list[str], Argument(metavar="DATA...", help="Files, patterns or built-in names.")
    ],
    options: ReadOptions,
    flags: StudyFlags,
    grid: Grid = None,
    analyses: Analyses = "scores,data",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
) -> None:
    """Score the methods on several datasets, over a grid of settings.

    \b
    Examples:
      bayescmp sweep iris wine --methods mle,exact --grid train_size=10,30,100
      bayescmp sweep "data/*.arff" --methods smoothed --grid smoothing=log:0.01:100:9
    """
    swept = {f"grid.{key}": values for key, values in pairs(grid or (), "--grid").items()}
    study = _study(data, options, flags, analyses, swept)
    first, *others = (source.name for source in study.sources)
    datasets = f"{first}-and-{len(others)}-more" if others else first
    name = "-".join(["sweep", datasets, *study.grid])
    _run(study, flags.out or _default_folder(name), jobs, scheduler, dry_run)


def run(
    experiment: Annotated[Path, Argument(help="The study's TOML file.")],
    settings: Set = None,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
) -> None:
    """Run the study in a TOML file. Run it again to resume it.

    \b
    Examples:
      bayescmp run study.toml
      bayescmp run study.toml --set repeats=10 --set grid.prior.alpha=0.1,1,10 --jobs 4
    """
    from bayescmp.runner.config import read_study

    study = read_study(experiment, pairs(settings or (), "--set"))
    _run(study, out or _default_folder(experiment.stem), jobs, scheduler, dry_run)


def report(folder: Annotated[Path, Argument(help="A folder of results.")]) -> None:
    """Rebuild the report from stored results, with no fitting.

    \b
    Example:
      bayescmp report results/penguins
    """
    with status("Writing the report") as display:
        from bayescmp import forks
        from bayescmp.studies import rebuild_report

        with forks.allowed():
            outcome = rebuild_report(folder, display)
    _tell(outcome, folder)


def _study(
    data: list[str], options: ReadOptions, flags: StudyFlags, analyses: str, swept: dict[str, str]
) -> "Study":
    from bayescmp.runner.config import make_study

    declared = {key: value for key, value in vars(flags).items() if value is not None}
    declared.pop("out", None)
    typed = pairs(declared.pop("settings", ()), "--set") | swept
    if len(schemes := [key for key in ("folds", "holdout", "test") if key in declared]) > 1:
        raise UserError(f"Give only one of --{schemes[0]} and --{schemes[1]}.")
    test, plain = declared.pop("test", None), vars(ReadOptions())
    declared |= {key: value for key, value in vars(options).items() if value != plain[key]}
    datasets = [{"source": source, "test": test} for source in data]
    return make_study(declared | {"datasets": datasets, "analyses": analyses}, typed)


def _default_folder(name: str) -> Path:
    return Path("results", re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "study")


def _run(
    study: "Study", out: Path, jobs: int | None, scheduler: str | None = None, dry_run: bool = False
) -> None:
    from bayescmp import forks
    from bayescmp.runner.plan import Plan
    from bayescmp.studies import run_plan

    plan = Plan(study)
    if dry_run:
        _print_plan(plan, out)
        return
    try:
        with status("Starting") as display, forks.allowed():
            command = shlex.join(["bayescmp", *sys.argv[1:]])
            outcome = run_plan(plan, out, command, display, jobs, scheduler)
    except (KeyboardInterrupt, OSError):
        note("Stopped. Finished cells are kept, and the same command resumes.")
        raise
    _tell(outcome, out)


def _print_plan(plan: "Plan", out: Path) -> None:
    from bayescmp.studies import unstarted

    study, waiting = plan.study, len(unstarted(plan, out))
    lists: dict[str, list[Any]] = {
        "datasets": [source.name for source in study.sources],
        "methods": [contender.label for contender in study.contenders],
        "analyses": study.analyses,
        "seeds": study.seeds,
        **{key: [value] for key, value in study.settings.items() if key not in study.grid},
        **{f"grid.{key}": values for key, values in study.grid.items()},
    }
    for key, values in lists.items():
        say(f"{key}: {', '.join(shorten(str(each), 200) for each in values)}")
    stored = len(plan.cells) - waiting
    say(f"{len(plan.cells):,} cells: {waiting:,} to run, {stored:,} already in {out}")


def _tell(outcome: "Outcome", out: Path) -> None:
    _note_some([f"Note: {text}" for text in outcome.notes])
    header, *rows = outcome.table
    if rows:
        print_table(header, rows[:_MOST_ROWS])
        if len(rows) > _MOST_ROWS:
            say(f"... and {len(rows) - _MOST_ROWS:,} more rows in {out / 'summary.csv'}")
        say()
    for sentence in outcome.verdict:
        say(sentence)
    sys.stdout.flush()
    note(f"Report: {out / 'report.html'}")
    if outcome.failures:
        _note_some([f"Failed: {text}" for text in outcome.failures])
        note("The same command tries again what failed.")
        raise typer.Exit(1)


def _note_some(lines: list[str]) -> None:
    for line in lines[:_MOST_NOTES]:
        note(line)
    if len(lines) > _MOST_NOTES:
        note(f"... and {len(lines) - _MOST_NOTES:,} more in the report.")
