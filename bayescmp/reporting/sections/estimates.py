"""What the two schools say about one dataset's parameters."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayescmp.errors import listing
from bayescmp.reporting.document import Block, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.looks import BAYESIAN, FREQUENTIST, METHOD_LOOKS, NEUTRAL, other_looks
from bayescmp.reporting.tables import cut, estimates, tabulate
from bayescmp.reporting.views import Case
from bayescmp.reporting.wording import count, top

_MOST_SHOWN = 12
_MOST_DRAWN = 8
_MOST_DOTS = 400
_MOST_WORDS = 16
_SCHOOLS = {"MLE, confidence interval": FREQUENTIST, "posterior, credible interval": BAYESIAN}
_CURVES = {
    "prior": NEUTRAL._replace(marker="", dashes=(0, (1, 1.5))),
    "likelihood": FREQUENTIST._replace(marker="", dashes=(0, (4, 1.5))),
    "posterior": BAYESIAN._replace(marker=""),
}


def of_one(case: Case) -> list[Section]:
    parts = _estimates, _curves, _shrinkage, _sensitivity, _words
    return section("Parameter uncertainty", case, *parts)


def _estimates(case: Case) -> Iterator[Block]:
    if (table := case.table("parameters")).empty:
        return
    level, shown = case.study.level, table.head(_MOST_SHOWN)
    rows_used = "the labelled rows" if len(case.table("unlabelled_fit")) else "all the rows"
    yield Paragraph(
        f"Fitted to {rows_used}, each parameter has a maximum-likelihood estimate (MLE) with a "
        f"{level} confidence interval, and a posterior mean with a {level} credible interval. An "
        "MLE is degenerate where it rules something out (a probability of 0 or 1, or no variance) "
        f"or has no bound.{case.study.prior_remark}"
    )
    yield tabulate(
        "parameters",
        f"The parameters, largest disagreement first.{cut(shown, table)}",
        table,
        {"Parameter": shown["name"]},
        {
            "Count": map(count, shown["count"]),
            f"MLE ({level} confidence)": estimates(shown, "mle", "ci_lower", "ci_upper", "mean"),
            f"Posterior ({level} credible)": estimates(
                shown, "mean", "eti_lower", "eti_upper", "mle"
            ),
        },
        {"MLE is": np.where(shown["degenerate"], "degenerate", "").tolist()},
        room=60,  # a name under `tan` holds two columns, their levels and the class
    )
    is_share = table["parameter"] == "probability"
    yield from _probabilities(table[is_share])
    yield from _other_parameters(table[~is_share])


def _probabilities(table: pd.DataFrame) -> Iterator[Figure]:
    if len(rows := table.head(_MOST_DRAWN)):
        which = top(_MOST_DRAWN, len(table), "probability", "probabilities", "most disputed")
        yield Figure(
            "probabilities",
            f"Both intervals for {which}. Points far apart mean that the prior matters.",
            partial(charts.forest, _side_by_side(rows), _SCHOOLS, "Probability"),
        )


def _other_parameters(table: pd.DataFrame) -> Iterator[Figure]:
    if len(rows := table.head(_MOST_DRAWN)):
        pairs = _side_by_side(rows)
        # A posterior's sd can be infinite, so the unit comes from its interval.
        centre = np.tile(rows["mean"].where(np.isfinite(rows["mean"]), rows["mle"]), 2)
        unit = np.tile((rows["eti_upper"] - rows["eti_lower"]) / 2, 2)
        ends = {name: (pairs[name] - centre) / unit for name in ("value", "lower", "upper")}
        which = top(_MOST_DRAWN, len(table), "other parameter", "other parameters", "most disputed")
        yield Figure(
            "numeric-parameters",
            f"Both intervals for {which}, scaled so that each credible interval is 2 wide.",
            partial(
                charts.forest,
                pairs.assign(**ends),
                _SCHOOLS,
                "Distance from the posterior mean",
                guide=0,
                within=(-4, 4),
            ),
        )


def _side_by_side(rows: pd.DataFrame) -> pd.DataFrame:
    sides = ["name", "mle", "ci_lower", "ci_upper"], ["name", "mean", "eti_lower", "eti_upper"]
    return pd.concat(
        rows[names].set_axis(["label", "value", "lower", "upper"], axis=1).assign(series=school)
        for names, school in zip(sides, _SCHOOLS, strict=True)
    )


def _curves(case: Case) -> Iterator[Block]:
    if len(table := case.table("curves")):
        points = table.melt(["name", "x"], list(_CURVES), "series", "y").dropna()
        drawn = " With no closed form, the two curves are smoothed from draws."
        yield Figure(
            "prior-likelihood-posterior",
            "The posterior is the likelihood weighed by the prior. Each curve is scaled to its "
            f"highest point in view.{drawn if table['likelihood'].isna().any() else ''}",
            partial(
                charts.curves,
                points.assign(panel=points["name"]),
                _CURVES,
                "Value of the parameter",
                "Relative height",
                ylim=(0, 1.06),
            ),
        )


def _shrinkage(case: Case) -> Iterator[Block]:
    if (table := case.table("parameters")).empty:
        return
    # A ratio suits what is positive: a Gaussian's mean has no natural zero.
    is_mean = table["parameter"].isin(["mean", "mean_of_log"])
    rows = table[~is_mean & table["shrinkage"].notna() & (table["count"] > 0) & (table["mle"] > 0)]
    rows = pd.DataFrame(
        {"series": rows["parameter"], "x": rows["count"], "y": rows["mean"] / rows["mle"]}
    )
    rows = rows[np.isfinite(rows["y"])].drop_duplicates().sort_values("x", kind="stable")
    if rows["x"].nunique() > 2:
        kinds = other_looks(sorted(rows["series"]))
        yield Figure(
            "shrinkage",
            "Shrinkage against count. The further a parameter is from the dashed line, the more "
            "the prior has moved it. An MLE of 0 has no ratio, and is left out.",
            partial(
                charts.curves,
                rows.iloc[:: -(-len(rows) // _MOST_DOTS)],
                {name: look._replace(dashes="none") for name, look in kinds.items()},
                "Count behind the estimate",
                "Posterior mean / MLE",
                guide=1.0,
                log="xy",
            ),
        )


def _sensitivity(case: Case) -> Iterator[Block]:
    if len(table := case.table("sensitivity")):
        rows = table.assign(series="exact")
        if len(baseline := case.table("sensitivity_baseline")):
            level = table[["strength", "metric"]].merge(baseline).assign(series="base_rate")
            rows = pd.concat([rows, level])
        rows, listed = rows[rows["metric"] == "log_loss"], case.table("sensitivity_left_out")
        without = f" It leaves out the {listing(listed['family'])} columns." if len(listed) else ""
        yield Figure(
            "prior-sensitivity",
            "The posterior predictive's log loss ± one standard error as the prior is weakened or "
            f"strengthened. Where the line is flat, the choice does not matter.{without}",
            partial(
                charts.curves,
                charts.barred(rows, x="strength", series="series"),
                METHOD_LOOKS,
                "Strength of the prior, as a multiple of the one used",
                "Log loss",
                log="xy",
            ),
        )


def _words(case: Case) -> Iterator[Block]:
    if (table := case.table("words")).empty:
        return
    by_class = table.sort_values("lower", ascending=False, kind="stable").groupby("class")
    each = max(_MOST_WORDS // by_class.ngroups, 1)
    rows = by_class.head(each).head(_MOST_WORDS).sort_values("class", kind="stable")
    labels = [f"{term} ({name})" for term, name in rows[["term", "class"]].to_numpy()]
    yield Figure(
        "telling-words",
        f"The most telling words, with {case.study.level} credible intervals. Further right, a "
        "word points more surely to the class in brackets.",
        partial(
            charts.forest,
            rows.assign(label=labels, series="", value=rows["log_ratio"]),
            {"": BAYESIAN},
            "Log of P(word | class) / P(word | other classes)",
            guide=0,
        ),
    )
    yield tabulate(
        "telling-words",
        f"The most telling words of each class. The CSV has {len(table):,}.",
        table,
        {"Class": rows["class"], "Word": rows["term"]},
        {
            "Count": map(count, rows["count"]),
            "Log ratio": estimates(rows, "log_ratio", "lower", "upper"),
        },
    )
