"""The flags that declare a study and say where it runs."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bayescmp.cli.options import with_flags
from bayescmp.methods.table import DEFAULT_METHODS, METHODS
from bayescmp.runner.analyses import ANALYSES

_METHODS = f"Any of {', '.join(METHODS)}; or all. Default: {','.join(DEFAULT_METHODS)}."
_ANALYSES = f"Any of {', '.join(ANALYSES)}; or default, or all."


def _flag(metavar: str, help: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=help, metavar=metavar, show_default=False, **more)


Analyses = Annotated[str, Option(help=_ANALYSES, metavar="A,B")]
ClassPrior = Annotated[str | None, _flag("PRIOR", "uniform, or probabilities: a=0.7,b=0.3.")]
Costs = Annotated[str | None, _flag("FILE", "Cost matrix: true classes down, decisions across.")]
Grid = Annotated[
    list[str] | None, _flag("KEY=VALUES", "KEY=V1,V2 or KEY=log:FIRST:LAST:STEPS. Repeatable.")
]
GroupCopies = Annotated[
    bool | None, Option("--group-copies", help="Keep rows that are copies in one fold.")
]
Reference = Annotated[str | None, _flag("METHOD", "What gaps are measured against. Default: mle.")]
Set = Annotated[
    list[str] | None,
    _flag("KEY=VALUE", "Any setting, as in structure=tan or prior.alpha=0.5. Repeatable.", "--set"),
]
Out = Annotated[Path | None, _flag("DIR", "Folder for the results. Default: results/NAME.")]
Jobs = Annotated[int | None, _flag("N", "Processes. Default: one per core and dataset.", min=1)]
Scheduler = Annotated[str | None, _flag("ADDRESS", "Run on the Dask scheduler at this address.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan, and run nothing.")]


@dataclass(frozen=True)
class StudyFlags:
    """Those that `compare` and `sweep` share. All but the last two are keys of a TOML file."""

    methods: Annotated[str | None, _flag("A,B", _METHODS)] = None
    folds: Annotated[str | None, _flag("K", "Folds, or loo to leave one out. Default: 10.")] = None
    repeats: Annotated[int | None, _flag("N", "Times to reshuffle the folds. Default: 1.")] = None
    holdout: Annotated[float | None, _flag("SHARE", "Score on this share, not on folds.")] = None
    test: Annotated[str | None, _flag("FILE", "Score on this test set, not on folds.")] = None
    group_copies: GroupCopies = None
    seed: Annotated[str | None, _flag("N", "One seed, or several: 0,1,2. Default: 0.")] = None
    class_prior: ClassPrior = None
    costs: Costs = None
    rope: Annotated[float | None, _flag("GAP", "A gap too small to matter. Default: 0.01.")] = None
    reference: Reference = None
    settings: Set = None
    out: Out = None


with_study_flags = with_flags(
    "flags",
    list(inspect.signature(StudyFlags).parameters.values()),
    lambda given: StudyFlags(**given),
)
