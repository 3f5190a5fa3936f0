"""The options that say how data are read, declared once for every command."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Annotated, Any

import typer

from bayescmp.data.options import FAMILIES, ReadOptions
from bayescmp.errors import UserError

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A data file, a folder of texts for each class, a built-in name, or openml:ID.",
        show_default=False,
    ),
]

type Command = Callable[..., None]

_COLUMNS, _FILE, _TEXT = "Columns", "File format", "Text"


def _flag(
    name: str, kind: Any, flag: str, panel: str, help: str, metavar: str | None = None
) -> inspect.Parameter:
    option = typer.Option(
        flag, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


# Each is named after its field of ReadOptions, and None leaves that field at its default.
_FILE_FLAGS = [
    _flag("sep", str, "--sep", _FILE, "The separator: one character, 'tab' or 'space'.", "CHAR"),
    _flag("decimal", str, "--decimal", _FILE, "The decimal mark: '.' or ','.", "CHAR"),
    _flag("encoding", str, "--encoding", _FILE, "Such as utf-8, gbk or latin-1.", "NAME"),
    _flag("sheet", str, "--sheet", _FILE, "A workbook's sheet, by name or from 1.", "NAME"),
    _flag("header", bool, "--header/--no-header", _FILE, "Whether a row names the columns."),
    _flag("skip", int, "--skip", _FILE, "Lines to skip above the table.", "N"),
    _flag("quotes", bool, "--quotes/--no-quotes", _FILE, "Whether quotes enclose cells."),
]
_READ_FLAGS = [
    _flag(
        "target",
        str,
        "--target",
        _COLUMNS,
        "What to predict: a name, a position from 1, 'first' or 'last'. With --unlabelled use,"
        " 'none' says that no column has labels.",
        "COL",
    ),
    _flag(
        "families",
        list[str],
        "--family",
        _COLUMNS,
        f"One of {', '.join(FAMILIES)}; or a Likelihood, as package.module:name. COL may be a"
        " pattern such as 'w_*'.",
        "COL=NAME",
    ),
    _flag(
        "order",
        list[str],
        "--order",
        _COLUMNS,
        "A column's levels, lowest first, which makes it ordinal. Repeatable.",
        "COL=A,B,C",
    ),
    _flag("drop", list[str], "--drop", _COLUMNS, "Columns to leave out.", "COL,COL"),
    _flag("keep", list[str], "--keep", _COLUMNS, "Columns to use, though set aside.", "COL,COL"),
    _flag("groups", str, "--groups", _COLUMNS, "Rows alike in this column share a fold.", "COL"),
    _flag(
        "missing",
        list[str],
        "--missing",
        _COLUMNS,
        "What marks a missing cell, in place of ?, NA and the like: everywhere, or in one column"
        " as in chol=0. Repeatable.",
        "MARK",
    ),
    _flag(
        "unlabelled",
        str,
        "--unlabelled",
        _COLUMNS,
        "Rows without a label: drop them (default), or use them to learn from.",
        "drop|use",
    ),
    _flag("keep_case", bool, "--keep-case", _COLUMNS, "Take 'a' and 'A' as different levels."),
    _flag("knobs", list[str], "--knob", _COLUMNS, "Set a simulator, as in rows=200.", "KEY=VALUE"),
    *_FILE_FLAGS,
    _flag("stream", bool, "--stream/--no-stream", _FILE, "Read in chunks. Default: over 256 MB."),
    _flag(
        "text_family", str, "--text-family", _TEXT, "multinomial (default) or bernoulli.", "NAME"
    ),
    _flag("presence", bool, "--presence", _TEXT, "Count a word once in each document."),
    _flag("min_df", int, "--min-df", _TEXT, "Training documents that must hold a word.", "N"),
    _flag("ngrams", int, "--ngrams", _TEXT, "Also count runs of up to N words.", "N"),
    _flag(
        "stop_words",
        str,
        "--stop-words",
        _TEXT,
        "Words to leave out: english, a file of words, or a list such as the,a.",
        "WORDS",
    ),
]


def pairs(given: Iterable[str], flag: str) -> dict[str, str]:
    """A repeated option's key=value texts as a mapping.

    >>> pairs(["rows=200", "a = b"], "--knob")
    {'rows': '200', 'a': 'b'}
    """
    split = {text: text.partition("=") for text in given}
    for text, (key, equals, _) in split.items():
        if not (key.strip() and equals):
            raise UserError(f"{flag} takes key=value, not {text!r}.")
    return {key.strip(): value.strip() for key, _, value in split.values()}


def _read_options(given: dict[str, Any]) -> ReadOptions:
    given = {name: value for name, value in given.items() if value is not None}
    # A column's name may hold "=", but a family's never does. A bare family is for all columns.
    families = (text.rpartition("=") for text in given.pop("families", ()))
    knobs = pairs(given.pop("knobs", ()), "--knob")
    order = pairs(given.pop("order", ()), "--order")
    return ReadOptions(
        order=order,  # type: ignore[arg-type]
        families={column.strip() or "*": family for column, _, family in families},
        knobs=knobs,  # type: ignore[arg-type]
        **given,
    )


def with_flags(
    name: str, flags: Sequence[inspect.Parameter], gather: Callable[[dict[str, Any]], object]
) -> Callable[[Command], Command]:
    """A decorator that shows typer `flags` in place of a command's parameter `name`.

    The command gets what `gather` makes of their values.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: object) -> None:
            arguments[name] = gather({flag.name: arguments.pop(flag.name) for flag in flags})
            command(**arguments)

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for each in (flags if own.name == name else [own])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


with_read_options = with_flags("options", _READ_FLAGS, _read_options)
with_file_options = with_flags("options", _FILE_FLAGS, _read_options)
