"""Whether the gaps between the methods on one dataset are real."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayescmp.analysis.gaps import gaps
from bayescmp.analysis.metrics import METRICS
from bayescmp.reporting.answer.contest import OneDataset
from bayescmp.reporting.document import Block, Figure, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.tables import ColumnTexts, chances, direction, tabulate
from bayescmp.reporting.views import HEADLINE_METRICS, Case
from bayescmp.reporting.wording import fixed, p_value, sentence


def of_one(case: Case) -> list[Section]:
    return section("Is the gap real?", case, _gaps)


def _gaps(case: Case) -> Iterator[Block]:
    if case.runs and (contest := OneDataset.of(case)).pair:
        yield from _opening_pair(case, contest, *contest.pair)
        yield from _against(case, contest, contest.reference)


def _opening_pair(case: Case, contest: OneDataset, a: str, b: str) -> Iterator[Block]:
    tests, names = contest.tests(a, b), f"{contest.cast.name(a)} minus {contest.cast.name(b)}"
    titles = [METRICS[name].title for name in tests["metric"]]
    test = "the Bayesian correlated t-test, beside the corrected frequentist p-value"
    if not contest.first.folded:
        test = "a Bayesian paired t-test on the held-out rows, beside the frequentist p-value"
    yield tabulate(
        "opening-pair",
        f"The answer's pair: {names}, by {test}.",
        tests,
        {"Metric": titles},
        _numbers(tests),
        {"Verdict": tests["outcome"]},
    )
    labels = [f"{METRICS[name].title} ({direction(name)})" for name in tests["metric"]]
    yield Figure(
        "opening-pair",
        f"The answer's pair: {names}, with 95% intervals. {_band(contest.rope)}",
        partial(
            charts.forest,
            tests.assign(label=labels, series=a, value=tests["difference"]),
            case.study.looks,
            f"{a} minus {b}",
            guide=0,
            band=contest.rope,
        ),
    )


def _against(case: Case, contest: OneDataset, reference: str) -> Iterator[Block]:
    runs = case.runs_with_baseline | {reference: contest.runs[reference]}
    tests = pd.concat(contest.tests(label, reference) for label in case.runs if label != reference)
    tests = tests.sort_values("metric", ascending=False, kind="stable")
    for metric in HEADLINE_METRICS:
        rows, title = tests[tests["metric"] == metric], METRICS[metric].title
        yield Figure(
            f"gap-in-{title}",
            f"Paired difference in {title} from {reference}, with its 95% interval. "
            + _band(contest.rope),
            partial(
                charts.forest,
                rows.assign(label=rows["a"], series=rows["a"], value=rows["difference"]),
                case.study.looks,
                f"{sentence(title)} minus {reference}'s ({direction(metric)})",
                guide=0,
                band=contest.rope,
            ),
        )
    # With the reference last, it is `b` in all its pairs, as in the table shown.
    ordered = dict(sorted(runs.items(), key=lambda item: item[0] == reference))
    yield tabulate(
        "gaps",
        f"Is each method better than {reference}, practically equivalent to it or worse? The CSV "
        "has every pair.",
        gaps(ordered, contest.rope),
        {"Method": tests["a"], "Metric": [METRICS[name].title for name in tests["metric"]]},
        _numbers(tests),
        {"Verdict": tests["outcome"]},
    )


def _band(rope: float) -> str:
    return f"Inside the grey band (±{rope:g}) a difference is too small to matter."


def _numbers(tests: pd.DataFrame) -> ColumnTexts:
    return {
        "Difference": map(fixed, tests["difference"]),
        "95% interval": [f"{fixed(x.lower)} to {fixed(x.upper)}" for x in tests.itertuples()],
        **chances(tests),
        "p-value": map(p_value, tests["p_value"]),
    }
