"""The commands that look at data: `inspect` and `datasets`."""

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated

import typer

from bayescmp.cli import console
from bayescmp.cli.options import Data, with_read_options
from bayescmp.data.catalog import DATASETS, Knobs
from bayescmp.data.options import ReadOptions

_MOST_ROWS = 200  # of a table; --json has them all


@with_read_options
def inspect(
    data: Data,
    options: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Show how data are read: the target, its classes, and each column's family.

    Example: bayescmp inspect penguins --family year=categorical --drop sex
    """
    from bayescmp.data.labels import counted
    from bayescmp.data.loading import load

    dataset = load(data, **vars(options))
    for note in dataset.notes:
        console.note(note)
    classes, columns = dataset.class_counts(), dataset.describe()
    if as_json:
        summary = {
            "rows": len(dataset.y),
            "target": dataset.target,
            "classes": [str(label) for label in classes.index],
            "columns": dict(zip(columns["column"], columns["family"], strict=True)),
        }
        print(json.dumps(summary, indent=2))
        return
    rows, width = dataset.X.shape
    console.say(f"{dataset.name}: {counted(rows, 'row')}, {counted(width, 'column')} in use")
    if (recipe := dataset.recipe) and recipe.separator:
        mark = "," if any(column.decimal == "," for column in recipe.columns) else "."
        header = "a header" if recipe.named else "no header"
        console.say(f"Separator {recipe.separator!r}, decimal mark {mark!r}, {header}")
    console.say()
    shares = [(label, f"{count:,}", f"{count / rows:.1%}") for label, count in classes.items()]
    if unlabelled := rows - classes.sum():
        shares.append(("(no label)", f"{unlabelled:,}", f"{unlabelled / rows:.1%}"))
    _print_head((f"{dataset.target} (target)", "rows", "share"), shares)
    console.say()
    cells = columns.astype(object).fillna("").to_numpy().tolist()
    _print_head(("column", "family", "levels", "missing", "set aside as"), cells)


def _print_head(header: tuple[str, ...], rows: Sequence[Sequence[object]]) -> None:
    console.print_table(header, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        console.say(f"... and {len(rows) - _MOST_ROWS:,} more, which --json lists.")


def datasets() -> None:
    """List the built-in and simulated sets, which any command takes in place of a file.

    Example: bayescmp datasets
    """
    console.print_table(("name", "what it is"), DATASETS.items())
    knobs = ", ".join(f"{knob.name}={knob.default}" for knob in fields(Knobs))
    console.say(f"\nA simulator takes --knob KEY=VALUE. The defaults: {knobs}.")
