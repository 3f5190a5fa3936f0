"""The ways to name the words that a text's counts leave out."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from bayescmp.errors import UserError

type GivenWords = str | os.PathLike[str] | Iterable[str] | None
type StopWords = Literal["english"] | tuple[str, ...]

_MOST_BYTES = 2**24


def read_stop_words(given: GivenWords, folder: Path = Path()) -> StopWords:
    """From "english", "none", a list, words between commas, or a file relative to `folder`.

    A file is read at once, so that caches and saved models hold its words and not its name.

    >>> read_stop_words("the, a"), read_stop_words("english"), read_stop_words(None)
    (('a', 'the'), 'english', ())
    """
    if isinstance(given, str) and given.lower() in ("english", "none", ""):
        return "english" if given.lower() == "english" else ()
    if isinstance(given, str | os.PathLike):
        given = _named(os.fspath(given), folder)
    words = [] if given is None else list(given) if isinstance(given, Iterable) else [given]
    if others := [word for word in words if not isinstance(word, str)]:
        raise UserError(f"Stop words must be strings, not {others[0]!r}.")
    return tuple(sorted({word.strip() for word in words} - {""}))


def _named(text: str, folder: Path) -> list[str]:
    path = folder / os.path.expanduser(text)  # noqa: PTH111 (Path's raises for an unknown user)
    if not os.path.isfile(path):  # noqa: PTH113 (unlike Path's, it is quiet about too long a name)
        if "," in text:
            return text.split(",")
        raise UserError(
            f"There is no file of stop words {text!r}. Give a file, 'english', 'none', or words "
            "with commas, as in the,a."
        )
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise UserError(f"{text} is over 16 MB, which is too large for a list of stop words.")
        lines = path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise UserError(f"Cannot read {text}: {error.strerror}.") from None
    except UnicodeError:
        raise UserError(f"The stop words in {text} are not UTF-8 text.") from None
    return [word for line in lines for word in line.partition("#")[0].split()]
