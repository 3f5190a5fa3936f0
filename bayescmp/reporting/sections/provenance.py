"""What was run, what failed, how long the rest took, and how to repeat it."""

from collections.abc import Iterator

import pandas as pd

from bayescmp.reporting.document import Block, Code, Paragraph, Problem, Section, section
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import StudyView
from bayescmp.reporting.wording import counted, fixed, joined, setting

_MOST_FAILURES = 20


def methods(study: StudyView) -> list[Section]:
    return section("The methods", study, _methods)


def failures(study: StudyView) -> list[Section]:
    return section("Failed cells", study, _failures)


def reproduction(study: StudyView) -> list[Section]:
    return section("Time and reproduction", study, _times, _recipe)


def _methods(study: StudyView) -> Iterator[Block]:
    described = study.described
    table = pd.DataFrame(
        {
            "method": label,
            "school": described[label]["school"],
            "summary": described[label]["summary"],
            "settings": described[label]["description"]
            or ", ".join(
                f"{key} = {setting(value)}" for key, value in described[label]["settings"].items()
            ),
        }
        for label in study.compared
    )
    if len(table):
        remarks = {
            "School": table["school"],
            "What it is": table["summary"],
            "Settings": table["settings"],
        }
        yield tabulate(
            "methods", "What is compared.", table, {"Method": table["method"]}, {}, remarks
        )


def _failures(study: StudyView) -> Iterator[Block]:
    if len(table := study.results.failures):
        shown = table.head(_MOST_FAILURES)
        yield Problem(
            f"{counted(len(table), 'cell')} failed. Running the same command again retries only "
            "what failed."
        )
        names = ["dataset", "method", "analysis", "seed"]
        yield tabulate(
            "failures",
            f"What failed, and why.{cut(shown, table)}",
            table,
            {name.title(): shown[name] for name in names} | {key: shown[key] for key in study.keys},
            {},
            {"Error": shown["error"]},
        )


def _times(study: StudyView) -> Iterator[Block]:
    if (timings := study.results.timings).empty:
        return
    seconds, scoring = timings["seconds"], timings["analysis"] == "scores"
    parts = timings.assign(scoring=seconds.where(scoring, 0), other=seconds.mask(scoring, 0))
    totals = parts.groupby("method", sort=False, dropna=False)[["scoring", "other"]].sum()
    yield tabulate(
        "times",
        "Seconds spent, over all datasets and settings. A method's time includes any importing "
        "and compiling that it was the first to need.",
        timings,
        {"Method": totals.index.fillna("(shared)")},
        {
            "Fitting and scoring": map(fixed, totals["scoring"]),
            "Other analyses": map(fixed, totals["other"]),
        },
    )


def _recipe(study: StudyView) -> Iterator[Block]:
    manifest = study.results.manifest
    if command := manifest.get("command"):
        yield Code(command)
    libraries = {"bayescmp": manifest["version"]} | manifest["libraries"]
    versions = [f"{name} {version}" for name, version in libraries.items()]
    seeds = [setting(seed) for seed in manifest["seeds"]]
    yield Paragraph(
        f"Run with {'seed' if len(seeds) == 1 else 'seeds'} {joined(seeds, 20)} under "
        f"{joined(versions, len(versions))}. The file manifest.json holds every setting and each "
        "dataset's hash."
    )
