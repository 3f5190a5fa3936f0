"""What the rows without a label did, and what is known where no row has one."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from bayescmp.analysis.gaps import FEWEST_ROWS, gaps
from bayescmp.analysis.metrics import log_losses
from bayescmp.analysis.scored import Scored
from bayescmp.reporting.answer.cast import Cast
from bayescmp.reporting.answer.caveats import Doubt, Kind
from bayescmp.reporting.answer.sampler import fits_of, worst_fits
from bayescmp.reporting.views import Case, StudyView
from bayescmp.reporting.wording import counted, estimate, gain, joined, shortened

HELPED, HURT = "helped", "hurt"
_LEVEL, _UNCLEAR = "made no practical difference", "made no clear difference"
_ALONG = ("labelled", "train_size", "unlabelled")  # other swept keys are held at their best
_COLUMNS = (
    "dataset point method labelled unlabelled loss_without loss_with gain lower upper outcome"
)
_MOST_NAMED = 3
_WHY = {HURT: " (a sign that the model is wrong for these data)"}


def effects(study: StudyView) -> pd.DataFrame:
    """Each method that trained on such rows, paired with itself on the labelled ones alone."""
    if study.table("unlabelled").empty:
        return pd.DataFrame(columns=_COLUMNS.split())
    keys, rows = [key for key in study.keys if key in _ALONG], []
    without = StudyView(study.results.without_unlabelled())
    points = study.along(*keys).index if keys else [study.best_point]
    for dataset, point in product(study.results.datasets, points):
        where = {**study.focus, **study.points.get(point, {})}
        case, alone = Case(study, dataset, where), Case(without, dataset, where)
        for sizes in case.table("unlabelled").itertuples():
            if (label := sizes.method) in case.runs and label in alone.runs:
                paired = _paired(alone.runs[label], case.runs[label], study.rope)
                used = sizes.labelled_rows, sizes.unlabelled_rows
                rows.append((dataset, point, label, *used, *paired))
    return pd.DataFrame(rows, columns=_COLUMNS.split())


def _paired(without: Scored, using: Scored, rope: float) -> tuple[float | str, ...]:
    test = gaps({"without": without, "with": using}, rope).iloc[0]
    saved, lower, upper = test[["difference", "lower", "upper"]]
    outcome = _LEVEL if test["outcome"] == "equivalent" else _UNCLEAR
    if outcome == _UNCLEAR and lower * upper > 0 and using.held_out >= FEWEST_ROWS:
        outcome = HELPED if saved > 0 else HURT
    return log_losses(without).mean(), log_losses(using).mean(), saved, lower, upper, outcome


def labelled_only(study: StudyView, table: pd.DataFrame) -> str:
    """A clause on the methods that were scored, but never given such rows."""
    scored, users = study.scores["method"].unique(), set(table["method"])
    others = joined((shortened(x) for x in scored if x not in users and x != study.baseline), 4)
    return others and f"{others} trained on the labelled rows alone"


def in_short(study: StudyView, table: pd.DataFrame) -> Iterator[str]:
    """One clause, or one for each school where the rows' effect varies and the schools differ."""
    if table.empty:
        return
    cast, rest = Cast(study.described), labelled_only(study, table)
    labels = list(table["method"].unique())
    if len(table) == len(labels):
        yield "; ".join(filter(None, [_at_one_place(table), rest]))
        return
    by_method = dict(list(table.groupby("method")))
    # The best of each school: the plainest, maximum likelihood, gains from any rows at all.
    schools = (cast.of_school(school, labels) for school in ("Bayesian", "frequentist"))
    leads = [min(x, key=lambda y: by_method[y]["loss_with"].mean()) for x in schools if x]
    told: dict[tuple[str, ...], list[str]] = {}
    for label in leads or labels[:1]:
        told.setdefault(tuple(by_method[label]["outcome"]), []).append(label)
    for alike in told.values():
        yield "; ".join(filter(None, [_at_many_places(study, by_method[alike[0]], alike), rest]))
        rest = ""


def _at_one_place(table: pd.DataFrame) -> str:
    parts = []
    for outcome, some in table.groupby("outcome", sort=False):
        verb = outcome if outcome in (HELPED, HURT) else f"{outcome} to"
        whom = joined(map(shortened, some["method"]), 4)
        parts.append(f"{verb} {whom}{_WHY.get(outcome, '')}")
    shown = table.groupby("outcome").head(_MOST_NAMED // len(parts) or 1)
    sizes = [f"{_change(row)} for {shortened(row['method'])}" for _, row in shown.iterrows()]
    return f"the unlabelled rows {', and '.join(parts)}: log loss is {joined(sizes)}"


def _at_many_places(study: StudyView, rows: pd.DataFrame, labels: list[str]) -> str:
    keys = [key for key in study.keys if key != "unlabelled"]

    def place(row: pd.Series) -> str:
        dataset = f"on {shortened(row['dataset'])} " if len(study.cases) > 1 else ""
        return f"{dataset}at {study.named(row['point'], keys)}" if keys else dataset.strip()

    rows, parts = rows.assign(place=rows.apply(place, axis=1)), []
    for outcome, some in rows.groupby("outcome", sort=False):
        where = joined(_places(some, rows), _MOST_NAMED) if len(some) < len(rows) else "throughout"
        parts.append(f"{outcome} {where}{_WHY.get(outcome, '')}")
    ends = rows.loc[sorted({rows["gain"].idxmax(), rows["gain"].idxmin()})]
    sizes = joined(f"{_change(row)} {row['place']}" for _, row in ends.iterrows())
    return (
        f"for {joined(map(shortened, labels))}, the unlabelled rows {', and '.join(parts)}: "
        f"{shortened(labels[0])}'s log loss is {sizes}"
    )


def _places(some: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    """Of `some` of the rows. A dataset that has them all is named once, and first."""
    whole = ~some["dataset"].isin(rows.drop(some.index)["dataset"])
    datasets = [f"on {shortened(name)}" for name in some.loc[whole, "dataset"].unique()]
    return datasets + some.loc[~whole, "place"].tolist()


def _change(row: pd.Series) -> str:
    saved, lower, upper = row[["gain", "lower", "upper"]]
    if saved < 0:
        return f"higher by {gain(-saved, -upper, -lower)}"
    return f"lower by {gain(saved, lower, upper)}"


def unscored(study: StudyView) -> tuple[list[Doubt], list[str]]:
    """The doubts and the clauses of an answer that has parameters, but no scores."""
    if (fits := study.table("unlabelled_fit")).empty:
        return [], []
    first, checked = fits.iloc[0], fits_of(study)
    lack = "the labels show only one class" if first["labelled_rows"] else "no row has a label"
    rows = counted(first["labelled_rows"] + first["unlabelled_rows"], "row")
    if len(study.cases) > 1:
        rows = f"each dataset, the first of which is {shortened(first['dataset'])}"
    doubts, case = list(_failed(checked)), Case(study, first["dataset"], study.focus)
    return doubts, [
        f"{lack}, so there are no scores, only the parameters as fitted to {rows}",
        *(() if doubts else _shares(case)),
        *unidentified(case),
        *(["the sampler passed its checks"] if len(checked) and not doubts else []),
    ]


def _failed(fits: pd.DataFrame) -> Iterator[Doubt]:
    for row in worst_fits(fits, ["method"]).itertuples() if len(fits) else ():
        if row.failed:
            text = f"the sampler failed its checks, so do not rely on {shortened(row.method)}"
            yield Doubt(Kind.SAMPLER, f"{text}. {row.problems}".removesuffix("."))


def _shares(case: Case) -> Iterator[str]:
    """The classes' posterior shares under the first sampled method."""
    table, fits = case.table("unlabelled_parameters"), case.table("unlabelled_fit")
    if len(rows := table[table["median"].notna() & (table["family"] == "class")]):
        rows = rows[rows["method"] == (label := rows["method"].iloc[0])]
        shares = (
            f"{shortened(row['class'])} at {estimate(*row[['median', 'lower', 'upper']])}"
            for _, row in rows.sort_values("median", ascending=False).iterrows()
        )
        resting = " that rest partly on the prior" if fits["unidentified"].any() else ""
        yield (
            f"{Cast(case.study.described).name(label)} puts the share of {joined(shares, 3)}, as "
            f"posterior medians with {case.study.level} credible intervals{resting}"
        )


def unidentified(case: Case) -> Iterator[str]:
    """A clause for each thing that a fit to all the rows says of its identification."""
    if len(fits := case.table("unlabelled_fit")):
        for text, some in fits[fits["reason"] != ""].groupby("reason", sort=False):
            who, reason = joined(map(shortened, some["method"])), str(text).removesuffix(".")
            same = reason[:2].isupper()  # such as EM
            yield f"for {who}, {reason if same else reason[0].lower() + reason[1:]}"
