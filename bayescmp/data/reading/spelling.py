"""When two spellings are the same level, label or column name."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0{1,2}|\.0{4,})?")
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_SHORT_WORDS = {"y", "n", "no", "ja", "si", "m", "f", "t", "ok"}


def tidy(value: str) -> str:
    """`value` as it looks: single spaces, composed accents, nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", value)).split())


def key(value: str, keep_case: bool = False) -> str:
    """What is left of a level without its case, spacing, width and full stop.

    >>> key(" >50 K."), key("+1.0"), key("Ａ", keep_case=True)
    ('>50k', '1', 'A')
    """
    value = _IDLE_SPACE.sub("", unicodedata.normalize("NFKC", tidy(value)))
    if whole := _WHOLE.fullmatch(value):
        return whole[1]
    if value.endswith(".") and value[-2:-1].isalnum():
        value = value[:-1]
    return value if keep_case else value.casefold()


def name_key(name: str) -> str:
    """The same for a column's name, in which spaces, hyphens and underscores are alike."""
    return re.sub(r"[ _-]", "", key(name))


def variants(counts: Mapping[str, int], keep_case: bool) -> list[list[str]]:
    """Spellings grouped by level, the commonest of each group first."""
    groups: dict[str, list[str]] = {}
    for value in sorted(counts, key=lambda value: -counts[value]):
        groups.setdefault(key(value, keep_case), []).append(value)
    return list(groups.values())


def case_matters(counts: Mapping[str, int], least: int) -> bool:
    """Whether these are codes such as the genotypes AA, Aa and aa, and no slips of the shift key.

    Codes are short, other than yes and no, and at least `least` of them are common in two cases.
    """
    if any(len(value) > 2 for value in counts) or {v.lower() for v in counts} <= _SHORT_WORDS:
        return False
    pairs = (group for group in variants(counts, False) if len(group) > 1)
    return sum(4 * counts[group[1]] >= counts[group[0]] for group in pairs) >= least


def match_levels(values: Iterable[str], levels: Iterable[str], keep_case: bool) -> list[str | None]:
    """The level that each value spells, or None where it spells none."""
    values, exact = list(values), set(levels)
    if exact.issuperset(values):
        return list(values)
    keyed = {key(level, keep_case): level for level in sorted(exact)}
    # A spreadsheet saves the code 02139 as 2139.
    keyed = {k.lstrip("0") or "0": level for k, level in keyed.items() if k.isdecimal()} | keyed
    return [value if value in exact else keyed.get(key(value, keep_case)) for value in values]
