"""Errors meant for users: the command line prints their message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real


class UserError(ValueError):
    """A mistake in the user's input. The message names the cause and, where it can, the fix."""


def unknown(kind: str, name: object, known: Iterable[object]) -> UserError:
    """The error for a name that is not among `known`, suggesting the nearest.

    >>> print(unknown("column", "Specis", ["species", "island"]))
    Unknown column 'Specis'. Did you mean 'species'?
    """
    names = {str(each).casefold(): str(each) for each in known}
    if nearest := get_close_matches(str(name).casefold(), names, n=1):
        return UserError(f"Unknown {kind} {name!r}. Did you mean {names[nearest[0]]!r}?")
    return UserError(f"Unknown {kind} {name!r}. Choose from: {listing(names.values(), 20)}.")


def listing(names: Iterable[object], most: int = 5) -> str:
    """Names for a message, cut short where there are many.

    >>> listing("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def check_number(name: str, value: object, least: float, most: float = 1e12) -> None:
    # `Real` alone would do, but asking it is slow, and settings are checked in every fold.
    if isinstance(value, bool) or not (
        isinstance(value, (float, int, Real)) and least <= float(value) <= most
    ):
        raise UserError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")


def check_whole(name: str, value: float, least: int, most: int) -> None:
    check_number(name, value, least, most)
    if value != int(value):
        raise UserError(f"{name} must be a whole number, not {value!r}.")
