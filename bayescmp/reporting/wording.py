"""Numbers and names as a reader wants them."""

import math
import unicodedata
from collections.abc import Iterable, Sequence

from bayescmp.reporting.escape import one_line

ABSENT = "–"
_MOST_PLACES = 6  # closer than this, scores are as good as equal


def number(value: float, digits: int = 3) -> str:
    """Significant digits, with an exponent only at the extremes.

    >>> [number(x) for x in (0.5, 3706.2, 1.234e-6, 0, float("nan"))]
    ['0.500', '3,706', '1.23e-06', '0', '–']
    """
    if not math.isfinite(value):
        return ABSENT if math.isnan(value) else "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    power = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    if -4 <= power < 12:
        return f"{value:,.{max(digits - 1 - power, 0)}f}"
    return f"{value:.{digits - 1}e}"


def fixed(value: float, places: int = 3) -> str:
    return f"{value:z,.{places}f}" if math.isfinite(value) else number(value)


def places_for(values: Iterable[float], least: int = 3) -> int:
    """The fewest decimal places that tell the values apart.

    >>> places_for([0.1, 0.2]), places_for([0.96671, 0.96668]), places_for([0.5, 0.5 + 1e-12])
    (3, 5, 3)
    """
    finite = {round(value, 12) for value in values if math.isfinite(value)}

    def told_apart(places: int) -> int:
        return len({fixed(value, places) for value in finite})

    return max(range(least, max(least, _MOST_PLACES) + 1), key=told_apart)


def visible(value: float, places: int = 3) -> str:
    """To so many places, unless it would then pass for 0.

    >>> visible(0.25), visible(0.000032), visible(1e-17)
    ('0.250', '3.2e-05', '0.000')
    """
    vanishes = 1e-15 < abs(value) < 1 and round(value, places) == 0
    return number(value, 2) if vanishes else fixed(value, places)


def apart(values: Iterable[float], least: int = 3) -> list[str]:
    """Numbers that are read against each other, with the places that it takes."""
    places = places_for(values := list(values), least)
    return [visible(value, places) for value in values]


def significant(values: Sequence[float]) -> list[str]:
    """The same for numbers of any size.

    >>> significant([1.00012, 1.00034, 250.0])
    ['1.0001', '1.0003', '250.00']
    """
    return max(([number(x, digits) for x in values] for digits in range(3, 11)), key=_kinds)


def _kinds(texts: Sequence[str]) -> int:
    return len(set(texts))


def with_error(value: float, error: float, places: int = 3) -> str:
    """A value too small to show is written out only if its error is as small."""
    if math.isnan(error):
        return visible(value, places)
    write = fixed if round(error, places) else visible
    return f"{write(value, places)} ± {write(error, places)}"


def count(value: float) -> str:
    """A count, which is a fraction once it is weighted or averaged over repeats."""
    return fixed(value, 1).removesuffix(".0")


def chance(probability: float) -> str:
    """A probability that never rounds to certainty.

    >>> [chance(p) for p in (0.9999, 0.5, 0.0)]
    ['>99%', '50%', '<1%']
    """
    if math.isnan(probability):
        return ABSENT
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else fixed(p)


def estimate(value: float, lower: float, upper: float, beside: float = math.nan) -> str:
    """A value and its interval, with digits enough to tell the ends apart.

    Up to two more digits tell the value from the one that it stands `beside`.

    >>> estimate(1000.26, 1000.11, 1000.42)
    '1,000.26 (1,000.11, 1,000.42)'
    >>> estimate(120.3, 102.1, 143.6, beside=120.1)
    '120.3 (102.1, 143.6)'
    """
    if math.isnan(lower) or math.isnan(upper):
        return number(value)
    ratio = abs(value) / (upper - lower) if upper > lower else 0
    digits = min(math.floor(math.log10(ratio)) + 3, 12) if 10 < ratio < math.inf else 3
    digits = max(range(digits, digits + 3), key=lambda n: number(value, n) != number(beside, n))
    return f"{number(value, digits)} ({number(lower, digits)}, {number(upper, digits)})"


def gain(value: float, lower: float, upper: float, percent: bool = False) -> str:
    """A gain and its 95% interval, with places enough that an end above 0 does not show as 0.

    >>> gain(0.02, 0.0002, 0.04), gain(0.2, -0.1, 0.4, percent=True)
    ('0.0200 (95% interval 0.0002 to 0.0400)', '20% (95% interval -10% to 40%)')
    """
    scale, places, unit = (100, 0, "%") if percent else (1, 2 if value >= 1 else 3, "")
    while 0 < abs(lower) * scale <= 10**-places / 2 and places < 12:
        places += 1
    size, low, high = (fixed(x * scale, places) + unit for x in (value, lower, upper))
    return size if math.isnan(lower) else f"{size} (95% interval {low} to {high})"


def setting(value: object, digits: int = 4) -> str:
    """A swept value, in short."""
    if not isinstance(value, float):
        return ABSENT if value is None else str(value)
    if math.isnan(value):
        return ABSENT
    return f"{value:.0f}" if value >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def exactly(value: object) -> str:
    """A setting in full, as a paper must give it."""
    return setting(value, digits=15)


def settings_apart(values: Iterable[object]) -> list[str]:
    """Swept values, exact enough to tell from their neighbours.

    >>> settings_apart([0.0316228, 1.0]), settings_apart([1.00001, 1.00002])
    (['0.03162', '1'], ['1.00001', '1.00002'])
    """
    values = list(values)
    return max(([setting(x, digits) for x in values] for digits in range(4, 13)), key=_kinds)


def counted(many: float, noun: str, plural: str = "") -> str:
    return f"{count(many)} {noun if many == 1 else plural or noun + 's'}"


def top(shown: int, total: int, noun: str, plural: str, best: str) -> str:
    """How much of something is shown.

    >>> top(8, 30, "class", "classes", "hardest"), top(3, 3, "class", "classes", "hardest")
    ('the 8 hardest of 30 classes', 'each class')
    """
    return f"each {noun}" if shown >= total else f"the {shown} {best} of {total:,} {plural}"


def joined(names: Iterable[str], most: int = 8) -> str:
    """Names as in a sentence.

    >>> joined("abc"), joined("abcde", most=2)
    ('a, b and c', 'a, b and 3 more')
    """
    texts = list(names)
    if len(texts) > most + 1:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def sentence(text: str) -> str:
    """With a capital, leaving the rest as it is."""
    return text[:1].upper() + text[1:]


def ems(text: str) -> float:
    """About how wide text is set, erring on the wide side."""
    return sum(map(_em, text))


def _em(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF" or character in "MW@%…":
        return 1.0
    if character in " .,:;|!'()[]fijlrtI-":
        return 0.36
    return 0.76 if character.isupper() else 0.88 if character in "mw=+#~^<>&" else 0.63


def shortened(name: object, room: float = 30) -> str:
    """A name cut to `room` ems. Its middle goes, since long names often differ at their ends.

    >>> shortened("a_very_long_column_name_17", room=8)
    'a_ver…me_17'
    """
    text = one_line(name)
    if ems(text[:200]) <= room:
        return text
    half = (room - 1) / 2
    return f"{text[: fitting(text, half)]}…{text[len(text) - fitting(text[::-1], half) :]}"


def fitting(text: str, room: float) -> int:
    """How many of the first characters fit in `room` ems."""
    for position, character in enumerate(text):
        if (room := room - _em(character)) < 0:
            return position
    return len(text)
