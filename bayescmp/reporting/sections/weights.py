"""The weights that a method learnt, and where a stack's gain comes from."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayescmp.reporting.document import Block, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.looks import other_looks
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import apart, joined, number, top

_MOST_SHOWN = 12
_MOST_LISTED = 6
_SMALLEST_GAIN = 0.001  # that is split into shares
_SOURCES = {
    "calibration": "calibration (weights on single columns)",
    "pairs": "pairs of columns",
    "covariance": "covariance",
}


def of_one(case: Case) -> list[Section]:
    return section("Learnt weights", case, _method, _gains, _weights)


def _method(case: Case) -> Iterator[Block]:
    if (weights := case.table("weights")).empty:
        return
    labels = list(dict.fromkeys(weights["method"]))
    yield Paragraph(
        f"In {joined(labels)}, each term's log-likelihood is multiplied by a weight and each class "
        "has an offset, all fitted to the training rows' leave-one-out log loss. The result is a "
        "generalised posterior: it is tuned to predict, and is not the posterior of a probability "
        "model of the data. Plain naive Bayes gives each column a weight of 1; less discounts a "
        "column that repeats others or misleads."
    )


def _gains(case: Case) -> Iterator[Block]:
    if (gains := case.table("gains")).empty:
        return
    for label, table in gains.groupby("method", sort=False):
        total, sources = table["gain"].sum(), table["source"].map(_SOURCES)
        start, end = number(table["before"].iloc[0]), number(table["after"].iloc[-1])
        text = f"In cross-validation of its own, {label} has a log loss of {end}"
        if total < _SMALLEST_GAIN:
            text += f", and gains nothing on the {start} of naive Bayes (exact)."
        else:
            parts = joined(f"{x.gain:.3f} from {_SOURCES[x.source]}" for x in table.itertuples())
            text += f", against {start} for naive Bayes (exact). It gains {parts}."
        yield Paragraph(f"{text} A frequentist model could gain in each of these ways too.")
        shares = [f"{x / total:.0%}" if total >= _SMALLEST_GAIN else "" for x in table["gain"]]
        yield tabulate(
            "gains",
            f"What each kind of term takes off the log loss of {label}, with its standard error "
            "over the rows, or their groups. Pairs and covariance each get the mean of their gains "
            "when added first and last.",
            table,
            {"Source": sources},
            {
                "Gain": [f"{x.gain:.3f} ± {x.se:.3f}" for x in table.itertuples()],
                "Share": shares,
            },
        )


def _weights(case: Case) -> Iterator[Block]:
    if (weights := case.table("weights")).empty:
        return
    for label, table in weights.groupby("method", sort=False):
        totals = table.groupby("column", sort=False)["weight"].sum()
        heaviest = totals.nlargest(_MOST_SHOWN).index
        rows = pd.concat(table[table["column"] == name] for name in heaviest)
        joint = table["term"].str.contains("pair|covariance").any()
        nouns = ("column or set", "columns and sets of them") if joint else ("column", "columns")
        which = top(len(heaviest), len(totals), *nouns, "heaviest")
        zero = ", which gives a pair or a covariance 0" if joint else ""
        naive = f"plain naive Bayes{zero}"
        several = " Some have more than one term." if len(rows) > len(heaviest) else ""
        yield Figure(
            "weights",
            f"In {label}, the weight of {which}; the dashed line is {naive}.{several}",
            partial(
                charts.forest,
                rows.assign(
                    label=rows["column"], series=rows["term"], value=rows["weight"], lower=0.0
                ).assign(upper=rows["weight"]),
                other_looks(sorted(rows["term"])),
                "Weight",
                guide=1,
            ),
        )
        shown = table.nlargest(_MOST_LISTED, "weight")
        yield tabulate(
            "weights",
            f"The terms of {label}, heaviest first.{cut(shown, table)}",
            table,
            {"Column": shown["column"], "Term": shown["term"]},
            {"Weight": apart(shown["weight"])},
        )
