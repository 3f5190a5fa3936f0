"""Users' text stays text: in CSV, Markdown, LaTeX and file names. Jinja escapes the HTML."""

import csv
import re
import unicodedata
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa

# A spreadsheet evaluates a cell that opens with = + - or @, unless it is a number or a bare sign.
_FORMULA = re.compile(r"\s*[=+\-@]")
_INERT = re.compile(r"\s*([=+\-@]+|[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?|[+-]inf)\s*")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff\ufffe\uffff]+")
# Inline markup, GitHub's maths, mentions and emoji, and what would start a list or a link.
_MARKUP = re.compile(
    r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=[\w/+-])|(?<=www)\.|^[-+=](?=[\s=-]|$)"
)
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
# TeX has no names for these.
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_GREEK = {
    letter: rf"\mathrm{{{_LIKE_LATIN[letter]}}}" if letter in _LIKE_LATIN else f"\\{name}"
    for small, word in zip("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK_NAMES.split(), strict=True)
    for letter, name in ((small, word), (small.upper(), word.title()))
}
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # `\\[` and `\\*` are commands
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "∞": r"$\infty$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≠": r"$\neq$",
        "≈": r"$\approx$",
    }
    | {letter: f"${command}$" for letter, command in _GREEK.items()}
)


def write_csv(table: pd.DataFrame, target: Path | TextIO, header: bool = True) -> None:
    """Write UTF-8 CSV with no index, in which no cell or column name is a formula.

    >>> import sys
    >>> write_csv(pd.DataFrame({"label": ["=1+1", "-1"], "x": [-0.5, 2]}), sys.stdout)
    label,x
    '=1+1,-0.5
    -1,2
    """
    safe, texts = table.rename(columns=_defused), list(table.columns)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "f":  # Arrow writes the same shortest digits five times as fast
            safe.isetitem(position, pd.array(pa.array(column).cast(pa.string()), "str"))
        elif column.dtype.kind in "OU":
            texts.extend(distinct := column.unique().tolist())
            if any(_defused(cell) is not cell for cell in distinct):
                safe.isetitem(position, column.astype(object).map(_defused))
    # Python 3.12 leaves a lone carriage return unquoted, which readers take for a row's end.
    quoting = csv.QUOTE_ALL if any("\r" in str(text) for text in texts) else csv.QUOTE_MINIMAL
    safe.to_csv(target, index=False, header=header, lineterminator="\n", quoting=quoting)


def _defused(cell: object) -> object:
    formula = isinstance(cell, str) and _FORMULA.match(cell) and not _INERT.fullmatch(cell)
    return f"'{cell}" if formula else cell


def one_line(text: object) -> str:
    """Text with no line breaks, and none of the control characters that XML and TeX refuse."""
    return _CONTROLS.sub(" ", str(text))


def markdown(text: str) -> str:
    r"""Text that GitHub shows as it is, in a paragraph, a heading or a table cell.

    >>> print(markdown("<b>a|b</b> $x_1$ log_loss"))
    &lt;b&gt;a\|b&lt;/b&gt; \$x_1\$ log_loss
    """
    text = _MARKUP.sub(r"\\\g<0>", one_line(text).strip())
    text = re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex(text: str) -> str:
    r"""Text that LaTeX sets as it is.

    >>> print(latex("50% of $x_1$"))
    50\% of \$x\_1\$
    """
    return re.sub(r"-(?=-)", "-{}", one_line(text).translate(_LATEX))


def file_name(text: str) -> str:
    """A short name that is safe in a path, a link and `\\input`, on any system.

    >>> file_name("../Pingüinos: 50%")
    'pinguinos-50'
    """
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
    )
    return "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:80].rstrip("-")
