"""How the rows were split, in words."""

from collections.abc import Iterator

import numpy as np

from bayescmp.analysis.scored import Scored
from bayescmp.reporting.answer.sweep import telling_point
from bayescmp.reporting.views import FOLD_KEYS, Case, StudyView
from bayescmp.reporting.wording import counted, exactly, joined
from bayescmp.runner.settings import READING, SIMULATION

_ALL = 1_000  # of a list that a paper must give whole


def scheme(case: Case) -> str:
    """The splits at one seed, such as "stratified 10-fold cross-validation"."""
    if (run := case.first_run) is None:
        return "no splits"
    settings, splits = case.settings, len(run.starts) - 1
    kind = "stratified" if run.group is None else "grouped"
    if "folds" not in settings:
        return f"{counted(splits, 'split')} from {settings['cv']}"
    if test := case.about["test"]:
        text = f"the test set {test['source']} of {counted(len(run.row) / run.repeats, 'row')}"
    elif share := settings.get("holdout"):
        text = f"a {kind} hold-out of {100 * share:g}% of the rows"
    elif settings["folds"] == "loo":
        text = f"leave-one-{'' if run.group is None else 'group-'}out cross-validation"
    else:
        text = f"{kind} {splits // run.repeats}-fold cross-validation"
    return f"{text}, repeated {run.repeats} times" if run.repeats > 1 else text


def sentences(study: StudyView) -> Iterator[str]:
    manifest = study.results.manifest
    alike: dict[str, list[str]] = {}
    for case in study.cases:
        if run := case.first_run:
            alike.setdefault(scheme(case) + _training(case, run), []).append(case.dataset)
    for text, names in alike.items():
        yield f"On {joined(names, _ALL)}, every method was scored on the same splits: {text}."
    seeds = joined(map(str, manifest["seeds"]), _ALL)
    source = f"seed {seeds}"
    if len(manifest["seeds"]) > 1:
        source = f"each of the seeds {seeds}, which count as further repeats"
    yield f"Whatever is random, unless given a seed of its own, was derived from {source}."
    yield from _reading(study)
    for key in study.keys:
        yield f"{key} was varied over {joined(map(exactly, manifest['grid'][key]), _ALL)}."
    if study.keys and study.points:
        yield from _points(study)


def _points(study: StudyView) -> Iterator[str]:
    """Where in a sweep the methods are compared, and why there."""
    if folds := [key for key in study.keys if key in FOLD_KEYS]:
        yield f"Methods are compared at {study.named(study.best_point, folds)}, the first tried."
    if others := [key for key in study.keys if key not in folds]:
        yield (
            f"Methods are compared at {study.named(study.best_point, others)}, where their log "
            "losses were lowest together; that point was chosen on the rows that score it."
        )
    if (point := telling_point(study)) != study.best_point:
        yield f"The answer is given at {study.named(point)}, where they differed most."


def _training(case: Case, run: Scored) -> str:
    """What the splits keep together, and how much of them was trained on."""
    text, settings = "", case.settings
    if run.group is not None and "folds" in settings:
        bases = [settings.get("groups"), settings.get("group_copies") and "identical rows"]
        by = f" (by {joined(filter(None, bases))})" if any(bases) else ""
        groups = counted(len(np.unique(run.group)), "group")
        text += f", with each {'group' if case.sampled else f'of {groups}'}{by} kept whole"
    if "train_size" in case.study.keys:
        text += ", training on a stratified sample of the size that train_size gives"
    elif size := settings.get("train_size"):
        asked = f"{100 * size:g}%" if size <= 1 else f"up to {counted(size, 'row')}"
        text += f", training on a stratified sample of {asked} of each training set"
    swept, kept = "labelled" in case.study.keys, settings.get("labelled")
    if swept or kept:
        many = "the number that labelled gives" if swept else f"{kept:,}"
        text += f", with all labels of a training set hidden but a stratified sample of {many}"
    if len(users := case.study.results.table("unlabelled", dataset=case.dataset)):
        apart = "" if run.group is None else ", unless they shared a group with a test row"
        text += (
            "; rows without a label were never tested, and joined the training sets of "
            f"{joined(users['method'].unique(), _ALL)}{apart}"
        )
    return text


def _reading(study: StudyView) -> Iterator[str]:
    """The options that decide which rows and columns there are."""
    alike: dict[str, list[str]] = {}
    for case in study.cases:
        keys = [*READING, *(SIMULATION if case.about["simulated"] else ())]
        given = [key for key in keys if key in case.settings and key != "groups"]
        if text := ", ".join(f"{key} = {exactly(case.settings[key])}" for key in given):
            alike.setdefault(text, []).append(case.dataset)
    for text, names in alike.items():
        yield f"The data options for {joined(names, _ALL)} were {text}."
