"""Several datasets together: who wins where, and whether the ranking is more than chance."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayescmp.analysis.metrics import METRICS
from bayescmp.analysis.ranks import friedman
from bayescmp.reporting.averages import geometric_mean
from bayescmp.reporting.document import Block, Figure, Paragraph, Section, section
from bayescmp.reporting.figures import charts
from bayescmp.reporting.tables import chances, direction, grid, tabulate
from bayescmp.reporting.views import FEWEST_TO_TEST, HEADLINE_METRICS, StudyView
from bayescmp.reporting.wording import counted, p_value, sentence


def of_study(study: StudyView) -> list[Section]:
    if len(study.cases) < 2 or study.scores.empty:
        return []
    return section("Across datasets", study, _setting, _ranks, _signed_ranks, _boards)


def _setting(study: StudyView) -> Iterator[Block]:
    if study.keys:
        yield Paragraph(f"Here the methods are compared at {study.best_setting}.")


def testable(study: StudyView) -> bool:
    return len(study.ranked) >= FEWEST_TO_TEST and study.ranked.shape[1] > 1


def _ranks(study: StudyView) -> Iterator[Block]:
    if not testable(study):
        yield Paragraph(
            f"Tests across datasets need two methods, both scored on {FEWEST_TO_TEST} datasets."
        )
        return
    for metric in HEADLINE_METRICS:
        scores = study.board(metric).loc[study.ranked.index, study.ranked.columns]
        test = friedman(METRICS[metric].sign * scores)
        ranks, reach, title = test.mean_ranks, test.critical_difference / 2, METRICS[metric].title
        rows = pd.DataFrame({"value": ranks, "lower": ranks - reach, "upper": ranks + reach})
        yield Figure(
            f"ranks-in-{title}",
            f"Mean rank in {title} over {counted(len(scores), 'dataset')} (Friedman's p-value: "
            f"{p_value(test.p_value)}). Methods whose bars do not overlap differ, by Nemenyi's "
            "test at 5%.",
            partial(
                charts.forest,
                rows.assign(label=ranks.index, series=ranks.index),
                study.looks,
                f"Mean rank in {title} (1 is best)",
            ),
        )


def _signed_ranks(study: StudyView) -> Iterator[Block]:
    if not testable(study):
        return
    best, *others = study.ranked.columns
    tests = pd.DataFrame(
        {"metric": metric, **study.signed_rank(best, other, metric)}
        for metric in HEADLINE_METRICS
        for other in others
    )
    yield tabulate(
        "signed-ranks",
        f"Is {best} better than each other method, practically equivalent (within "
        f"{study.rope:g}) or worse? The Bayesian signed-rank test across the datasets.",
        tests,
        {"Against": tests["b"], "Metric": [METRICS[name].title for name in tests["metric"]]},
        chances(tests),
    )


def _boards(study: StudyView) -> Iterator[Block]:
    failures = study.results.select(analysis="scores", **study.focus).failures
    failed = set(zip(failures["dataset"], failures["method"], strict=True))
    scores = study.scores_with_baseline
    scores = scores[scores["point"] == study.best_point]
    for metric in HEADLINE_METRICS:
        board = study.board(metric, baseline=True).reindex(
            study.results.datasets, columns=study.labels
        )
        shown, names = board, list(board.index)
        if len(complete := board.loc[study.ranked.index]) > 1:
            complete = complete.loc[:, complete.notna().all()]
            mean = geometric_mean(complete) if metric == "log_loss" else complete.mean()
            name = "geometric mean" if metric == "log_loss" else "mean"
            names.append(f"{name} of {len(complete)}" if len(complete) < len(board) else name)
            shown = pd.concat([board, mean.to_frame().T])
        rows = scores[scores["metric"] == metric]
        errors = rows.pivot(index="dataset", columns="method", values="se").reindex_like(board)
        beside = errors.reset_index(drop=True).reindex(range(len(shown)))  # a mean has none
        numbers, bold = grid(shown, metric, failed, beside)
        data = pd.concat([board, errors.add_suffix(" se")], axis=1)
        yield tabulate(
            f"{METRICS[metric].title}-by-dataset",
            f"{sentence(METRICS[metric].title)} ± one standard error on each dataset; "
            f"{direction(metric)}, and each row's best is in bold.",
            data.rename_axis(index="dataset", columns=None).reset_index(allow_duplicates=True),
            {"Dataset": names},
            numbers,
            bold=bold,
        )
