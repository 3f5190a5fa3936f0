"""Whether the rows without a label helped, and the parameters as fitted with them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayescmp.reporting.answer import Answer, unlabelled
from bayescmp.reporting.document import Block, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.looks import BAYESIAN, NEUTRAL
from bayescmp.reporting.tables import cut, estimates, tabulate
from bayescmp.reporting.views import FEW_DATASETS, Case
from bayescmp.reporting.wording import ABSENT, count, fixed, sentence, top

_MOST_ROWS, _MOST_DRAWN = 60, 12
_LOOKS = {
    "labelled rows alone": NEUTRAL._replace(marker="s", dashes=(0, (4, 1.5))),
    "with the unlabelled rows": BAYESIAN,
}


def of_study(answer: Answer) -> list[Section]:
    cases = answer.cases if len(answer.cases) <= FEW_DATASETS else []
    sections = section("Rows without a label", answer, _introduction, _curves, _effects)
    for case in cases:
        which = f" of {case.title}" if len(cases) > 1 else ""
        sections += section(f"Parameters{which}, from all the rows", case, _parameters)
    return sections


def _introduction(answer: Answer) -> Iterator[Block]:
    if len(answer.effects):
        rest = unlabelled.labelled_only(answer.study, answer.effects)
        others = rest and f" Of the others, {rest}, so their gap to these is partly one of data."
        yield Paragraph(
            "Rows without a label are never tested. Each method that learns from them was also "
            "fitted to the labelled rows alone, on the same splits, so the gain is the rows' own. "
            "They help when the model is about right. When it is wrong they can hurt, since the "
            "classes then bend to fit the columns." + others
        )


def _curves(answer: Answer) -> Iterator[Block]:
    for dataset, rows in list(answer.effects.groupby("dataset", sort=False))[:FEW_DATASETS]:
        if rows["labelled"].nunique() > 1 and len(rows) == len(
            rows.value_counts(["method", "labelled"])
        ):
            losses = rows.rename(
                columns=dict(zip(("loss_without", "loss_with"), _LOOKS, strict=True))
            )
            points = losses.melt(["method", "labelled"], list(_LOOKS), "series", "y")
            which = f" on {dataset}" if len(answer.cases) > 1 else ""
            yield Figure(
                f"labels-against-loss{which}",
                f"Log loss against the number of labels{which}, with and without the other rows; "
                "lower is better. The table has the paired intervals.",
                partial(
                    charts.curves,
                    points.assign(panel=points["method"], x=points["labelled"]),
                    _LOOKS,
                    "Labelled training rows",
                    "Log loss",
                    log="xy",
                ),
            )


def _effects(answer: Answer) -> Iterator[Block]:
    if (table := answer.effects).empty:
        return
    study, shown = answer.study, table.head(_MOST_ROWS)
    keys = [key for key in study.keys if key != "unlabelled"]
    held = (
        f" At {study.named(table['point'].iloc[0], keys)}."
        if keys and table["point"].nunique() == 1
        else ""
    )
    yield tabulate(
        "unlabelled",
        "Log loss without and with the unlabelled rows, and the gain with its paired 95% interval. "
        f"Rows are those of a training set, on average.{held}{cut(shown, table)}",
        table.drop(columns="point"),
        ({"Dataset": shown["dataset"]} if len(answer.cases) > 1 else {})
        | {"Method": shown["method"]},
        {
            "Labelled": map(count, shown["labelled"]),
            "Unlabelled": map(count, shown["unlabelled"]),
            "Without": map(fixed, shown["loss_without"]),
            "With": map(fixed, shown["loss_with"]),
            "Gain": [
                f"{fixed(x.gain)} ({fixed(x.lower)}, {fixed(x.upper)})" for x in shown.itertuples()
            ],
        },
        {"They": shown["outcome"]},
    )


def _centred(table: pd.DataFrame) -> pd.DataFrame:
    """With the posterior first, since EM may have classes of its own that it cannot name."""
    rows = table.assign(value=table["median"].fillna(table["estimate"]))
    return rows.sort_values("median", key=pd.Series.isna, kind="stable")


def parameter_texts(table: pd.DataFrame) -> pd.DataFrame:
    """Parameters x methods: each estimate with its interval."""
    rows = _centred(table).drop_duplicates(["name", "method"])
    rows["text"] = np.where(
        rows["value"].isna(), "not identified", estimates(rows, "value", "lower", "upper")
    )
    texts = rows.pivot(index="name", columns="method", values="text")
    return texts.reindex(rows["name"].unique(), columns=table["method"].unique()).fillna(ABSENT)


def _parameters(case: Case) -> Iterator[Block]:
    if (table := case.table("unlabelled_parameters")).empty:
        return
    level, scored = case.study.level, not case.study.scores.empty
    yield Paragraph(
        f"A sampled method gives the posterior median with a {level} credible interval, and EM its "
        f"estimate with a {level} confidence interval where it has one."
        + " The later sections on parameters and on the model's fit use the labelled rows alone."
        * scored
    )
    yield from (Paragraph(f"{sentence(clause)}.") for clause in unlabelled.unidentified(case))
    rows = _centred(table)
    shown = (texts := parameter_texts(table)).head(_MOST_DRAWN if scored else _MOST_ROWS)
    yield tabulate(
        "parameters-from-all-rows" if scored else "parameters",
        f"The parameters.{cut(shown, texts)}",
        table,
        {"Parameter": shown.index},
        shown.to_dict("list"),
    )
    shares = rows[(rows["parameter"] == "probability") & rows["value"].notna()]
    if len(names := shares["name"].unique()):
        drawn = shares[shares["name"].isin(names[:_MOST_DRAWN])]
        which = top(_MOST_DRAWN, len(names), "probability", "probabilities", "first")
        yield Figure(
            "probabilities-from-all-rows",
            f"The estimate and interval of {which}.",
            partial(
                charts.forest,
                drawn.assign(label=drawn["name"], series=drawn["method"]),
                case.study.looks,
                "Probability",
            ),
        )
