"""From a plan to a finished results folder: the one path of `compare`, `run` and `sweep`.

A study that is already finished is recognised before anything heavy is imported.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bayescmp.errors import UserError
from bayescmp.runner.execution import Executor
from bayescmp.runner.plan import Cell, Plan, digest, provenance
from bayescmp.runner.progress import Progress
from bayescmp.store.folder import SUMMARY, Folder, claim
from bayescmp.store.manifest import Manifest, cell_path, read_manifest, write_manifest

if TYPE_CHECKING:
    from bayescmp.store.results import Results

_SHOWN_METRICS = {"accuracy": "accuracy", "log_loss": "log loss", "risk": "mean cost"}
_MOST_PARAMETERS = 60


class Outcome(NamedTuple):
    """What there is to tell the user, as plain text."""

    table: list[list[str]]  # a header, then the scores
    verdict: list[str]
    notes: list[str]
    failures: list[str]


def run_plan(
    plan: Plan,
    path: Path,
    command: str,
    progress: Progress,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Run the cells that the folder lacks, and bring its summary and report up to date."""
    executor, manifest = Executor(path, progress, jobs, scheduler), plan.manifest()
    if unstarted(plan, path):
        executor.check(plan)
    with claim(path, progress.note) as folder:
        if (seal := folder.sealed()) and seal["state"] == _state(manifest, path):
            progress.note(f"Nothing to run: the results in {path} are up to date.")
            return Outcome(**seal["outcome"])
        cells = {cell.key: cell for cell in plan.cells}
        missing = [cells[key] for key in _lacking(path, cells)]
        if stored := len(cells) - len(missing):
            progress.note(f"{stored:,} of {len(cells):,} cells are already stored.")
        recorded = manifest | provenance(plan.study, command)
        outcome = complete(folder, recorded, missing, executor.run, progress.stage)
        if not outcome.failures:
            folder.seal({"state": _state(manifest, path), "outcome": outcome._asdict()})
        return outcome


def unstarted(plan: Plan, path: Path) -> list[Cell]:
    return [cell for cell in plan.cells if not cell_path(path, cell.key).is_file()]


def _lacking(path: Path, keys: Iterable[str]) -> list[str]:
    from bayescmp.store.cells import intact

    return [key for key in keys if not intact(cell_path(path, key))]


def complete(
    folder: Folder,
    manifest: Manifest,
    missing: Sequence[Cell],
    run: Callable[[Sequence[Cell]], Mapping[str, str]],
    stage: Callable[[str], None],
) -> Outcome:
    """`run` stores the missing cells and returns the failures, by key."""
    if missing:
        # An earlier report stays whole, with its manifest, until the new one can take its place.
        if not folder.has_report:
            with folder.publishing() as staging:
                write_manifest(manifest, staging)
        if errors := run(missing):
            marks = {key: {"error": error} for key, error in errors.items()}
            cells = [cell | marks.get(cell["key"], {}) for cell in manifest["cells"]]
            manifest = manifest | {"cells": cells}
    stage("Writing the report")
    return _publish(folder, manifest)


def rebuild_report(path: Path, progress: Progress) -> Outcome:
    if not (path / "cells").is_dir():
        _stored_whole(path)  # refuses before `claim`, which would make folders
    with claim(path, progress.note) as folder:
        return _publish(folder, _stored_whole(path))


def _stored_whole(path: Path) -> Manifest:
    """The manifest, if every cell that did not fail can be read."""
    manifest = read_manifest(path)
    keys = {cell["key"] for cell in manifest["cells"] if "error" not in cell}
    if lacking := _lacking(path, keys):
        raise UserError(
            f"The report cannot be rebuilt: {len(lacking):,} of the {len(keys):,} cells in "
            f"{path / 'cells'} are missing or damaged. Nothing was changed. To compute them, run "
            f"the study again: {manifest.get('command', '')}"
        )
    return manifest


def _state(manifest: Manifest, path: Path) -> str:
    """Changes with the plan, and with any cell's file."""
    files = (cell_path(path, cell["key"]) for cell in manifest["cells"])
    found = (file.stat() for file in files if file.exists())
    return digest([manifest, [(status.st_size, status.st_mtime_ns) for status in found]])


def _publish(folder: Folder, manifest: Manifest) -> Outcome:
    from bayescmp.reporting.answer import Answer
    from bayescmp.reporting.escape import write_csv
    from bayescmp.reporting.report import write_report
    from bayescmp.reporting.views import StudyView
    from bayescmp.store.results import stored_results

    results = stored_results(folder.path, manifest)
    answer = Answer(StudyView(results))
    with folder.publishing() as staging:
        write_manifest(manifest, staging)
        write_csv(results.summary, staging / SUMMARY)
        faults = write_report(results, staging, answer)
    several = len(results.datasets) > 1
    notes = results.notes[["dataset", "note"]].drop_duplicates().itertuples(index=False)
    return Outcome(
        score_table(results),
        [each.text for each in answer.sentences],
        [f"{dataset}: {note}" if several else note for dataset, note in notes],
        [f"{entry.place}: {entry.error}" for entry in results.failed] + faults,
    )


def _parameter_table(results: "Results") -> list[list[str]]:
    from bayescmp.reporting.sections.unlabelled import parameter_texts
    from bayescmp.reporting.views import StudyView

    texts = parameter_texts(StudyView(results).cases[0].table("unlabelled_parameters"))
    return [["parameter", *texts], *texts.head(_MOST_PARAMETERS).reset_index().to_numpy().tolist()]


def score_table(results: "Results") -> list[list[str]]:
    """The main metrics as text, with a row for each dataset, method and point of the grid.

    Where too few rows have a label to score on, the parameters take their place.
    """
    from bayescmp.reporting.wording import count, places_for, with_error

    summary = results.with_baseline.summary
    if summary.empty and "unlabelled_parameters" in results.tables:
        return _parameter_table(results)
    keys = [*(["dataset"] if len(results.datasets) > 1 else []), "method", *results.swept]
    if "train_rows" in summary:
        keys[keys.index("train_size")] = "train_rows"
    scores = summary[summary["metric"].isin(_SHOWN_METRICS)]
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    places = scores.groupby(["dataset", "metric"])["mean"].transform(places_for, 4)
    listed = scores[[*keys, "metric", "mean", "se"]].assign(places=places)
    for *where, metric, mean, se, digits in listed.to_numpy(object):
        texts = (
            count(x) if key == "train_rows" else str(x) for key, x in zip(keys, where, strict=True)
        )
        rows.setdefault(tuple(texts), {})[metric] = with_error(mean, se, int(digits))
    metrics = list(scores["metric"].unique())
    body = [[*where, *(row.get(name, "") for name in metrics)] for where, row in rows.items()]
    return [[*keys, *(_SHOWN_METRICS[name] for name in metrics)], *body]
