"""The two rows that Orange writes below a header: each column's type, and its role."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from bayescmp.data.reading.raw import RawTable

_KIND = re.compile(r"c|continuous|d|discrete|s|string|text|t|time|")
_LISTED = re.compile(r"\S+( \S+)+")  # a discrete column's levels, in place of its type
_FLAG = re.compile(r"c|class|m|meta|i|ignore|w|weight|\S+=\S*")


def is_header(names: Sequence[str], kinds: Sequence[str], flags: Sequence[str]) -> bool:
    kinds, words = [kind.strip() for kind in kinds], " ".join(flags).split()
    # Rows of data could be made of the letters c, d and m too, but would be full.
    plain = "class" in words or sum(bool(flag.strip()) for flag in flags) < len(names)
    typed = "class" in words or any(kind and _KIND.fullmatch(kind) for kind in kinds)
    return (
        plain
        and typed
        and all(_KIND.fullmatch(kind) or _LISTED.fullmatch(kind) for kind in kinds)
        and all(map(_FLAG.fullmatch, words))
    )


def applied(table: RawTable, kinds: Sequence[str], flags: Sequence[str]) -> RawTable:
    targets, declared, aside = [], {}, {}
    for name, (kind, flag) in zip(
        table.cells, zip_longest(kinds, flags, fillvalue=""), strict=False
    ):
        kind, roles = kind.strip(), {word[0] for word in flag.split() if "=" not in word}
        if "c" in roles:
            targets.append(name)
        if kind in ("d", "discrete") or _LISTED.fullmatch(kind):
            declared[name] = "categorical"
        if kind in ("t", "time"):
            aside[name] = "a date"
        # Orange can hold a document only as a "meta" string, so those are judged as usual.
        if roles & {"i", "w"} or ("m" in roles and kind not in ("s", "string", "text")):
            aside[name] = "flagged as no feature"
    target = targets[0] if len(targets) == 1 else None
    return replace(table, target=target, declared=declared, aside=aside)
